"""Files that a real LibreOffice has opened and saved import as the originals do."""

import subprocess
from datetime import date, datetime

import openpyxl
import pytest

from feedmill.local.programs import debian
from tests.shop import Shop

NAME = 'Crème "brûlée", 12" – Größe'
SHEETS = {
    "products": [
        ["productId", "name", "description", "launchDate"],
        ["0017", NAME, "One\nTwo", date(2026, 4, 3)],
    ],
    "skus": [["skuId", "productId", "gtin", "weight"], ["A", "0017", 4006381333931, 1.25], [42, "0017"]],
    "prices": [
        ["skuId", "currency", "amount", "startDate"],
        ["A", "EUR", "=65-0.01"],
        ["A", "EUR", 1234.5, datetime(2027, 7, 1, 9, 30)],
        ["00042", "EUR", "=1/0"],
    ],
}
FORMATS = {
    "products": {"D2": "dd.mm.yyyy"},
    "skus": {"A3": "00000"},
    "prices": {"C3": "#,##0.00 [$€-407]", "D3": "yyyy-mm-dd hh:mm"},
}
# Semicolons, double quotes and UTF-8; cells as they are shown; a file for each sheet.
CSV = "csv:Text - txt - csv (StarCalc):59,34,76,1,,0,false,true,true,false,false,-1"


@pytest.fixture(scope="module")
def saved(programs, tmp_path_factory):
    """A folder with the workbook and its sheets as LibreOffice writes them."""
    folder = tmp_path_factory.mktemp("libreoffice")
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in SHEETS.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell, code in FORMATS[name].items():
            sheet[cell].number_format = code
    book.save(folder / "shop.xlsx")
    office = [debian("libreoffice-calc-nogui", "soffice"), f"-env:UserInstallation={folder.as_uri()}/user"]
    # One call writes one format.
    for kind in ("xlsx", CSV):
        command = [*office, "--headless", "--convert-to", kind, "--outdir", "saved", "shop.xlsx"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=120)
    return folder / "saved"


@pytest.mark.parametrize(
    "files", [["shop.xlsx"], [f"shop-{name}.csv" for name in SHEETS]], ids=["xlsx", "csv"]
)
def test_a_file_saved_by_libreoffice_gives_the_values_that_it_shows(stores, tenant, saved, files):
    shop = Shop(tenant)

    def send():
        options = {"locale": "en-GB", "timezone": "Europe/Berlin"}
        return [shop.send((saved / name).read_bytes(), name=name, **options) for name in files]

    ((row, message),) = [error for done in send() for error in done.errors]
    assert (row, "#DIV/0!" in message) == (4, True)
    assert shop.everything() == {
        "products": {
            "0017": {"name": NAME, "description": "One\nTwo", "launchDate": "2026-04-03", "status": "DRAFT"}
        },
        "skus": {
            "00042": {"productId": "0017"},
            "A": {"productId": "0017", "gtin": "4006381333931", "weight": "1.25"},
        },
        "prices": {"A/EUR//1/": {"amount": "64.99"}, "A/EUR//1/2027-07-01T07:30:00Z": {"amount": "1234.5"}},
    }
    assert {name for done in send() for name in done.counts} == {"unchanged"}
