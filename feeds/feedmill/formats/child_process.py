"""Reads a workbook in a process of its own, under limits on memory and time.

The libraries for .xls and .xlsb load a whole sheet, with every empty cell up to its last one. A small file
could so use up the memory of a worker, or of the API server.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Any

from feedmill.formats.batches import RawTable
from feedmill.formats.cell_rows import SheetBuilder
from feedmill.formats.grid import HEADER_ROWS
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import megabytes
from feedmill.formats.number_formats import EPOCH_1900, EPOCH_1904
from feedmill.model.errors import BadInput

SECONDS = 300
# The module's `messages(file, most_rows)` yields a dict to start each sheet, and then a list for each row.
PROGRAM = """
import importlib, json, resource, sys
module, memory, seconds, most_rows = sys.argv[1], *map(int, sys.argv[2:])
messages = importlib.import_module(module).messages
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for kind, limit in (resource.RLIMIT_DATA, memory), (resource.RLIMIT_CPU, seconds):
    _, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit if hard < 0 else min(limit, hard), hard))
try:
    for message in messages(sys.stdin.buffer, most_rows):
        print(json.dumps(message))
except MemoryError:
    sys.exit(3)
"""


def read_in_child(file: InputFile, module: str) -> Iterator[RawTable]:
    file.limits.check_size(file.name, file.size, sheets=2)
    most_rows = file.first_rows + HEADER_ROWS if file.first_rows else file.limits.rows + 1
    bounds = map(str, (file.limits.memory, SECONDS, most_rows))
    command = [sys.executable, "-P", "-c", PROGRAM, module, *bounds]
    with TemporaryFile() as copy:
        file.stream.seek(0)
        shutil.copyfileobj(file.stream, copy)
        copy.seek(0)
        with subprocess.Popen(
            command, stdin=copy, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child:
            try:
                whole_lines = (line for line in child.stdout or () if line.endswith(b"\n"))
                sheets = _sheets(file, map(json.loads, whole_lines))
            except BaseException:
                child.kill()
                raise
    if child.returncode == 3 or child.returncode < 0:
        raise BadInput(
            f"{file.name} needs more than the limit of {megabytes(file.limits.memory)} of memory "
            f"or {SECONDS} seconds to read. Delete any cells far outside its tables, or save it as XLSX"
        )
    if child.returncode:
        raise ValueError("the library cannot read it")
    file.limits.check_size(file.name, file.size, sheets=len(sheets) + len(file.left_out))
    return (sheet.table(partial=sheet.length >= most_rows) for sheet in sheets)


def _sheets(file: InputFile, messages: Iterator[Any]) -> list[SheetBuilder]:
    sheets: list[SheetBuilder] = []
    for message in messages:
        if isinstance(message, list):
            sheets[-1].add(*message)
        elif "unsupported" in message:
            raise file.unsupported(message["unsupported"])
        elif message["hidden"]:
            file.left_out.append(message["name"])
        else:
            epoch = EPOCH_1904 if message["from1904"] else EPOCH_1900
            sheets.append(SheetBuilder(file, message["name"], epoch))
            for column, top, bottom in message["merged"]:
                sheets[-1].merged[column].append((top, bottom))
    return sheets
