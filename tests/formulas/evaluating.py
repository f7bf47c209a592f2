import pyarrow as pa

from feedmill.formulas import Formula, Inputs
from feedmill.model.arrow.cells import Cells


def inputs(conventions=None, **columns):
    """Columns given as lists are a file's cells."""
    found = {
        name: Cells(pa.array(each, pa.string())) if isinstance(each, list) else each
        for name, each in columns.items()
    }
    return Inputs(max((len(each.text) for each in found.values()), default=1), found.get, conventions)


def results(formula, conventions=None, target=None, **columns):
    """Each row's text, or its message behind a `!`."""
    cells = Formula.parse(formula).cells(inputs(conventions, **columns), target)
    texts = cells.text.to_pylist()
    faults = [None] * len(texts) if cells.faults is None else cells.faults.to_pylist()
    assert not any(text and fault for text, fault in zip(texts, faults, strict=True))
    return [f"!{fault}" if fault else text for text, fault in zip(texts, faults, strict=True)]
