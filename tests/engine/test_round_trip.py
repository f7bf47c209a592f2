"""Export, then import, changes nothing: for every entity that a feed registers, in both formats."""

import csv
import io
import random
import zipfile

import pytest
from stdnum import ean

from feedmill.domains import feeds
from feedmill.engine.export.feed import ExportFeed
from feedmill.engine.importing import ImportFeed
from feedmill.model import types
from tests.shop import Shop

CODES = [
    "0017",
    "17",
    "abc",
    "ABC",
    "ábc",
    "=1+1",
    "'quoted",
    "'=1",
    "-5",
    "@me",
    "1E5",
    "a b",
    "😀",
    "NULL",
    "\\N",
]
CODES += ['say "hi"', "a,b;c", "%s", "true", "1.234", "2026-04-03", "#N/A", "_x000D_", "$set", "a.b"]
TEXTS = [*CODES, "two\nlines", "cr\r\nlf", "tab\there", "back\\slash", "<b>&amp;</b>", "\x0bbell\x07x"]
EXPORTS = [feed for feed in feeds().values() if isinstance(feed, ExportFeed)]


def value_of(kind, chance):
    if kind.choices:
        return chance.choice(kind.choices)
    day = f"{chance.choice((1899, 1970, 2026, 9999))}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
    digits = f"{chance.randrange(10**10):012}"
    options = {
        types.Identifier: CODES,
        types.Url: CODES,
        types.Text: [*TEXTS, "long é" * min(getattr(kind, "max_length", 0) // 6, 5000)],
        types.TextList: ["a|b", "one, item|", "=1|0017"],
        types.JsonGroups: ['{"shopify": {"SEO Title": "=1, \\"é\\"\\n"}}', '{"a":{},"b":{"c":""}}'],
        types.Gtin: [digits + ean.calc_check_digit(digits)],
        types.Integer: ["0", "-3", "1234", "9007199254740993"],
        types.Decimal: ["0", "1.234", "0.0001", "1000", "29.02", "12345678901234.5678"],
        types.Date: [day],
        types.Timestamp: [day, f"{day}T10:20:30Z"],
        types.Currency: ["EUR", "KWD"],
        types.Country: ["DE", "NA"],
        types.Locale: ["fr-FR", "de"],
    }
    return chance.choice(options[types.Text if kind.kind == "mixed" else type(kind)])


def fill(shop, chance):
    """Random records of each entity in turn. Those that break a rule are rejected."""
    for entity in shop.feed.schema.in_load_order:
        fields = {field.name: field for field in entity.columns}
        fields |= {f"{name}.fr-FR": field for name, field in fields.items() if field.translated}
        targets = {each: shop.keys(each.target) for each in entity.references}
        rows = []
        for _ in range(120):
            row = {name: value_of(field.type, chance) for name, field in fields.items()}
            for reference, keys in targets.items():
                row |= dict(zip(reference.fields, chance.choice(keys or [[""]]), strict=False))
            rows.append(
                [
                    row[name] if field.required or chance.random() < 0.6 else ""
                    for name, field in fields.items()
                ]
            )
        csv.writer(text := io.StringIO()).writerows(
            [fields, *([guard(cell) for cell in row] for row in rows)]
        )
        assert shop.send(text.getvalue(), entity=entity.name)["created"], entity.name


def guard(cell):
    return f"'{cell}" if cell.lstrip("'")[:1] in tuple("=+-@") else cell


def cells(done):
    with zipfile.ZipFile(io.BytesIO(done.file("downloadUrl"))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("format", ["xlsx", "csv"])
@pytest.mark.parametrize("export", EXPORTS, ids=lambda feed: feed.name)
def test_an_export_imports_back_unchanged_and_into_an_empty_tenant(stores, tenant, export, format):
    export.migrate()
    importer = next(
        feed for feed in feeds().values() if isinstance(feed, ImportFeed) and feed.schema is export.schema
    )
    shop, empty = Shop(tenant, importer.job_type), Shop(f"{tenant}-empty", importer.job_type)
    fill(shop, random.Random(format))

    exported = shop.send(feed=export.job_type, format=format)
    content, total = exported.file("downloadUrl"), exported["totalRecords"]
    again = shop.send(content, mode="sync")
    assert (again.errors, again.counts, again["warnings"]) == ([], {"unchanged": total}, [])
    copied = empty.send(content)
    assert (copied.errors, copied.counts) == ([], {"created": total})
    assert cells(empty.send(feed=export.job_type, format=format)) == cells(exported)
