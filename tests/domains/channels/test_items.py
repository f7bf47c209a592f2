"""Which items and which stock a channel offers."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from feedmill.domains.channels import publications
from feedmill.stores.sql.migrations import migrate
from tests.domains.channels.shop_importers import table
from tests.domains.channels.shop_round_trip import INVENTORY, export, exported
from tests.shop import Shop

LINK = {"link": '"https://shop.example/" & [skuId]'}


def today():
    return datetime.now(UTC).date().isoformat()


@pytest.fixture
def shop(stores, tenant):
    migrate()
    shop = Shop(tenant)
    sheets = {
        "products": "productId,name,status,brand,description\nP,Tea,ACTIVE,Acme,Green",
        "skus": "skuId,productId\nS,P",
        "prices": "skuId,currency,amount\nS,EUR,5",
        "media": "productId,url\nP,https://shop.example/tea.jpg",
    }
    assert not shop.send(sheets=sheets).errors
    return shop


def test_stock_that_may_not_be_sold_is_not_counted(shop):
    sheets = {
        "locations": "locationCode,name,status\nMAIN,Main,\nRETURNS,Returns,Inactive\nSHOP,Shop,ACTIVE",
        "locationChannelPolicy": "locationCode,channel,enabled\nSHOP,Meta,false\nSHOP,shopify,false\n"
        "MAIN,meta,true\nMAIN,woocommerce,\nMAIN,google,false",
        "lots": f"skuId,lotCode,expiryDate\nS,OLD,2020-01-01\nS,LAST,{today()}\nS,ANY,",
        "positions": "skuId,locationCode,lotCode,onHand,reserved\n"
        "S,MAIN,LAST,1,\nS,MAIN,ANY,2,\nS,MAIN,OLD,40,5\nS,RETURNS,,100,\nS,SHOP,,1000,",
    }
    assert not shop.send(sheets=sheets, feed=INVENTORY).errors

    def column(channel, name, **params):
        return [row[name] for row in table(exported(shop, channel, **params))]

    assert column("meta", "quantity_to_sell_on_facebook", fields=LINK) == ["3"]
    assert column("shopify", "Variant Inventory Qty") == ["3"]
    assert column("woocommerce", "Stock") == ["1003"]
    # A missing row would leave the shop's quantity as it is.
    assert column("shopify-inventory", "On hand (new)") == ["3", "0", "0"]
    assert column("shopify", "Variant Inventory Qty", locationCodes="MAIN,RETURNS,SHOP") == ["1103"]


@pytest.mark.parametrize("channel", ["google", "meta", "shopify", "shopify-inventory", "woocommerce"])
def test_each_channel_notices_an_item_that_sells_out(shop, channel):
    def publish(on_hand):
        shop.send(f"skuId,onHand\nS,{on_hand}", feed=INVENTORY, locationCode="MAIN")
        feed, run, _ = shop.plan(feed="CHANNEL_EXPORT", channel=channel, holdMinimum=1, fields=fields)
        run = replace(run, job=("channels", channel))
        return [hold["reason"] for hold in shop.apply(feed, run, feed.plan(run)).work.holds]

    fields = LINK if channel in ("google", "meta") else {}
    assert [publish(on_hand) for on_hand in (0, 20, 10, 0)] == [[], [], [], ["stock"]]
    assert publications.find(publications.feed_id(shop.tenant, "channels", channel)).current.items == 1


def test_ad_platforms_list_a_product_from_its_launch_date(shop):
    def listed(channel, **fields):
        return export(shop, channel, fields=LINK | fields)["successRecords"]

    shop.send("productId,launchDate\nP,2090-01-01")
    assert [listed(each) for each in ("google", "meta", "custom", "shopify")] == [0, 0, 1, 1]
    assert export(shop, "google")["warnings"] == ["The file has no items: 1 before their launchDate"]
    assert listed("google", availability='"preorder"', availability_date="[launchDate]") == 1
    shop.send(f"productId,launchDate\nP,{today()}")
    assert listed("google") == 1
