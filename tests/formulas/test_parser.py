import random
import subprocess
import sys

import pydantic
import pytest

from feedmill.formulas import Formula, FormulaError
from feedmill.formulas.functions import FUNCTIONS
from feedmill.formulas.parser import MAX_DEPTH, MAX_LENGTH
from feedmill.model.types import Date, Decimal, Text
from tests.formulas.evaluating import inputs, results


def test_formulas_work_as_merchants_type_them():
    for formula, expected in {
        "=round([A] * 2; 1)": "5",
        "“ACME-” & [ A ]": "ACME-2.5",
        "„x“&TRUE": "xTRUE",
        "[A] * (1 + 20%)": "3",
        "If(true(),\n\xa01, 2)": "1",
        '"12"" pizza"': '12" pizza',
        "−[A] – .5 + 1e2": "97",
        "1 + 2 * 3 & 4 = 74": "TRUE",
    }.items():
        assert results(formula, A=["2.5"]) == [expected], formula


def test_a_formula_lists_its_columns_in_order():
    formula = Formula.parse("[Price [EUR]] & [attr.size] & [@sku] & [attr.size]")
    assert list(formula.columns) == ["Price [EUR]", "attr.size", "@sku"]


def test_an_error_says_what_is_wrong_and_where():
    for marked, reason in {
        "▶": "is empty",
        "[A] *▶": "a value should follow",
        "ROUND([A], 2▶": "closing ) is missing",
        "[A]▶)": "no opening (",
        "[A] * 1▶,8": "decimal point",
        "ROUND([A] * 1▶,8; 2)": "decimal point",
        "▶Cost * 2": "[Cost]",
        "[A] ▶[B]": "operator is missing",
        "[A] & ▶'x'": "double quotes",
        '[A] & ▶"x': "no closing quote",
        "2 * ▶[A": "no closing ]",
        "[A] ▶!= 1": "<>",
        "IF([A], ▶, 1)": "value is missing",
        "1 + ▶ROUNDD(1)": "try ROUND",
        "▶MID([A], 1)": "MID(text, start, count)",
        "▶IFS([A], 1, 2)": "has 3 argument",
        'REGEXTEST([A], ▶"(?=a)")': "lookaround",
        "REGEXTEST([A], ▶[B])": "fixed text",
        'REGEXREPLACE([A], "a", ▶"$1")': "group",
        "▶1e40": "30 digits",
    }.items():
        with pytest.raises(FormulaError) as caught:
            Formula.parse(marked.replace("▶", ""))
        assert reason in caught.value.message and marked in caught.value.message
        assert caught.value.details == {"position": marked.index("▶")}


def test_length_and_depth_are_limited():
    assert results("ABS(" * MAX_DEPTH + "1" + ")" * MAX_DEPTH) == ["1"]
    assert results("(" * 1900 + "1" + ")" * 1900) == ["1"]
    cases = "IFS(" + "0,0," * 120 + "1,"
    assert results(cases * 8 + "7" + ")" * 8) == ["7"]
    for formula in "ABS(" * (MAX_DEPTH + 1) + "1" + ")" * (MAX_DEPTH + 1), "-" * 3000 + "1":
        with pytest.raises(FormulaError, match="nest up to"):
            Formula.parse(formula)
    with pytest.raises(FormulaError, match="4,000 characters"):
        Formula.parse("1" + " " * MAX_LENGTH)


def test_a_formula_is_a_string_field_to_pydantic():
    class Profile(pydantic.BaseModel):
        skip: Formula | None = None

    profile = Profile(skip="[A] > 1")
    assert profile.model_dump() == {"skip": "[A] > 1"}
    assert Profile.model_validate_json(profile.model_dump_json()) == profile == Profile(skip=profile.skip)
    assert Profile().model_dump() == {"skip": None}
    assert {"type": "string"} in Profile.model_json_schema()["properties"]["skip"]["anyOf"]
    with pytest.raises(pydantic.ValidationError, match="at character 6"):
        Profile(skip="[A] >")


def test_importing_the_package_loads_no_parser():
    code = "import sys, feedmill.formulas; sys.exit('lark' in sys.modules or 'pyarrow' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_any_text_is_refused_clearly_or_evaluates():
    chance = random.Random(18)
    leaves = ["[A]", "[B]", "0", "-1", "2.5", "1e29", "1e-29", '""', '"a"', '"(.)"', '"2026-01-02"', "TRUE"]
    noise = [*"()[]\"“,;%&=<>'\\$.eé\0\ud800 ", ""]

    def generate(depth):
        if not depth:
            return chance.choice(leaves)
        name = chance.choice([*FUNCTIONS, *"+-*/&=<" * 2])
        count = chance.choice(FUNCTIONS[name].counts[:3]) if name in FUNCTIONS else 2
        parts = [generate(chance.randrange(depth)) for _ in range(count)]
        return f"{name}({','.join(parts)})" if name in FUNCTIONS else f"({name.join(parts)})"

    tables = [
        inputs(A=["1,5", None, "é|x", "9" * 29, "0"], B=["-2", "yes", None, "1.234", "03/04/2026"]),
        inputs(A=[None], B=[None]),
        inputs(A=[], B=[]),
    ]
    evaluated = refused = 0
    for _ in range(1500):
        text = generate(3)
        for _ in range(chance.choice([0, 1, 3])):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(noise) + text[at + chance.randrange(2) :] or "1"
        table = chance.choice(tables[:1] * 3 + tables)
        try:
            cells = Formula.parse(text).cells(table, chance.choice([None, Text(), Decimal(2), Date()]))
        except FormulaError as error:
            assert 0 <= error.details["position"] <= len(text) and error.message.encode()
            refused += 1
        else:
            cells.text.validate(full=True)
            assert len(cells.text) == table.rows
            evaluated += 1
    assert min(evaluated, refused) > 300
