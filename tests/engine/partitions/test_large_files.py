"""What a large file may not be, and what is left out of its report."""

import gzip
import re

import pytest

from feedmill.engine.partitions import staging
from feedmill.engine.plan.plan import Plan
from feedmill.engine.validate import missing
from feedmill.formats import blocks, limits
from feedmill.model.errors import BadInput
from tests.engine.partitions.tiny import PartitionedShop


@pytest.fixture
def large(catalog_store, tenant, monkeypatch):
    """A shop for which a file above 1,000 bytes is too large to be read whole."""
    for module in (limits, blocks):
        monkeypatch.setattr(module, "FILE_SIZE", 1000)
    return PartitionedShop(tenant)


def lines(header, line, count=150):
    return "".join(f"{each}\n" for each in [header, *map(line.format, range(count))])


def test_a_large_file_that_cannot_be_partitioned_is_refused_with_the_reason(large, monkeypatch):
    monkeypatch.setattr(staging, "MOST_RECORDS", 100)
    products = lines("productId,name", "P{},Mug")
    for content, why in (
        (lines("categoryCode,name", "C{},Mugs"), "categories are checked all together. Split it"),
        (lines("Handle,Title,Variant SKU,Variant Price", "mug-{0},Mug,S{0},5"), "needs a profile"),
        (lines("productId,url", "P1,https://example.com/{}.jpg"), "rows have the same productId"),
        (products.replace("\n", "\r"), "lone carriage return"),
        (products + 'P,"Mug\nP,Cap\n', "line 152: a quote opens a cell"),
        (products.encode() + b"P,\xff\n", "line 152: byte 0xFF"),
        (products + "P", "its last row, 152, has 1 of 2 cells"),
    ):
        with pytest.raises(BadInput, match=re.escape(why)):
            large.send(content, name="file.csv")
    assert large.everything() == {}

    # Within the limit for one piece, it is planned as one.
    done = large.send(lines("categoryCode,name", "C{},Mugs", 50))
    assert (done["created"], Plan.load(done.run).partitions) == (50, [])
    done = large.send(gzip.compress(products.encode()), name="products.csv.gz")
    assert done["created"] == 150 and len(Plan.load(done.run).partitions) > 1


def test_all_errors_of_a_large_file_are_counted_and_the_first_are_listed(large, monkeypatch):
    monkeypatch.setattr(staging, "MOST_PROBLEMS", 21)
    done = large.send(lines("productId,name,status,launchDate", "P{},Mug,odd,never"), threshold=99)
    assert done["failedRecords"] == 150 and "150 of 150 rows" in done.report.failure.message
    assert [row for row, _ in done.errors] == sorted([*range(2, 12)] * 2)
    assert len(done.file().splitlines()) == 11
    assert done["warnings"] == ["Only the first 20 of 300 errors are listed, also in the error file"]


def test_sync_refuses_more_missing_records_than_a_partition_can_hold(stocked, monkeypatch):
    others = "".join(f"S{number % 3 + 1},EUR,{number + 2},5\n" for number in range(9))
    stocked.send(f"skuId,currency,minQuantity,amount\nS1,USD,1,5\nS2,USD,1,5\nS3,USD,1,5\n{others}")
    monkeypatch.setattr(missing, "MOST_MISSING", 1)
    with pytest.raises(BadInput, match="lacks more than 1 stored prices"):
        stocked.send("skuId,currency,amount\nS1,USD,5", mode="sync")
    # The prices that the file is not about do not count.
    assert stocked.send("skuId,currency,amount\nS1,USD,5\nS2,USD,5", mode="sync")["deleted"] == 1


def test_sync_deletes_the_kinds_of_price_that_any_partition_lists(large):
    large.send("productId,name\nP,Mug")
    large.send(lines("skuId,productId", "S{},P", 100))
    header = "skuId,currency,priceListId,amount"
    large.send(lines(header, "S{0},EUR,,5\nS{0},USD,,5\nS{0},GBP,,5\nS{0},EUR,B2B,5\nS{0},EUR,VIP,5", 100))
    done = large.send(lines(header, "S{},EUR,,5", 100) + "S0,USD,,5\nS0,EUR,B2B,5\n", mode="sync")
    assert len(Plan.load(done.run).partitions) > 1
    assert done.counts == {"unchanged": 102, "deleted": 2 * 99}
