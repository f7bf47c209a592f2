from feedmill.stores.files import files

TEXT = "productId,name,brand\nP9,=Hat,\nP1,Tee,__CLEAR__\nP2,Jeans,Zed\nP7,,\nP8,,"


def test_changes_are_paged_and_filtered(stocked):
    done = stocked.send(TEXT, dryRun=True)
    pages = [done.feed.changes(done.run, page, 2) for page in (1, 2, 3)]
    assert [[each["key"]["productId"] for each in page.items] for page in pages] == [["P9", "P1"], ["P2"], []]
    updates = done.feed.changes(done.run, 1, 1, "products", "update")
    fields = [
        {"name": "brand", "before": "Acme", "after": None},
        {"name": "name", "before": "Shirt", "after": "Tee"},
    ]
    assert (updates.total, updates.items[0]["row"], updates.items[0]["fields"]) == (2, 3, fields)


def test_changes_download_as_a_row_for_each_field(stocked):
    done = stocked.send(TEXT, dryRun=True)
    assert files().read(done.feed.changes_file(done.run, action="create")).decode(
        "utf-8-sig"
    ).splitlines() == [
        "entity,action,key,sheet,row,field,before,after",
        "products,create,P9,catalog,2,name,,'=Hat",
        "products,create,P9,catalog,2,status,,DRAFT",
    ]


def test_errors_are_grouped_by_cause(stocked):
    cause = {"entity": "products", "column": "name", "example": "Required field is missing", "count": 2}
    assert stocked.send(TEXT)["errorCauses"] == [cause]
