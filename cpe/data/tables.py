"""Reading a table of measurements, of scores by case, or of whole decisions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import Decision, name_some, numbered, reversed_edge
from cpe.data.cells import is_text, read_grades
from cpe.data.formats.columns import Columns
from cpe.data.formats.headers import ReadOptions
from cpe.data.joint import JointSource
from cpe.data.scores import Scores
from cpe.data.sources import Replay
from cpe.data.wide import FEWEST_IDS, score_columns

_STATES = ("state", "status")
_UNFINISHED = re.compile("pruned|fail|error|running|cancel|killed|time.?out", re.IGNORECASE)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d?:\d\d(:|$)")


def read_table(
    path_or_frame: Any,
    arms: str | Sequence[Any] | None = None,
    value: Any = None,
    *,
    case: Any = None,
    wide: bool = False,
    by: Any = None,
    symmetric: bool = False,
    where: Mapping[Any, Any] | None = None,
    records: str | None = None,
    header: Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    seed: int | None = None,
) -> Any:
    """Read logged measurements from CSV, TSV, JSON, xlsx, Parquet or a DataFrame.

    The compression, delimiter, encoding, decimal mark and header row are found from the file.
    Labels from a file are always text. An empty value is kept as a lost one, with a
    `DataWarning` unless it is a gap in a wide table.

    Args:
        path_or_frame: A file, a pandas or Polars frame, or a folder of Parquet parts. xlsx and
            Parquet need the `files` extra. With a list of files, or a dict of them by name, the
            column `file` holds each one's name.
        arms: The columns that say what was measured. One column gives plain labels, and
            several give tuples. Letter case does not matter, and a dotted name reaches into a
            record. In a wide table, the arms' own columns: by default all that hold scores.
        value: The column of measurements, or a list of columns, one for each metric. A list of
            numbers in a cell is that many values. A wide table has no such column.
        case: The column, or list of columns, that names each row's case, such as a question.
            In a wide table the cases are by default a DataFrame's index, or else the rows'
            numbers, from 0.
        wide: Whether the table has a row for each case and a column for each arm.
        by: A column that splits the rows into groups. The arms are then `(group, arm)`.
        symmetric: Pool `(u, v)` and `(v, u)` as one arm, named as it first appears.
        where: Keeps the rows in which each of these columns has its value, or one of a list.
        records: The dotted name of the list of records in a JSON document.
        header: The names of all columns, for a file that has no header.
        decimal: `"."` or `","`, where the values leave it open, as `1,234` does.
        encoding: That of text which is neither Unicode nor Windows-1252, such as `"cp1251"`.
        sheet: The sheet of a workbook in which several have these columns.
        seed: The seed of the replay.

    Returns:
        A `Replay` of each arm's values, with the arms in file order. With `case` or `wide` it is
        a `Scores`, which also knows each value's case. Several metrics give a `JointSource`.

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
    names, groups, keys = _as_list(arms), _as_list(by), _as_list(case)
    if wide and (value is not None or symmetric):
        raise InputError("each arm has its own column if wide; leave out value and symmetric")
    metrics = value if isinstance(value, list) else [] if value is None else [value]
    if not wide and not (metrics and names):
        raise InputError(
            f"arms and value must name the columns of labels and of measurements; got {arms!r} "
            f"and {value!r}. If each arm has a column of its own, give wide=True"
        )
    if symmetric and (len(names) < 2 or groups):
        raise InputError(f"symmetric needs the columns of an edge's ends, and no by; got {arms!r}")
    labelled, numeric = ([*keys, *groups], names) if wide else ([*keys, *groups, *names], metrics)
    options = ReadOptions(header, decimal, encoding, sheet, records, where)
    rest = (not names) if wide else _STATES
    files = list(path_or_frame) if isinstance(path_or_frame, Iterator) else path_or_frame
    table = Columns(files, labelled + numeric, options, rest, len(labelled))
    value_columns = table.named[len(labelled) :]
    table.spread_lists([] if wide else value_columns)
    cases, case_codes = table.labels(table.named[: len(keys)], alike=False)
    labels, codes = arms_of(table, table.named[len(keys) : len(labelled)], symmetric)
    if wide:
        titles, grid = score_columns(table, value_columns, bool(keys))
        table.check_last_rows(grid)
        table.check_totals(cases, case_codes, grid[:, 0])
        labels = [(*group, title) for group in labels for title in titles]
        codes = np.add.outer(codes * len(titles), range(len(titles))).ravel()
        if not keys:
            cases, case_codes = _row_cases(table)
        values, width = grid.reshape(-1, 1), len(titles)
        order = np.flatnonzero(np.column_stack([table.present(title) for title in titles]))
    else:
        grid = values = np.column_stack([table.numbers(at) for at in value_columns])
        table.check_totals(labels, codes, grid[:, 0])
        _report_states(table, grid)
        order, width = np.arange(len(table)), 1

    # Each arm's rows of `values`, in the order of their cases.
    order = order[np.argsort(case_codes[order // width], kind="stable")]
    order = order[np.argsort(codes[order].astype(np.min_scalar_type(len(labels))), kind="stable")]
    parts = np.split(order, np.cumsum(np.bincount(codes[order], minlength=len(labels)))[:-1])
    rows = dict(zip(unwrapped(labels), parts, strict=True))
    empty = [arm for arm, part in rows.items() if np.isnan(values[part]).all(axis=0).any()]
    _report_gaps(table, grid, empty, wide)
    skipped = sum(len(rows.pop(arm)) for arm in empty)
    if not rows:
        raise InputError(f"{table.name} has no arm with a value for each of {name_some(metrics)}")

    def source(column: Floats) -> Replay:
        if not (wide or keys):
            return Replay({arm: column[part] for arm, part in rows.items()}, seed, skipped=skipped)
        cells = {arm: (case_codes[part // width], column[part]) for arm, part in rows.items()}
        group = (lambda arm: arm[: len(groups)]) if groups else None
        return Scores.from_rows(cells, unwrapped(cases), seed, group)

    sources = [source(column) for column in values.T]
    if isinstance(sources[0], Scores) and not sources[0].repeatable:
        whole = Columns(files, labelled + numeric, options, True, len(labelled))
        _report_repeats(whole, whole.named[: len(labelled)])
    if isinstance(value, list):
        return JointSource(dict(zip(metrics, sources, strict=True)), seed)
    return sources[0]


def read_decisions(
    path_or_frame: Any, value: Any, arms: str | Sequence[Any] | None = None, **options: Any
) -> list[tuple[Decision, float]]:
    """Read a log of whole decisions, one a row, as `(decision, total)` pairs in file order.

    A column of 0 and 1, or of yes and no, says whether the arm of that name was chosen. Any
    other column holds options, and gives the arms `(column, option)`.

    Args:
        path_or_frame: As in `read_table`.
        value: The column of totals. An empty one is lost, and gives NaN, with a `DataWarning`.
        arms: The columns that make up a decision. By default they are all but `value`, other
            numbers, ids and times; a `DataWarning` names any of those that could be options.
        **options: `where`, `records`, `header`, `decimal`, `encoding` and `sheet`, as in
            `read_table`.

    Examples:
        >>> import pandas as pd
        >>> log = pd.DataFrame({"inline": [0, 1], "gc": ["g1", "zgc"], "ms": [9.5, 8.25]})
        >>> read_decisions(log, "ms")[1] == ({"inline", ("gc", "zgc")}, 8.25)
        True
    """
    names = _as_list(arms)
    table = Columns(path_or_frame, [value, *names], ReadOptions(**options), not names)
    totals = table.numbers(table.named[0])
    table.check_last_rows(totals[:, None])
    chosen: list[list[Any]] = [[] for _ in range(len(table))]
    for at in table.named[1:] or table.rest[: -1 if table.has_origins else None]:
        title, numbers = table.title(at), np.array([np.inf])
        with suppress(InputError):
            numbers = table.numbers(at) if read_grades(table.cells(at)) is None else numbers
        if np.isin(known := numbers[~np.isnan(numbers)], (0, 1)).all():
            if 0 < len(known) < len(table):
                place = table.place(np.argmax(np.isnan(numbers)))
                raise InputError(f"{place}: column {title!r} is empty; write 0 or 1")
            for row in np.flatnonzero(numbers == 1).tolist():
                chosen[row].append(title)
        elif not names and np.isinf(numbers).any() and _holds_ids_or_times(table.cells(at)):
            table.warn(
                f"column {title!r} seems to hold ids or times, and is left out; or give arms"
            )
        elif names or np.isinf(numbers).any():
            choices, codes = table.labels([at])
            for decision, code in zip(chosen, codes.tolist(), strict=True):
                decision.append((title, *choices[code]))
        elif 2 * len(set(known)) <= len(known):
            table.warn(f"column {title!r} is left out; if it holds options, give arms")
    if not any(chosen):
        raise InputError(f"{table.name} has no column that chooses an arm; name them in arms")
    _report_gaps(table, totals, [], False)
    return list(zip(map(frozenset, chosen), totals.tolist(), strict=True))


def arms_of(table: Columns, columns: list[int], symmetric: bool) -> tuple[list[Any], Ints]:
    """Return the tuples of labels in some columns, and each row's position among them."""
    labels, codes = table.labels(columns)
    arms: dict[tuple[Any, ...], int] = {}
    positions = []
    for label in labels:
        turned = reversed_edge(label)
        positions.append(
            arms.setdefault(turned if symmetric and turned in arms else label, len(arms))
        )
    return list(arms), np.array(positions)[codes]


def _as_list(names: Any) -> list[Any]:
    if isinstance(names, str) or not np.iterable(names):
        return [] if names is None else [names]
    return list(names)


def unwrapped(labels: list[Any]) -> list[Any]:
    """Return tuples of labels as arms or cases. A tuple of one part becomes that part."""
    return [label if len(label) > 1 else label[0] for label in labels]


def _row_cases(table: Columns) -> tuple[list[Any], Ints]:
    """Return the cases of a wide table that has no column for them, as `Columns.labels` does."""
    cases, codes = numbered((name,) for name in table.row_names())
    if len(cases) < len(codes):
        row = np.argmax(codes != np.arange(len(codes)))
        raise InputError(
            f"{table.place(row)}: the index has the case {cases[codes[row]][0]!r} twice; give "
            "case, or call reset_index(drop=True) on the frame"
        )
    return cases, codes


def _holds_ids_or_times(cells: list[Any]) -> bool:
    """Whether a column of text tells runs apart, as ids and times do, and so is no option."""
    texts = set(map(str, cells))
    if all(_MOMENT.match(text) for text in texts if text):
        return True
    counted = len(texts) > 2 and len({re.sub(r"\d+", "0", text) for text in texts}) == 1
    if len(texts) == len(cells):
        return counted or len(texts) >= FEWEST_IDS
    return len(texts) > max(0.9 * len(cells), 20)


def _report_gaps(table: Columns, grid: Floats, left_out: list[Any], wide: bool) -> None:
    """Warn of arms with no value, and of empty cells unless they are the gaps of a wide table."""
    if (empty := np.isnan(grid)).all():
        raise InputError(f"{table.name} has no values; all their cells are empty")
    notes = []
    if empty.any() and not wide:
        notes.append(f"an empty value counts as lost ({empty.sum():,} in all)")
    if left_out:
        notes.append(f"left out, for lack of any value: {name_some(left_out)}")
    if notes:
        table.warn("; ".join(notes), np.argwhere(empty)[0, 0])


def _report_states(table: Columns, grid: Floats) -> None:
    """Point out values of runs that ended in different ways, such as finished and pruned."""
    for at in table.rest:
        states = dict.fromkeys(map(str, compress(table.cells(at), ~np.isnan(grid[:, 0]))))
        if len(states) > 1 and any(map(_UNFINISHED.search, states)):
            table.warn(
                f"rows whose {table.title(at)!r} is {name_some(states)} all count; to keep only "
                "some, give where= (--where)"
            )


def _report_repeats(table: Columns, cell_columns: list[int]) -> None:
    """Point out a column of words that tells a cell's rows apart: they may be no repeats."""
    cells = table.labels(cell_columns, alike=False)[1]
    for at in table.rest:
        words, codes = numbered(map(str, table.cells(at)))
        few = 1 < len(words) <= np.bincount(cells).max() and is_text(words)
        if few and len(np.unique(cells * len(words) + codes)) == len(table):
            table.warn(
                f"rows that differ in {table.title(at)!r} ({name_some(words)}) count as repeats "
                "of one case; to keep one of them, give where= (--where)"
            )
