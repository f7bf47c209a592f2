"""An empty workbook to fill in, and the same facts as a reference page."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from openpyxl import Workbook
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill
from openpyxl.worksheet.datavalidation import DataValidation

from feedmill.formats.output import TEXT_KINDS

Described = dict[str, Any]


def _role(entity: Described, column: Described) -> str:
    if column["name"] in entity["key"]:
        return "key" if column["required"] else "key, may be blank"
    return "required to create" if column["required"] else "optional"


def _notes(column: Described) -> str:
    notes = [
        column["doc"],
        column["references"] and f"Must exist in {column['references']}.",
        column["default"] and f"By default {column['default']}.",
        column["translated"] and f"Translate it in columns such as `{column['name']}.fr-FR`.",
    ]
    return " ".join(filter(None, notes))


def template(entities: Sequence[Described]) -> bytes:
    """A sheet for each entity, as `Entity.describe` gives it."""
    book = Workbook()
    book.remove(book.active)
    for entity in entities:
        sheet = book.create_sheet(entity["name"])
        sheet.freeze_panes = "A2"
        for at, column in enumerate(entity["columns"], 1):
            cell = sheet.cell(1, at, column["name"])
            cell.font = Font(bold=True)
            if column["required"]:
                cell.fill = PatternFill("solid", fgColor="FFF2CC")
            note = f"{_role(entity, column).capitalize()}. {column['type']}. {_notes(column)}".replace(
                "`", ""
            )
            cell.comment = Comment(note.strip(), "Feedmill", height=140, width=320)
            letter = cell.column_letter
            sheet.column_dimensions[letter].width = max(len(column["name"]) + 6, 18)
            if column["kind"] in TEXT_KINDS:
                sheet.column_dimensions[letter].number_format = "@"
            if column["choices"]:
                choices = DataValidation(
                    type="list", formula1=f'"{",".join(column["choices"])}"', allow_blank=True
                )
                choices.add(f"{letter}2:{letter}1048576")
                sheet.add_data_validation(choices)
    book.save(content := BytesIO())
    return content.getvalue()


def reference(entities: Sequence[Described]) -> str:
    """The columns as Markdown."""
    lines = []
    for entity in entities:
        lines += [f"### {entity['name']}", "", "| column | role | holds | notes |", "|---|---|---|---|"]
        for column in entity["columns"]:
            cells = (f"`{column['name']}`", _role(entity, column), column["type"], _notes(column))
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)
