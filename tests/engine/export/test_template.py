import io

import openpyxl

from feedmill.domains.catalog.feeds import CATALOG_IMPORT
from feedmill.engine.export.template import template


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
