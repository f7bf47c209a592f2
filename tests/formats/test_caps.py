"""A file past a limit is refused before it can use up a small worker."""

import gzip
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from feedmill.formats.limits import MB
from tests.formats.files import parts, raw_workbook, save
from tests.formats.test_limits import PAST_A_LIMIT
from tests.formats.writers import ods, xlsb

# Past a cap, the kernel refuses memory or ends the process. Processor time does not grow with other load.
CAPPED = """
import resource, sys
from pathlib import Path
import pyarrow as pa
import pyarrow.parquet as pq

from feedmill.model.errors import BadInput
from tests.formats.files import load

resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        load(Path(path))
        print("accepted")
    except BadInput as error:
        print(error.message)
"""


def workbook_bomb(folder):
    members, sheet = parts(raw_workbook(folder, "")), "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile(folder / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in members.keys() - {sheet}:
            archive.writestr(name, members[name])
        with archive.open(sheet, "w") as part:
            for _ in range(600):
                part.write(b" " * MB)
    return folder / "bomb.xlsx"


def test_the_worst_files_are_refused_within_half_a_gigabyte_and_twenty_seconds(programs, tmp_path):
    cases = {name: PAST_A_LIMIT[name] for name in ("zip bomb", "far cell", "wide header", "sparse")}
    cases["workbook bomb"] = workbook_bomb, "unpacks to 600 MB"
    cases["one line"] = lambda at: save(at, "😀" + "x" * 99 * MB), "row longer than the limit"
    check_refusals(tmp_path, cases)


def entities(text, levels, uses):
    declared = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(levels))
    used = f"&e{levels};" * uses
    return f'<!DOCTYPE c [<!ENTITY e0 "{text}">{declared}]><c><item><sku>{used}</sku></item></c>'


def gzip_bomb(start, filler):
    """A gigabyte in about a megabyte."""
    return gzip.compress(start) + gzip.compress(filler * (MB // len(filler))) * 1024


def parquet_bomb(folder):
    column = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * MB])
    pq.write_table(pa.table({"sku": column}), folder / "bomb", store_schema=False)
    return folder / "bomb"


def test_bombs_in_the_other_formats_are_refused_under_the_same_caps(programs, tmp_path):
    cell = '<table:table-cell table:number-columns-repeated="9999"><text:p>x</text:p></table:table-cell>'
    row = f'<table:table-row table:number-rows-repeated="999999">{cell}</table:table-row>'
    deep, rule = "nested deeper than the limit of 100 levels", "An entity may hold only plain text"
    files = {
        "entities in entities": (entities("lol", 9, 1), rule),
        "one long entity": (entities("x" * 100_000, 0, 100_000), rule),
        "one entity everywhere": (entities("x" * 1000, 0, 1_000_000), rule),
        "deep XML": ("<a>" * 10_000 + "</a>" * 10_000, deep),
        "deep arrays": ("[" * 10_000 + "]" * 10_000, deep),
        "deep objects": ('{"a":' * 10_000 + "1" + "}" * 10_000, deep),
        "deep line": ('{"a":1}\n' + '{"a":' * 10_000 + "1" + "}" * 10_000, deep),
        "just too deep": ("[" + '{"a":' * 101 + "1" + "}" * 101 + "]", deep),
        "gzipped CSV": (gzip_bomb(b"sku\n", b"x"), "unpacks to more than the limit"),
        "gzipped JSON": (gzip_bomb(b'[{"sku": 1}', b" "), "unpacks to more than the limit"),
        "gzipped XML": (gzip_bomb(b"<c><item><sku>", b"x"), "unpacks to more than the limit"),
        "endless XML text": ("<c><item><sku>" + "x" * 20 * MB, "longer than the limit"),
        "gzipped lines": (gzip_bomb(b"", b'{"a":1}\n'), "unpacks to more than the limit"),
        "many names": (json.dumps([{str(n): 1} for n in range(20_000)]), "more columns than the limit"),
        "text for each variant": (json.dumps([{"name": "x" * MB, "variants": [{}] * 9999}]), "bytes of text"),
        "wide lists": (json.dumps([{"a": [{str(n): 1} for n in range(9999)]}]), "more values than the limit"),
        "repeated cells": (ods(f"<table:table>{row}</table:table>"), "limit of 100,000,000 cells"),
        "far xlsb cell": (xlsb({(0, 0): "sku", (1_000_000, 16_000): "x"}), "limit of 768 MB"),
        "sparse xlsb sheet": (xlsb({(0, 0): "sku", (1_000_000, 90): "x"}), "limit of 768 MB"),
    }
    cases = {name: (lambda at, data=data: save(at, data), said) for name, (data, said) in files.items()}
    check_refusals(tmp_path, cases | {"one text in each row": (parquet_bomb, "bytes of text")})


def check_refusals(tmp_path, cases):
    paths = []
    for name, (make, _) in cases.items():
        (tmp_path / name).mkdir()
        paths.append(make(tmp_path / name))
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    said = dict(zip(cases, done.stdout.splitlines(), strict=True))
    assert {
        name: said[name] for name, (_, wanted) in cases.items() if not re.search(wanted, said[name])
    } == {}
