import io
from dataclasses import replace

import openpyxl
import pytest

from feedmill.model.errors import Refused
from feedmill.stores.files import files
from tests.shop import Done, workbook


def test_what_needs_a_refused_chunk_is_left_out_and_returned(shop):
    sheets = {"products": "productId,name\nP1,a\nP2,b", "skus": "skuId,productId\nS1,P1\nS2,P2"}
    feed, run, work = shop.plan(sheets=sheets, chunkSize=1)
    products, skus = work.slices
    good, refused = replace(products, stop=1), replace(products, start=1, state="failed", error="No room")
    for part in (good, skus):
        feed.apply(run, part, [refused])
    slices = [replace(good, state="done"), refused, replace(skus, state="done")]
    done = Done(feed, run, work, slices, feed.report(run, slices))
    assert done.errors == [
        (3, "store: No room"),
        (3, "store: The Product that it needs could not be written"),
    ]
    assert (done.counts, done["failedRecords"], set(shop.stored("skus"))) == ({"created": 2}, 2, {"S1"})
    assert done.file()

    retried = shop.apply(feed, run, work)
    assert (retried.counts, retried.errors, retried.report.files) == ({"created": 4}, [], {})


ROWS = [["productId", "name", "launchDate"], ["P1", "a", None], ["P2", 1.5, None], ["P1", "b", None]]
ROWS += [["P3", "c", "soon"], ["P4", "d", None]]


@pytest.mark.parametrize("as_workbook", [False, True])
def test_a_report_writes_the_same_error_file_without_reading_the_source(shop, monkeypatch, as_workbook):
    def refuse(*_):
        raise Refused("No room")

    def error_rows():
        slices = [replace(part, start=1, stop=2, state="failed", error="No room")]
        content = files().read(feed.report(run, slices).files["errorFileUrl"])
        return list(openpyxl.load_workbook(io.BytesIO(content)).active.values) if as_workbook else content

    text = "\r\n".join(";".join(str(cell or "") for cell in row) for row in ROWS)
    feed, run, work = shop.plan(workbook(products=ROWS) if as_workbook else text, chunkSize=1)
    (part,) = work.slices
    from_the_source = error_rows()
    assert "No room" in str(from_the_source)

    monkeypatch.setattr(type(feed.schema.store(run)), "write", refuse)
    with pytest.raises(Refused):
        feed.apply(run, part, [])
    files().write(run.file, b"")
    assert error_rows() == from_the_source
