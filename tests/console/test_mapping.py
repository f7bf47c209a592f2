"""The Map columns screen, in Chromium."""

import io

import openpyxl
from playwright.sync_api import expect

from tests.console.test_importing import MARKUP, shopify

EANS = ("4006381333931", "4012345678901", "5901234123457")
SKUS = "skuId,productId,gtin\n" + "".join(f"S{n},P1,{ean}\n" for n, ean in enumerate(EANS))


def price_list(week, *costs, encoding="cp1252"):
    """As a supplier's Excel saves it on Windows. The title block is as wide as the table."""
    rows = zip(
        EANS, ("Becher grün", "Schüssel", "Krug"), (6, 4, 1), costs, ("", "", "ausverkauft"), strict=True
    )
    lines = [
        f"Töpferei Nord;Preisliste;Woche {week};Netto;Seite eins",
        "Kunde;Feinkost Süd;Lager;Hamburg;frei Haus",
        ";;;;",
        "EAN;Größe;VE;EK;Hinweis",
        *(";".join(map(str, row)) for row in rows),
    ]
    return "".join(f"{line}\r\n" for line in lines).encode(encoding)


def choose(console, label, option):
    console.field(label).select_option(label=option)


def add_formula(console, target, formula):
    console.press("Add a formula")
    choose(console, "Field of formula 1", target)
    console.enter({"Formula 1": formula})


def save(console, name):
    console.enter({"Supplier's name": name})
    console.press("Save mapping")
    expect(console.page.locator(".badge")).to_have_text(name)


def new_values(console):
    return console.rows("Changes").locator("ins")


def test_a_windows_price_list_is_mapped_once_and_next_weeks_needs_nothing(console, visit, merchant):
    merchant.send("productId,name\nP1,Pottery\n")
    merchant.send(SKUS)
    visit("suppliers")
    console.follow("Import a file")
    console.choose_file("KW1.csv", price_list(1, "30,00", "41,20", "9,00"))
    console.page.get_by_role("radio", name="Töpferei").first.check()
    console.follow("Map columns")
    console.press("Row 4 is the header")
    choose(console, "EAN", "Find the SKU by this EAN")
    console.sees("→ S0 · S1 · S2")
    add_formula(console, "Prices: Amount", "CEILING([EK] / [VE] * 1.8, 1")
    console.sees("A closing ) is missing")
    console.field("Formula 1").press_sequentially(") - 0.01")
    results = console.rows("Results for Prices: Amount")
    expect(results.locator("strong")).to_have_text(["8.99", "18.99", "16.99"])
    expect(results.first).to_contain_text("30,00")
    console.enter({"Skip a row if": '[Hinweis] = "ausverkauft"', "Currency": "EUR"})
    console.sees("this skips: 7")
    console.press("Ignore the unused ones")
    expect(console.field("Größe")).to_have_value(":ignore")
    assert console.barriers() == []
    console.page.set_viewport_size({"width": 375, "height": 700})
    assert console.page.evaluate("document.documentElement.scrollWidth") == 375
    console.page.set_viewport_size({"width": 1280, "height": 720})
    save(console, "Töpferei Nord")
    console.press("Check file")
    console.press("Apply")
    console.sees("The import created 2 records")

    console.follow("Import")
    console.choose_file("KW2.csv", price_list(2, "36,00", "41,20", "9,00"))
    expect(console.field("Items no longer listed")).to_be_visible()
    console.press("Check file")
    expect(new_values(console)).to_have_text(["10.99"])
    console.press("Apply")
    console.sees("The import updated 1 record")
    run = merchant.api.get("/runs").json()["items"][0]
    assert (run["jobConfig"]["sender"], run["result"]["warnings"]) == ("topferei-nord", [])

    # Another supplier has the same headers, and saves as UTF-8.
    console.follow("Import")
    second = price_list(2, "60,00", "40,00", "9,00", encoding="utf-8")
    console.choose_file("other.csv", second)
    console.follow("Change mapping")
    console.enter({"Formula 1": "[EK] / [VE] * 2"})
    save(console, MARKUP)
    assert len(merchant.api.get("/profiles").json()["items"]) == 2
    console.choose_file("other-again.csv", second)
    console.sees("Whose file is this?")
    expect(console.button(MARKUP)).to_be_visible()
    assert console.barriers() == []
    console.press("Töpferei Nord")
    console.press("Check file")
    expect(new_values(console)).to_have_text(["17.99", "17.99"])


def test_a_sheet_is_picked_and_its_sizes_become_skus(console, visit):
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    book.active.append(["Read", "this", "before", "you", "order", "from", "us"])
    items = book.create_sheet("Items")
    for row in (["productId", "Titel", "S", "M", MARKUP], ["TEE", "Shirt", 3, 4, MARKUP]):
        items.append(row)
    book.save(content := io.BytesIO())
    visit("import")
    console.choose_file("order.xlsx", content.getvalue())
    console.follow("Map columns")
    choose(console, "Sheet", "Notes")
    expect(console.rows("Rows of the file")).to_contain_text(["before"])
    choose(console, "Sheet", "Items")
    choose(console, "Titel", "Products: Name")
    console.field("Only when creating: Titel").check()
    for size in "SM":
        choose(console, size, "One of several size columns")
    choose(console, "Size", "SKUs: an attribute")
    add_formula(console, "SKU ID", '[productId] & "-" & [Size]')
    expect(console.rows("Results for SKU ID").locator("strong")).to_have_text(["TEE-S", "TEE-M"])
    assert console.page.locator("main img, main b").count() == 0
    save(console, "Shirts")

    # The mapping is offered although the file has one of our key columns, and the settings stay.
    choose(console, "Mode", "Only add")
    console.choose_file("order-2.xlsx", content.getvalue())
    expect(console.page.locator(".badge")).to_have_text("Shirts")
    expect(console.field("Mode")).to_have_value("create")
    console.press("Check file")
    expect(console.page.get_by_role("group", name="Changes", exact=True)).to_contain_text("TEE-M")
    console.page.go_back()
    console.sees("order-2.xlsx")
    console.follow("Change mapping")
    expect(console.field("Only when creating: Titel")).to_be_checked()
    expect(console.field("M")).to_have_value(":size")


def test_the_records_of_an_xml_file_are_picked_by_their_path(console, visit):
    makers = "".join(f"<maker><code>{n}</code><town>Ulm</town><a>1</a><b>2</b></maker>" for n in range(2))
    items = "".join(f'<item no="A-{n}"><label>Cup {n}</label></item>' for n in range(2))
    visit("import")
    console.choose_file("feed.xml", f"<feed><makers>{makers}</makers><items>{items}</items></feed>".encode())
    console.follow("Map columns")
    choose(console, "Records", "feed/items/item")
    choose(console, "@no", "SKU ID")
    choose(console, "label", "Products: Name")
    save(console, "Cups")
    console.press("Check file")
    console.sees("Applying this will create 4 records")


def test_a_renamed_column_of_a_shop_is_mapped_and_unmapped(console, visit):
    visit("import")
    console.choose_file("shop.csv", shopify("5").replace(b"Vendor", b"Maker"))
    for link, column, mapped in (("Map columns", "Vendor", "7 of 7"), ("Change mapping", "", "6 of 7")):
        console.follow(link)
        console.field("Maker").select_option(column)
        console.enter({"Currency": "EUR"})
        save(console, "Our shop")
        console.sees(f"{mapped} columns mapped")


def test_a_corrected_file_is_not_synced_or_garbled_and_emptied_cells_are_explained(console, visit, merchant):
    merchant.send("productId,name,brand\nP1,One,Kiln\n")
    rows = "productId,name,launchDate\n" + "".join(f"P{n},Name,\n" for n in range(1, 30)) + "P30,Late,soon\n"
    run = merchant.send(rows, mode="sync", encoding="cp1252")
    visit(f"runs/{run['runRequestId']}")
    console.follow("Import corrected file")
    console.choose_file("corrected.csv", "productId,name\nP30,Käse\n".encode())
    expect(console.field("Mode")).to_have_value("upsert")
    console.press("Check file")
    expect(console.rows("Changes")).to_contain_text("Käse")

    console.page.go_back()
    console.choose_file("emptied.csv", b"productId,brand\nP1,\n")
    expect(console.rows("First rows of emptied")).to_have_count(1)
    console.press("Check file")
    console.sees("set Blank cells to")
