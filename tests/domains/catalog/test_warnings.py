"""Values that are valid but probably wrong are imported, with a warning."""


def test_shared_gtins_and_odd_prices_are_named(shop):
    skus = "skuId,productId,gtin\nS1,P1,036000291452\nS2,P1,4006381333931"
    assert not shop.send(sheets={"products": "productId,name\nP1,Mug", "skus": skus})["warnings"]
    assert shop.send("skuId,productId,gtin\nS3,P1,0036000291452")["warnings"] == [
        "A GTIN is on two SKUs (1): 0036000291452 on S1 and S3"
    ]

    def warnings(rows):
        return shop.send(rows, feed="PRICE_IMPORT")["warnings"]

    price, sale = "skuId,currency,amount\nS1,EUR,", "skuId,currency,startDate,amount\nS1,EUR,2090-01-01,"
    assert not warnings("skuId,currency,amount,compareAtAmount\nS1,EUR,10,12") + warnings(sale + "9")
    assert warnings(price + "13") == ["A compare-at price is below the price (1): S1, EUR, 1: 12 is below 13"]
    above = "A sale is above its base price (1): S1, EUR, 1, 2090-01-01T00:00:00Z: "
    assert warnings(price + "8") == [above + "9 is above 8"]
    assert warnings(sale + "11") == [above + "11 is above 8"]


def test_prices_that_go_to_zero_or_move_a_hundredfold_are_named(shop):
    def warnings(*rows):
        text = "\n".join(["skuId,currency,priceListId,startDate,amount", *rows])
        return [each.partition(" (")[2] for each in shop.send(text, feed="PRICE_IMPORT")["warnings"]]

    shop.send(sheets={"products": "productId,name\nP,Mug", "skus": "skuId,productId\nA,P\nB,P\nC,P\nD,P"})
    assert not warnings("A,EUR,,,19.99", "B,EUR,,,20", "C,EUR,,,20", "D,EUR,,,0")
    assert warnings("A,EUR,,,1999", "B,EUR,,,0", "C,EUR,,,10", "D,EUR,,,5") == [
        "2): A, EUR, 1: 19.99 → 1999; B, EUR, 1: 20 → 0"
    ]
    assert warnings("C,EUR,,2090-01-01,0.1", "D,EUR,,2090-01-01,2.5") == [
        "1): C, EUR, 1, 2090-01-01T00:00:00Z: 10 → 0.1"
    ]
    assert warnings("C,EUR,B2B,,0", "D,EUR,B2B,,4") == ["1): C, EUR, B2B, 1: (none) → 0"]
