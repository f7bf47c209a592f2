"""What the engine may expect of every Store."""

import time
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from feedmill.domains.inventory.entities import INVENTORY
from feedmill.model.entity import KEY
from feedmill.stores.contract import Changes, KeyRange
from feedmill.stores.documents import Documents
from feedmill.stores.memory import MemoryStore
from feedmill.stores.sql.tables import SqlStore

# A key of two parts, and a date. MySQL holds only entities that have a table.
LOTS, SKUS = INVENTORY["lots"], INVENTORY["skus"]


@pytest.fixture
def memory():
    return lambda tenant: MemoryStore()


@pytest.fixture
def documents(stores):
    return lambda tenant: Documents("pim", tenant, "contract")


@pytest.fixture
def tables(stores):
    INVENTORY.migrate()
    return SqlStore


@pytest.fixture(params=["memory", "documents", "tables"])
def open_store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def store(open_store, tenant):
    opened = open_store(tenant)
    opened.write(changes("create", ["A", "B"], after={"name": ["Mug", "Cap"], "unit": ["box", None]}))
    return opened


def texts(values):
    return pa.array(values, pa.string())


def changes(action, keys, before=(), after=(), entity=SKUS):
    before, after = ({name: texts(cells) for name, cells in dict(side).items()} for side in (before, after))
    return Changes(entity, action, texts(keys), before, after)


def records(*pages):
    """The filled cells by key."""
    rows = [row for page in pages for row in pa.table(page).to_pylist()]
    assert len({row[KEY] for row in rows}) == len(rows)
    return {row.pop(KEY): {name: cell for name, cell in row.items() if cell is not None} for row in rows}


def test_created_records_are_read_whole_or_by_field_by_their_tenant_alone(store, open_store, tenant):
    whole = {"A": {"name": "Mug", "unit": "box"}, "B": {"name": "Cap"}}
    assert records(store.find(SKUS, None)) == records(*store.scan(SKUS, None)) == whole
    assert store.find(SKUS, ["unit"]).keys() == {KEY, "unit"}
    assert records(store.find(SKUS, ["unit"])) == {"A": {"unit": "box"}, "B": {}}
    assert (store.count(SKUS), store.count(SKUS, limit=1), store.count(LOTS)) == (2, 1, 0)
    assert records(open_store(f"{tenant}x").find(SKUS, ["name"])) == {}


def test_records_are_found_by_key_by_a_part_of_it_and_by_a_field(store):
    keys = ["A\x1f1", "A\x1f2", "B\x1f1"]
    store.write(changes("create", keys, after={"expiryDate": ["2031-05-01", None, None]}, entity=LOTS))
    found = records(store.find(LOTS, ["lotCode", "expiryDate"], among=texts([keys[0], "Z\x1f1", None])))
    assert found[keys[0]] == {"lotCode": "1", "expiryDate": "2031-05-01"}
    assert records(store.find(LOTS, [], "skuId", texts(["A"]))).keys() >= set(keys[:2])
    assert "B" in records(store.find(SKUS, [], "name", texts(["Cap"])))


def test_keys_and_values_are_exact_text(store):
    keys, names = ["a", "007", "7", "é", "e"], ["NULL", "two\nlines", "'\\", "😀", "$set"]
    store.write(changes("create", keys, after={"name": names}))
    found = records(store.find(SKUS, ["name"]))
    assert [found[key]["name"] for key in ["A", *keys]] == ["Mug", *names]


def test_creating_again_doubles_nothing_and_blanks_nothing(store):
    store.write(changes("create", ["A", "C"], after={"name": ["Jug", "Hat"], "unit": [None, None]}))
    expected = {"A": {"name": "Jug", "unit": "box"}, "B": {"name": "Cap"}, "C": {"name": "Hat"}}
    assert records(store.find(SKUS, None)) == expected


def test_an_update_writes_only_the_cells_that_differ_and_creates_nothing(store):
    before = {"name": ["Out of date", "Cap", "Gone"], "unit": ["box", None, None]}
    after = {"name": ["Out of date", "Hat", "Back"], "unit": [None, "kg", None]}
    for _ in range(2):
        store.write(changes("update", ["A", "B", "C"], before, after))
        assert records(store.find(SKUS, None)) == {"A": {"name": "Mug"}, "B": {"name": "Hat", "unit": "kg"}}


def test_a_delete_may_be_repeated(store):
    for _ in range(2):
        store.write(changes("delete", ["A"], before={"name": ["Mug"]}))
        assert records(store.find(SKUS, [])) == {"B": {}}


def test_a_scan_since_a_moment_gives_what_was_written_after_it(store):
    # MongoDB keeps whole milliseconds.
    time.sleep(0.002)
    since = datetime.now(UTC)
    store.write(changes("update", ["B"], {"name": ["Cap"]}, {"name": ["Hat"]}))
    assert records(*store.scan(SKUS, since)) == {"B": {"name": "Hat"}}
    assert store.count(SKUS, since) == 1


def test_a_key_range_narrows_each_entity_whose_key_starts_with_its_field(store):
    store.write(changes("create", ["A B", "a", "é"]))
    store.write(changes("create", ["A\x1fZ", "A B\x1f1", "B\x1f1"], entity=LOTS))
    ranges = KeyRange("skuId", "", "A B"), KeyRange("skuId", "A B", "a"), KeyRange("skuId", "a")
    parts = [store.within(each) for each in ranges]
    assert [part.find(SKUS, [])[KEY].to_pylist() for part in parts] == [["A"], ["A B", "B"], ["a", "é"]]
    assert [part.count(LOTS) for part in parts] == [1, 2, 0]
    assert store.count(SKUS) == store.within(KeyRange("productId", "B")).count(SKUS) == 5
