"""What is refused or left out in any file, whether it has our own columns or follows a profile."""

from collections.abc import Callable, Collection, Container, Iterable, Sequence

from feedmill.engine.mapping.headers import fold, nearest
from feedmill.formats.sheet import ERRORS_HEADER, Sheet
from feedmill.model.arrow.cells import Cells
from feedmill.model.errors import BadInput


def require_rows(sheets: Iterable[Sheet]) -> None:
    if not any(len(sheet.rows) for sheet in sheets):
        raise BadInput("The file is empty: it has a header but no rows")


def unused_sheets(sheets: Sequence[Sheet], used: Container[int], why: Callable[[Sheet], str]) -> list[str]:
    """A warning for each."""
    return [
        f"Sheet '{each.name}' was left out{why(each)}" for at, each in enumerate(sheets) if at not in used
    ]


def one_column(sheet: Sheet, places: Sequence[int], name: str) -> Cells:
    """The column behind headers that mean the same. It may be repeated, but not with other cells."""
    first = places[0]
    for at in places[1:]:
        if not sheet.columns[at].text.equals(sheet.columns[first].text):
            raise BadInput(
                f"'{sheet.name}' has two different columns for '{name}': "
                f"'{sheet.headers[first]}' and '{sheet.headers[at]}'. Remove one"
            )
    return sheet.columns[first]


def unused_columns(sheet: Sheet, used: Container[str], known: Collection[str] = ()) -> list[str]:
    """The other columns as a message names them, each with a known name that is near."""
    present = set(map(fold, sheet.headers))
    known = [name for name in known if fold(name) not in present]
    return [
        f"'{header.strip()}'{nearest(header, known)}" if header.strip() else f"number {at + 1} (no header)"
        for at, header in enumerate(sheet.headers)
        if header not in used and fold(header) != fold(ERRORS_HEADER)
    ]


def refuse_columns(message: str, unknown: Sequence[str]) -> BadInput:
    """A column that we do not know is the likeliest cause of one that is missing."""
    return BadInput(f"{message}. Unknown columns: {', '.join(unknown[:20])}" if unknown else message)
