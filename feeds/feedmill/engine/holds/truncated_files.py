"""The hold `cut`: a remote file lacks the last line end that its source has always written.

Cut inside its last cell, a file still has all its columns, and `12.99` would be stored as `12`.
"""

from contextlib import suppress
from typing import Any

from feedmill.engine.feed import Hold, Run
from feedmill.engine.plan.plan import Plan
from feedmill.formats.sheet import Sheet, Source
from feedmill.model.errors import NotFound


def last_line_ended(source: Source) -> bool | None:
    is_csv = source.format in ("csv", "zip")
    return all(sheet.dialect.last_line_ended for sheet in source.sheets) if is_csv else None


def cut_holds(run: Run[Any], source: Source) -> list[Hold]:
    if last_line_ended(source) is not False or run.params.approval == "never" or not _always_ended(run):
        return []
    message = (
        f"{source.name} may have been cut off: its last line has no line end, and the earlier files "
        "of this source all had one. Compare its last row with the original"
    )
    examples = [_last_row(sheet) for sheet in source.sheets if not sheet.dialect.last_line_ended]
    return [{"reason": "cut", "message": message, "examples": examples[:5]}]


def _always_ended(run: Run[Any]) -> bool:
    seen = False
    for earlier in run.history.files_of_source():
        with suppress(NotFound):  # A run that found no new file has no plan.
            ended = Plan.load(earlier).last_line_ended
            if ended is False:
                return False
            seen |= bool(ended)
    return seen


def _last_row(sheet: Sheet) -> str:
    if not len(sheet.rows):
        return f"{sheet.name}: only a header"
    cells = sheet.dialect.delimiter.join(each.text[-1].as_py() or "" for each in sheet.columns)
    return f"{sheet.name}, row {sheet.rows[-1]}: {cells if len(cells) <= 200 else '…' + cells[-200:]}"
