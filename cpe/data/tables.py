"""Reading a table of measurements."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from cpe.data.records import Records, read_records
from cpe.data.sheets import Layout
from cpe.data.sources import Replay
from cpe.errors import DataWarning, InputError
from cpe.labels import name_some


def read_table(
    path_or_frame: Any,
    arms: str | Sequence[Any],
    value: Any,
    *,
    symmetric: bool = False,
    header: Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    seed: int | None = None,
) -> Replay:
    """Read logged measurements, one a row, from CSV, TSV, gzip, xlsx or a DataFrame.

    The delimiter, encoding, decimal mark and header row are found from the file. Labels
    from a file are always text. Empty values are skipped, with a `DataWarning`, and counted
    in the result's `skipped`.

    Args:
        path_or_frame: A file, or a pandas DataFrame. xlsx needs the `files` extra.
        arms: The columns that say what was measured. One column gives plain labels, and
            several give tuples. Letter case does not matter.
        value: The column of measurements: numbers, TRUE/FALSE or yes/no.
        symmetric: Pool `(u, v)` and `(v, u)` as one arm, named as it first appears.
        header: The names of all columns, for a file that has no header.
        decimal: `"."` or `","`, where the values leave it open, as `1,234` does.
        encoding: The encoding of text that is neither Unicode nor Windows-1252.
        sheet: The sheet of a workbook in which several have these columns.
        seed: The seed of the replay.

    Returns:
        A source that resamples each arm's values. Its arms are in file order.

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
    columns = [arms] if isinstance(arms, str) else list(arms)
    if value is None:
        raise InputError("value must name the column of measurements; got None")
    if symmetric and len(columns) < 2:
        raise InputError(f"symmetric needs the two columns of an edge's ends; got {arms!r}")
    records = read_records(path_or_frame, columns, value, Layout(header, decimal, encoding, sheet))
    labels, codes = arms_of(records, symmetric)
    kept = ~np.isnan(records.values)
    if not kept.any():
        raise InputError(f"{records.sheet.name}: column {value!r} has no values")
    ends = np.cumsum(np.bincount(codes[kept], minlength=len(labels)))[:-1]
    groups = np.split(records.values[kept][np.argsort(codes[kept], kind="stable")], ends)
    logs = {arm: log for arm, log in zip(labels, groups, strict=True) if len(log)}
    replay = Replay(logs, seed, skipped=int((~kept).sum()))
    if replay.skipped:
        message = (
            f"{records.sheet.place(records.lines[np.argmin(kept)])}: skipped an empty {value!r} "
            f"value ({replay.skipped:,} in all)"
        )
        if lost := [arm for arm in labels if arm not in logs]:
            message += f"; left out, for lack of any value: {name_some(lost)}"
        warnings.warn(message, DataWarning, stacklevel=2)
    return replay


def arms_of(records: Records, symmetric: bool) -> tuple[list[Any], Any]:
    """Return a table's arms, and each row's position among them."""
    arms: dict[tuple[Any, ...], int] = {}
    positions = []
    for label in records.labels:
        turned = (*label[1::-1], *label[2:])
        positions.append(
            arms.setdefault(turned if symmetric and turned in arms else label, len(arms))
        )
    return [arm if len(arm) > 1 else arm[0] for arm in arms], np.array(positions)[records.codes]
