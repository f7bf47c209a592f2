"""The apostrophe that keeps a spreadsheet from taking CSV text for a formula or an error."""

import re

import pyarrow.compute as pc

from feedmill.formats.sheet import EXCEL_ERRORS, error_fault
from feedmill.model.arrow.cells import Cells, Column, filled, join
from feedmill.model.arrow.strings import ColumnBytes, changed, map_distinct, matching, only

# In CSV, an error is the text that was on screen: also newer errors, Google's, and translated ones.
OTHER_ERRORS = (
    "#SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY! #UNKNOWN! #ERROR! #NV #WERT! #BEZUG! #ZAHL! "
    "#VALEUR! #NOM? #NOMBRE! #N/D #¡VALOR! #¡REF! #¿NOMBRE? #¡DIV/0! #¡NUM! #VALORE! #RIF! #NOME? #VALOR! "
    "#NÚM! #N/B #WAARDE! #VERW! #NAAM? #DEEL/0! #GETAL! #SAKNAS! #VÄRDEFEL! #REFERENS! #NAMN? #DIVISION/0! "
    "#I/T #VÆRDI! #VERDI! #REFERENCE! #NAVN? #N/D! #ARG! #ADR! #NAZWA? #DZIEL/0! #Н/Д #ЗНАЧ! #ССЫЛКА! #ИМЯ? "
    "#ДЕЛ/0!"
)
# A row of hashes stands for a value that the spreadsheet could not show.
ERROR = f"({'|'.join(map(re.escape, [*EXCEL_ERRORS, *OTHER_ERRORS.split()]))}|#{{8,255}})"
# Text that already starts with apostrophes gets one more, so that removing one always restores it.
RISKY = rf"'*(\s*[=+\-@]|{ERROR}$)"
NEGATIVE_NUMBER = r"^\s*-[0-9.,]+\s*$"


def guard(cells: Cells) -> Column:
    risky = matching(cells.text, f"^{RISKY}", ColumnBytes(cells.text).starting(b"'=+-@# \t\n\r\f"))
    risky &= ~matching(cells.text, NEGATIVE_NUMBER, risky)
    if cells.faults is not None:
        risky &= ~filled(cells.faults)
    return changed(cells.text, risky, lambda text: join("'", text))


def unguard(text: Column) -> Cells:
    if not ColumnBytes(text).holds(b"'=#"):
        return Cells(text)
    likely = ColumnBytes(text).starting(b"'=# ")
    errors = matching(text, f"^{ERROR}$", likely)
    faults = map_distinct(only(errors, text), error_fault) if errors.any() else None
    guarded = matching(text, f"^'{RISKY}", likely)
    # ="0017" is how exporters keep Excel from dropping zeros.
    text = changed(text, matching(text, r'^ *="[^"]*"$', likely), _unwrap)
    return Cells(changed(text, guarded, lambda found: pc.utf8_slice_codeunits(found, 1)), faults=faults)


def _unwrap(text: Column) -> Column:
    inner = pc.replace_substring_regex(text, r'^ *="|"$', "")
    return only(matching(inner, "(?s)."), inner)
