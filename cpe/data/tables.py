"""Reading a table of measurements, of scores by case, or of whole decisions."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import DataWarning, InputError
from cpe.core.labels import Decision, name_some, numbered
from cpe.data.cells import is_text
from cpe.data.formats.columns import Columns
from cpe.data.formats.layout import Layout
from cpe.data.scores import Scores
from cpe.data.sources import Replay

_FEWEST_IDS = 5
"""A first column of fewer distinct whole numbers than this may well hold an arm's scores."""

_KEEP_ONE = "keep one value, or add to case the column that tells them apart"
_RENUMBER = "the index names the cases, so give case, or call reset_index(drop=True) on the frame"


def read_table(
    path_or_frame: Any,
    arms: str | Sequence[Any] | None = None,
    value: Any = None,
    *,
    case: Any = None,
    wide: bool = False,
    by: Any = None,
    symmetric: bool = False,
    header: Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    seed: int | None = None,
) -> Replay:
    """Read logged measurements from CSV, TSV, JSON Lines, xlsx, Parquet or a DataFrame.

    The compression, delimiter, encoding, decimal mark and header row are found from the file.
    Labels from a file are always text. Empty values are counted in the result's `skipped`,
    with a `DataWarning` unless they are the gaps of a wide table.

    Args:
        path_or_frame: A file, or a pandas or Polars frame. xlsx and Parquet need the `files`
            extra.
        arms: The columns that say what was measured. One column gives plain labels, and
            several give tuples. Letter case does not matter. In a wide table, the arms' own
            columns: by default all that hold numbers.
        value: The column of measurements: numbers, TRUE/FALSE or yes/no. A wide table has none.
        case: The column, or list of columns, that names each row's case, such as a question.
            In a wide table the cases are by default a DataFrame's index, or else the rows'
            numbers, from 0.
        wide: Whether the table has a row for each case and a column for each arm.
        by: A column that splits the rows into groups. The arms are then `(group, arm)`.
        symmetric: Pool `(u, v)` and `(v, u)` as one arm, named as it first appears.
        header: The names of all columns, for a file that has no header.
        decimal: `"."` or `","`, where the values leave it open, as `1,234` does.
        encoding: The encoding of text that is neither Unicode nor Windows-1252.
        sheet: The sheet of a workbook in which several have these columns.
        seed: The seed of the replay.

    Returns:
        A source that resamples each arm's values, with the arms in file order. With `case` or
        `wide` it is a `Scores`, which also knows each value's case.

    Raises:
        InputError: The file cannot be read or is ambiguous. The message gives the line.
        TooLargeError: It has over 250 MB, uncompressed, 10 million lines or 125 million cells.

    Examples:
        >>> import cpe
        >>> path = cpe.dataset_path("flights_4x11")
        >>> flights = cpe.read_table(path, arms=["carrier", "dest"], value="on_time")
        >>> len(flights.arms), flights.arms[0]
        (44, ('AA', 'AUS'))
    """
    names, groups, keys = _listed(arms), _listed(by), _listed(case)
    if wide and (value is not None or symmetric):
        raise InputError("each arm has its own column if wide; leave out value and symmetric")
    if not wide and (value is None or not names):
        raise InputError(
            f"arms and value must name the columns of labels and of measurements; got {arms!r} "
            f"and {value!r}. If each arm has a column of its own, give wide=True"
        )
    if symmetric and (len(names) < 2 or groups):
        raise InputError(f"symmetric needs the columns of an edge's ends, and no by; got {arms!r}")
    labelled, numeric = ([*keys, *groups], names) if wide else ([*keys, *groups, *names], [value])
    layout = Layout(header, decimal, encoding, sheet)
    table = Columns(path_or_frame, labelled + numeric, layout, not numeric, len(labelled))
    cases, case_codes = table.labels(table.named[: len(keys)], alike=False)
    labels, codes = arms_of(table, table.named[len(keys) : len(labelled)], symmetric)
    if wide:
        titles, grid = _arm_columns(table, table.named[len(labelled) :], bool(keys))
        table.check_last_rows(grid)
        table.check_totals(cases, case_codes, grid[:, 0])
        labels = [(*group, title) for group in labels for title in titles]
        codes = np.add.outer(codes * len(titles), range(len(titles))).ravel()
        if not keys:
            cases, case_codes = numbered((name,) for name in table.row_names())
    else:
        grid = table.numbers(table.named[-1])[:, None]
        table.check_totals(labels, codes, grid[:, 0])

    # Each arm's cells, as positions in the flat grid, in the order of their cases.
    kept, width = np.flatnonzero(~np.isnan(grid)), grid.shape[1]
    kept = kept[np.argsort(case_codes[kept // width], kind="stable")]
    kept = kept[np.argsort(codes[kept].astype(np.min_scalar_type(len(labels))), kind="stable")]
    parts = np.split(kept, np.cumsum(np.bincount(codes[kept], minlength=len(labels)))[:-1])
    cells = {arm: part for arm, part in zip(plain(labels), parts, strict=True) if len(part)}
    _report_gaps(table, grid, [arm for arm in plain(labels) if arm not in cells], wide)
    logs = {arm: grid.ravel()[part] for arm, part in cells.items()}
    if not (wide or keys):
        return Replay(logs, seed, skipped=grid.size - len(kept))
    cases, positions = plain(cases), [case_codes[part // width] for part in cells.values()]
    for (arm, part), listed in zip(cells.items(), positions, strict=True):
        for at in np.flatnonzero(np.diff(listed) == 0) + 1:
            raise InputError(
                f"{table.place(part[at] // width)}: arm {arm!r} has the case {cases[listed[at]]!r} "
                f"twice; {_KEEP_ONE if keys else _RENUMBER}"
            )
    scores = Scores.from_positions(logs, cases, positions, seed)
    scores.skipped = grid.size - len(kept)
    return scores


def read_decisions(
    path_or_frame: Any,
    value: Any,
    arms: str | Sequence[Any] | None = None,
    *,
    header: Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[tuple[Decision, float]]:
    """Read a log of whole decisions, one a row, as `(decision, total)` pairs in file order.

    A column of 0 and 1, or of yes and no, says whether the arm of that name was chosen. Any
    other column holds options, and gives the arms `(column, option)`.

    Args:
        path_or_frame: As in `read_table`, and so are `header`, `decimal`, `encoding` and `sheet`.
        value: The column of totals. A row with none is skipped, with a `DataWarning`.
        arms: The columns that make up a decision. By default they are all but `value` and
            other columns of numbers; a `DataWarning` names any of those that could be options.

    Examples:
        >>> import pandas as pd
        >>> log = pd.DataFrame({"inline": [0, 1], "gc": ["g1", "zgc"], "ms": [9.5, 8.25]})
        >>> read_decisions(log, "ms")[1] == ({"inline", ("gc", "zgc")}, 8.25)
        True
    """
    names = _listed(arms)
    table = Columns(
        path_or_frame, [value, *names], Layout(header, decimal, encoding, sheet), not names
    )
    totals = table.numbers(table.named[0])
    table.check_last_rows(totals[:, None])
    chosen: list[list[Any]] = [[] for _ in range(len(table))]
    for at in table.named[1:] or table.rest:
        title, numbers = table.title(at), np.array([np.inf])
        with suppress(InputError):
            numbers = table.numbers(at)
        if np.isin(known := numbers[~np.isnan(numbers)], (0, 1)).all():
            if 0 < len(known) < len(table):
                place = table.place(np.argmax(np.isnan(numbers)))
                raise InputError(f"{place}: column {title!r} is empty; write 0 or 1")
            for row in np.flatnonzero(numbers == 1).tolist():
                chosen[row].append(title)
        elif names or np.isinf(numbers).any():
            options, codes = table.labels([at])
            options = [(title, *option) for option in options]
            for decision, code in zip(chosen, codes.tolist(), strict=True):
                decision.append(options[code])
        elif 2 * len(set(known)) <= len(known):
            message = f"{table.name}: column {title!r} is left out; if it holds options, give arms"
            warnings.warn(message, DataWarning, stacklevel=2)
    if not any(chosen):
        raise InputError(f"{table.name} has no column that chooses an arm; name them in arms")
    _report_gaps(table, totals, [], False)
    pairs = zip(map(frozenset, chosen), totals.tolist(), strict=True)
    return list(compress(pairs, ~np.isnan(totals)))


def arms_of(table: Columns, columns: list[int], symmetric: bool) -> tuple[list[Any], Ints]:
    """Return the tuples of labels in some columns, and each row's position among them."""
    labels, codes = table.labels(columns)
    arms: dict[tuple[Any, ...], int] = {}
    positions = []
    for label in labels:
        turned = (*label[1::-1], *label[2:])
        positions.append(
            arms.setdefault(turned if symmetric and turned in arms else label, len(arms))
        )
    return list(arms), np.array(positions)[codes]


def _listed(names: Any) -> list[Any]:
    if isinstance(names, str) or not np.iterable(names):
        return [] if names is None else [names]
    return list(names)


def plain(labels: list[Any]) -> list[Any]:
    """Return tuples of labels as arms or cases: that of a single column is no tuple."""
    return [label if len(label) > 1 else label[0] for label in labels]


def _arm_columns(table: Columns, named: list[int], has_ids: bool) -> tuple[list[Any], Floats]:
    """Return the names and values of a wide table's arms."""
    if not (columns := named or [at for at in table.rest if not is_text(table.cells(at))]):
        raise InputError(f"{table.name} has no column of numbers, which each arm needs")
    titles = [table.title(at) for at in columns]
    if twice := [title for title, count in Counter(titles).items() if count > 1]:
        raise InputError(f"{table.name}: several columns are named {twice[0]!r}; rename them")
    try:
        grid = np.column_stack([table.numbers(at) for at in columns])
    except InputError as error:
        raise InputError(f"{error}. If that column is no arm, give case, or arms") from None
    ids = not (grid[:, 0] % 1).any() and len(set(grid[:, 0])) == len(grid)
    ids = ids and (len(grid) >= _FEWEST_IDS or str(titles[0]).casefold() == "id")
    if ids and len(columns) > 1 and columns[0] == 0 and not (named or has_ids):
        message = f"column {titles[0]!r} seems to hold ids, and is left out; give case, or arms"
        warnings.warn(f"{table.name}: {message}", DataWarning, stacklevel=3)
        return titles[1:], grid[:, 1:].copy()
    return titles, grid


def _report_gaps(table: Columns, grid: Floats, lost: list[Any], wide: bool) -> None:
    if (empty := np.isnan(grid)).all():
        raise InputError(f"{table.name} has no values; all their cells are empty")
    if lost or (empty.any() and not wide):
        place = table.place(np.argwhere(empty)[0, 0])
        message = f"{place}: skipped an empty value ({empty.sum():,} in all)"
        if lost:
            message += f"; left out, for lack of any value: {name_some(lost)}"
        warnings.warn(message, DataWarning, stacklevel=3)
