import io
import os
from pathlib import Path

import openpyxl

from feedmill.domains.catalog.entities import PIM
from feedmill.domains.catalog.feeds import CATALOG_IMPORT
from feedmill.domains.inventory.entities import INVENTORY
from feedmill.engine.export.template import reference, template

PAGE = Path(__file__).parents[3] / "docs/columns.md"
START = "## Catalog\n"


def test_a_template_guides_its_user_and_imports_when_filled_in(shop):
    book = openpyxl.load_workbook(io.BytesIO(template(CATALOG_IMPORT.describe()["entities"])))
    sheet = book["products"]
    assert sheet["D1"].comment.text.endswith("Must exist in categories.")
    assert [each.formula1 for each in sheet.data_validations.dataValidation] == ['"ACTIVE,INACTIVE,DRAFT"']
    assert sheet.column_dimensions["A"].number_format == "@"

    sheet.append(["0017", "Hat"])
    book.save(filled := io.BytesIO())
    done = shop.send(filled.getvalue())
    assert (done.counts, done["warnings"]) == ({"created": 1}, [])


def test_the_column_reference_follows_the_declarations():
    """Run with UPDATE_DOCS=1 to write it again."""
    catalog, inventory = (
        reference([each.describe() for each in schema.entities]) for schema in (PIM, INVENTORY)
    )
    expected = f"{PAGE.read_text().partition(START)[0]}{START}\n{catalog}\n## Inventory\n\n{inventory}"
    if os.environ.get("UPDATE_DOCS"):
        PAGE.write_text(expected)
    assert PAGE.read_text() == expected
