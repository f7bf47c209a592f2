"""From a dropped file to its undo, in Chromium."""

import csv
import io

import openpyxl
from playwright.sync_api import expect

from tests.merchant import Merchant

HEADER = "Handle,Title,Vendor,Option1 Name,Option1 Value,Variant SKU,Variant Price\n"
MARKUP = "<img src=x onerror=alert(1)><b>bold"


def shopify(price, bad=()):
    rows = (f"mug-{n},Mug {n},Kiln,Size,Large,MUG-{n},{'ask' if n in bad else price}\n" for n in range(30))
    return (HEADER + "".join(rows)).encode()


def sheet(workbook, name):
    header, *rows = openpyxl.load_workbook(io.BytesIO(workbook))[name].values
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_a_commerce_manager_imports_corrects_approves_undoes_and_exports(console, stack, manager, shop):
    console.open(f"{shop}/import")
    console.sign_in(manager)
    assert "products" in openpyxl.load_workbook(io.BytesIO(console.download("Download template")))

    console.choose_file("products_export.csv", shopify("12.50", bad=(3, 7)))
    expect(console.page.locator(".badge")).to_contain_text("Shopify")
    expect(console.rows("First rows of products_export").first).to_contain_text("Mug 0")
    console.enter({"Currency": "EUR"})
    assert console.barriers() == []
    console.press("Check file")
    console.sees("Nothing has been written yet")
    expect(console.rows("Errors by cause")).to_have_count(1)
    expect(console.rows("Errors by row").locator("td:first-child")).to_have_text(["5", "9"])
    expect(console.rows("Errors by row").first).to_contain_text("Variant Price")
    assert console.barriers() == []
    assert b"MUG-29" in console.download("Download changes")
    console.press("Apply")
    # 30 each of products, SKUs and sizes, the size attribute, and the 28 good prices.
    console.sees("The import created 119 records")
    console.page.go_back()
    console.sees("This plan was applied")
    expect(console.button("Apply")).to_have_count(0)
    console.follow("See how that went")
    console.sees("Correct them here or there")

    errors = console.download("Download error file")
    assert [row["Handle"] for row in csv.DictReader(io.StringIO(errors.decode("utf-8-sig")))] == [
        "mug-3",
        "mug-7",
    ]
    console.follow("Import corrected file")
    console.choose_file("corrected.csv", errors.replace(b"ask", b"12.50"))
    expect(console.field("Currency")).to_have_value("EUR")
    console.press("Check file")
    console.press("Apply")
    console.sees("The import created 2 records")

    # The night's file has its prices in cents.
    night = Merchant(stack, shop)
    night.send(shopify("1250").decode(), currency="EUR")
    console.follow("Runs")
    expect(console.rows("Waiting for approval")).to_contain_text("30 of 30 SKUs")
    console.follow("Review")
    expect(console.rows("Changes").first.locator("ins")).to_contain_text("1250")
    console.press("Approve")
    console.sees("This will update 30 records")
    console.press("Approve")
    console.sees("The import updated 30 records")
    expect(console.page.get_by_role("link", name="Open the DAG run")).to_have_count(0)

    console.press("Undo")
    console.sees("Applying this will update 30 records")
    console.press("Apply")
    console.sees("The undo updated 30 records")
    console.page.locator(".facts div", has_text="Undoes").get_by_role("link").click()
    console.sees("This run has been undone")
    expect(console.button("Undo")).to_have_count(0)

    console.follow("Trace")
    console.field("Kind of record").select_option("prices")
    console.enter({"SKU ID": "MUG-3", "Currency": "EUR"})
    console.press("Trace")
    expect(console.rows("History").get_by_role("link")).to_have_text(["Undo", "catalog.csv", "corrected.csv"])

    console.follow("Export")
    console.field("Media").uncheck()
    console.press("Export")
    console.sees("Records by entity")
    exported = console.download("Download")
    assert "media" not in openpyxl.load_workbook(io.BytesIO(exported))
    assert [float(row["amount"]) for row in sheet(exported, "prices")] == [12.5] * 30


def test_without_the_right_to_approve_a_sweeping_change_says_so_and_waits(console, visit, merchant):
    merchant.send(shopify("12.50").decode(), currency="EUR")
    visit("import?currency=EUR", ["viewBatch", "viewBatchHistory", "uploadBatchFile", "executeBatch"])
    console.choose_file("cents.csv", shopify("1250"))
    console.press("Check file")
    console.sees("This change needs approval")
    console.press("Send for approval")
    console.sees("Held for approval. Nothing has been written.")
    expect(console.button("Approve")).to_have_count(0)

    visit("runs")
    console.follow("Review")
    console.press("Reject")
    console.enter({"Comment (optional)": "These are cents"})
    console.press("Reject")
    console.sees("test: These are cents")


def test_markup_in_a_cell_a_file_name_or_a_job_name_shows_as_text(console, visit, merchant):
    def is_text(where):
        expect(where).to_contain_text(MARKUP)
        assert console.page.locator("main img, main b").count() == 0

    merchant.post("/batches/pim-catalog-import/jobs", jobId="marked", name=MARKUP)
    visit("jobs")
    row = console.rows("Jobs of Catalog import").filter(has_text="marked")
    is_text(row)
    row.get_by_role("link", name="Import").click()
    console.choose_file(f"{MARKUP}.csv", f"productId,name,status\nP1,{MARKUP},\nP2,Two,{MARKUP}\n".encode())
    is_text(console.page.locator("tbody tr").first)
    console.press("Check file")
    is_text(console.rows("Errors by row"))
    console.sees("correct your own file")
    console.press("Check the good rows alone")
    console.sees("Applying this will create 1 record")
    is_text(console.rows("Changes"))
    is_text(console.page.locator("h1"))


def test_a_run_with_100000_errors_fetches_and_draws_one_page_of_them(console, visit, merchant):
    rows = "".join(f"P{n},Name,soon\n" for n in range(100_000))
    run = merchant.send(f"productId,name,launchDate\n{rows}")
    replies = []
    console.page.on("response", lambda reply: "instanceId" in reply.url and replies.append(reply))
    visit(f"runs/{run['runRequestId']}")
    console.sees("1–10 of 100,000")
    assert sum(len(reply.body()) for reply in replies if "/feeds" not in reply.url) < 20_000
    console.press("Next")
    expect(console.rows("Errors by row").first).to_contain_text("P10")
    expect(console.rows("Errors by row")).to_have_count(10)


def test_what_an_undo_had_to_leave_can_be_undone_later(console, visit, merchant):
    first = merchant.start("productId,name\nP1,One\nP2,Two\n")
    merchant.wait(first)
    merchant.wait(renaming := merchant.start("productId,name\nP1,Renamed\n"))
    visit(f"runs/{first.rpartition('/')[2]}")
    console.press("Undo")
    console.press("Apply")
    # The run created two, and one has to stay.
    console.sees("This will delete 1 record")
    console.sees("It leaves 1 record")
    console.press("Apply")
    console.sees("The undo deleted 1 record")
    merchant.wait(f"/runs/{merchant.post(f'{renaming}/undo')['runRequestId']}")
    console.press("Check the conflicts again")
    console.sees("Applying this will delete 1 record")


def test_rejected_rows_show_their_cells_and_can_be_narrowed_to_one_cause(console, visit, merchant):
    run = merchant.send("productId,name,Launch Date\nP1,,\nP2,Two,soon\nP3,Three,later\n")
    visit(f"runs/{run['runRequestId']}")
    cells = console.rows("Errors by row").locator("[data-title=Cell]")
    expect(cells).to_have_text(["—", "soon", "later"])
    console.field("Cause").select_option("0")
    expect(cells).to_have_text(["soon", "later"])
    console.field("Cause").select_option("1")
    expect(console.rows("Errors by row")).to_contain_text("Required")
    assert console.barriers() == []


def test_deleted_jobs_are_not_offered_and_their_runs_cannot_be_retried(console, visit, merchant, tenant):
    failed = merchant.send("productId,name\nP1,\n")
    assert failed["status"] == "FAILED"
    merchant.api.delete("/batches/pim-catalog-import").raise_for_status()
    merchant.api.delete("/batches/pim-price-import/jobs/pim-price-import").raise_for_status()
    visit("import")
    console.sees("There is no active job for Catalog import and Price import")
    expect(console.field("What to import")).to_have_value("")
    console.choose_file("stock.csv", b"locationCode,name\nW1,One\n")
    console.sees("Choose what to import")
    console.field("What to import").select_option(label="Inventory import")
    expect(console.button("Check file")).to_be_visible()

    console.open(f"{tenant}/runs/{failed['runRequestId']}")
    console.sees("(deleted)")
    expect(console.button("Retry")).to_have_count(0)

    merchant.api.delete("/batches/pim-catalog-export").raise_for_status()
    console.follow("Export")
    console.sees("This export's job has been deleted")
