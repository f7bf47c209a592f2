from pathlib import Path

import pytest

COLLISION = (Path(__file__).parent / "inputs/category-code-collision.csv").read_text()
WOO = "SKU,Name,Regular price,Categories,Images\n"
SHOPIFY = "Handle,Title,Option1 Name,Option1 Value,Variant Price,Image Src\n"


def send(shop, text, **options):
    return shop.send(text, currency="EUR", **options)


@pytest.mark.parametrize("mode", ["upsert", "update", "sync"])
def test_a_filled_list_is_the_whole_list_and_holds_no_run(shop, mode):
    send(shop, WOO + 'P1,One,5,"A, B","a.jpg, b.jpg"\nP2,Two,5,A,a.jpg')
    moved = WOO + 'P1,One,5,"C, D","b.jpg, c.jpg"\nP2,Two,5,,'
    done = send(shop, moved, mode=mode, approval="auto", holdMinimum=1)
    assert not done.errors and not done.work.holds
    assert set(shop.stored("categoryAssociations")) == {"P1/c", "P1/d", "P2/a"}
    assert set(shop.stored("media")) == {"P1/b.jpg", "P1/c.jpg", "P2/a.jpg"}
    assert set(send(shop, moved, mode=mode).counts) == {"unchanged"}
    shop.undo(done)
    assert set(shop.stored("categoryAssociations")) == {"P1/a", "P1/b", "P2/a"}


def test_create_deletes_nothing(shop):
    send(shop, WOO + "P1,One,5,A,a.jpg")
    assert send(shop, WOO + "P1,One,5,B,b.jpg", mode="create")["deleted"] == 0


def test_images_go_only_where_the_file_has_all_of_the_product(shop):
    send(shop, SHOPIFY + "tee,Tee,Size,S,5,a.jpg\ntee,,,M,5,b.jpg")
    for partial in ("Handle,Image Src\ntee,c.jpg", SHOPIFY + "tee,Tee,Size,S,5,a.jpg"):
        assert send(shop, partial)["deleted"] == 0
    send(shop, SHOPIFY + "tee,Tee,Size,S,5,a.jpg\ntee,,,M,5,\ntee,,,,,d.jpg")
    assert set(shop.stored("media")) == {"tee/a.jpg", "tee/d.jpg"}


def test_magento_replaces_categories_but_not_a_gallery_that_it_gives_in_part(shop):
    header = "sku,attribute_set_code,name,price,categories,base_image\n"
    send(shop, header + 'M1,Default,Mug,5,"Root/A,Root/B",/a.jpg')
    send(shop, header + "M1,Default,Mug,5,Root/C,/b.jpg")
    assert (set(shop.stored("categoryAssociations")), len(shop.stored("media"))) == ({"M1/root/c"}, 2)


def test_akeneos_models_leave_the_categories_that_variants_brought(shop):
    models = "code,family_variant,categories\nshirt,by_size,tops"
    send(shop, models)
    send(shop, "sku,family,parent,categories\nS1,wear,shirt,sale")
    send(shop, models)
    assert set(shop.stored("categoryAssociations")) == {"shirt/tops", "shirt/sale"}


def homes(shop):
    names = {code: each["name"] for code, each in shop.stored("categories").items()}
    return {product: names[each["categoryCode"]] for product, each in shop.stored("products").items()}


def test_names_that_give_one_code_are_two_categories_in_any_order(shop):
    send(shop, COLLISION)
    assert homes(shop) == {"H1": "1/2 in", "H2": "1-2 in"}
    header, first, second = COLLISION.splitlines()
    for rows in ([first, second], [second, first], [second.lower().replace("h2,thick", "H2,Thick")]):
        assert set(send(shop, "\n".join([header, *rows])).counts) == {"unchanged"}


def test_a_stored_category_keeps_its_code_even_if_renamed(shop):
    shop.send("categoryCode,name,parentCode\nhose,Hoses,\nhose/1-2-in,1-2 in,hose")
    send(shop, COLLISION)
    assert shop.stored("products")["H2"]["categoryCode"] == "hose/1-2-in"
    assert (len(shop.stored("categories")), homes(shop)["H1"]) == (3, "1/2 in")
