"""Tables in xlsx workbooks."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

from cpe.core.errors import InputError
from cpe.core.extras import require
from cpe.core.labels import name_some
from cpe.data.cells import find_names
from cpe.data.formats.headers import ReadOptions, Row, Sheet, check_shape, find_headers, first_rows
from cpe.data.opening import as_input_error

_UNCALCULATED = object()
"""Stands for a workbook's formula that was saved without its result."""


def workbook_sheet(name: Any, data: bytes, wanted: Sequence[Any], options: ReadOptions) -> Sheet:
    """Return the one sheet that has the `wanted` columns."""
    import pandas as pd

    excel = require("openpyxl.reader.excel", "files")
    cell_range = require("openpyxl.utils", "files").range_boundaries
    fault = f"{name} is neither a sound xlsx workbook nor a zip of one file"
    with as_input_error(fault), warnings.catch_warnings(action="ignore"):
        (reader := excel.ExcelReader(io.BytesIO(data), read_only=True, data_only=True)).read()
        titles = [page.title for page in reader.wb.worksheets]
        chosen = (
            range(len(titles)) if options.sheet is None else find_names([options.sheet], titles)[0]
        )
        heads = {titles[at]: first_rows(_workbook_rows(reader.wb[titles[at]])) for at in chosen}
    if not heads:
        raise InputError(
            f"{name} has no sheet {options.sheet!r}; choose from {name_some(titles, 20)}"
        )
    if len(found := find_headers(name, heads, wanted, options)) > 1:
        raise InputError(
            f"{name} has those columns in several sheets ({name_some(found)}); give a sheet"
        )
    [(title, (header, start, _))] = found.items()
    with as_input_error(fault):
        parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        xml = reader.archive.read(parts[title])
        merged = [cell_range(ref.decode()) for ref in re.findall(rb'mergeCell ref="(.*?)"', xml)]

    def load(columns: list[int], _: list[int]) -> Any:
        formulas, table = None, []
        with as_input_error(fault), warnings.catch_warnings(action="ignore"):
            if re.search(rb"<(\w+:)?f[ >]", xml):
                formulas = excel.load_workbook(io.BytesIO(data), read_only=True)[title]
            # A writer that cannot calculate saves no result, or 0 and asks for a recalculation.
            settings = reader.archive.read(reader.parser.workbook_part_name)
            stale = (None, 0) if re.search(b'fullCalcOnLoad="(1|true)', settings) else (None,)
            for line, row in _workbook_rows(reader.wb[title], formulas, stale):
                check_shape(name, line, len(columns))
                table.append([row[at] if at < len(row) else None for at in columns])
        frame = pd.DataFrame(table, range(1, len(table) + 1), columns, object)
        frame = frame.loc[start or len(table) + 1 :]
        if len(rows := frame.index[frame.isin([_UNCALCULATED]).any(axis=1)]):
            raise InputError(
                f"{place(rows[0])}: a formula has no saved result; open the file in a spreadsheet "
                "program, recalculate and save it"
            )
        return frame

    def place(row: int) -> str:
        return f"{name}, sheet {title!r}, row {row}"

    spans = [(left - 1, top, bottom) for left, top, _, bottom in merged if start <= top < bottom]
    above = max((line for line, _ in heads[title] if line < start), default=0)
    names = ["" if cell is None else cell for cell in header]
    guessed = not (wanted or options.header)
    return Sheet(names, load, place, merged=spans, empty_above=start - above - 1, guessed=guessed)


def _workbook_rows(page: Any, formulas: Any = None, stale: Sequence[Any] = ()) -> Iterator[Row]:
    for each in filter(None, (page, formulas)):
        each.reset_dimensions()  # Some writers state a size that leaves rows out.
    twins = formulas.iter_rows() if formulas else repeat(())
    for line, (row, twin) in enumerate(zip(page.iter_rows(), twins, strict=False), 1):
        cells = [_shown(cell) for cell in row]
        for at, cell in enumerate(twin):
            if cell.data_type == "f" and row[at].data_type == "n" and row[at].value in stale:
                cells[at] = _UNCALCULATED
        yield line, cells


def _shown(cell: Any) -> Any:
    """Return a cell's value, with the zeros that a format such as 000 puts before it."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value.replace("_x000D_", "\r") if isinstance(cell.value, str) else cell.value
