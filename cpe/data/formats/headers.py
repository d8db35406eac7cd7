"""What all formats of tables share: their limits, and finding the user's named columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from operator import not_
from typing import Any, TypeAlias

from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.data.cells import find_names
from cpe.data.opening import check_size

MAX_LINES = 10_000_000
MAX_CELLS = 125_000_000
HEADER_WITHIN = 100
COMMENT = re.compile(r"#(?!\d)|```")

Row: TypeAlias = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading a file. See `read_table`."""

    header: Sequence[str] | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    records: str | None = None
    where: Mapping[Any, Any] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ','; got {self.decimal!r}")
        if not isinstance(self.where, Mapping | None):
            raise InputError(f'where must be like {{"state": "COMPLETE"}}; got {self.where!r}')


@dataclass(frozen=True)
class Sheet:
    """A header and the rows below it.

    Attributes:
        header: The columns' names.
        load: Given the positions of some columns, and of those among them that hold numbers,
            returns a DataFrame with at least those columns, by position.
        place: Names the file and line of a row, given its index in that DataFrame.
        delimiter: That of text, and None for other formats.
        merged: The column, first row and last row of each of a workbook's merged cells.
        index: A DataFrame's own names for its rows.
        blank_lines: Returns the rows of a text that have not even a delimiter.
        empty_above: How many rows of empty cells lie between the header and the first row.
        guessed: Whether the header is merely the first full row, and so could be data.
        absent: For stacked files, marks the rows whose file lacks a column, by its name.
    """

    header: Sequence[Any]
    load: Callable[[list[int], list[int]], Any]
    place: Callable[[int], str]
    delimiter: str | None = None
    merged: Sequence[tuple[int, int, int]] = ()
    index: Any = None
    blank_lines: Callable[[], list[int]] = list
    empty_above: int = 0
    guessed: bool = False
    absent: Callable[[Any], Any] | None = None


def check_shape(name: Any, lines: int, width: int) -> None:
    """Refuse a table with too many lines or cells."""
    check_size(name, lines, MAX_LINES, "lines")
    check_size(name, lines * width, MAX_CELLS, "cells")


def _nonblank(row: Sequence[Any]) -> list[Any]:
    return [cell for cell in row if cell is not None and str(cell).strip()]


def first_rows(rows: Iterator[Row]) -> list[Row]:
    """Return the first rows that are not empty."""
    return list(
        islice(
            (row for row in islice(rows, HEADER_WITHIN**2) if _nonblank(row[1])), HEADER_WITHIN + 1
        )
    )


def find_headers(
    name: Any, heads: dict[str, list[Row]], wanted: Sequence[Any], options: ReadOptions
) -> dict[str, tuple[Sequence[Any], int, list[Row]]]:
    """Return the header, first line and first rows under each reading that has the columns."""
    found: dict[str, tuple[Sequence[Any], int, list[Row]]] = {}
    nearest: tuple[int, int, Sequence[Any]] = (0, 0, ())
    for key, head in heads.items():
        last = next((row for _, row in reversed(head) if not COMMENT.match(str(row[0]))), ())
        for at, (_, row) in enumerate(head):
            below = head[at if options.header else at + 1 :]
            if str(row[0]).startswith("#"):
                if options.header:
                    continue
                data = next((cells for _, cells in below if cells[0] != "#"), row)
                if row[0] == "#" and key == " " and len(data) < len(row):
                    row = row[1:]  # as numpy.savetxt writes a header
                elif not any(find_names(wanted, row[:1])):
                    row = [row[0].lstrip("# "), *row[1:]]
            if options.header and len(row) != len(options.header):
                break
            names = options.header or row
            hits = sum(map(bool, find_names(wanted, names)))
            if hits == len(wanted) and (wanted or _is_full_width(names, last)):
                found[key] = (names, below[0][0] if below else 0, below)
                break
            # Spaces split any title into many cells, so they need a hit to count.
            if (score := (hits, len(_nonblank(names)) * (key != " "))) > nearest[:2]:
                nearest = (*score, _nonblank(names))
    if found:
        return found
    if options.header and not nearest[2]:
        count = len(options.header)
        raise InputError(f"{name} does not start with a row of {count} cells, as header does")
    raise missing_columns(name, wanted, nearest[2])


def _is_full_width(names: Sequence[Any], last: Sequence[Any]) -> bool:
    """Whether a row is as wide as the table, which a title is not."""
    return (
        min(len(last), len(_nonblank(names))) > 1
        and len(_nonblank(names)) >= len(_nonblank(last)) - 1
    )


def missing_columns(name: Any, wanted: Sequence[Any], header: Sequence[Any]) -> InputError:
    """Return the error for a header that lacks some of the wanted columns."""
    absent = name_some(compress(wanted, map(not_, find_names(wanted, header))))
    shown = name_some((str(cell).strip()[:40] for cell in header), 30) or "none"
    return InputError(
        f"{name} has no column {absent or 'for each arm'}; its columns seem to be {shown}. "
        "Choose among those, or give header if the file has none, or its encoding if they are "
        "garbled. If each arm has a column, give wide=True (--wide); for a bare list of links, "
        'format="edgelist" (--format edgelist), and for a matrix of them, format="matrix"'
    )
