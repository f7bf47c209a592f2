"""Other applications write to the same stores: odd values cost one record, and their fields survive."""

import csv
import io
import uuid
import zipfile
from datetime import UTC, datetime

import pytest
from bson import DatetimeMS, Decimal128, Int64

from feedmill.settings import settings
from feedmill.stores.mongo.connection import database
from feedmill.stores.sql.connection import address, connected
from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop

pytestmark = pytest.mark.usefixtures("stores")

PRICE = "S1\x1fEUR\x1f\x1f1\x1f"


def write(shop, entity, key, **fields):
    database("pim")[entity].update_one({"_id": f"{shop.tenant}:master:{key}"}, {"$set": fields})


def document(shop, entity, key):
    found = database("pim")[entity].find_one({"_id": f"{shop.tenant}:master:{key}"}, {"updatedAt": 0})
    return found and {name: (type(value), value) for name, value in found.items()}


def export(shop, entity):
    done = shop.send(feed="PIM_CATALOG_EXPORT", format="csv")
    text = zipfile.ZipFile(io.BytesIO(done.file("downloadUrl"))).read(f"{entity}.csv").decode("utf-8-sig")
    return done, list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def priced(stocked):
    stocked.send("skuId,currency,amount\nS1,EUR,10\nS2,EUR,20")
    return stocked


def test_odd_values_are_read_where_they_have_one_reading(priced):
    cases = {
        ("prices", PRICE, "amount"): [
            *[
                (13.5, "13.5"),
                (0.1 + 0.2, "0.3"),
                (0, "0"),
                ("4.20", "4.2"),
                (Decimal128("1.500000000"), "1.5"),
            ],
            *[
                (odd, None)
                for odd in (Decimal128("1.123456789"), Decimal128("NaN"), 1e300, "1,234", True, {})
            ],
        ],
        ("prices", PRICE, "endDate"): [("2027-01-02T10:00:00+01:00", "2027-01-02T09:00:00Z"), (17, None)],
        ("products", "P1", "brand"): [(3, "3"), (2.0, "2"), (["a"], None)],
        ("products", "P1", "name"): [({"en": "Shirt"}, None)],
        ("products", "P1", "tags"): [("red", "red"), (["a", None, 7], "a|7"), ([{}], None)],
        ("products", "P1", "launchDate"): [
            *[("2027-03-04", "2027-03-04"), ("03/04/2027", None), (5, None), (DatetimeMS(-(10**15)), None)]
        ],
        ("categories", "ALL", "position"): [(2.0, "2"), ("7", "7"), (1.5, None)],
        ("skus", "S1", "weight"): [(Decimal128("1.123456789"), "1.1235")],
    }
    for (entity, key, field), values in cases.items():
        for value, meant in values:
            write(priced, entity, key, **{field: value})
            assert priced.stored(entity)[key.replace("\x1f", "/")].get(field) == meant, value
    assert priced.stored("prices")["S2/EUR//1/"] == {"amount": "20"}


def test_an_export_names_the_record_that_it_cannot_read_whole(priced):
    write(priced, "prices", PRICE, amount=13.5)
    write(priced, "products", "P1", name={"en": "Shirt"}, tags="red")
    database("pim")["prices"].insert_one({"_id": f"{priced.tenant}:master:theirs", "amount": 1})
    done, products = export(priced, "products")
    assert [(each["name"], each["tags"]) for each in products] == [("", "red"), ("Jeans", "")]
    assert (done["totalRecords"], done["successRecords"], done["failedRecords"]) == (9, 8, 1)
    (warning,) = done["warnings"]
    assert warning.startswith("Product 'P1' was exported without its name")
    assert priced.send(done.file("downloadUrl"), name="back.zip", mode="sync").counts == {"unchanged": 9}


def test_a_file_corrects_or_deletes_an_unreadable_value_and_an_undo_restores_it(priced):
    write(priced, "prices", PRICE, amount=Decimal128("1.123456789"), compareAtAmount=13.5)
    before = document(priced, "prices", PRICE)
    deleted = priced.send("skuId,currency\nS1,EUR", mode="delete", entity="prices")
    assert deleted.counts == {"deleted": 1}
    assert priced.undo(deleted).counts == {"created": 1}
    assert document(priced, "prices", PRICE) == before
    assert priced.send("skuId,currency,amount\nS1,EUR,11\nS2,EUR,21", approval="auto").counts == {
        "updated": 2
    }
    assert priced.stored("prices")["S1/EUR//1/"]["amount"] == "11"


def test_clearing_an_unreadable_value_does_not_pass_as_done(stocked):
    write(stocked, "products", "P1", brand={"id": 3})
    done = stocked.send("productId,brand\nP1,__CLEAR__\nP2,__CLEAR__")
    assert done.counts == {"updated": 1}
    assert done.errors[0][1].startswith("brand: Product 'P1' holds a value that another application wrote")


def test_an_id_that_is_stored_as_a_number_still_keeps_its_target(stocked):
    stocked.send("productId,name\n17,Hat")
    write(stocked, "skus", "S3", productId=17)
    assert "still referenced" in stocked.send("productId\n17", mode="delete").errors[0][1]


def test_undeclared_fields_survive_a_delete_and_its_undo_and_are_not_shown(stocked):
    write(
        stocked,
        "skus",
        "S3",
        taxClass="reduced",
        erp={"id": Int64(7), "at": datetime(2020, 1, 1, tzinfo=UTC)},
    )
    before = document(stocked, "skus", "S3")
    deleted = stocked.send("skuId\nS3", mode="delete", entity="skus")
    (change,) = deleted.feed.changes(deleted.run, 1, 10).items
    assert [field["name"] for field in change["fields"]] == ["productId"]
    assert stocked.undo(deleted).counts == {"created": 1}
    assert document(stocked, "skus", "S3") == before


@pytest.mark.parametrize("listed", [{}, {"media": "productId,url,skuId\nP2,a.jpg,S1"}])
def test_undeclared_fields_follow_a_move_and_its_undo(stocked, listed):
    stocked.send("productId,url,skuId\nP1,a.jpg,S1")
    write(stocked, "media", "P1\x1fa.jpg", cdnId="c1")
    moved = stocked.send(sheets={"skus": "skuId,productId\nS1,P2"} | listed)
    assert document(stocked, "media", "P2\x1fa.jpg")["cdnId"] == (str, "c1")
    assert stocked.undo(moved).counts == {"created": 1, "updated": 1, "deleted": 1}
    assert document(stocked, "media", "P1\x1fa.jpg")["cdnId"] == (str, "c1")


def test_undoing_a_create_leaves_a_record_that_has_gained_a_field(shop):
    created = shop.send("productId,name\nP1,Shirt\nP2,Jeans")
    write(shop, "products", "P1", taxClass="reduced")
    assert shop.undo(created).counts == {"deleted": 1, "conflicts": 1}
    assert shop.keys("products") == [["P1"]]


def test_a_change_in_an_undeclared_field_does_not_stop_an_approved_update(stocked):
    write(stocked, "products", "P1", views=1)
    shown = stocked.send("productId,name\nP1,Tee", dryRun=True)
    write(stocked, "products", "P1", views=2)
    assert stocked.approve(shown).counts == {"updated": 1}
    assert document(stocked, "products", "P1")["views"] == (int, 2)


@pytest.fixture
def widened(sql_server, tenant, monkeypatch):
    """An inventory in a database of its own, whose tables another application may change."""
    name = f"widened_{uuid.uuid4().hex[:8]}"
    with connected() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    monkeypatch.setenv("FEEDMILL_MYSQL_URL", address().set(database=name).render_as_string(False))
    settings.cache_clear()
    migrate()
    yield Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
    sql(f"DROP DATABASE {name}")


def sql(statement):
    with connected() as connection:
        result = connection.exec_driver_sql(statement)
        rows = result.all() if result.returns_rows else None
        connection.commit()
        return rows


def test_undeclared_columns_survive_and_only_a_written_one_is_a_conflict(widened):
    sql("""ALTER TABLE skus ADD tax_class VARCHAR(9) CHARACTER SET latin1, ADD fee DECIMAL(9, 2) DEFAULT 1,
        ADD photo BLOB, ADD meta JSON, ADD made DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6),
        ADD twice DECIMAL(9, 2) AS (fee * 2)""")
    created = widened.send("skuId,name\nS1,Mug\nS2,Cup\nS3,Jug", entity="skus")
    sql("""UPDATE skus SET tax_class = 'é', fee = NULL, photo = X'00ff', meta = '[1]' WHERE sku_id = 'S1'""")
    sql("UPDATE skus SET fee = 2.5 WHERE sku_id = 'S2'")
    everything = "SELECT sku_id, name, tax_class, fee, photo, meta, made, twice FROM skus ORDER BY 1"
    before = sql(everything)
    renamed = widened.approve(widened.send("skuId,name\nS1,Pot", entity="skus", dryRun=True))
    assert renamed.counts == widened.undo(renamed).counts == {"updated": 1}
    assert widened.undo(widened.send("skuId\nS1\nS2\nS3", entity="skus", mode="delete")).counts == {
        "created": 3
    }
    assert sql(everything) == before
    assert widened.undo(created).counts == {"deleted": 1, "conflicts": 2}

    widened.send("skuId,lotCode,expiryDate\nS1,A,2027-01-01\nS1,B,2027-01-02", entity="lots")
    sql("UPDATE IGNORE lots SET expiry_date = '0000-00-00' WHERE lot_code = 'A'")
    assert widened.stored("lots") == {"S1/A": {}, "S1/B": {"expiryDate": "2027-01-02"}}
    assert widened.send(feed="INVENTORY_EXPORT")["totalRecords"] == 4
