"""pandas DataFrames to and from Feedmill. pandas is slow to import, so import this module only on use."""

import gzip
import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from feedmill.client.api import Resource
from feedmill.model.errors import UsageError

ROWS_AT_ONCE = 20_000
# No field holds this many decimal places, so what lies beyond them is the noise of float arithmetic.
FLOAT_PLACES = 10
_json_text = json.JSONEncoder(ensure_ascii=False).encode


def write_json_lines(frame: pd.DataFrame, path: Path) -> None:
    """Write gzipped JSON Lines, in which line N is row N.

    Unlike CSV, JSON keeps a list's items apart, and its numbers read the same under every `locale`.
    """
    frame = _with_named_index(frame)
    if frame.empty:
        raise UsageError("The DataFrame is empty")
    if frame.columns.nlevels > 1:
        raise UsageError("The DataFrame has several levels of column names. Give each column one name")
    names = pd.Index(map(str, frame.columns))
    if names.has_duplicates:
        raise UsageError(f"The DataFrame has the column {names[names.duplicated()][0]!r} more than once")
    columns = {name: _prepared(name, frame.iloc[:, place]) for place, name in enumerate(names)}
    # Without a time in its header, the same frame always gives the same bytes.
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        for start in range(0, len(frame), ROWS_AT_ONCE):
            members = [
                _members(name, column.iloc[start : start + ROWS_AT_ONCE]) for name, column in columns.items()
            ]
            file.write("".join(f"{{{','.join(row)}}}\n" for row in zip(*members, strict=True)).encode())


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def _prepared(name: str, column: pd.Series) -> pd.Series:
    """The column, after the conversions that depend on its dtype and not on a single value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        # Whole numbers would become floats if they had to make room for a blank.
        categories = column.dtype.categories
        values = categories.astype(object) if categories.dtype.kind in "iub" else categories
        column = pd.Series(values.array.take(column.cat.codes.to_numpy(), allow_fill=True))
    if column.dtype.kind == "f":
        narrow = column.dtype.itemsize < 8
        floats = column.to_numpy(np.float32 if narrow else np.float64, na_value=np.nan)
        # From here on, a float cannot tell neighbouring whole numbers apart.
        if (np.isfinite(floats) & (np.abs(floats) >= (2**24 if narrow else 2**53))).any():
            raise UsageError(f"{name}: A float this large has lost digits. Read the column with dtype=str")
        # By way of text, float32's 19.99 stays 19.99, and does not become 19.989999771118164.
        return pd.Series(floats.astype(str).astype(np.float64) if narrow else floats)
    if pd.api.types.is_datetime64_dtype(column) and column.dt.normalize().equals(column):
        # pandas holds days as midnights. As an end date, a day lasts until its last second.
        return column.dt.date
    return column


def _members(name: str, column: pd.Series) -> list[str]:
    label = _json_text(name)
    try:
        return [f"{label}:{_json(value)}" for value in column.tolist()]
    except TypeError as error:
        raise UsageError(f"{name}: {error}") from None


def _json(value: Any) -> str:
    if isinstance(value, str):
        return _json_text(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    # NumPy counts a duration among its integers.
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return _json_float(float(str(value)))
    if isinstance(value, list | tuple | np.ndarray | set | frozenset):
        items = sorted(map(_json, value)) if isinstance(value, set | frozenset) else map(_json, value)
        return f"[{','.join(item for item in items if item != 'null')}]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_json_text(str(key))}:{_json(item)}" for key, item in value.items()) + "}"
    if pd.isna(value):
        return "null"
    if isinstance(value, Decimal):
        return f"{value:f}" if value.is_finite() else _json_text(str(value))
    if isinstance(value, date | time):
        return _json_text(value.isoformat())
    if not isinstance(value, UUID | pd.Period):
        raise TypeError(f"A value of type {type(value).__name__} cannot be imported. Convert it to text")
    return _json_text(str(value))


def _json_float(value: float) -> str:
    if not math.isfinite(value):
        # As text, infinity is an error of its row in a column of numbers.
        return "null" if math.isnan(value) else f'"{value}"'
    if value.is_integer():
        # One blank turns a column of whole numbers, such as ids, into floats.
        return str(int(value))
    return f"{Decimal(f'{round(value, FLOAT_PLACES) + 0.0:.15g}'):f}"


def table(items: Sequence[Resource], columns: Iterable[str], numbers: Collection[str] = ()) -> pd.DataFrame:
    """A frame that has `columns` even when it is empty, with those in `numbers` as Decimals."""
    names = list(dict.fromkeys([*columns, *(name for item in items for name in item)]))
    frame = pd.DataFrame(items, columns=names)
    for name in numbers:
        exact = [Decimal(item[name]) if item.get(name) else None for item in items]
        frame[name] = pd.Series(exact, dtype=object)
    return frame.astype({"row": "Int64"}) if "row" in frame else frame


def changes_table(changes: Sequence[Resource]) -> pd.DataFrame:
    """A row for each changed field, with a column for each part of the records' keys."""
    rows = [
        {name: value for name, value in change.items() if name not in ("key", "fields")}
        | change["key"]
        | {"field": field.get("name"), "before": field.get("before"), "after": field.get("after")}
        for change in changes
        for field in change["fields"] or [{}]
    ]
    keys = (name for change in changes for name in change["key"])
    return table(rows, ["entity", "action", *keys, "field", "before", "after", "sheet", "row"])
