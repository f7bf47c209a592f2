import io
import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import openpyxl
import pytest

from feedmill.formats.xlsx import sheet_xml as write_xlsx
from feedmill.local.programs import debian
from feedmill.model.errors import BadInput
from feedmill.stores.sql import tables
from tests.shop import Shop

CATALOG, INVENTORY = "PIM_CATALOG_EXPORT", "INVENTORY_EXPORT"


def sheets(done):
    book = openpyxl.load_workbook(io.BytesIO(done.file("downloadUrl")))
    return {sheet.title: list(sheet.values) for sheet in book}


def first_column(done):
    return {name: [row[0] for row in rows[1:]] for name, rows in sheets(done).items() if rows[1:]}


def test_an_empty_tenant_exports_every_header_in_order_and_imports_back(shop):
    done = shop.send(feed=CATALOG)
    assert list(sheets(done))[:4] == ["products", "categories", "attributes", "skus"]
    assert sheets(done)["media"] == [("productId", "url", "skuId", "position", "altText")]
    assert (done["totalRecords"], shop.send(done.file("downloadUrl"))["totalRecords"]) == (0, 0)


def test_an_unknown_key_of_export_config_is_a_warning_but_a_misspelt_one_is_refused(stocked):
    done = stocked.send(feed=CATALOG, exportConfig={"sheets": ["skus"], "includeImages": True})
    assert list(sheets(done)) == ["skus"]
    assert done["warnings"] == ["exportConfig.includeImages is not known, and had no effect"]
    with pytest.raises(ValueError, match="write 'filters'"):
        stocked.send(feed=CATALOG, exportConfig={"filter": {"status": "ACTIVE"}})


def test_sheets_and_their_order_can_be_chosen(stocked):
    order = ["skus", "products"]
    assert list(sheets(stocked.send(feed=CATALOG, entityExtractionOrder=order))) == order
    done = stocked.send(
        feed=CATALOG, entityExtractionOrder=order, exportConfig={"sheets": ["prices", "skus"]}
    )
    assert list(sheets(done)) == ["skus", "prices"]
    with pytest.raises(BadInput, match="'sku_s2' is not one of products"):
        stocked.send(feed=CATALOG, exportConfig={"sheets": ["sku_s2"]})


def test_a_filter_also_leaves_out_what_refers_to_the_rest(stocked):
    stocked.send(
        sheets={
            "products": "productId,status\nP2,ACTIVE",
            "prices": "skuId,currency,amount\nS1,EUR,1\nS3,EUR,3",
        }
    )
    done = stocked.send(feed=CATALOG, exportConfig={"filters": {"status": "active"}})
    assert first_column(done) == {
        "products": ["P2"],
        "categories": ["ALL", "TOPS"],
        "skus": ["S3"],
        "prices": ["S3"],
    }
    assert done["totalRecords"] == 5


def test_a_locale_and_attributes_narrow_the_export(stocked):
    products = "productId,name.fr-FR,name.de,attr.a,attr.a.de,attr.a.fr-FR,attr.b\nP1,Chemise,Hemd,x,y,z,w"
    stocked.send(sheets={"attributes": "attributeCode,name,type\na,A,TEXT\nb,B,TEXT", "products": products})
    found = sheets(stocked.send(feed=CATALOG, exportConfig={"locale": "fr_fr", "onlyAttributes": ["a"]}))
    assert found["products"][0][:4] == ("productId", "name", "name.fr-FR", "status")
    assert [row[-1] for row in found["productAttributes"][1:]] == ["x", "z"]


def test_since_gives_only_what_changed(stocked, depot):
    since = datetime.now(UTC).isoformat()
    stocked.send("skuId,weight\nS1,\nS2,4")
    depot.send("transactionId,skuId,locationCode,quantity\nT1,S1,W1,1")
    assert first_column(stocked.send(feed=CATALOG, since=since)) == {"skus": ["S2"]}
    assert first_column(depot.send(feed=INVENTORY, since=since)) == {
        "inventoryPositions": ["S1"],
        "inventoryTransactions": ["T1"],
    }


def test_an_import_during_an_export_leaves_no_child_without_its_parent(stocked):
    feed, run, work = stocked.plan(feed=CATALOG)
    reads = {part.step: part for part in work.slices}
    feed.apply(run, reads["products"], [])
    stocked.send(
        sheets={
            "categories": "categoryCode,name\nNEW,n",
            "products": "productId,name,categoryCode\nP9,Hat,NEW",
            "skus": "skuId,productId\nS9,P9",
        }
    )
    feed.apply(run, reads["skus"], [])
    stocked.send("productId,categoryCode\nP1,ALL", entity="products")
    stocked.send("categoryCode\nTOPS", mode="delete")
    done = stocked.apply(feed, run, replace(work, slices=[reads["categories"], reads["file"]]))

    copy = Shop(f"{stocked.tenant}-copy")
    assert copy.send(done.file("downloadUrl")).errors == []
    assert copy.everything() == stocked.everything()


def test_pages_and_full_sheets_lose_nothing(depot, monkeypatch):
    monkeypatch.setattr(tables, "PAGE", 2)
    monkeypatch.setattr(write_xlsx, "SHEET_ROWS", 4)
    positions = "skuId,locationCode,lotCode,onHand\nS1,W1,L1,1\nS1,W1,L2,2\nS1,W2,,3\nS2,W1,,4"
    depot.send(sheets={"lots": "skuId,lotCode\nS1,L1\nS1,L2", "positions": positions})
    done = depot.send(feed=INVENTORY)
    assert [len(sheets(done)[name]) for name in ("inventoryPositions", "inventoryPositions (2)")] == [4, 3]
    assert depot.send(done.file("downloadUrl"), mode="sync").counts == {"unchanged": 11}


@pytest.mark.skipif(not shutil.which("apt-get"), reason="LibreOffice is installed from Debian")
def test_what_libreoffice_saves_of_an_export_imports_as_unchanged(programs, stocked, tmp_path):
    products = [
        ["productId", "name", "description", "launchDate"],
        ["0017", "'quoted 😀", "two\nlines", "2026-04-03"],
    ]
    prices = "skuId,currency,amount,startDate,endDate\nS1,KWD,1.234,2026-04-03,2026-04-30\nS1,EUR,29.02,,"
    stocked.send(sheets={"products": products, "prices": prices, "skus": "skuId,gtin\nS1,036000291452"})
    stocked.send("productId,name\nP7,'=1+1")
    done = stocked.send(feed=CATALOG)
    (tmp_path / "catalog.xlsx").write_bytes(done.file("downloadUrl"))
    office = [
        debian("libreoffice-calc", "localc"),
        "--headless",
        f"-env:UserInstallation={tmp_path.as_uri()}/own",
    ]
    subprocess.run(
        [*office, "--convert-to", "xlsx", "--outdir", "saved", "catalog.xlsx"], cwd=tmp_path, check=True
    )
    assert stocked.send((tmp_path / "saved/catalog.xlsx").read_bytes()).counts == {"unchanged": 11}


def test_a_filter_holds_through_sheets_and_records_that_are_not_exported(stocked):
    since = datetime.now(UTC).isoformat()
    stocked.send("skuId,currency,amount\nS1,EUR,1\nS3,EUR,3")
    only = {"filters": {"productId": "P2"}}
    assert first_column(stocked.send(feed=CATALOG, since=since, exportConfig=only)) == {"prices": ["S3"]}
    done = stocked.send(feed=CATALOG, exportConfig=only | {"sheets": ["products", "prices"]})
    assert first_column(done) == {"products": ["P2"], "prices": ["S3"]}


def test_a_chosen_category_keeps_those_above_it(stocked):
    stocked.send("categoryCode,name\nSALE,Sale")
    config = {"sheets": ["categories", "products"], "filters": {"categories": {"categoryCode": "TOPS"}}}
    assert first_column(stocked.send(feed=CATALOG, exportConfig=config)) == {
        "products": ["P1", "P2"],
        "categories": ["ALL", "TOPS"],
    }


def test_a_filter_on_a_list_keeps_every_record_that_has_one_of_the_items(stocked):
    stocked.send("productId,name,tags\nP1,Shirt,sale|summer\nP2,Jeans,summer-end\nP3,Cap,")
    for tags, products in [("summer", ["P1"]), (["summer", "summer-end"], ["P1", "P2"]), ("", ["P3"])]:
        done = stocked.send(feed=CATALOG, exportConfig={"filters": {"tags": tags}})
        assert first_column(done)["products"] == products


def test_an_empty_export_says_why(stocked):
    assert (
        "the catalog 'mastre' has no records" in stocked.send(feed=CATALOG, catalogId="mastre")["warnings"][0]
    )
    config = {"sheets": ["products"], "filters": {"brand": "Acne"}}
    assert "no record matches" in stocked.send(feed=CATALOG, exportConfig=config)["warnings"][0]
    assert stocked.send(feed=CATALOG, since="2999-01-01T00:00:00Z")["warnings"] == []


def test_texts_too_long_for_a_cell_are_exported_and_import_back_unchanged(stocked):
    long = "word " * 8000 + "end"
    stocked.send(f"productId,description,description.fr-FR\nP1,{long},{long}\nP2,short,")
    stocked.send("attributeCode,name,type\nn,N,NUMBER\nt,T,TEXT")
    assert stocked.send(f"productId,attr.n,attr.t\nP1,1.234,{long}")["created"] == 2
    again = stocked.send(stocked.send(feed=CATALOG).file("downloadUrl"), locale="de-DE")
    assert (again.errors, again["warnings"], again.counts) == ([], [], {"unchanged": 11})
