from dataclasses import replace

from tests.shop import Done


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
