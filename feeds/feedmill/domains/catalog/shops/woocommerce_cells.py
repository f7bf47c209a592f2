"""How WordPress and WooCommerce's exporter write text, numbers and lists."""

import pyarrow.compute as pc

from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.arrow.cells import filled, join
from feedmill.model.arrow.strings import changed

_PICTURE = r"(?i:\.(?:jpe?g|png|gif|webp|avif|svg|bmp|tiff?))"


def description(values: FieldValues) -> FieldValues:
    r"""The exporter writes a line feed as \n, and those two characters as \\n.

    It leaves the carriage return of a CR LF as it is, which an editor may then turn into a line end.
    """
    held = values.replacing(r"\\\\n", "\x1e")
    return held.replacing(r"(\r\n?|\n)?\\n", "\n").replacing("\x1e", r"\\n")


def unlocalised(numbers: FieldValues) -> FieldValues:
    """Only prices are written in the shop's way. In any other number, a lone dot is the decimal mark."""
    dotted = numbers.only(numbers.matches(r"^-?\d+\.\d+$"))
    return dotted.holding(dotted.text, canonical=True).otherwise(numbers)


def image_urls(lists: FieldValues) -> FieldValues:
    """Each image of each list. An address may itself hold a comma, as in `/w_600,h_600/a.jpg`."""
    lists = lists.replacing(r"([^\\]),(\s|$)", "\\1\n").replacing(
        r"([^\\])[,;|\s]+((?i:https?)://)", "\\1\n\\2"
    )
    lists = lists.replacing(f"({_PICTURE})[,;|]", "\\1\n")
    # In a list of file names, every comma, semicolon or bar is a separator.
    names = changed(
        lists.text,
        ~lists.matches("/"),
        lambda text: pc.replace_substring_regex(text, r"([^\\])[,;|]", "\\1\n"),
    )
    urls = lists.holding(names).items("\n").replacing(r"^[,;|\s]+|[;|\s]+$", "").replacing(r"\\,", ",")
    return urls.filter(urls.stated)


def without_errors(rows: SheetRows, values: FieldValues) -> FieldValues:
    """A cell that a spreadsheet turned into `#NAME?` fails its row, but does not cost the product."""
    if not (ruined := filled(values.faults)).any():
        return values
    rows.report(values, join(values.faults, ". The rest of the row was taken"))
    return values.only(~ruined)
