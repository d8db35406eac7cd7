"""Which columns of a wide table are arms, and which are ids, notes or summaries."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.data.cells import is_text, read_grades
from cpe.data.formats.columns import Columns

FEWEST_IDS = 5
"""A column of fewer distinct values than this may well hold scores or options."""

_SUMMARY = re.compile(
    r"(?<![a-z])(totals?|sum|average|avg|mean|overall|median|max|min|best|std|sd)(?![a-z])"
)
_STATISTICS = ("sum", "mean", "median", "max", "min", "std")


def score_columns(table: Columns, named: list[int], has_ids: bool) -> tuple[list[Any], Floats]:
    """Return the names and values of the arms: those `named`, or else all that hold scores."""
    notes = [at for at in table.rest if _holds_text(table.cells(at))]
    if not (columns := named or [at for at in table.rest if at not in notes]):
        raise InputError(f"{table.name} has no column of numbers, which each arm needs")
    titles = [table.title(at) for at in columns]
    try:
        grid = np.column_stack([table.numbers(at) for at in columns])
    except InputError as error:
        raise InputError(f"{error}. If that column is no arm, give case, or arms") from None
    check_header(table, titles, grid)
    if twice := [title for title, count in Counter(titles).items() if count > 1]:
        raise InputError(f"{table.name}: several columns are named {twice[0]!r}; rename them")
    if named:
        return titles, grid
    if notes[:1] == [0] and not has_ids and len({*map(str, table.cells(0))}) == len(table):
        del notes[0]  # It names the rows.
    if notes:
        table.warn(f"left out, as text: {name_some(map(table.title, notes), 20)}; or give arms")
    ids = not (grid[:, 0] % 1).any() and len(set(grid[:, 0])) == len(grid)
    ids = ids and (len(grid) >= FEWEST_IDS or str(titles[0]).casefold() == "id")
    if ids and len(columns) > 1 and columns[0] == 0 and not has_ids:
        table.warn(f"column {titles[0]!r} seems to hold ids, and is left out; give case, or arms")
        titles, grid = titles[1:], grid[:, 1:]
    kept = _without_summaries(table, titles, grid)
    return [titles[at] for at in kept], grid[:, kept]


def check_header(table: Columns, titles: list[Any], grid: Floats) -> None:
    """Refuse a header of numbers, unless they count up or lie far from the values below."""
    if not table.guessed_header or table.title(0) == "":
        return
    if any(is_text([title]) and read_grades([title]) is None for title in titles):
        return
    if all(map(str.isdecimal, titles)):
        numbers, (low, high) = np.array(titles, float), np.nanpercentile(grid, [0, 100])
        counting = len(titles) > 2 and (np.diff(numbers) == 1).all()
        if counting or (len(grid) >= FEWEST_IDS and (numbers > 2 * high - low).all()):
            return
    raise InputError(
        f"{table.name} starts with {name_some(titles)}, which may be values and not names. If the "
        "file has no header, give header (--header); if these are names, give them as arms"
    )


def _holds_text(cells: list[Any]) -> bool:
    return is_text(cells) and read_grades(cells) is None


def _without_summaries(table: Columns, titles: list[Any], grid: Floats) -> list[int]:
    """Return the columns but for those that are named as a summary of the others, and are one."""
    import pandas as pd

    suspects = [at for at, title in enumerate(titles) if _SUMMARY.search(str(title).casefold())]
    others = [at for at in range(len(titles)) if at not in suspects]
    if not suspects or len(others) < 2:
        return list(range(len(titles)))
    rows = pd.DataFrame(grid[:, others])
    statistics = np.array([getattr(rows, name)(axis=1) for name in _STATISTICS])
    for at in suspects:
        close = np.isclose(statistics, grid[:, at], 1e-3, 0.0051)
        whole = ~np.isnan(grid[:, [*others, at]]).any(axis=1)
        if close[:, whole if whole.any() else ~np.isnan(grid[:, at])].all(axis=1).any():
            table.warn(f"column {titles[at]!r} sums up the others, and is left out; or give arms")
        elif _SUMMARY.fullmatch(str(titles[at]).casefold()):
            raise InputError(
                f"{table.name}: column {titles[at]!r} may be a summary or an arm; list the arms' "
                "columns in arms (--arms)"
            )
        else:
            others.append(at)
    return sorted(others)
