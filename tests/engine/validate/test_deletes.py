def test_delete_keeps_what_is_still_referenced(stocked):
    done = stocked.send(sheets={"products": "productId\nP1\nP2\nP7", "skus": "skuId\nS3\nS2"}, mode="delete")
    assert done.errors == [(2, "productId: Product 'P1' is still referenced by skus 'S1'")]
    assert done.counts == {"deleted": 3, "unchanged": 1}
    assert [(part.step, part.stage) for part in done.slices] == [("skus.delete", 0), ("products.delete", 1)]


def test_a_category_stays_while_one_below_it_does(stocked):
    done = stocked.send("categoryCode\nALL\nTOPS", mode="delete")
    assert (len(done.errors), set(stocked.stored("categories"))) == (2, {"ALL", "TOPS"})


def test_attribute_values_go_with_their_product(shop):
    shop.send(
        sheets={
            "attributes": "attributeCode,name,type\nc,C,TEXT",
            "products": "productId,name,attr.c\nP1,a,red",
        }
    )
    assert shop.send("productId\nP1", mode="delete").counts == {"deleted": 2}
    assert set(shop.everything()) == {"attributes"}


def test_sync_deletes_only_among_the_entities_that_have_rows(stocked):
    done = stocked.send(
        sheets={"skus": "skuId,productId\nS1,P1", "categories": "categoryCode,name"}, mode="sync"
    )
    assert done.counts == {"unchanged": 1, "deleted": 2}
    assert (set(stocked.stored("skus")), len(stocked.stored("categories"))) == ({"S1"}, 2)


def test_sync_keeps_a_referenced_record_and_says_so(stocked):
    done = stocked.send("productId,name\nP1,Shirt", mode="sync")
    assert (done.counts, done["failedRecords"]) == ({"unchanged": 1, "conflicts": 1}, 0)
    assert done.errors == [(None, "productId: Product 'P2' is still referenced by skus 'S3'")]


def test_sync_keeps_the_record_of_a_rejected_row(stocked):
    stocked.send("skuId,weight\nS1,heavy\nS2,1", mode="sync")
    assert set(stocked.stored("skus")) == {"S1", "S2"}


def test_sync_deletes_nothing_after_an_unreadable_key_or_from_an_error_file(stocked):
    for text in (
        "skuId,weight\nS1,1\n,2",
        "skuId,weight\nS1,1\n3.63131E+11,2",
        "skuId,weight,_importErrors\nS1,1,x",
    ):
        done = stocked.send(text, mode="sync")
        assert (done["deleted"], "sync deleted nothing" in done["warnings"][0]) == (0, True)


def test_sync_of_prices_stays_within_the_lists_that_the_file_names(stocked):
    stocked.send("skuId,currency,priceListId,amount\nS1,EUR,,1\nS2,EUR,,2\nS1,EUR,B2B,3\nS1,EUR,VIP,4")
    text = "skuId,currency,amount\nS1,EUR,1"
    stocked.send(text, mode="sync")
    assert set(stocked.stored("prices")) == {"S1/EUR//1/", "S1/EUR/B2B/1/", "S1/EUR/VIP/1/"}
    stocked.send(text, mode="sync", syncScope={"priceListId": ["VIP"]})
    assert set(stocked.stored("prices")) == {"S1/EUR//1/", "S1/EUR/B2B/1/"}
    stocked.send(text, mode="sync", syncScope="all")
    assert set(stocked.stored("prices")) == {"S1/EUR//1/"}


def test_sync_leaves_attribute_values_whose_cells_are_blank_or_absent(shop):
    attributes = "attributeCode,name,type\na,A,TEXT\nb,B,TEXT"
    shop.send(
        sheets={"attributes": attributes, "products": "productId,name,attr.a,attr.b\nP1,x,1,2\nP2,y,3,4"}
    )
    shop.send("productId,attr.a\nP1,5", mode="sync")
    assert shop.stored("productAttributes") == {"P1/a//": {"value": "5"}, "P1/b//": {"value": "2"}}
