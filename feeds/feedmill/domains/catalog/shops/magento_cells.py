"""The lists, pairs and codes that Magento packs into single cells.

Its exporter separates them with a comma, which it does not escape. Its importer accepts other marks too.
"""

import re
from locale import locale_alias

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.shops import variants
from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.arrow.cells import filled
from feedmill.model.arrow.columns import locate, pick
from feedmill.model.arrow.strings import map_where
from feedmill.model.entity import KEY
from feedmill.model.types import locale_tag

EMPTY = "__EMPTY__VALUE__"
# Put in place of the marks that separate items, so that the same marks inside an item stay.
CUT = "\x1d"
NAME = r"[\pL\pN_]+"
# With "Fields Enclosure", each value or each choice of a multi-select is quoted.
QUOTED = r'"(?:[^"]|"")*"(?:\|"(?:[^"]|"")*")*'
# Store views are often named after countries, and `uk` or `ca` would be read as Ukrainian or Catalan.
LANGUAGES = "cs|da|de|en|es|fi|fr|hu|it|ja|nl|pl|pt|ro|ru|zh"


def extract(values: FieldValues, pattern: str) -> FieldValues:
    """What the pattern's one named group matches."""
    found = values.holding(pc.struct_field(pc.extract_regex(values.text, pattern), [0]))
    return found.replacing(r"^\s+|\s+$", "")


def cut_pairs(cells: FieldValues) -> FieldValues:
    """`color=Red,size=M` with CUT between its pairs."""
    quoted = cells.matches(rf"^(?:{NAME}={QUOTED}\s*(?:[,;|]\s*|$))+$")
    # The exporter puts no space after its comma, so `U=230V, I=2A` is one value.
    by_comma = rf",({NAME}=)|,\s+([a-z]\w+=)"
    by_semicolon = ~quoted & ~cells.matches(rf"{by_comma}|&#?\w+;|<")
    return (
        cells.only(quoted)
        .replacing(rf"({NAME}={QUOTED})\s*[,;|]?", rf"\1{CUT}")
        .otherwise(cells.only(by_semicolon).replacing(r";([a-z]\w+=)", rf"{CUT}\1"))
        .otherwise(cells.replacing(by_comma, rf"{CUT}\1\2"))
    )


def attributes(cells: FieldValues) -> tuple[FieldValues, FieldValues]:
    """The names and values in `additional_attributes`."""
    pairs = cut_pairs(cells).items(CUT)
    values = extract(pairs, rf"(?s)^{NAME}=(?P<value>.+)")
    quoted = values.only(values.matches(f"^{QUOTED}$"))
    values = (
        quoted.replacing(r'(?s)^"(.*)"$', r"\1")
        .replacing(r'"\|"', "|")
        .replacing('""', '"')
        .otherwise(values.only(~quoted.stated))
    )
    return extract(pairs, rf"^(?P<name>{NAME})="), values.replacing(f"^{EMPTY}$", CLEAR)


def variations(cells: FieldValues) -> tuple[FieldValues, FieldValues]:
    """The SKUs in `configurable_variations`, and the options of each as `size=S|color=Red`."""
    listed = cut_pairs(cells.items("|"))
    skus = extract(listed, rf"(?:^|{CUT})sku=(?P<sku>[^{CUT}]+)").replacing(r'^"(.*)"$|,$', r"\1")
    options = listed.replacing(rf"(^|{CUT})(sku|default|price|image)=[^{CUT}]*", "")
    return variants.without_apostrophe(skus), options.replacing(f"^{CUT}", "").replacing(CUT, "|")


def image_list(cells: FieldValues) -> FieldValues:
    """A mark separates two images only where one address ends or another starts."""
    cut = cells.replacing(r"(?i)(\.(?:jpe?g|png|gif|webp|avif|svg|bmp|tiff?))\s*[,;|]", rf"\1{CUT}")
    return cut.replacing(r"[,;|]\s*(https?://|/)", rf"{CUT}\1").items(CUT)


def category_paths(cells: FieldValues) -> FieldValues:
    """A path starts at a root category, which tells the next path from a name such as `Bags, Belts`."""
    roots = set(pc.unique(extract(cells, r"^(?P<root>[^/,;|]+)").text).to_pylist())

    def cut(text: str) -> str:
        def mark(found: re.Match[str]) -> str:
            following = found[2]
            spaced, rooted = following.startswith(" "), following.partition("/")[0].strip() in roots
            if found[1] == ",":
                parts = rooted or not spaced or "/" not in text
            else:
                parts = rooted or (not spaced and "/" in following)
            return f"{CUT if parts else found[1]}{following}"

        return re.sub(r"(?<!\\)(?<!&amp)([,;|])([^,;|]*)", mark, text).replace("\\,", ",")

    return cells.holding(map_where(cells.text, cells.matches("[,;|]"), cut)).items(CUT)


def store_locale(code: str) -> str | None:
    """The locale of a store view named `fr`, `fr_ca` or `ca_fr`. None where its code leaves doubt."""
    parts = code.lower().split("_")
    if "-" in code or (len(parts) != 2 and re.fullmatch(LANGUAGES, parts[0])):
        return locale_tag(code)
    if len(parts) != 2:
        return None
    readings = [(language, "gb" if land == "uk" else land) for language, land in (parts, parts[::-1])]
    real = [each for each in readings if "_".join(each) in locale_alias or each[0] == "en"]
    likely = {each for each in real if re.fullmatch(LANGUAGES, each[0])} or set(real)
    return locale_tag("-".join(likely.pop())) if len(likely) == 1 else None


def spelt_as_known(rows: SheetRows, ids: FieldValues, listed: FieldValues) -> FieldValues:
    """Magento compares SKUs in any case. Each is spelt as in the store, or else as first `listed`."""
    unknown = ids.text
    for entity in ("skus", "products"):
        unknown = pc.if_else(filled(rows.file.stored(entity, KEY, unknown)), None, unknown)
    if not filled(unknown).any():
        return ids
    stored = [rows.file.find(entity, [])[KEY] for entity in ("skus", "products")]
    known = pa.concat_arrays([*stored, listed.text])
    spelt = pick(known, locate(pc.utf8_lower(unknown), pc.utf8_lower(known)))
    return ids.holding(pc.coalesce(spelt, ids.text))
