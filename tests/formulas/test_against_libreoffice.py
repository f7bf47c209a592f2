"""Generated formulas give the same results here and in a real LibreOffice.

The generator keeps clear of the documented differences: no cell is blank, and text is not used as a number.
"""

import math
import random
import re
import subprocess

import openpyxl

from feedmill.formulas.functions import FUNCTIONS
from feedmill.local.programs import debian
from tests.formulas.evaluating import results

COLUMNS = {
    "A": ["12.5", "-3.25", "1999.99", "0"],
    "B": ["3", "12", "-7", "4"],
    "C": ["blue  cotton shirt", "Crème BRÛLÉE 250 ml", "o'neil-x2 2nd", "Sold Out"],
    "D": ["AB-1001", "ab-7", "x", "sold out"],
}
# For each type, its forms. {n} is a number, {t} text, {b} a truth, {k} a small count and {p} a pattern.
LEAVES = {
    "n": ["[A]", "[B]", "[A]", "[B]", "0", "2", "1.8", "0.05", "100", "2.5", "19%", "-4"],
    "t": ["[C]", "[D]", "[C]", "[D]", '"sold out"', '" a  b "', '"12"" pizza"', '"-"', '"o"'],
    "b": ["([A]>[B])", '([D]="SOLD OUT")', "([C]=[D])", "([B]<=4)", "([A]<>0)"],
    "k": ["0", "1", "2", "3", "LEN([D])", "1.9"],
    "p": ['"[0-9]+"', '"^[a-z]+"', '"o|e"', r'"\s+"'],
}
FORMS = {
    "n": """{n}+{n} {n}-{n} {n}*{n} {n}/{n} ({n}+{n})*{n} -({n}) ABS({n}) MIN({n},{n}) MAX({n},{n},{n})
        ROUND({n},{k}) ROUND({n},-1) ROUNDUP({n},{k}) ROUNDDOWN({n},{k}) CEILING({n},0.05) CEILING({n},[B])
        FLOOR({n},0.5) FLOOR({n},[B]) LEN({t}) IF({b},{n},{n}) IFERROR({n}/[A],{n}) IFS({b},{n},{b},{n})
        SWITCH([B],3,{n},12,{n},{n})""",
    "t": """{t}&{t} {t}&ROUND({n},2) UPPER({t}) LOWER({t}) PROPER({t}) TRIM({t}) LEFT({t},{k}) LEFT({t})
        RIGHT({t},{k}) MID({t},1+{k},{k}) SUBSTITUTE({t},"o",{t}) SUBSTITUTE({t},{t},"_")
        SUBSTITUTE({t},"t","T",2) TEXTJOIN("/",{b},{t},"",{t}) IF({b},{t},{t}) REGEXEXTRACT([C],{p})
        SWITCH([D],"x",{t},"AB-7",{t}) REGEXREPLACE({t},{p},"<$0>")""",
    "b": """({n}<{n}) ({n}>={n}) ({n}={n}) ({t}={t}) ({t}<>{t}) AND({b},{b}) OR({b},{b},{b}) NOT({b})
        ISBLANK([C]) REGEXTEST({t},{p})""",
}
# LibreOffice has one function for regular expressions, and a workbook marks the newer functions.
REGEX = "_xlfn.ORG.LIBREOFFICE.REGEX"
THEIR_FORMS = {
    "REGEXEXTRACT([C],{p})": REGEX + "([C],{p})",
    'REGEXREPLACE({t},{p},"<$0>")': REGEX + '({t},{p},"<$0>","g")',
    "REGEXTEST({t},{p})": "NOT(ISNA(" + REGEX + "({t},{p})))",
}


def generate(chance, kind, depth):
    """One formula, as we write it and as LibreOffice does."""
    if not depth or kind not in FORMS:
        return (chance.choice(LEAVES[kind]),) * 2
    form = chance.choice(FORMS[kind].split())
    ours, theirs = form, re.sub(r"^(IFS|SWITCH|TEXTJOIN)", r"_xlfn.\1", THEIR_FORMS.get(form, form))
    for slot in re.findall(r"\{\w\}", form):
        # Its ISNA would hide the failure of an argument.
        inner = generate(chance, slot[1], 0 if form.startswith("REGEXTEST") else chance.randrange(depth))
        ours, theirs = ours.replace(slot, inner[0], 1), theirs.replace(slot, inner[1], 1)
    return ours, theirs


def calculated_by_libreoffice(formulas, folder):
    """For each row of COLUMNS, the cells that hold the formulas' results."""
    book = openpyxl.Workbook()
    for row, (a, b, c, d) in enumerate(zip(*COLUMNS.values(), strict=True), 1):
        placed = ["=" + re.sub(r"\[([A-D])\]", rf"\g<1>{row}", each) for each in formulas]
        book.active.append([float(a), float(b), c, d, *placed])
    book.save(folder / "formulas.xlsx")
    office = [debian("libreoffice-calc-nogui", "soffice"), f"-env:UserInstallation={folder.as_uri()}/user"]
    command = [*office, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "formulas.xlsx"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=240)
    saved = openpyxl.load_workbook(folder / "saved" / "formulas.xlsx", data_only=True)
    return list(saved.active.iter_cols(min_col=len(COLUMNS) + 1))


def agree(kind, ours, cell):
    if cell.data_type == "e" or (ours or "").startswith("!"):
        return cell.data_type == "e" and (ours or "").startswith("!")
    if kind == "n":
        return math.isclose(float(ours), cell.value, rel_tol=1e-11, abs_tol=1e-11)
    if kind == "b":
        return ours == ("TRUE" if cell.value else "FALSE")
    return ours == f"<{cell.value or ''}>"


def test_generated_formulas_agree_with_libreoffice(tmp_path):
    chance = random.Random(18)
    cases = [(kind, *generate(chance, kind, 3)) for kind in "nnttb" * 120]
    used = set(re.findall(r"([A-Z]+)\(", " ".join(ours for _, ours, _ in cases)))
    assert set(FUNCTIONS) - used == {"CONTAINS", "ENCODEURL", "PLAINTEXT"}

    calculated = calculated_by_libreoffice([theirs for *_, theirs in cases], tmp_path)
    differences = []
    for (kind, formula, _), cells in zip(cases, calculated, strict=True):
        # A result is trimmed, as every cell is, so brackets keep its outer spaces in view.
        ours = results(f'"<"&{formula}&">"' if kind == "t" else formula, **COLUMNS)
        differences += [
            (formula, cell.row, value, cell.value)
            for value, cell in zip(ours, cells, strict=True)
            if not agree(kind, value, cell)
        ]
    assert not differences, "\n".join(map(str, differences))
