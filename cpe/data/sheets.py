"""Finding the header and the rows in delimited text, a workbook or a DataFrame."""

from __future__ import annotations

import csv
import io
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeAlias

from cpe.data.cells import match_name
from cpe.data.opening import check_size, decode, read_bytes
from cpe.errors import Error, InputError, TooLargeError
from cpe.extras import require
from cpe.labels import name_some

MAX_BYTES = 250_000_000
MAX_LINES = 10_000_000
HEADER_WITHIN = 100

Rows: TypeAlias = Iterator[tuple[int, Sequence[Any]]]
# The first that fits wins, and a comma may be a decimal mark, so it comes late.
_DELIMITERS = ("\t", ";", "|", ",", " ")
_END = "\ufffe"


@dataclass(frozen=True)
class Layout:
    """What a user may say of a file where it does not speak for itself. See `read_table`."""

    header: Sequence[str] | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Sheet:
    """A header and the numbered rows below it. Only text has a delimiter."""

    name: str
    header: Sequence[Any]
    rows: Rows
    delimiter: str | None = None

    def place(self, line: int) -> str:
        """Name a row for a message."""
        return f"{self.name}, {'line' if self.delimiter else 'row'} {line}"


def open_sheet(source: Any, wanted: Sequence[Any], layout: Layout) -> Sheet:
    """Return the table of a file or DataFrame whose header has all the `wanted` columns."""
    if hasattr(source, "columns") and hasattr(source, "isna"):
        return _frame_sheet(source, wanted)
    data = read_bytes(source, MAX_BYTES)
    name = os.fspath(source)
    if data.startswith(b"PK\x03\x04"):
        sheets = _workbook_sheets(name, data, layout.sheet)
        found = _headed(name, sheets, wanted, layout.header)
        if len(found) > 1:
            names = "; ".join(sheet.name.removeprefix(f"{name}, ") for sheet in found)
            raise InputError(f"{name} has those columns in several sheets ({names}); give a sheet")
        return found[0]
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise TooLargeError(
            f"{name} has more than {MAX_LINES:,} lines, which is the limit; read a sample of them"
        )
    text = decode(name, data, layout.encoding)
    sheets = [Sheet(name, (), _text_rows(name, text, mark), mark) for mark in _DELIMITERS]
    return _headed(name, sheets, wanted, layout.header)[0]


def _headed(
    name: str, sheets: Iterable[Sheet], wanted: Sequence[Any], header: Sequence[str] | None
) -> list[Sheet]:
    """Return the sheets that have the wanted columns, each read up to its header."""
    found, faults = [], []
    nearest: tuple[int, int, Sequence[Any]] = (0, 0, ())
    for sheet in sheets:
        try:
            for line, row in islice(sheet.rows, HEADER_WITHIN):
                if header and (all(cell == "" for cell in row) or str(row[0]).startswith("#")):
                    continue
                if header and len(row) != len(header):
                    break
                names = header or row
                hits = sum(bool(match_name(column, names)) for column in wanted)
                if hits == len(wanted):
                    rows = chain([(line, row)], sheet.rows) if header else sheet.rows
                    found.append(Sheet(sheet.name, names, rows, sheet.delimiter))
                    break
                filled = [cell for cell in names if cell not in ("", None)]
                # Spaces split any title into many cells, so they need a hit to count.
                score = (hits, len(filled) if sheet.delimiter != " " else 0)
                if score > nearest[:2]:
                    nearest = (*score, filled)
        except InputError as error:
            faults.append(error)
    if found:
        return found
    if faults and not nearest[0]:
        raise faults[0]
    if header and not nearest[2]:
        raise InputError(f"{name} does not start with a row of {len(header)} cells, as header does")
    raise _missing(name, wanted, nearest[2])


def _missing(name: str, wanted: Sequence[Any], header: Sequence[Any]) -> InputError:
    absent = name_some(column for column in wanted if not match_name(column, header))
    shown = name_some((str(cell).strip()[:40] for cell in header), 20) or "none"
    return InputError(
        f"{name} has no column {absent}; its columns seem to be {shown}. "
        "Choose among those, or give a header if the file has none"
    )


def _lines(text: str) -> Iterator[str]:
    """Split lazily, and only at the line ends that CSV knows."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + 65_536) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline="")
        start = end


def _text_rows(name: str, text: str, delimiter: str) -> Rows:
    # A quote that is never closed swallows the rest of the file, and so this last line too.
    reader = csv.reader(chain(_lines(text), [_END]), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if row and row[-1].endswith(_END):
                if row != [_END]:
                    raise InputError(f'{name}, line {line}: a quote (") opens and is never closed')
                return
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f'{name}, line {line}: {error}; is a quote (") left open?') from None


def _workbook_sheets(name: str, data: bytes, title: str | None) -> list[Sheet]:
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # zipfile reads no more of a member than its stated size.
            check_size(name, sum(part.file_size for part in archive.infolist()), MAX_BYTES)
        with warnings.catch_warnings(action="ignore"):
            load = require("openpyxl", "files").load_workbook
            pages = load(io.BytesIO(data), read_only=True, data_only=True).worksheets
    except Error:
        raise
    except Exception as error:  # openpyxl lets its parsers' errors through, of many kinds
        raise InputError(f"{name} is not a sound xlsx workbook: {error}") from None
    titles = [page.title for page in pages]
    if title is not None:
        pages = [pages[at] for at in match_name(title, titles)]
        if not pages:
            raise InputError(f"{name} has no sheet {title!r}; choose from {name_some(titles, 20)}")
    return [
        Sheet(f"{name}, sheet {page.title!r}", (), _workbook_rows(name, page)) for page in pages
    ]


def _workbook_rows(name: str, page: Any) -> Rows:
    page.reset_dimensions()  # Some writers state a size that leaves rows out.
    try:
        for line, row in enumerate(islice(page.iter_rows(), MAX_LINES), 1):
            yield line, [_shown(cell) for cell in row]
    except Exception as error:
        raise InputError(f"{name} is not a sound xlsx workbook: {error}") from None


def _shown(cell: Any) -> Any:
    """Return a cell's value, with the zeros that a format such as 000 puts before it."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else cell.value


def _frame_sheet(frame: Any, wanted: Sequence[Any]) -> Sheet:
    if any(not match_name(column, list(frame.columns)) for column in wanted):
        frame = frame.reset_index(allow_duplicates=True)
    header = list(frame.columns)
    if any(not match_name(column, header) for column in wanted):
        raise _missing("the DataFrame", wanted, header)
    part = frame.iloc[:, sorted({at for column in wanted for at in match_name(column, header)})]
    cells = part.astype(object).where(part.notna(), "").to_numpy().tolist()
    return Sheet("the DataFrame", list(part.columns), iter(enumerate(cells)))
