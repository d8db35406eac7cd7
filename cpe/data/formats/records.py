"""Tables of records: JSON and DataFrames, whose cells may hold further records."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.data.cells import find_names
from cpe.data.formats.headers import ReadOptions, Sheet, check_shape, missing_columns
from cpe.data.opening import parse_json, plain_line_ends

_DEEPEST_SHOWN = 4


def json_sheet(name: Any, text: str, wanted: Sequence[Any], options: ReadOptions) -> Sheet:
    """Return the table of JSON Lines, or of a JSON document."""
    import pandas as pd

    text, lines = plain_line_ends(text), False
    with suppress(ValueError, RecursionError):  # Lines, if the first is whole and more follow.
        first, _ = text.strip().split("\n", 1)
        lines = isinstance(json.loads(first), dict)
    if lines:
        numbered = enumerate(text.split("\n"), 1)
        rows = {at: parse_json(name, line, at) for at, line in numbered if line.strip()}
    else:
        rows = {1: parse_json(name, text)}
    top, unit = next(iter(rows.values())), "line"
    paths = [path for path, part in _parts(top) if isinstance(part, list) and _are_records(part)]
    hint = f"its records may be under {name_some(paths)}; name one by records= (--records)"
    index = None
    if options.records or not lines:
        tables = [*rows.values()]
        if options.records:
            tables = [look_up(row, options.records) for row in tables]
            if None in tables:
                raise InputError(f"{name} has no {options.records!r}" + f"; {hint}" * bool(paths))
        if len(tables) == 1 and (frame := _by_column(tables[0], wanted)) is not None:
            tables, index = [frame.to_dict("records")], frame.index
        listed = (row for each in tables for row in (each if isinstance(each, list) else [each]))
        rows, unit = dict(enumerate(listed, 1)), "record"
    if odd := [at for at, row in rows.items() if not isinstance(row, dict)]:
        raise InputError(f"{name}, {unit} {odd[0]}: a table in JSON needs one object a {unit}")
    check_shape(name, len(rows), len(set().union(*rows.values())))
    frame = pd.DataFrame([*rows.values()], index, dtype=object)
    try:
        return frame_sheet(f"{name}, {unit}", frame, wanted, [*rows])
    except InputError:
        if options.records or not paths:
            raise
        raise InputError(f"{name} lacks some of the columns {name_some(wanted)}; {hint}") from None


def frame_sheet(name: str, frame: Any, wanted: Sequence[Any], lines: Any = None) -> Sheet:
    """Return the table of a DataFrame, with a column for each dotted name that is wanted."""
    import pandas as pd

    index = frame.index
    if not all(find_names(wanted, frame.columns)):
        named = any(index.names) or "index" in wanted
        frame = frame.reset_index(drop=not named, allow_duplicates=True)
    for path, places in zip(wanted, find_names(wanted, frame.columns), strict=True):
        for column in () if places else frame.columns.unique():
            if (inner := str(path).removeprefix(f"{column}.")) != str(path):
                cells = [look_up(cell, inner) for cell in frame[column]]
                if any(cell is not None for cell in cells):
                    frame[path] = pd.Series(cells, frame.index, object)
    if not (len(frame.columns) and all(find_names(wanted, frame.columns))):
        first = dict(zip(frame.columns, next(iter(frame.head(1).to_numpy()), ()), strict=False))
        known = [path for path, part in _parts(first) if not isinstance(part, dict)]
        raise missing_columns(name.rpartition(",")[0], wanted, known or frame.columns)
    cells = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    numbers = range(len(frame)) if lines is None else lines
    return Sheet(
        [*frame.columns], lambda *_: cells, lambda row: f"{name} {numbers[row]}", index=index
    )


def look_up(record: Any, path: str) -> Any:
    """Return what a dotted name leads to, or None. A key may have dots of its own."""
    if not isinstance(record, dict):
        return None
    if path in record:
        return record[path]
    keys = (key for key in record if path.startswith(f"{key}."))
    found = (look_up(record[key], path.removeprefix(f"{key}.")) for key in keys)
    return next((value for value in found if value is not None), None)


def _parts(record: Any, depth: int = _DEEPEST_SHOWN) -> Iterator[tuple[str, Any]]:
    """Yield the dotted names in a record, with their values."""
    for key, value in record.items() if isinstance(record, dict) and depth else ():
        yield str(key), value
        yield from ((f"{key}.{path}", part) for path, part in _parts(value, depth - 1))


def _are_records(items: Any) -> bool:
    return bool(items) and all(isinstance(item, dict) for item in items)


def _by_column(top: Any, wanted: Sequence[Any]) -> Any:
    """Return the frame of an object in one of the forms that pandas writes, or else None."""
    import pandas as pd

    if not isinstance(top, dict):
        return None
    with suppress(ValueError, TypeError):
        if {"columns", "data"} <= top.keys() <= {"columns", "data", "index"}:
            return pd.DataFrame(**top, dtype=object)
        if _are_records(top.values()):
            frame = pd.DataFrame(top, dtype=object)
            return frame.T if any(find_names(wanted, frame.index)) else frame
        if all(isinstance(part, list) and not _are_records(part) for part in top.values()):
            return pd.DataFrame(top, dtype=object)
    return None
