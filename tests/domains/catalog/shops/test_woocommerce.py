from tests.profiles import save

HEADER = (
    "ID,Type,SKU,Name,Published,Description,Sale price,Regular price,Date sale price ends,Weight (lbs),"
    "Categories,Images,Parent,Attribute 1 name,Attribute 1 value(s)\n"
)
FILE = HEADER + (
    "11,variation,,Hoodie - Red,1,,40,45,,,,red.jpg,id:10,Color,Red\n"
    '10,variable,HOOD,Hoodie,1,Warm\\nSoft,,,,2,"Wear > Tops, Gifts\\, small",'
    '"h.jpg, i.jpg",,Color,"Red, Blue"\n'
    "12,simple,,Pin,'-1,,3,4,2030-01-31,,,,,,\n"
)


def send(shop, text, **options):
    return shop.send(text, currency="EUR", **options)


def test_a_variation_may_come_before_its_parent(shop):
    assert send(shop, FILE)["profile"] == "woocommerce"
    stored = shop.everything()
    assert all(each.pop("shopColumns") for each in stored["products"].values())
    assert stored["products"] == {
        "HOOD": {
            "name": "Hoodie",
            "status": "ACTIVE",
            "description": "Warm\nSoft",
            "categoryCode": "wear/tops",
            "shopId": "10",
        },
        "id:12": {"name": "Pin", "status": "DRAFT", "shopId": "12"},
    }
    assert {key: (sku["productId"], sku.get("weight")) for key, sku in stored["skus"].items()} == {
        "HOOD:Red": ("HOOD", "0.9072"),
        "id:12": ("id:12", None),
    }
    assert stored["prices"] == {
        "HOOD:Red/EUR//1/": {"amount": "40", "compareAtAmount": "45"},
        "id:12/EUR//1/": {"amount": "4"},
        "id:12/EUR//1/1970-01-01T00:00:00Z": {
            "amount": "3",
            "compareAtAmount": "4",
            "endDate": "2030-01-31T23:59:59Z",
            "source": "woocommerce",
        },
    }
    assert stored["categories"]["gifts,-small"]["name"] == "Gifts, small"
    assert stored["media"] == {
        "HOOD/h.jpg": {"position": "1"},
        "HOOD/i.jpg": {"position": "2"},
        "HOOD/red.jpg": {"skuId": "HOOD:Red"},
    }
    assert set(send(shop, FILE).counts) == {"unchanged"}


def test_a_variation_alone_in_the_error_file_finds_its_parent_by_number(shop):
    done = send(shop, FILE.replace(",40,45,", ",4o,45,"))
    assert done.errors == [(2, "Sale price: '4o' is not a number")]
    assert send(shop, done.file().decode().replace("4o", "40", 1)).counts["created"] == 1
    assert shop.stored("prices")["HOOD:Red/EUR//1/"]["amount"] == "40"


def test_a_file_with_one_price_column_leaves_the_other_price(shop):
    def price(text):
        assert send(shop, text, profile="woocommerce").errors == []
        return shop.stored("prices")["HOOD:Red/EUR//1/"]

    send(shop, FILE)
    assert price("SKU,Regular price\nHOOD:Red,50") == {"amount": "40", "compareAtAmount": "50"}
    assert price("SKU,Regular price,Sale price\nHOOD:Red,50,") == {"amount": "50"}
    assert price("SKU,Sale price\nHOOD:Red,30") == {"amount": "30", "compareAtAmount": "50"}
    assert price("SKU,Sale price\nHOOD:Red,__CLEAR__") == {"amount": "50"}
    assert set(shop.stored("products")) == {"HOOD", "id:12"}


def test_translated_headers_work_through_a_saved_profile(shop):
    send(shop, FILE)
    names = {
        "Tipo": "Type",
        "REF": "SKU",
        "Preço": "Regular price",
        "Nome do atributo {n}": "Attribute {n} name",
    }
    text = FILE.replace("Type,SKU", "Tipo,REF").replace("Regular price", "Preço")
    profile = save(shop.tenant, extends="woocommerce", headers=names, currency="EUR")
    done = shop.send(text.replace("Attribute 1 name", "Nome do atributo 1"), profile=profile)
    assert (done["profile"], set(done.counts), done.errors) == ("own", {"unchanged"}, [])


def test_the_order_of_the_columns_does_not_change_a_made_up_id(shop):
    header = (
        "Type,SKU,Name,Parent,Attribute 2 name,Attribute 2 value(s),Attribute 1 name,Attribute 1 value(s)\n"
    )
    send(shop, header + "variable,T,Tee,,,,,\nvariation,,,T,Size,M,Color,Red")
    assert list(shop.stored("skus")) == ["T:Red:M"]


def test_a_price_list_that_a_profile_adds_takes_sale_prices_too(shop):
    records = [{"entity": "prices", "fields": {"priceListId": {"constant": "WEB"}}}]
    send(shop, FILE, profile=save(shop.tenant, extends="woocommerce", records=records))
    assert [key[2] for key in shop.keys("prices")] == ["WEB"] * 3
    assert send(shop, FILE.replace("2030-01-31", ""))["deleted"] == 0
