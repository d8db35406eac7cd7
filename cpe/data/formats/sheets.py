"""Finding the user's named columns in delimited text, a workbook, JSON Lines or a frame."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, islice, repeat
from operator import not_
from typing import Any, TypeAlias

from cpe.data.cells import find_names
from cpe.data.opening import ZIP, blaming, check_size, decode, extension, parse_json, read_bytes
from cpe.errors import DataWarning, InputError
from cpe.extras import require
from cpe.labels import name_some

MAX_BYTES = 250_000_000
MAX_LINES = 10_000_000
MAX_CELLS = 125_000_000
HEADER_WITHIN = 100
UNCALCULATED = object()
"""Stands for a workbook's formula that was saved without its result."""

Row: TypeAlias = tuple[int, Sequence[Any]]
# The first that fits wins, and a comma may be a decimal mark, so it comes late.
_DELIMITERS = ("\t", ";", "|", ",", " ")


@dataclass(frozen=True)
class Layout:
    """What a user may say of a file where it does not speak for itself. See `read_table`."""

    header: Sequence[str] | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Sheet:
    """A header and the rows below it.

    Attributes:
        header: The columns' names.
        load: Given columns' positions, returns a DataFrame with at least those, by position.
        place: Names the file and line of a row, given its index in that DataFrame.
        delimiter: That of text, and None for other formats.
        merged: The column, first row and last row of each of a workbook's merged cells.
    """

    header: Sequence[Any]
    load: Callable[[list[int]], Any]
    place: Callable[[int], str]
    delimiter: str | None = None
    merged: Sequence[tuple[int, int, int]] = ()


def open_sheet(source: Any, wanted: Sequence[Any], layout: Layout) -> Sheet:
    """Return the table of a file or frame whose header has all the `wanted` columns."""
    import pandas as pd

    if hasattr(source, "get_columns"):  # Polars
        source = pd.DataFrame({part.name: part.to_numpy() for part in source.get_columns()})
    if isinstance(source, pd.DataFrame):
        return _frame_sheet("the DataFrame, row", source, wanted)
    data = read_bytes(source, MAX_BYTES)
    if data.startswith(ZIP):
        return _workbook_sheet(source, data, wanted, layout)
    if data.startswith(b"PAR1\x15"):
        with blaming(f"{source} is not a sound Parquet file"):
            file = require("pyarrow.parquet", "files").ParquetFile(io.BytesIO(data))
            _check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_size(source, sum(group.total_byte_size for group in groups), MAX_BYTES)
            return _frame_sheet(f"{source}, row", file.read().to_pandas(), wanted)
    _check_shape(source, max(data.count(b"\n"), data.count(b"\r")), 1)
    text = decode(source, data, layout.encoding).replace("\0", " ")
    if extension(source) in ("jsonl", "ndjson"):
        lines = enumerate(text.split("\n"), 1)
        records = {at: parse_json(source, line, at) for at, line in lines if line.strip()}
        if odd := [at for at, record in records.items() if not isinstance(record, dict)]:
            raise InputError(f"{source}, line {odd[0]}: JSON Lines needs one object a line")
        _check_shape(source, len(records), len(set().union(*records.values())))
        frame = pd.DataFrame([*records.values()], [*records], dtype=object)
        return _frame_sheet(f"{source}, line", frame, wanted, frame.index)
    heads = {mark: _head(_text_rows(text, mark)) for mark in _DELIMITERS}
    mark, (header, start, below) = next(iter(_headers(source, heads, wanted, layout).items()))
    return _text_sheet(source, text, mark, header, start, below)


def _check_shape(name: Any, lines: int, width: int) -> None:
    check_size(name, lines, MAX_LINES, "lines")
    check_size(name, lines * width, MAX_CELLS, "cells")


def _filled(row: Sequence[Any]) -> list[Any]:
    return [cell for cell in row if cell is not None and str(cell).strip()]


def _head(rows: Iterator[Row]) -> list[Row]:
    """Return the first rows that are not empty."""
    return list(
        islice(
            (row for row in islice(rows, HEADER_WITHIN**2) if _filled(row[1])), HEADER_WITHIN + 1
        )
    )


def _headers(
    name: Any, heads: dict[str, list[Row]], wanted: Sequence[Any], layout: Layout
) -> dict[str, tuple[Sequence[Any], int, list[Row]]]:
    """Return the header, first line and first rows under each reading that has the columns."""
    found: dict[str, tuple[Sequence[Any], int, list[Row]]] = {}
    nearest: tuple[int, int, Sequence[Any]] = (0, 0, ())
    for key, head in heads.items():
        for at, (_, row) in enumerate(head):
            below = head[at if layout.header else at + 1 :]
            if str(row[0]).startswith("#"):
                if layout.header:
                    continue
                if row[0] == "#" and key == " " and below and len(below[0][1]) < len(row):
                    row = row[1:]  # as numpy.savetxt writes a header
                elif not any(find_names(wanted, row[:1])):
                    row = [row[0].lstrip("# "), *row[1:]]
            if layout.header and len(row) != len(layout.header):
                break
            names = layout.header or row
            hits = sum(map(bool, find_names(wanted, names)))
            if hits == len(wanted) and (wanted or _spans(names, head[-1][1])):
                found[key] = (names, below[0][0] if below else 0, below)
                break
            # Spaces split any title into many cells, so they need a hit to count.
            if (score := (hits, len(_filled(names)) * (key != " "))) > nearest[:2]:
                nearest = (*score, _filled(names))
    if found:
        return found
    if layout.header and not nearest[2]:
        count = len(layout.header)
        raise InputError(f"{name} does not start with a row of {count} cells, as header does")
    raise _missing(name, wanted, nearest[2])


def _spans(names: Sequence[Any], last: Sequence[Any]) -> bool:
    """Whether a row is as wide as the table, which a title is not."""
    return min(len(last), len(_filled(names))) > 1 and len(_filled(names)) >= len(_filled(last)) - 1


def _missing(name: Any, wanted: Sequence[Any], header: Sequence[Any]) -> InputError:
    absent = name_some(compress(wanted, map(not_, find_names(wanted, header))))
    shown = name_some((str(cell).strip()[:40] for cell in header), 20) or "none"
    return InputError(
        f"{name} has no column {absent or 'for each arm'}; its columns seem to be {shown}. "
        "Choose among those, or give header if the file has none. If each arm has a column, give "
        'wide=True (--wide); for a bare list of links, format="edgelist" (--format edgelist)'
    )


def _text_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield rows with their lines, up to any cell that is too long to matter for a header."""
    lines = (match[0] for match in re.finditer(".*\n|.+", text))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        yield line, ["…"]


def _text_sheet(
    name: Any, text: str, mark: str, header: Sequence[Any], start: int, below: list[Row]
) -> Sheet:
    import pandas as pd

    body = text.split("\n", start - 1)[-1] if start else ""
    # Below a first row, one more comma may be a decimal mark. Other delimiters may be padding.
    sizes = [len(row) + (mark != ",") for _, row in (below[:1] if mark == "," else below)]
    width = max([len(header), *sizes])
    _check_shape(name, body.count("\n"), width)

    def place(row: int) -> str:
        rows = islice(_text_rows(body, mark), row, None) if '"' in body else iter(())
        return f"{name}, line {start - 1 + next(rows, [row + 1])[0]}"

    def too_long(row: int, cells: Any) -> InputError:
        return InputError(
            f"{place(row)}: the header has {len(header)} cells but this line has {cells}; "
            f"put quotes around a cell that holds {mark!r}"
        )

    def load(columns: list[int]) -> Any:
        shift = _has_row_numbers(name, header, below, columns, mark)
        kept = {0, *range(len(header) + shift, width), *(at + shift for at in columns)}
        try:
            frame = pd.read_csv(
                io.BytesIO(body.encode(errors="replace")),
                sep=mark,
                names=range(width),
                dtype={at: object if at in kept else "S1" for at in range(width)},
                na_filter=False,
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
        for at in range(len(header) + shift, width):
            for row, cell in frame[at][frame[at] != ""].items():
                if cell.strip() and not frame[0][row].startswith("#"):
                    raise too_long(row, at + 1)
        return frame.set_axis(range(-shift, width - shift), axis=1)

    return Sheet(header, load, place, mark)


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
        shift = 0 in columns
    else:
        return False
    if counts and (mark == "," or not any(row[-1] for row in rows)):
        message = (
            f"{name}: the rows have one cell more than the header, and the "
            f"{'first' if shift else 'last'} is passed over; name that column to be sure"
        )
        warnings.warn(message, DataWarning, stacklevel=6)
    return shift


def _frame_sheet(name: str, frame: Any, wanted: Sequence[Any], lines: Any = None) -> Sheet:
    if not all(find_names(wanted, frame.columns)) and lines is None:
        frame = frame.reset_index(allow_duplicates=True)
    if not all(find_names(wanted, frame.columns)):
        raise _missing(name.rpartition(",")[0], wanted, frame.columns)
    cells = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    numbers = range(len(frame)) if lines is None else lines
    return Sheet([*frame.columns], lambda _: cells, lambda row: f"{name} {numbers[row]}")


def _workbook_sheet(name: Any, data: bytes, wanted: Sequence[Any], layout: Layout) -> Sheet:
    import pandas as pd

    excel = require("openpyxl.reader.excel", "files")
    cell_range = require("openpyxl.utils", "files").range_boundaries
    fault = f"{name} is neither a sound xlsx workbook nor a zip of one file"
    with blaming(fault), warnings.catch_warnings(action="ignore"):
        (reader := excel.ExcelReader(io.BytesIO(data), read_only=True, data_only=True)).read()
        titles = [page.title for page in reader.wb.worksheets]
        chosen = (
            range(len(titles)) if layout.sheet is None else find_names([layout.sheet], titles)[0]
        )
        heads = {titles[at]: _head(_workbook_rows(reader.wb[titles[at]])) for at in chosen}
    if not heads:
        raise InputError(
            f"{name} has no sheet {layout.sheet!r}; choose from {name_some(titles, 20)}"
        )
    if len(found := _headers(name, heads, wanted, layout)) > 1:
        raise InputError(
            f"{name} has those columns in several sheets ({name_some(found)}); give a sheet"
        )
    [(title, (header, start, _))] = found.items()
    with blaming(fault):
        parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        xml = reader.archive.read(parts[title])
        merged = [cell_range(ref.decode()) for ref in re.findall(rb'mergeCell ref="(.*?)"', xml)]

    def load(columns: list[int]) -> Any:
        formulas, table = None, []
        with blaming(fault), warnings.catch_warnings(action="ignore"):
            if re.search(rb"<(\w+:)?f[ >]", xml):
                formulas = excel.load_workbook(io.BytesIO(data), read_only=True)[title]
            # A writer that cannot calculate saves no result, or 0 and asks for a recalculation.
            settings = reader.archive.read(reader.parser.workbook_part_name)
            stale = (None, 0) if re.search(b'fullCalcOnLoad="(1|true)', settings) else (None,)
            for line, row in _workbook_rows(reader.wb[title], formulas, stale):
                _check_shape(name, line, len(columns))
                table.append([row[at] if at < len(row) else None for at in columns])
        frame = pd.DataFrame(table, range(1, len(table) + 1), columns, object)
        frame = frame.loc[start or len(table) + 1 :]
        for row in frame.index[frame.isin([UNCALCULATED]).any(axis=1)]:
            raise InputError(
                f"{place(row)}: a formula has no saved result; open the file in a spreadsheet "
                "program, recalculate and save it"
            )
        return frame

    def place(row: int) -> str:
        return f"{name}, sheet {title!r}, row {row}"

    spans = [(left - 1, top, bottom) for left, top, _, bottom in merged if start <= top < bottom]
    return Sheet(["" if cell is None else cell for cell in header], load, place, None, spans)


def _workbook_rows(page: Any, formulas: Any = None, stale: Sequence[Any] = ()) -> Iterator[Row]:
    for each in filter(None, (page, formulas)):
        each.reset_dimensions()  # Some writers state a size that leaves rows out.
    twins = formulas.iter_rows() if formulas else repeat(())
    for line, (row, twin) in enumerate(zip(page.iter_rows(), twins, strict=False), 1):
        cells = [_shown(cell) for cell in row]
        for at, cell in enumerate(twin):
            if cell.data_type == "f" and row[at].data_type == "n" and row[at].value in stale:
                cells[at] = UNCALCULATED
        yield line, cells


def _shown(cell: Any) -> Any:
    """Return a cell's value, with the zeros that a format such as 000 puts before it."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
