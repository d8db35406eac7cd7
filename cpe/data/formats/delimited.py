"""Tables in text: CSV and its relatives."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, takewhile
from typing import Any

from cpe.core.errors import DataWarning, InputError
from cpe.data.cells import is_text, unescape_formula
from cpe.data.formats.headers import ReadOptions, Row, Sheet, check_shape, find_headers, first_rows
from cpe.data.opening import plain_line_ends

# The first that fits wins, and a comma may be a decimal mark, so it comes late.
_DELIMITERS = ("\t", ";", "|", ",", " ")
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")
_QUOTED_CELL = re.compile(r'((?<![^\r\n\t;|, ])"(?:[^"]|"")*+")')


def _text_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield rows with their lines, up to any cell that is too long to matter for a header."""
    lines = (match[0] for match in re.finditer(".*\n|.+", text))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for row in reader:
            yield line, row[:-1] if delimiter == " " and row[1:] and not row[-1] else row
            line = reader.line_num + 1
    except csv.Error:
        yield line, ["…"]


def _head(text: str, delimiter: str) -> list[Row]:
    rows = first_rows(_text_rows(text, delimiter))
    return [(line, [*map(unescape_formula, row)]) for line, row in rows]


def text_sheet(name: Any, text: str, wanted: Sequence[Any], options: ReadOptions) -> Sheet:
    """Return the table under the first delimiter that gives the `wanted` columns."""
    import pandas as pd

    if "\r" in text:  # Between quotes it is part of the cell.
        quoted = "\r" in "".join(text.split('"')[1::2])
        parts = _QUOTED_CELL.split(text) if quoted else [text]
        parts[::2] = map(plain_line_ends, parts[::2])
        text = "".join(parts)
    heads = {mark: _head(text, mark) for mark in _DELIMITERS}
    [(mark, (header, start, below)), *_] = find_headers(name, heads, wanted, options).items()
    if _has_row_names(header, below, mark, text):
        header = ["", *header]
    given = text.split("\n", start - 1)[-1] if start else ""
    body = re.sub(rf"\n[{mark}]+(?=\n|\Z)", "\n", given)  # An empty row may have any length.
    # Below a first row, one more comma may be a decimal mark. Other delimiters may be padding.
    sizes = [len(row) + (mark != ",") for _, row in (below[:1] if mark == "," else below)]
    width = max([len(header), *sizes])
    check_shape(name, body.count("\n"), width)

    def place(row: int) -> str:
        rows = islice(_text_rows(body, mark), row, None) if '"' in body else iter(())
        return f"{name}, line {start - 1 + next(rows, [row + 1])[0]}"

    def blank_lines() -> list[int]:
        return [at for at, (_, row) in enumerate(_text_rows(given, mark)) if row in ([], [""])]

    def too_long(row: int, cells: Any) -> InputError:
        return InputError(
            f"{place(row)}: the header has {len(header)} cells but this line has {cells}; "
            f"put quotes around a cell that holds {mark!r}"
        )

    def load(columns: list[int], numeric: list[int]) -> Any:
        shift = _has_row_numbers(name, header, below, columns, mark)
        kept = {0, *range(len(header) + shift, width), *(at + shift for at in columns)}
        types = {at: object if at in kept else "S1" for at in range(width)}  # S1 costs no memory.
        samples = (row[at + shift] for _, row in below for at in numeric if at + shift < len(row))
        point = options.decimal or ("," if any(map(_DECIMAL_COMMA.fullmatch, samples)) else None)
        for at in numeric if point != mark and (point or mark != ";") else ():
            del types[at + shift]  # Its decimal mark is in no doubt, so pandas reads the numbers.
        exact = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
        try:
            frame = pd.read_csv(
                io.BytesIO(body.encode(errors="replace")),
                sep=mark,
                names=range(width),
                dtype=types,
                keep_default_na=False,
                na_values=[""],
                decimal="," if point == "," != mark else ".",
                **exact,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
        except ValueError as error:
            if long := re.search(r"line (\d+), saw (\d+)", str(error)):
                raise too_long(int(long[1]) - 1, long[2]) from None
            if open_at := re.search(r"starting at row (\d+)", str(error)):
                raise InputError(f'{place(int(open_at[1]))}: a quote (") is never closed') from None
            raise InputError(f"{name} cannot be read as a table: {error}") from None
        if not isinstance(frame.index, pd.RangeIndex):  # which took a first row's extra cells
            raise too_long(0, "more")
        if len(frame) < body.count("\n") + (not body.endswith("\n")):
            _check_quotes(name, body, start, mark, len(header), numeric or columns)
        for at in range(len(header) + shift, width):
            for row, cell in frame[at].dropna().items():
                if cell.strip() and not str(frame[0][row]).startswith("#"):
                    raise too_long(row, at + 1)
        return frame.set_axis(range(-shift, width - shift), axis=1)

    above = [row for _, row in takewhile(lambda row: row[0] < start, _text_rows(text, mark))]
    empty = sum(len(row) > 1 for row in takewhile(lambda row: not any(row), reversed(above)))
    guessed = not (wanted or options.header)
    return Sheet(
        header, load, place, mark, blank_lines=blank_lines, empty_above=empty, guessed=guessed
    )


def _check_quotes(
    name: Any, body: str, start: int, mark: str, width: int, numeric: list[int]
) -> None:
    """Refuse a quote that opens in one whole row and takes the next whole row into its cell."""
    for at, (line, following) in enumerate(pairwise(io.StringIO(body)), start):
        if line.count('"') % 2 and f'{mark}"' in mark + line:
            one, two = line.split(mark), following.split(mark)
            whole = min(len(one), len(two)) == width
            if whole and any(not is_text([one[k]]) and not is_text([two[k]]) for k in numeric):
                raise InputError(
                    f'{name}, line {at}: a quote (") opens here and would swallow the rows below; '
                    'remove it, or put its cell in quotes and write it twice, as ""'
                )


def _has_row_names(header: Sequence[Any], below: list[Row], mark: str, text: str) -> bool:
    """Whether each row starts with a name that the header leaves out, as R writes them."""
    names = {row[0] for _, row in below if len(row) == len(header) + 1 and row[-1]}
    if mark == "," or len(names) < len(below) or all(map(str.isdecimal, names)):
        return False
    return mark != " " or f'\n"{below[0][1][0]}" ' in text  # Or else a label has a space.


def _has_row_numbers(
    name: Any, header: Sequence[Any], below: list[Row], columns: list[int], mark: str
) -> bool:
    """Whether each row starts with a number that the header leaves out, as R writes them."""
    rows = [row for _, row in below if len(row) == len(header) + 1 and row[0].isdecimal()]
    if not rows or len({row[0] for row in rows}) < len(below):
        return False
    counts = all(row[0] == str(at + (rows[0][0] == "1")) for at, row in enumerate(rows))
    if any(row[-1] for row in rows):
        shift = counts or mark != ","
    elif counts and len(header) - 1 not in columns:  # Or else each row ends with a delimiter.
        shift = 0 in columns and rows[0][0] == "0" and len(rows) > 1
    else:
        return False
    if counts and (mark == "," or not any(row[-1] for row in rows)):
        message = (
            f"{name}: the rows have one cell more than the header, and the "
            f"{'first' if shift else 'last'} is passed over; name that column to be sure"
        )
        warnings.warn(message, DataWarning, stacklevel=5)
    return shift
