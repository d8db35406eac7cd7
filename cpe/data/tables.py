"""Reading a table of measurements, of scores by case, or of whole decisions."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from cpe.arrays import Floats, Ints
from cpe.data.cells import is_text
from cpe.data.formats.columns import Columns
from cpe.data.formats.sheets import Layout
from cpe.data.scores import Scores
from cpe.data.sources import Replay
from cpe.errors import DataWarning, InputError
from cpe.labels import Decision, name_some

_FEWEST_IDS = 5
"""A first column of fewer rising whole numbers than this may well hold an arm's scores."""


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
            In a wide table the cases are by default the rows' numbers, from 0.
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
        TooLargeError: It has over 250 MB, uncompressed, or 10 million lines.

    Examples:
        >>> import cpe
        >>> path = cpe.dataset_path("flights_4x11")
        >>> flights = cpe.read_table(path, arms=["carrier", "dest"], value="on_time")
        >>> len(flights.arms), flights.arms[0]
        (44, ('AA', 'AUS'))
    """
    names, groups, keys = _listed(arms), _listed(by), _listed(case)
    if wide and (value is not None or symmetric):
        raise InputError(
            "each arm of a wide table has its own column; leave out value and symmetric"
        )
    if not wide and (value is None or not names):
        raise InputError(
            f"arms and value must name the columns of labels and of measurements; got {arms!r} "
            f"and {value!r}. If each arm has a column of its own, give wide=True"
        )
    if symmetric and (len(names) < 2 or groups):
        raise InputError(
            f"symmetric needs the two columns of an edge's ends, and no by; got {arms!r}"
        )
    wanted = [*keys, *groups, *names, *([] if wide else [value])]
    table = Columns(
        path_or_frame, wanted, Layout(header, decimal, encoding, sheet), wide and not names
    )
    cases, case_codes = table.labels(table.named[: len(keys)], alike=False)
    if wide:
        subjects, codes = table.labels(table.named[len(keys) : len(keys) + len(groups)])
        columns = table.named[len(keys) + len(groups) :] or _arm_columns(table, bool(keys))
        grid = np.column_stack([table.numbers(at) for at in columns])
        table.check_totals(cases, case_codes, grid[:, 0])
        labels = [(*subject, table.title(at)) for subject in subjects for at in columns]
        codes, values = (
            (codes[:, None] * len(columns) + np.arange(len(columns))).ravel(),
            grid.ravel(),
        )
    else:
        labels, codes = arms_of(table, table.named[len(keys) : -1], symmetric)
        table.check_totals(labels, codes, values := table.numbers(table.named[-1]))
    labels, per_row = _plain(labels), len(values) // len(table)
    if not keys:
        cases, case_codes = [(row,) for row in table.rows] if wide else [], np.arange(len(table))
    kept = np.flatnonzero(~np.isnan(values))
    kept = kept[np.argsort(case_codes[kept // per_row], kind="stable")] if keys else kept
    kept = kept[np.argsort(codes[kept].astype(np.min_scalar_type(len(labels))), kind="stable")]
    parts = np.split(kept, np.cumsum(np.bincount(codes[kept], minlength=len(labels)))[:-1])
    rows = {arm: part for arm, part in zip(labels, parts, strict=True) if len(part)}
    _report_gaps(table, values, [arm for arm in labels if arm not in rows], wide)
    logs = {arm: values[part] for arm, part in rows.items()}
    if not (wide or keys):
        return Replay(logs, seed, skipped=len(values) - len(kept))
    cases, positions = _plain(cases), [case_codes[part // per_row] for part in rows.values()]
    for (arm, part), listed in zip(rows.items(), positions, strict=True):
        for at in np.flatnonzero(np.diff(listed) == 0) + 1:
            raise InputError(
                f"{table.place(part[at] // per_row)}: arm {arm!r} has the case "
                f"{cases[listed[at]]!r} twice; keep one value, or add to case the column that "
                "tells them apart"
            )
    scores = Scores.from_positions(logs, cases, positions, seed)
    scores.skipped = len(values) - len(kept)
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
        elif 2 * len(set(known)) <= len(known) and not (known % 1).any():
            message = f"{table.name}: column {title!r} is left out; if it holds options, give arms"
            warnings.warn(message, DataWarning, stacklevel=2)
    if not any(chosen):
        raise InputError(f"{table.name} has no column that chooses an arm; name them in arms")
    _report_gaps(table, totals := table.numbers(table.named[0]), [], False)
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


def _plain(labels: list[Any]) -> list[Any]:
    return [label if len(label) > 1 else label[0] for label in labels]


def _arm_columns(table: Columns, has_ids: bool) -> list[int]:
    """Return a wide table's columns of scores."""
    columns = [at for at in table.rest if not is_text(table.cells(at))]
    if not has_ids and columns[:1] == [0] and len(table) >= _FEWEST_IDS:
        first = table.numbers(0)
        if not (first % 1).any() and len(set(first)) == len(first):
            message = (
                f"{table.name}: column {table.title(columns.pop(0))!r} seems to hold ids, and is "
                "left out; name it as case, or among arms"
            )
            warnings.warn(message, DataWarning, stacklevel=3)
    if not (titles := [table.title(at) for at in columns]):
        raise InputError(f"{table.name} has no column of numbers, which each arm needs")
    if twice := [title for title, count in Counter(titles).items() if count > 1]:
        raise InputError(f"{table.name}: several columns are named {twice[0]!r}; rename them")
    return columns


def _report_gaps(table: Columns, values: Floats, lost: list[Any], wide: bool) -> None:
    if (empty := np.isnan(values)).all():
        raise InputError(f"{table.name} has no values; all their cells are empty")
    if lost or (empty.any() and not wide):
        place = table.place(np.argmax(empty) // (len(values) // len(table)))
        message = f"{place}: skipped an empty value ({empty.sum():,} in all)"
        if lost:
            message += f"; left out, for lack of any value: {name_some(lost)}"
        warnings.warn(message, DataWarning, stacklevel=3)
