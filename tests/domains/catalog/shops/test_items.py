"""The shops whose profiles are only data, and the `item` key that they are written with."""

import tomllib
from pathlib import Path

import pytest

from feedmill.domains.catalog.shops import items
from feedmill.domains.catalog.shops.item_formulas import check_item
from feedmill.model.errors import BadInput
from tests import profiles

INPUTS = Path(__file__).with_name("inputs")

GOOGLE = """\
id,item_group_id,title,price,sale_price,sale_price_effective_date,image_link,additional_image_link,\
additional_image_link,product_type,size,gtin,shipping_weight,quantity
S,TEE,Tee S,20.00 EUR,15.00 EUR,2040-01-01T00:00+01:00/2040-02-01T00:00+01:00,s.jpg,a.jpg,b.jpg,\
Wear > Tees,S,4006381333931,250 g,3
M,TEE,Tee M,20.00 EUR,18.00 EUR,,m.jpg,a.jpg,,Wear > Tees,M,,1 lb,0
H,,Hat,9 USD,0.00 USD,,h.jpg,,,"Hats, caps",L,,,
"""
RSS = """<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title><item>
<g:id>S</g:id><g:item_group_id>TEE</g:item_group_id><title>Tee S</title><g:price>21.00 EUR</g:price>
<g:image_link>s.jpg</g:image_link><g:product_type>Wear</g:product_type><g:product_type>Sale</g:product_type>
<g:shipping><g:price>4.00 EUR</g:price></g:shipping></item></channel></rss>"""
WIX = """\
handleId,fieldType,name,productImageUrl,collection,sku,price,surcharge,visible,discountMode,discountValue,\
inventory,weight,productOptionName1,productOptionDescription1
p1,Product,Tee,a~mv2.jpg;b~mv2.jpg,Wear;New,T,20.0,,true,PERCENT,10.0,InStock,0.3,Color,#f00:Red;#00f:Blue
p1,Variant,,,,T,,,true,,,4,,,#f00:Red
p1,Variant,,,,T,,5.0,false,,,OutOfStock,,,"rgb(0,0,255):Blue"
p2,Product,Mug,,,M,8.5,,true,PERCENT,0.0,InStock,,,
"""
SQUARE = r"""Token,Item Name,Variation Name,SKU,Categories,Weight (lb),Price,Archived,\
Current Quantity Main St,New Quantity Main St,Price Main St,Current Quantity Pier
A,Coffee,Small,C-S,"Drinks > Hot, Beans\, whole",1,3.00,N,5,7,3.50,2
B,Coffee,Large,,"Drinks > Hot, Beans\, whole",,variable,N,1,,,
C,Bun,Regular,,,,2.00,Y,,,,
D,Bun,Regular,,,,2.50,N,,,,
""".replace("\\\n", "")


def imported(shop, content, name_used, /, **parameters):
    """Import a file, and see that a second import changes nothing."""
    done = shop.send(content, **parameters)
    assert (done["profile"], done.errors) == (name_used, [])
    assert set(shop.send(content, **parameters).counts) == {"unchanged"}
    return done


def field(shop, entity, name):
    return {key: each.get(name) for key, each in shop.stored(entity).items()}


def test_a_google_feed_gives_variants_and_sales_until_a_later_feed_has_none(shop):
    imported(shop, GOOGLE, "google-merchant")
    assert field(shop, "products", "categoryCode") == {"TEE": "wear/tees", "H": "hats,-caps"}
    assert field(shop, "skus", "options") == {"S": "Size=S", "M": "Size=M", "H": None}
    assert field(shop, "skus", "weight") == {"S": "0.25", "M": "0.4536", "H": None}
    assert field(shop, "skus", "gtin")["S"] == "4006381333931"
    base = {"M/EUR//1/": "18", "H/USD//1/": "9"}
    assert field(shop, "prices", "amount") == base | {
        "S/EUR//1/": "20",
        "S/EUR//1/2039-12-31T23:00:00Z": "15",
    }
    shown = {"TEE/s.jpg": "S", "TEE/a.jpg": None, "TEE/b.jpg": "S", "TEE/m.jpg": "M", "H/h.jpg": None}
    assert field(shop, "media", "skuId") == shown

    imported(shop, RSS, "google-merchant", name="feed.xml")
    assert field(shop, "prices", "amount") == base | {"S/EUR//1/": "21"}
    assert set(shop.stored("categoryAssociations")) == {"TEE/wear", "TEE/sale", "H/hats,-caps"}


def test_metas_template_has_notes_above_its_header(shop):
    text = "# Required,# Required,# Required,# Optional,# Optional\n"
    text += 'id,title,price,quantity_to_sell_on_facebook,status\nK,Kettle,"49,00 EUR",3,archived'
    imported(shop, text, "meta-catalog")
    assert field(shop, "prices", "amount") == {"K/EUR//1/": "49"}
    assert field(shop, "products", "status") == {"K": "INACTIVE"}


@pytest.mark.parametrize("version", ["1.2", "2005"])
def test_bmecat_gives_tiers_price_units_groups_and_features(shop, version):
    text = (INPUTS / "bmecat-1.2.xml").read_text()
    if version == "2005":
        text = text.replace("ARTICLE", "PRODUCT").replace("_AID", "_PID").replace("ART_ID", "PROD_ID")
    imported(shop, text, f"bmecat-{version}, bmecat-group-members, bmecat-groups", name="catalog.xml")
    assert field(shop, "prices", "amount") == {
        "K1/EUR//1/": "2.5",
        "K1/EUR//500/": "2",
        "K1/CHF/nrp/1/2040-01-01T00:00:00Z": "4",
        "S1/EUR/per-100/1/": "0.4",
    }
    assert field(shop, "products", "name") == {"K1": "Kabel | rot", "S1": "Scheibe"}
    assert field(shop, "products", "tags")["K1"].rstrip("|") == "Strom, 230 V"
    assert field(shop, "categories", "parentCode") == {"1": None, "2": "1"}
    assert set(shop.stored("categoryAssociations")) == {"K1/2"}
    assert set(shop.stored("media")) == {"K1/https://img.example/k1.jpg"}
    values = field(shop, "productAttributes", "value")
    wanted = {"K1/farbe//": "rot", "K1/spannung//": "110 V|230 V", "S1/farbe//": "grau|blank"}
    assert {key: values.get(key) for key in wanted} == wanted


@pytest.mark.parametrize("version", ["1.2", "2005"])
def test_bmecat_takes_the_catalogs_defaults_and_keeps_territories_apart(shop, version):
    text = (INPUTS / "bmecat-2005-defaults.xml").read_text()
    if version == "1.2":
        text = text.replace("PRODUCT", "ARTICLE").replace("_PID", "_AID")
    done = imported(shop, text, f"bmecat-{version}", name="catalog.xml")
    assert field(shop, "prices", "amount") == {
        "A/EUR//1/2040-01-01T00:00:00Z": "5",
        "A/EUR/AT-NL/1/2040-01-01T00:00:00Z": "5.5",
        "B/EUR//1/2041-01-01T00:00:00Z": "2",
    }
    assert field(shop, "skus", "gtin") == {"A": "4006381333931", "B": None}
    assert field(shop, "productAttributes", "value") == {"B/farbe//": "rot|blau", "B/lang//": "3 m"}
    assert field(shop, "media", "position")["A/https://i.example/1.jpg"] == "1"
    assert "MIME_SOURCE" not in str(done["warnings"])


def test_lists_in_one_cell_are_parted_as_google_and_meta_part_them(shop):
    text = "id\ttitle\tprice\titem group id\tcolour\tadditional_variant_attribute\tproduct type\t"
    text += "image link\tadditional image link\timage[0].url\n"
    text += "A\tTea\t4 GBP\tG\tRed\tScent:Mint, Cut:Fine\tFood > Tea,Gifts\t"
    text += "https://i.example/a\thttps://i.example/b,1 https://i.example/c\thttps://i.example/d"
    imported(shop, text, "google-merchant", name="feed.tsv")
    assert field(shop, "skus", "options") == {"A": "Color=Red|Scent=Mint|Cut=Fine"}
    assert set(shop.stored("categories")) == {"food", "food/tea", "gifts"}
    assert set(shop.stored("media")) == {f"G/https://i.example/{name}" for name in ("a", "b,1", "c", "d")}


def test_wix_variants_take_their_products_price_and_discount(shop):
    with pytest.raises(BadInput, match="names no currency"):
        shop.send(WIX)
    imported(shop, WIX, "wix-stores", currency="USD")
    assert field(shop, "skus", "options") == {"p1:Red": "Color=Red", "p1:Blue": "Color=Blue", "M": None}
    assert shop.stored("prices") == {
        "p1:Red/USD//1/": {"amount": "18", "compareAtAmount": "20"},
        "p1:Blue/USD//1/": {"amount": "22.5", "compareAtAmount": "25"},
        "M/USD//1/": {"amount": "8.5"},
    }
    assert field(shop, "media", "position")["p1/https://static.wixstatic.com/media/b~mv2.jpg"] == "2"

    newer = (
        "handle,fieldType,name,media,price,strikethroughPrice,sku\nc,PRODUCT,Cap,,8,10,C\nc,MEDIA,,c.png,,,"
    )
    imported(shop, newer, "wix-stores-v3", currency="USD")
    assert shop.stored("prices")["C/USD//1/"] == {"amount": "8", "compareAtAmount": "10"}
    assert "c/https://static.wixstatic.com/media/c.png" in shop.stored("media")


def test_etsy_listings_with_one_title_stay_apart(shop):
    text = "TITLE,PRICE,CURRENCY_CODE,TAGS,MATERIALS,IMAGE1,VARIATION 1 NAME,VARIATION 1 VALUES,SKU\n"
    text += 'Bowl,12,GBP,"hand_made,gift",,https://i.example/11/il_a.jpg,Size,"S,L","B1,B2"\n'
    text += "Bowl,14,GBP,,,https://i.example/22/il_b.jpg,,,\nVase,30,GBP,,,,,,V"
    imported(shop, text, "etsy-listings")
    assert field(shop, "prices", "amount") == {
        "bowl~11/GBP//1/": "12",
        "bowl~22/GBP//1/": "14",
        "V/GBP//1/": "30",
    }
    assert field(shop, "products", "tags")["bowl~11"] == "hand made|gift"
    assert field(shop, "productAttributes", "value")["bowl~11/size//"] == "S|L"


def test_square_variations_are_grouped_by_their_items_name(shop):
    imported(shop, SQUARE, "square-items", currency="USD")
    assert field(shop, "skus", "productId") == {"C-S": "coffee", "B": "coffee", "C": "bun~C", "D": "bun~D"}
    assert field(shop, "skus", "weight")["C-S"] == "0.4536"
    assert set(shop.stored("categories")) == {"drinks", "drinks/hot", "beans,-whole"}
    amounts = {"C-S/USD//1/": "3", "C-S/USD/Main St/1/": "3.5", "C/USD//1/": "2", "D/USD//1/": "2.5"}
    assert field(shop, "prices", "amount") == amounts


def test_prestashop_combinations_add_to_their_products_price(shop):
    combinations = (
        "Product ID*;Attribute (Name:Type:Position)*;Value (Value:Position)*;Reference;Impact on price\n"
        "1;Color:color:0, Size:select:1;Blue:0, XL:1;MUG-B;2.5"
    )
    assert any(
        "Import the products first" in why for _, why in shop.send(combinations, currency="EUR").errors
    )
    products = (
        "Product ID;Active (0/1);Name *;Price tax excluded;Discount percent;Reference #;"
        "Feature(Name:Value:Position)\n1;1;Mug;16.666667;10;MUG;Height:9 cm:0,Glaze:matt:1"
    )
    imported(shop, products, "prestashop-products", currency="EUR")
    imported(shop, combinations, "prestashop-combinations", currency="EUR")
    assert shop.stored("prices") == {
        "MUG/EUR//1/": {"amount": "15", "compareAtAmount": "16.67"},
        "MUG-B/EUR//1/": {"amount": "19.17"},
    }
    assert field(shop, "skus", "options")["MUG-B"] == "Color=Blue|Size=XL"
    assert field(shop, "productAttributes", "value")["1/glaze//"] == "matt"

    by_reference = combinations.replace("Product ID*", "Product ID*;Product reference").replace(
        "\n1", "\n;MUG"
    )
    imported(
        shop,
        by_reference.replace("Blue", "Red").replace("-B", "-R"),
        "prestashop-combinations",
        currency="EUR",
    )
    assert field(shop, "skus", "productId")["MUG-R"] == "1"


def test_stock_goes_to_the_locations_that_a_file_names_or_to_the_jobs(depot):
    imported(depot, SQUARE, "square-items")
    imported(depot, WIX, "wix-stores", locationCode="WEB")
    imported(depot, GOOGLE, "google-merchant", locationCode="WEB")
    assert field(depot, "inventoryPositions", "onHand") == {
        **{"C-S/Main St/": "7", "C-S/Pier/": "2", "B/Main St/": "1"},
        **{"p1:Red/WEB/": "4", "p1:Blue/WEB/": "0", "S/WEB/": "3", "M/WEB/": "0"},
    }
    with pytest.raises(BadInput, match="If 'Menge' holds"):
        depot.send(GOOGLE.replace("quantity", "Menge"), locationCode="WEB")


def test_prices_that_would_be_left_out_refuse_the_file_and_our_own_keys_keep_it_ours(shop):
    with pytest.raises(BadInput, match="does not read 'Preis'"):
        shop.send(SQUARE.replace(",Price,", ",Preis,").replace("Price Main", "Note"), currency="USD")
    done = shop.send("productId,name,id,title,price,image_link\nP,Ours,1,Theirs,5,a.jpg", entity="products")
    assert (done["profile"], field(shop, "products", "name")) == (None, {"P": "Ours"})


def test_users_can_save_each_built_in_file_and_write_or_change_an_item(shop):
    for number, path in enumerate(Path(items.__file__).with_name("profiles").iterdir()):
        profiles.save(shop.tenant, profileId=f"copy{number}", **tomllib.loads(path.read_text()))
    profiles.save(shop.tenant, item={"sku": "[No]", "name": "[Title]", "price": "[Cost] * 2"}, currency="EUR")
    imported(shop, "No,Title,Cost\nA,Axe,4", "own", profile="own")
    profiles.save(shop.tenant, profileId="dearer", extends="wix-stores", item={"price": "[price] + 1"})
    imported(shop, WIX, "dearer", profile="dearer", currency="EUR")
    amounts = field(shop, "prices", "amount")
    assert (amounts["A/EUR//1/"], amounts["p1:Red/EUR//1/"]) == ("8", "18.9")
    with pytest.raises(BadInput, match=r"'prise' is no part of an item .*'price'"):
        check_item({"prise": "[Cost]"})


def test_a_corrected_variant_joins_its_product_and_sync_removes_only_what_is_gone(shop):
    done = shop.send(WIX.replace(",T,,5.0,", ",T,,five,"), currency="USD")
    assert {row for row, _ in done.errors} == {4}
    assert shop.send(done.file().decode().replace("five", "5.0"), currency="USD").errors == []
    assert field(shop, "prices", "amount")["p1:Blue/USD//1/"] == "22.5"
    assert set(shop.send(WIX, currency="USD", mode="sync").counts) == {"unchanged"}
    shop.send(WIX.rpartition("p2")[0], currency="USD", mode="sync", approval="never")
    assert set(shop.stored("skus")) == {"p1:Red", "p1:Blue"}
