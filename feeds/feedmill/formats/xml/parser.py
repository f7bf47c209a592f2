"""Parses XML a piece at a time. It reads nothing outside the file, and allows only small entities."""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import IO

from lxml import etree

from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import CELL_SIZE, ENTITY_LENGTH, PREVIEW_SIZE, ROW_SIZE, long_row, megabytes
from feedmill.formats.nested.values import too_deep
from feedmill.model.errors import BadInput

PIECE_SIZE = 256 * 1024
_OTHER_ENTITY = re.compile(r"&(?!#|(amp|lt|gt|quot|apos);)")
_ENTITY_RULE = f"An entity may hold only plain text, of at most {ENTITY_LENGTH:,} characters"


@lru_cache(4096)
def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def growing_tree(file: InputFile, stream: IO[bytes]) -> Iterator[tuple[etree._Element, int | None]]:
    """Yields the root after each piece, with the count of bytes read; the last time with None.

    Until then the last child at each level may be incomplete. The caller may delete any other.
    """
    where, encoding = file.name, file.encoding
    piece, size, end = stream.read(PIECE_SIZE), 0, b""
    # Scripts that write feeds often print empty lines before the declaration.
    blank = re.match(rb"(?:\xef\xbb\xbf|\s)*(?=<\?xml)", piece)
    if blank and (declaration := re.match(rb"<\?xml[^>]*>", piece[blank.end() :])):
        # .NET declares UTF-16 in text that is then saved as UTF-8.
        own = re.sub(rb"(?i)utf-16", b"UTF-8", declaration[0])
        piece = own + b"\n" * blank[0].count(b"\n") + piece[blank.end() + declaration.end() :]
    decode = codecs.getincrementaldecoder(encoding)().decode if encoding else None
    # `first` only finds the root's name, so that `parser` need not report every element.
    first, parser, root, opening = _parser(encoding, None), None, None, b""
    try:
        while piece:
            size, end = size + len(piece), (end + piece[-200:]).rstrip()[-200:]
            piece = decode(piece).encode() if decode else piece
            if parser is None:
                opening += piece
                first.feed(piece)
                for _, element in first.read_events():
                    _check_entities(element, where)
                    parser, piece = _parser(encoding, element.tag), opening
                    break
            if parser is not None:
                parser.feed(piece)
                for _, element in parser.read_events():
                    root = element if root is None else root
                _check_log(parser)
                yield root, size
            piece = stream.read(PIECE_SIZE)
        yield (parser or first).close(), None
    except etree.XMLSyntaxError as error:
        closed = root is not None and re.search(
            rf"(</|:){re.escape(local_name(root.tag))}>\s*$", end.decode(errors="ignore").replace("\0", "")
        )
        raise _refusal(where, error, cut=not piece and not closed) from None
    except UnicodeError:
        raise file.wrong_encoding(
            f"{where} is not {encoding} text. Remove the encoding parameter, or correct it"
        ) from None


class _NoOtherFiles(etree.Resolver):  # type: ignore[misc]
    """A second guard: some parser options make libxml2 load a DTD whatever `load_dtd` says."""

    def resolve(self, url: str, public_id: str, context: object) -> object:
        return self.resolve_string("", context)


def _parser(encoding: str | None, root: str | None) -> etree.XMLPullParser:
    parser = etree.XMLPullParser(
        ["start"],
        tag=root,
        encoding="utf-8" if encoding else None,
        resolve_entities="internal",
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    parser.resolvers.add(_NoOtherFiles())
    return parser


def _check_entities(root: etree._Element, where: str) -> None:
    dtd = root.getroottree().docinfo.internalDTD
    for entity in dtd.iterentities() if dtd else ():
        text = entity.content or ""
        if len(text) > ENTITY_LENGTH or "<" in text or _OTHER_ENTITY.search(text):
            raise BadInput(f"{where} declares the entity '{entity.name[:60]}'. {_ENTITY_RULE}")


def _check_log(parser: etree.XMLPullParser) -> None:
    """With a DOCTYPE, the parser only warns of an unknown entity, and drops it from the text."""
    for entry in parser.feed_error_log:
        if "UNDECLARED_ENTITY" in entry.type_name or entry.level >= etree.ErrorLevels.ERROR:
            raise etree.XMLSyntaxError(entry.message, entry.type, entry.line, entry.column)


def _refusal(where: str, error: etree.XMLSyntaxError, *, cut: bool) -> BadInput:
    line, column = error.position
    place = f"{where}, line {line}, column {column}"
    said = re.sub(r"(?s),? line \d+, column.*", "", error.msg).strip()
    if "depth" in said and "ntity" not in said:
        return too_deep(f"{where}, line {line},")
    if re.search("(?i)amplification|entity.*(loop|depth)", said):
        return BadInput(f"{place}: its entities expand past the limit. {_ENTITY_RULE}")
    if "Resource limit" in said:
        return BadInput(f"{place}: a value is longer than the limit of {megabytes(CELL_SIZE)}")
    if cut:
        advice = "It seems to be cut off. Send it again whole"
    elif "Entity" in said:
        advice = "Write & as &amp;, and other characters as they are. Nothing outside the file is read"
    elif "ncoding" in said:
        advice = "Save it as UTF-8, or set the encoding parameter (such as windows-1252)"
    else:
        advice = "Correct it, and send it again"
    return BadInput(f"{place}: this is not well-formed XML ({said[:200]}). {advice}")


def elements(file: InputFile, stream: IO[bytes], *names: str) -> Iterator[etree._Element | None]:
    """Yields each complete element with one of these names, in the file's order, and then deletes it.

    A preview ends with None if the file has more.
    """
    tags, last_found = [f"{{*}}{name}" for name in names], 0
    for root, size in growing_tree(file, stream):
        # The incomplete elements, down to the first that is wanted.
        spine = [root] if size else []
        while spine and len(spine[-1]) and local_name(spine[-1].tag) not in names:
            spine.append(spine[-1][-1])
        for element in root.iter(*tags):
            if element in spine:
                break
            last_found = size or 0
            yield element
        for parent in spine[:-1]:
            del parent[:-1]
        if size and size - last_found > ROW_SIZE:
            raise long_row(file.name)
        if size and file.first_rows and size > 4 * PREVIEW_SIZE:
            yield None
            return
