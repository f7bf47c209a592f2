"""What holds for every field type."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from feedmill.model import types
from feedmill.model.arrow.cells import Cells, FileConventions
from tests.model.reading import column, read

CANONICAL = {
    types.Text(): (pa.string(), "a\nb", "é"),
    types.Identifier(): (pa.string(), "0017", "1E5"),
    types.Url(): (pa.string(), "a.jpg", "https://shop.example/"),
    types.Gtin(): (pa.string(), "036000291452", "96385074"),
    types.Integer(): (pa.int64(), "0", "-1200"),
    types.Decimal(8, money=True): (pa.decimal128(18, 8), "1.234", "-0.00000001", "0", "100"),
    types.Boolean(): (pa.bool_(), "true", "false"),
    types.Date(): (pa.date32(), "2026-04-03", "1000-01-01"),
    types.Timestamp(end_of_day=True): (
        pa.timestamp("s", "UTC"),
        "1969-04-03T00:00:00Z",
        "9999-12-31T23:59:59Z",
    ),
    types.Choice("A", "B"): (pa.string(), "A", "B"),
    types.Currency(): (pa.string(), "USD", "JPY"),
    types.Country(): (pa.string(), "DE", "US"),
    types.Locale(): (pa.string(), "fr-FR", "de"),
    types.TextList(): (pa.list_(pa.string()), "a|b", "a, b|"),
}
every_type = pytest.mark.parametrize("field", CANONICAL, ids=lambda field: type(field).__name__)


@every_type
def test_canonical_text_reads_as_itself_and_survives_a_store(field):
    stored, *texts = *CANONICAL[field], None
    assert read(field, *texts) == texts
    assert read(field, *texts, typed=[True] * len(texts), locale="de-DE", delimiter=None) == texts
    assert field.to_arrow(column(*texts)).type == stored
    assert field.from_arrow(field.to_arrow(column(*texts))) == column(*texts)


@every_type
@pytest.mark.parametrize("length", [0, 2])
def test_blank_columns_stay_blank(field, length):
    assert read(field, *[None] * length) == [None] * length
    assert field.from_arrow(pa.nulls(length)) == pa.nulls(length, pa.string())


@every_type
def test_any_text_gives_a_canonical_value_or_a_problem(field):
    rng = random.Random(1)
    pieces = [*"0019.,-/:|; eE+T€\0é５", "2026", "04", "Apr", *CANONICAL[field][1:]]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(1, 6))).strip() or None for _ in range(2000)]
    # A slice shares its buffers with cells that are not in it.
    parsed = field.parse(Cells(column("12,5 x\0", *texts, "x")[1:-1]), FileConventions())
    parsed.values.validate(full=True)
    results = read(field, *texts)
    values = [None if result and result[0] == "!" else result for result in results]
    assert parsed.values.to_pylist() == values
    assert any(values)
    assert read(field, *values) == values
    assert field.from_arrow(field.to_arrow(parsed.values)) == parsed.values
    if not isinstance(field, types.TextList):
        assert [result is None for result in results] == [text is None for text in texts]


@pytest.mark.parametrize(
    ("field", "stored", "text"),
    [
        (types.Text(), pa.array(["a"], pa.large_string()), "a"),
        (types.Integer(), pa.array([7], pa.uint8()), "7"),
        (types.Integer(), pa.array([Decimal("70.00")]), "70"),
        (types.Decimal(2), pa.array([70]), "70"),
        (types.Boolean(), pa.array([0], pa.int8()), "false"),
        (types.Date(), pa.array([datetime(1969, 4, 3)]), "1969-04-03"),
        (types.Date(), pa.array([date(2026, 4, 3)], pa.date64()), "2026-04-03"),
        (types.Timestamp(), pa.array([datetime(2026, 4, 3, 10, 0, 0, 999000)]), "2026-04-03T10:00:00Z"),
        (
            types.Timestamp(),
            pa.array([datetime(2026, 4, 3, 10, tzinfo=UTC)], pa.timestamp("ms", "Asia/Tokyo")),
            "2026-04-03T10:00:00Z",
        ),
        (types.TextList(), pa.array([["a", "b"]], pa.large_list(pa.large_string())), "a|b"),
        (types.TextList(), pa.array([[]]), None),
    ],
)
def test_what_drivers_return_becomes_canonical_text(field, stored, text):
    assert field.from_arrow(stored) == column(text)
