"""Write a channel's rows as its file."""

import gzip
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise
from urllib.parse import urlsplit
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.channels.batch_file import new_file
from feedmill.domains.channels.channel import PRODUCT, Channel
from feedmill.domains.channels.params import ChannelParams
from feedmill.formats.csv.plain_writer import plain_lines
from feedmill.formats.json.writer import json_lines
from feedmill.formats.output import Heading, OutputTable, new_zip
from feedmill.formats.xlsx.writer import write_xlsx
from feedmill.formats.xml.writer import xml_records
from feedmill.model.arrow.cells import Column, blank
from feedmill.model.arrow.columns import Columns, first_uses
from feedmill.model.arrow.lists import split_lists
from feedmill.model.arrow.strings import ColumnBytes, content, lengths
from feedmill.model.entity import KEY
from feedmill.stores.files import files

Rows = Callable[[], Iterator[Columns]]
XML = b'<?xml version="1.0" encoding="UTF-8"?>\n'
RSS = """<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0">
<channel>
<title>Products</title>
<link>{shop}</link>
<description>Products for {channel}</description>
"""


def write_file(params: ChannelParams, headings: Sequence[Heading], rows: Rows, stem: str) -> str:
    """`rows` is read more than once. Returns the file's key: `stem` and an ending."""
    channel, format = params.declaration, params.file_format
    table = OutputTable("items", headings, (pa.table(_columns(each, headings)) for each in rows()))
    if format == "xlsx":
        with files().writing(key := f"{stem}.xlsx") as path:
            write_xlsx([table], path)
        return key
    if format == "xml":
        pieces = _xml(channel, table, rows)
    elif format == "jsonl":
        pieces = json_lines(table)
    else:
        delimiter = "," if format == "csv" else "\t"
        header = content(plain_lines([pa.array([each.name]) for each in headings], delimiter))

        def parts() -> Iterator[tuple[int, bytes]]:
            lines = ((each[PRODUCT], _lines(channel, headings, each, delimiter)) for each in rows())
            return _split(lines, params.max_bytes and max(params.max_bytes - len(header), 1))

        if params.max_bytes and any(number for number, _ in parts()):
            return _write_parts(stem, format, header, parts())
        pieces = chain([header], (piece for _, piece in parts()))
    key = f"{stem}.{format}{'.gz' if params.gzip else ''}"
    # With no name or time in it, the same items give the same bytes.
    with new_file(key) as file, gzip.GzipFile("", "wb", 4, file, 0) if params.gzip else file as out:
        out.writelines(pieces)
    return key


def checksum(key: str) -> str:
    with files().reading(key) as path, path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _columns(rows: Columns, headings: Sequence[Heading]) -> Columns:
    return {each.name: rows.get(each.name, blank(len(rows[KEY]))) for each in headings}


def _xml(channel: Channel, table: OutputTable, rows: Rows) -> Iterable[bytes]:
    if not channel.rss:
        return chain([XML, b"<items>\n"], xml_records(table, "item"), [b"</items>\n"])
    shop = next((urlsplit(each["link"][0].as_py())[:2] for each in rows()), ())
    opening = RSS.format(shop=escape("://".join(shop)), channel=channel.title).encode()
    return chain([XML, opening], xml_records(table, "item", "g:"), [b"</channel>\n</rss>\n"])


def _lines(channel: Channel, headings: Sequence[Heading], rows: Columns, delimiter: str) -> Column:
    columns = _columns(rows, headings)
    for name in (each.name for each in headings if each.listed):
        columns[name] = pc.binary_join(split_lists(columns[name]), channel.list_separator)
    return plain_lines(list(columns.values()), delimiter)


def _split(batches: Iterable[tuple[Column, Column]], room: int | None) -> Iterator[tuple[int, bytes]]:
    """Pieces of text, each with the number of its file. A batch is each line's product, and the lines."""
    number = used = 0
    for products, lines in batches:
        text, start = content(lines), 0
        if room:
            edges = np.append(ColumnBytes(lines).edges[:-1][first_uses(products)], lengths(lines).sum())
            for begin, end in pairwise(edges.tolist()):
                if used and used + end - begin > room:
                    yield number, text[start:begin]
                    number, used, start = number + 1, 0, begin
                used += end - begin
        yield number, text[start:]


def _write_parts(stem: str, ending: str, header: bytes, parts: Iterable[tuple[int, bytes]]) -> str:
    with files().writing(key := f"{stem}.zip") as path, new_zip(path) as archive:
        for number, pieces in groupby(parts, key=lambda part: part[0]):
            member = ZipInfo(f"{stem.rpartition('/')[2]}-{number + 1}.{ending}")
            member.compress_type = ZIP_DEFLATED
            with archive.open(member, "w") as file:
                file.writelines(chain([header], (piece for _, piece in pieces)))
    return key
