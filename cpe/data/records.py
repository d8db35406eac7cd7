"""The rows of a table as labels and numbers, which tables and edge lists share."""

from __future__ import annotations

import math
import unicodedata
import warnings
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from cpe.arrays import Floats, Ints
from cpe.data.cells import match_name, read_numbers, tidy, unshield
from cpe.data.sheets import Layout, Sheet, open_sheet
from cpe.errors import DataWarning, InputError

_TOTALS = ("total", "totals", "sum", "grand total")


@dataclass(frozen=True, eq=False)
class Records:
    """A table's rows, in file order.

    Attributes:
        sheet: Where they are from.
        labels: The distinct tuples of labels, in order of first appearance.
        codes: Each row's position in `labels`.
        values: Each row's number, or NaN if it is empty.
        lines: Each row's line.
    """

    sheet: Sheet
    labels: list[tuple[Any, ...]]
    codes: Ints
    values: Floats
    lines: Ints


def read_records(source: Any, arms: Sequence[Any], value: Any, layout: Layout) -> Records:
    """Read the label columns `arms`, and the number column `value` unless it is None."""
    wanted = [*arms] if value is None else [*arms, value]
    sheet = open_sheet(source, wanted, layout)
    columns = [_column(sheet, name) for name in wanted]
    if not arms or len(set(columns)) < len(columns):
        raise InputError(f"arms and value must name different columns; got {arms!r} and {value!r}")
    in_workbook = sheet.delimiter is None and not hasattr(source, "columns")
    pick = itemgetter(*columns[: len(arms)])
    labels: dict[tuple[Any, ...], int] = {}
    spellings: dict[Any, int] = {}
    codes, lines, cells = array("q"), array("q"), []
    for line, row in _whole_rows(sheet, max(columns) + 1):
        try:
            code = spellings[pick(row)]
        except (KeyError, TypeError):
            if _holds_no_data(sheet, row, columns):
                continue
            label = tuple(_label(sheet, line, row, at, in_workbook) for at in columns[: len(arms)])
            code = labels.setdefault(label, len(labels))
            if all(type(row[at]) in (str, int) for at in columns[: len(arms)]):
                spellings[pick(row)] = code
        codes.append(code)
        lines.append(line)
        cells.append(None if value is None else row[columns[-1]])
    if not codes:
        raise InputError(f"{sheet.name} has a header but no rows")
    values = read_numbers(
        cells,
        lambda at: f"{sheet.place(lines[at])}, column {value!r}",
        layout.decimal,
        usual_point=sheet.delimiter != ";",
    )
    records = Records(sheet, list(labels), np.array(codes), values, np.array(lines))
    _refuse_total(records)
    _warn_of_lookalikes(records)
    return records


def _column(sheet: Sheet, name: Any) -> int:
    first, *others = match_name(name, sheet.header)
    if others:
        raise InputError(
            f"{sheet.name}: columns {first + 1} and {others[0] + 1} are both named {name!r}; "
            "rename one"
        )
    return first


def _blank(cells: Sequence[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip(" \t\xa0\0\x1a") for cell in cells)


def _whole_rows(sheet: Sheet, needed: int) -> Iterator[tuple[int, Sequence[Any]]]:
    """Yield the rows that reach the needed columns, and refuse those that may be shifted."""
    width, first_width = len(sheet.header), 0
    for line, row in sheet.rows:
        if len(row) != width:
            if _blank(row) or (len(row) < needed and str(row[0]).startswith(("#", "```"))):
                continue
            padded = _blank(row[width:]) and (
                first_width in (0, len(row)) or sheet.delimiter != ","
            )
            if sheet.delimiter is None:
                row = [*row, *[""] * (width - len(row))]
            elif len(row) < needed or (len(row) > width and not padded):
                fix = f"put quotes around a cell that holds {sheet.delimiter!r}"
                raise InputError(
                    f"{sheet.place(line)}: the header has {width} cells but this line has "
                    f"{len(row)}; {fix if len(row) > width else 'complete it or remove it'}"
                )
        first_width = first_width or len(row)
        yield line, row


def _holds_no_data(sheet: Sheet, row: Sequence[Any], columns: Sequence[int]) -> bool:
    """Whether a row is empty, or is the header again, as where two logs were joined."""
    cells = [row[at] for at in columns]
    names = [str(sheet.header[at]).strip() for at in columns]
    return _blank(cells) or [str(cell).strip("\ufeff \t") for cell in cells] == names


def _label(sheet: Sheet, line: int, row: Sequence[Any], at: int, in_workbook: bool) -> Any:
    cell = row[at]
    if in_workbook:  # Labels are text, as in the same sheet saved as CSV.
        cell = str(cell).upper() if isinstance(cell, bool) else str(cell).removesuffix(" 00:00:00")
    label = tidy(cell)
    if label == "":
        raise InputError(
            f"{sheet.place(line)}: column {str(sheet.header[at]).strip()!r} is empty, so the row "
            "belongs to no arm; fill it in, or remove the row if it holds units or totals"
        )
    return unshield(label) if sheet.delimiter else label


def _refuse_total(records: Records) -> None:
    label = records.labels[records.codes[-1]]
    if len(records.codes) > 2 and any(
        str(part).casefold().rstrip(":") in _TOTALS for part in label
    ):
        total = math.fsum(np.nan_to_num(records.values[:-1]) / len(records.values))
        if math.isclose(total * len(records.values), records.values[-1], rel_tol=1e-3):
            raise InputError(
                f"{records.sheet.place(records.lines[-1])}: this row holds the total of the "
                "others, not a measurement; remove it"
            )


def _warn_of_lookalikes(records: Records) -> None:
    """Point out a label that differs from another only in case, width, spaces or a full stop."""
    columns = [set(column) for column in zip(*records.labels, strict=True)]
    one_pool = len(columns) > 1 and bool(columns[0] & columns[1])  # as the ends of links are
    spellings: dict[tuple[int, str], str] = {}
    for code, label in enumerate(records.labels):
        for column, part in enumerate(label):
            if not isinstance(part, str):
                continue
            look = " ".join(unicodedata.normalize("NFKC", part).casefold().split()).rstrip(".")
            first = spellings.setdefault((0 if one_pool and column < 2 else column, look), part)
            if first != part:
                place = records.sheet.place(records.lines[np.argmax(records.codes == code)])
                message = (
                    f"{part!r} and {first!r} are kept apart; if they are one, spell them alike"
                )
                warnings.warn(f"{place}: {message}", DataWarning, stacklevel=4)
                return
