"""What a workbook's sheets have in common: their list, the shared strings and the number formats."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZipFile

from feedmill.formats.limits import PART_SIZE, PART_TAGS, megabytes
from feedmill.formats.number_formats import BUILT_IN, EPOCH_1900, EPOCH_1904, NumberFormat, parse_format
from feedmill.formats.xlsx.xml_scanner import blocks, unescape_controls
from feedmill.model.arrow.cells import Column
from feedmill.model.errors import BadInput

TRUE = ("1", "true")


@dataclass(frozen=True)
class Tab:
    name: str
    part: str
    hidden: bool


@dataclass(frozen=True)
class Link:
    kind: str
    part: str


class _NoEntities(ElementTree.TreeBuilder):
    def doctype(self, *_: str) -> None:
        raise ValueError("workbooks declare no entities, which could expand without bound")


class Workbook:
    """An open XLSX file: its tabs, and the parts that they share."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        self.archive, self.name = archive, name
        # Part names ignore case, and some Windows writers use backslashes.
        self.parts = {info.filename.replace("\\", "/").lower(): info for info in archive.infolist()}
        main = {link.kind: link.part for link in self._links("").values()}["officeDocument"]
        if not main.endswith(".xml") or main.startswith(("word/", "ppt/")):
            raise BadInput(f"{name} is an Office file, but not an XLSX workbook. Save it as XLSX or CSV")
        root, links = self._parse(main), self._links(main)
        self.shared = {link.kind: link.part for link in links.values()}
        self.tabs = []
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            link = links.get(next((value for key, value in sheet.items() if key.endswith("}id")), ""))
            hidden = sheet.get("state", "visible") != "visible"
            if link is None and not hidden:
                raise ValueError("a sheet is missing")
            if link and link.kind == "worksheet":
                self.tabs.append(Tab(unescape_controls(sheet.attrib["name"]), link.part, hidden))
        mac = any(found.get("date1904") in TRUE for found in root.iterfind(".//{*}workbookPr"))
        self.epoch = EPOCH_1904 if mac else EPOCH_1900
        # Libraries that cannot calculate store 0 for each formula, and ask Excel to do it on opening.
        self.uncalculated = any(found.get("fullCalcOnLoad") in TRUE for found in root.iterfind("{*}calcPr"))

    def open(self, part: str) -> IO[bytes]:
        return self.archive.open(self.parts[part])

    def formats(self) -> list[NumberFormat]:
        """The number format of each cell style."""
        if self.shared.get("styles") not in self.parts:
            return []
        root = self._parse(self.shared["styles"])
        known = BUILT_IN | {
            int(found.attrib["numFmtId"]): parse_format(found.get("formatCode", ""))
            for found in root.iterfind("{*}numFmts/{*}numFmt")
        }
        styles = root.iterfind("{*}cellXfs/{*}xf")
        return [known.get(int(style.get("numFmtId", 0)), NumberFormat()) for style in styles]

    def strings(self) -> Iterator[Column]:
        if self.shared.get("sharedStrings") in self.parts:
            with self.open(self.shared["sharedStrings"]) as part:
                for block in blocks(part, self.name, "sst", "si", bytearray()):
                    yield block.strings(block.find("si"))

    def _parse(self, part: str) -> ElementTree.Element:
        with self.open(part) as stream:
            xml = stream.read(PART_SIZE + 1)
        if len(xml) > PART_SIZE or xml.count(b"<") > PART_TAGS:
            raise BadInput(
                f"{self.name}: {part} is over the limit of {megabytes(PART_SIZE)} or {PART_TAGS:,} tags. "
                "Paste the values into a new workbook"
            )
        return ElementTree.fromstring(xml, ElementTree.XMLParser(target=_NoEntities()))

    def _links(self, part: str) -> dict[str, Link]:
        folder, file = posixpath.split(part)
        links = {}
        for found in self._parse(posixpath.join(folder, "_rels", f"{file}.rels")):
            target = posixpath.join("/", folder, unquote(found.attrib["Target"]).replace("\\", "/"))
            kind = posixpath.basename(found.attrib["Type"])
            links[found.attrib["Id"]] = Link(kind, posixpath.normpath(target).lstrip("/").lower())
        return links
