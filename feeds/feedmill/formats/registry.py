"""The formats that can be imported. A new one is a folder beside this file, and a line in `FORMATS`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from feedmill.formats.batches import RawTable
from feedmill.formats.csv import reader as csv_reader
from feedmill.formats.csv import writer as csv_writer
from feedmill.formats.input_file import InputFile
from feedmill.formats.json import reader as json_reader
from feedmill.formats.json import writer as json_writer
from feedmill.formats.ods import reader as ods_reader
from feedmill.formats.output import RejectedRows
from feedmill.formats.parquet import reader as parquet_reader
from feedmill.formats.spreadsheetml import reader as excel_xml_reader
from feedmill.formats.xls import reader as xls_reader
from feedmill.formats.xlsb import reader as xlsb_reader
from feedmill.formats.xlsx import reader as xlsx_reader
from feedmill.formats.xlsx import writer as xlsx_writer
from feedmill.formats.xml import reader as xml_reader
from feedmill.formats.zip import reader as zip_reader
from feedmill.formats.zip import writer as zip_writer


@dataclass(frozen=True)
class FileFormat:
    """How to recognise one kind of file by its content, read it, and write its error file."""

    matches: Callable[[InputFile], bool]
    read: Callable[[InputFile], Iterable[RawTable]]
    write_errors: Callable[[list[RejectedRows], Path], None]
    # The error file's ending.
    error_ending: str
    # Whether a large file can be read in blocks.
    in_blocks: bool = False


# The first that matches reads the file.
FORMATS = {
    "xlsb": FileFormat(xlsb_reader.matches, xlsb_reader.read, xlsx_writer.write_errors, "xlsx"),
    "xlsx": FileFormat(xlsx_reader.matches, xlsx_reader.read, xlsx_writer.write_errors, "xlsx"),
    "xls": FileFormat(xls_reader.matches, xls_reader.read, xlsx_writer.write_errors, "xlsx"),
    "ods": FileFormat(ods_reader.matches, ods_reader.read, xlsx_writer.write_errors, "xlsx"),
    "spreadsheetml": FileFormat(
        excel_xml_reader.matches, excel_xml_reader.read, xlsx_writer.write_errors, "xlsx"
    ),
    "parquet": FileFormat(
        parquet_reader.matches, parquet_reader.read, json_writer.write_errors, "json", in_blocks=True
    ),
    "zip": FileFormat(zip_reader.matches, zip_reader.read, zip_writer.write_errors, "zip"),
    "xml": FileFormat(xml_reader.matches, xml_reader.read, json_writer.write_errors, "json", in_blocks=True),
    "jsonl": FileFormat(
        json_reader.matches_lines, json_reader.read, json_writer.write_error_lines, "jsonl", in_blocks=True
    ),
    "json": FileFormat(
        json_reader.matches, json_reader.read, json_writer.write_errors, "json", in_blocks=True
    ),
    "csv": FileFormat(lambda _: True, csv_reader.read, csv_writer.write_errors, "csv", in_blocks=True),
}
