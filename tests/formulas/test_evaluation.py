import decimal
import random

import numpy as np
import pyarrow as pa
import pytest

from feedmill.formulas import Formula, FormulaError, StoredColumn, values
from feedmill.model.arrow.cells import Cells, FileConventions
from feedmill.model.types import Boolean, Date, Decimal, Identifier, Integer, Text, TextList
from tests.formulas.evaluating import inputs, results

GERMAN = FileConventions("de-DE", ";")


def parsed(formula, target, conventions, **columns):
    """What a field holds once its own parser has read the results."""
    cells = Formula.parse(formula).cells(inputs(conventions, **columns), target)
    assert cells.faults is None
    return target.parse(cells, conventions).values.to_pylist()


def stored(field_type, *texts):
    return StoredColumn(pa.array(texts, pa.string()), field_type)


def failures(rows):
    return [bool(row and row.startswith("!")) for row in rows]


def test_arithmetic_is_exact():
    for formula, expected in {
        "CEILING(20 / 3 * 1.8, 1) - 0.01": "11.99",
        "FLOOR(10 / 3 * 3)": "10",
        "0.1 + 0.2 = 0.3": "TRUE",
        "ROUND(1.005, 2)": "1.01",
        "ROUND(-2.5)": "-3",
        "ROUND(-0.001, 2)": "0",
        "ROUNDUP(1201, -2)": "1300",
        "200 / 3": "66.6666666666667",
        "1 - 1e-20": "1",
        "9223372036854775807 + 1": "9223372036854775808",
        "99999999999.99 * 99999999999.99": "9999999999998000000000.0001",
    }.items():
        assert results(formula) == [expected], formula


def test_arithmetic_agrees_with_python_decimals_on_either_side_of_64_bits():
    chance = random.Random(18)
    for digits in 3, 6, 9, 10, 12:
        a, b, c = (
            [
                decimal.Decimal(chance.randrange(-(10**digits), 10**digits) or 1).scaleb(-chance.randrange(4))
                for _ in range(100)
            ]
            for _ in range(3)
        )
        found = results(
            "ROUND([A] * [B] / [C] - [A], 4)", A=[*map(str, a)], B=[*map(str, b)], C=[*map(str, c)]
        )
        with decimal.localcontext(prec=80, rounding=decimal.ROUND_HALF_UP):
            exact = [
                (x * y / z - x).quantize(decimal.Decimal("0.0001")) for x, y, z in zip(a, b, c, strict=True)
            ]
        assert [*map(decimal.Decimal, found)] == exact


def test_a_blank_is_never_zero():
    for formula, expected in {
        "[A] * 2 + 1": None,
        "1 / [A]": None,
        "[A] / 0": None,
        "CEILING(-[A], 1)": None,
        "MAX([A] * 2, 5)": None,
        "MAX([A], [A])": None,
        "MIN([A], 5)": "5",
        "[A] = 0": "FALSE",
        "[A] < 5": "FALSE",
        "[A] <> 0": "TRUE",
        '[A] = ""': "TRUE",
        '[A] * 2 = ""': "TRUE",
        "ISBLANK([A] * 2)": "TRUE",
        '"x" & [A] * 2': "x",
        "IF([A], 1, 2)": "2",
    }.items():
        assert results(formula, A=[None]) == [expected], formula


def test_a_cell_is_read_by_its_whole_column_and_as_text_stays_as_written():
    semicolons, costs = FileConventions(delimiter=";"), ["1.234", "4,20 €", "007"]
    assert results("[A] * 2", semicolons, A=costs) == ["2468", "8.4", "14"]
    assert results('[A] & ""', semicolons, A=costs) == costs
    taken = ["1", "0", "0"]
    assert parsed("IF([B], [A], 1.234)", Decimal(4), semicolons, A=costs, B=taken) == [
        "1234",
        "1.234",
        "1.234",
    ]
    days = ["03/04/2026", "25/04/2026", None]
    assert parsed('IF([B], [A], "")', Date(), semicolons, A=days, B=taken) == ["2026-04-03", None, None]
    assert "thousands mark" in results("[A] = 0", semicolons, A=["1.234"])[0]
    assert results("CEILING([A])", A=["12.000000000000002"]) == ["12"]


def test_a_computed_number_is_never_read_with_a_decimal_comma():
    for formula in "[A] / 1000", '[A] / 1000 & ""', "TRIM([A] / 1000) * 1", '"1.234"', 'LEFT([A]) & ".234"':
        assert parsed(formula, Decimal(4), GERMAN, A=["1234"]) == ["1.234"], formula
        untargeted = Formula.parse(formula).cells(inputs(GERMAN, A=["1234"]))
        assert Decimal(4).parse(untargeted, GERMAN).values.to_pylist() == ["1.234"], formula
    assert results("[A] * 2", GERMAN, A=stored(Decimal(4), "1.234")) == ["2.468"]
    assert results('SUBSTITUTE([A], ",", ".") * 1', GERMAN, A=["1,234", "1.234"]) == ["1.234", "1234"]
    assert results('SUBSTITUTE([A], " kg", "") * 1', GERMAN, A=["1,234 kg", "1.234 kg"]) == ["1.234", "1234"]


def test_a_result_suits_its_target():
    assert parsed("[A] / 3", Decimal(2), GERMAN, A=["2"]) == ["0.67"]
    assert parsed("[A] / 2", Integer(), GERMAN, A=["4", "3"]) == ["2", None]
    assert parsed("[A] > 1", Boolean(), GERMAN, A=["4", "1"]) == ["true", "false"]
    assert parsed('"1234567890" & [A]', Identifier(), GERMAN, A=["1234567"]) == ["12345678901234567"]
    # Rounded once, from the exact value: by way of 0.4450 it would be 0.45.
    amounts = Formula.parse("[A] * 1").cells(inputs(A=["0.44499", "10.5"]), Decimal(4), np.array([2, 0]))
    assert amounts.text.to_pylist() == ["0.44", "11"]


def test_a_failure_quotes_the_formula_and_the_cells_of_its_row():
    assert results("[Cost] / [Pack]", Cost=["10", "n/a", "9"], Pack=["0", None, "2"]) == [
        "!The formula [Cost] / [Pack] failed: it divides by zero. [Cost] is '10', [Pack] is '0'",
        "!The formula [Cost] / [Pack] failed: 'n/a' is not a number. [Cost] is 'n/a', [Pack] is blank",
        "4.5",
    ]
    with pytest.raises(FormulaError, match=r"no column \[B\] \(at character 7"):
        results("[A] + [B]", A=["1"])


def test_only_the_branch_taken_fails():
    broken = Cells(pa.array([None, "1"]), faults=pa.array(["holds #N/A", None]))
    for formula, expected in {
        "IF([A] = 0, 0, 1 / [A])": [False, False],
        "IF(1 / [A] > 0, 1, 2)": [True, False],
        "IFS([A] = 0, 0, 1 / [A] > 0, 1)": [False, False],
        "IFS(1 / [A] > 0, 0, TRUE, 1)": [True, False],
        "IFS([A] = 0, 0)": [False, True],
        "SWITCH([A], 0, 0, 2, 1 / [A], 1 / 0)": [False, False],
        "IFERROR(1 / [A], 1 / ([A] - 2))": [False, False],
        'IF([A] = 0, "x", 1) * 2': [True, False],
        '[B] & ""': [True, False],
        "IFERROR([B], 0)": [False, False],
    }.items():
        assert failures(results(formula, A=["0", "2"], B=broken)) == expected, formula


def test_a_condition_is_false_where_it_fails():
    found = Formula.parse("[A] > 9").condition(inputs(A=["10", "9", "many", None]))
    assert found.mask.tolist() == [True, False, False, False]
    assert found.faults.is_valid().to_pylist() == [False, False, True, False]


def test_comparisons_follow_what_is_compared():
    assert results("[A] = 0", A=["0.00", "n/a"]) == ["TRUE", "FALSE"]
    assert results("[A] > [B]", A=["10", "b"], B=["9", "A"]) == ["TRUE", "TRUE"]
    assert results('[A] = "7"', A=["007", "7"]) == ["FALSE", "TRUE"]
    assert results("[A] = [B]", A=stored(Identifier(), "007"), B=stored(Identifier(), "7")) == ["FALSE"]
    assert results("[A] = TRUE", A=["yes", "0", None]) == ["TRUE", "FALSE", "FALSE"]
    assert results('[A] >= "2026-04-01"', GERMAN, A=["03.04.2026", "25.03.2026"]) == ["TRUE", "FALSE"]


def test_lists_are_searched_and_joined_by_item():
    tags = stored(TextList(), "Sale|new", "wholesale", "a, b|", None)
    assert results('CONTAINS([A], "sale")', A=tags) == ["TRUE", "FALSE", "FALSE", "FALSE"]
    assert results('CONTAINS([A], "sale")', A=stored(Text(), "WholeSale")) == ["TRUE"]
    assert results("CONTAINS([A], [B])", A=["abc", "abc"], B=["B", None]) == ["TRUE", "FALSE"]
    assert results('TEXTJOIN(";", TRUE, [A], "z")', A=tags) == ["Sale;new;z", "wholesale;z", "a, b;z", "z"]
    assert parsed("[A]", TextList(), FileConventions(), A=tags) == tags.text.to_pylist()


def test_patterns_extract_and_replace_groups():
    names = ["Cola (2) 330 ml", None, "Water"]
    found = results(r'REGEXEXTRACT([A], "[(]\d\) (\d+) (ml|l)")', A=names)
    assert found[:2] == ["330", None] and "no match" in found[2]
    assert results(r'REGEXREPLACE([A], "(\w+) (\w+)", "$2\$1")', A=["a b"]) == ["b\\a"]
    assert results('REGEXTEST([A], "^(a+)+$")', A=["a" * 5000 + "b"]) == ["FALSE"]


def test_plain_text_keeps_only_the_words():
    markup = '<style>p{}</style><p title="a>b">So<b>ft</b> &amp; warm</p>'
    markup += "<ul><li>1 < 2&nbsp;&lt;b&gt;<!-- x --></ul>"
    assert results("PLAINTEXT([A])", A=[markup]) == ["Soft & warm 1 < 2 <b>"]


def test_encodeurl_makes_text_safe_within_an_address():
    assert results("ENCODEURL([A])", A=["A-1", "a/b #2?é&"]) == ["A-1", "a%2Fb%20%232%3F%C3%A9%26"]


def test_output_is_limited(monkeypatch):
    for formula in (
        'SUBSTITUTE([A], "a", [A])',
        "&".join(["[A]"] * 60),
        "TEXTJOIN([A], FALSE" + ", 1" * 60 + ")",
        f'REGEXREPLACE([A], "a", "{"b" * 60}")',
    ):
        long, short = results(formula, A=["a" * 10_000, "a"])
        assert "longer than 500,000 bytes" in long and failures([short]) == [False]
    assert "more than 30 digits" in results("[A] * [A]", A=["9" * 20])[0]
    monkeypatch.setattr(values, "MAX_COLUMN_BYTES", 100)
    with pytest.raises(FormulaError, match="1 GB"):
        results("[A] & [A]", A=["a" * 10] * 6)
