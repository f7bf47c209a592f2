"""Columns in and out of field types, as plain lists."""

import numpy as np
import pyarrow as pa

from feedmill.model.arrow.cells import Cells, FileConventions


def column(*texts):
    return pa.array(texts, pa.string())


def read(field, *texts, typed=None, **spelling):
    """Each cell's canonical text or, after a `!`, its problem."""
    cells = Cells(column(*texts), None if typed is None else np.array(typed, bool))
    parsed = field.parse(cells, FileConventions(**spelling))
    values = parsed.values.to_pylist()
    if parsed.problems is None:
        return values
    problems = parsed.problems.to_pylist()
    assert any(problems)
    assert not any(value and problem for value, problem in zip(values, problems, strict=True))
    return [f"!{problem}" if problem else value for value, problem in zip(values, problems, strict=True)]


def refused(result, *words):
    return result.startswith("!") and all(word in result for word in words)
