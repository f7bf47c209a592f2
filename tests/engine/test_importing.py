import pytest

from feedmill.model.errors import BadInput, ThresholdExceeded
from feedmill.stores.mongo.connection import database
from tests.shop import Shop

THREE_ROWS = """productId,name,status,categoryCode
PRD-001,T-Shirt,ACTIVE,CAT-TOPS
PRD-002,,ACTIVE,CAT-TOPS
PRD-003,Jeans,ACTIVE,CAT-NONE
"""
ERROR_FILE = b"""productId,name,status,categoryCode,_importErrors
PRD-002,,ACTIVE,CAT-TOPS,"name: Required field is missing"
PRD-003,Jeans,ACTIVE,CAT-NONE,"categoryCode: Category 'CAT-NONE' does not exist"
"""


def rows(done):
    return tuple(done[f"{name}Records"] for name in ("total", "success", "failed", "skipped"))


def test_good_rows_are_stored_and_bad_rows_come_back(shop):
    shop.send("categoryCode,name\nCAT-TOPS,Tops")
    done = shop.send(THREE_ROWS)
    assert (rows(done), done.report.failure, done.file()) == ((3, 1, 2, 0), None, ERROR_FILE)
    assert shop.stored("products") == {
        "PRD-001": {"name": "T-Shirt", "status": "ACTIVE", "categoryCode": "CAT-TOPS"}
    }

    fixed = done.file().decode().replace("PRD-002,,", "PRD-002,Vest,").replace(",CAT-NONE,", ",CAT-TOPS,")
    again = shop.send(fixed, name="catalog_errors.csv")
    assert (again.counts, again["warnings"]) == ({"created": 2}, [])


@pytest.mark.parametrize("policy", [{"threshold": 10}, {"strict": True}])
def test_too_many_bad_rows_write_nothing(shop, policy):
    shop.send("categoryCode,name\nCAT-TOPS,Tops")
    done = shop.send(THREE_ROWS, **policy)
    assert isinstance(done.report.failure, ThresholdExceeded)
    assert "whole file again" in done.report.failure.message
    assert (rows(done), done.counts, done.file(), shop.stored("products")) == (
        (3, 0, 2, 1),
        {},
        ERROR_FILE,
        {},
    )


def test_exactly_the_threshold_is_tolerated(shop):
    done = shop.send("productId,name\nP0,\n" + "".join(f"P{n},x\n" for n in range(1, 10)), threshold=10)
    assert (done.report.failure, done.counts) == (None, {"created": 9})


def test_the_same_file_again_plans_nothing(stocked):
    text = "productId,name,name.fr-FR,tags,launchDate\nP1,Shirt,Chemise,a|b,2026-04-03\nP9,Hat,,,"
    assert stocked.send(text).counts == {"created": 1, "updated": 1}
    again = stocked.send(text)
    assert (again.counts, again.slices) == ({"unchanged": 2}, [])


def test_a_partial_file_and_a_blank_cell_keep_stored_values(stocked):
    stocked.send("productId,brand,description\nP1,,Soft")
    assert stocked.stored("products")["P1"] == {
        "name": "Shirt",
        "brand": "Acme",
        "status": "DRAFT",
        "categoryCode": "TOPS",
        "description": "Soft",
    }


def test_a_value_is_cleared_on_request_unless_it_is_required(stocked):
    done = stocked.send("productId,name,brand\nP1,,__CLEAR__\nP2,__clear__,")
    assert done.errors == [(3, "name: Required field is missing")]
    stocked.send("productId,brand\nP2,", blankCells="clear")
    assert ["brand" in each for each in stocked.stored("products").values()] == [False, False]


def test_identifiers_are_compared_exactly(shop):
    shop.send("productId,name\n0017,a\n17,b\nabc,c\n ABC\xa0,d")
    assert set(shop.stored("products")) == {"0017", "17", "abc", "ABC"}


def test_identical_rows_count_once_and_a_differing_one_names_the_first(shop):
    done = shop.send("productId,name,categoryCode\nP1,a,\nP1, a ,\nP1,b,\nP2,c,NONE\nP2,c,NONE")
    assert (rows(done), done.counts) == ((5, 2, 3, 0), {"created": 1})
    assert done.errors == [
        (4, "productId: Product 'P1' is already in row 2 with other values (duplicate key)"),
        (5, "categoryCode: Category 'NONE' does not exist"),
        (6, "categoryCode: Category 'NONE' does not exist"),
    ]
    assert shop.stored("products")["P1"]["name"] == "a"


def test_a_row_gives_every_reason_once(shop):
    done = shop.send("productId,name,status,launchDate,categoryCode\nP1,,LIVE,2026-02-30,NONE")
    assert sorted(message.split(":")[0] for _, message in done.errors) == [
        "categoryCode",
        "launchDate",
        "name",
        "status",
    ]


def test_references_resolve_in_any_sheet_order_and_name_a_rejected_record(shop):
    sheets = {
        "prices": "skuId,currency,amount\nS1,EUR,5\nS2,EUR,6",
        "skus": "skuId,productId\nS1,P1\nS2,P2",
        "products": "productId,name\nP1,Shirt\nP2,",
    }
    done = shop.send(sheets=sheets)
    assert [message for _, message in done.errors] == [
        "skuId: SKU 'S2' was rejected in row 3 of skus",
        "productId: Product 'P2' was rejected in row 3 of products",
        "name: Required field is missing",
    ]
    assert [part.stage for part in done.slices] == [0, 1, 2]
    assert set(shop.stored("prices")) == {"S1/EUR//1/"}


def test_a_row_with_too_many_cells_is_rejected(shop):
    done = shop.send("productId,name\nP1,Shirt, blue\nP2,Hat\nP3,Cap")
    assert ([row for row, _ in done.errors], set(shop.stored("products"))) == ([2], {"P2", "P3"})


def test_create_and_update_modes_refuse_the_other_kind(stocked):
    text = "productId,name\nP1,New\nP9,New"
    assert stocked.send(text, mode="update").errors == [
        (3, "productId: Product 'P9' does not exist, and the mode is update")
    ]
    assert stocked.send(text, mode="create").errors == [
        (2, "productId: Product 'P1' already exists, and the mode is create")
    ]


def test_a_dry_run_counts_but_writes_nothing(stocked):
    before = stocked.everything()
    done = stocked.send("productId,name\nP1,Tee\nP9,Hat", dryRun=True)
    assert (done.counts, done.slices, stocked.everything()) == ({"created": 1, "updated": 1}, [], before)


def test_tenants_and_catalogs_are_apart(stores, stocked):
    other = Shop(stocked.tenant + "x")
    assert other.send("skuId,productId\nS9,P1").errors == [(2, "productId: Product 'P1' does not exist")]
    assert stocked.send("productId,name\nP1,Other", catalogId="outlet").counts == {"created": 1}
    ids = database("pim").products.distinct("_id", {"instanceId": stocked.tenant, "productId": "P1"})
    assert sorted(ids) == [f"{stocked.tenant}:master:P1", f"{stocked.tenant}:outlet:P1"]


def test_two_runs_at_once_lose_nothing(stocked):
    first = stocked.plan("productId,name,status\nP1,Tee,\nP9,Hat,ACTIVE")
    second = stocked.plan("productId,name,brand\nP1,,Zed\nP9,Hat,Zed")
    for planned in (first, second, first):
        stocked.apply(*planned)
    products = stocked.stored("products")
    assert (products["P1"]["name"], products["P1"]["brand"]) == ("Tee", "Zed")
    assert products["P9"] == {"name": "Hat", "status": "ACTIVE", "brand": "Zed"}


def test_headers_are_known_in_any_case_and_unknown_ones_are_listed(shop):
    done = shop.send(
        sheets={"Products": " Product ID ,NAME,Name.FR_fr,brnad\nP1,Hat,Chapeau,x", "Notes": "a,b\n1,2"}
    )
    assert shop.stored("products") == {"P1": {"name": "Hat", "name.fr-FR": "Chapeau", "status": "DRAFT"}}
    assert [
        "Notes" in done["warnings"][0],
        "'brnad' (nearest known name: 'brand')" in done["warnings"][1],
    ] == [True, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("productId,name\n", "no rows"),
        ("name,status,categoryCode\nHat,ACTIVE,TOPS", "Required column 'productId' missing"),
        ("name,brand\nHat,Acme", "Required column 'productId' missing"),
        ("foo,bar\n1,2", "Required column 'productId' missing.*'foo'"),
        ("productId,titel\nP1,Hat", "Only key columns.*'titel'"),
        ("productId,name,Name\nP1,Hat,Cap", "two different columns for 'name'"),
        ("productId,categoryCode\nP1,TOPS", "products or categoryAssociations"),
    ],
)
def test_a_file_that_cannot_be_used_names_the_cause(shop, text, cause):
    with pytest.raises(BadInput, match=cause):
        shop.send(text)


def test_doubt_is_settled_by_the_parameter_or_the_file_name(stocked):
    text = "productId,categoryCode\nP2,TOPS"
    assert stocked.send(text, entity="products").counts == {"updated": 1}
    assert stocked.send(text, name="categoryAssociations.csv").counts == {"created": 1}


def test_an_identifier_too_long_for_a_number_cell_is_not_taken_for_another(shop):
    done = shop.send(
        sheets={"products": [["productId", "name"], [1234567890123456789, "a"], ["1234567890123456789", "b"]]}
    )
    assert ([row for row, _ in done.errors], set(shop.stored("products"))) == ([2], {"1234567890123456789"})


def test_a_tables_name_outweighs_columns_of_another_entity_unless_they_fit_perfectly(stocked):
    text = "skuId,productId,name,description,brand\nS1,P1,Small,Soft,Zed"
    with pytest.raises(BadInput, match="starts with the key of skus"):
        stocked.send(text)
    stocked.send(text, name="skus.csv")
    stocked.send("skuId,productId,name\nS2,P1,Large", name="products.csv")
    assert [each.get("name") for each in stocked.stored("skus").values()] == ["Small", "Large", None]
    assert stocked.stored("products")["P1"]["name"] == "Shirt"


def test_a_product_file_does_not_rename_categories(stocked):
    with pytest.raises(BadInput, match="starts with the key of products"):
        stocked.send("productId,name,categoryCode\nP1,Sandal,TOPS", feed="CATEGORY_IMPORT")


@pytest.mark.parametrize("header", ["minQty", "priceList", "start"])
def test_a_misnamed_key_column_never_writes_to_another_record(stocked, header):
    with pytest.raises(BadInput, match=f"'{header}' .* looks like the key column"):
        stocked.send(f"skuId,currency,{header},amount\nS1,EUR,100,7")


def test_a_good_row_stands_beside_a_slipped_one_with_its_key(shop):
    done = shop.send("productId,name\nP1,Hat,x\nP1,Hat\nP2,Cap")
    assert (rows(done), set(shop.stored("products"))) == ((3, 2, 1, 0), {"P1", "P2"})


def test_a_corrected_error_file_completes_a_row_that_was_partly_created(shop):
    shop.send("attributeCode,name,type\nw,W,NUMBER")
    done = shop.send("productId,name,attr.w\nP1,Hat,wide", mode="create")
    again = shop.send(done.file().decode().replace(",wide,", ",2,"), mode="create")
    assert (again.errors, again.counts) == ([], {"created": 1, "unchanged": 1})


def test_long_texts_are_written_a_few_at_a_time(shop, monkeypatch):
    monkeypatch.setattr("feedmill.engine.plan.plan.TRIP_BYTES", 50_000)
    monkeypatch.setattr("feedmill.engine.plan.plan.GROUP_BYTES", 30_000)
    rows = "".join(f"P{n:02},Hat,{n:02}{'x' * 10_000}\n" for n in range(20))
    done = shop.send(f"productId,name,description\n{rows}", chunkSize=2)
    assert [part.stop - part.start for part in done.slices] == [4] * 5
    assert {key[1:]: each["description"][:2] for key, each in shop.stored("products").items()} == {
        f"{n:02}": f"{n:02}" for n in range(20)
    }
