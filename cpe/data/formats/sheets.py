"""From a file or a frame, of whatever format, to a header and its rows."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cpe.core.errors import InputError
from cpe.core.extras import require
from cpe.data.cells import find_names
from cpe.data.formats.delimited import text_sheet
from cpe.data.formats.layout import Layout, Sheet, check_shape, missing
from cpe.data.formats.workbooks import workbook_sheet
from cpe.data.opening import ZIP, blaming, check_size, decode, extension, parse_json, read_bytes

MAX_BYTES = 250_000_000


def open_sheet(source: Any, wanted: Sequence[Any], layout: Layout) -> Sheet:
    """Return the table of a file or frame whose header has all the `wanted` columns."""
    import pandas as pd

    if hasattr(source, "get_columns"):  # Polars
        source = pd.DataFrame({part.name: part.to_numpy() for part in source.get_columns()})
    if isinstance(source, pd.DataFrame):
        return _frame_sheet("the DataFrame, row", source, wanted)
    data = read_bytes(source, MAX_BYTES)
    if data.startswith(ZIP):
        return workbook_sheet(source, data, wanted, layout)
    if data.startswith(b"PAR1\x15"):
        with blaming(f"{source} is not a sound Parquet file"):
            file = require("pyarrow.parquet", "files").ParquetFile(io.BytesIO(data))
            check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_size(source, sum(group.total_byte_size for group in groups), MAX_BYTES)
            return _frame_sheet(f"{source}, row", file.read().to_pandas(), wanted)
    check_shape(source, max(data.count(b"\n"), data.count(b"\r")), 1)
    text, legacy = decode(source, data, layout.encoding)
    read = _records_sheet if extension(source) in ("json", "jsonl", "ndjson") else text_sheet
    return replace(read(source, text.replace("\0", " "), wanted, layout), legacy=legacy)


def _records_sheet(name: Any, text: str, wanted: Sequence[Any], layout: Layout) -> Sheet:
    import pandas as pd

    if text.lstrip().startswith("["):
        unit, records = "record", dict(enumerate(parse_json(name, text), 1))
    else:
        unit, lines = "line", enumerate(text.split("\n"), 1)
        records = {at: parse_json(name, line, at) for at, line in lines if line.strip()}
    if odd := [at for at, record in records.items() if not isinstance(record, dict)]:
        raise InputError(f"{name}, {unit} {odd[0]}: a table in JSON needs one object a {unit}")
    check_shape(name, len(records), len(set().union(*records.values())))
    frame = pd.DataFrame([*records.values()], [*records], dtype=object)
    return _frame_sheet(f"{name}, {unit}", frame, wanted, frame.index)


def _frame_sheet(name: str, frame: Any, wanted: Sequence[Any], lines: Any = None) -> Sheet:
    index = frame.index if lines is None else None
    if not all(find_names(wanted, frame.columns)) and lines is None:
        frame = frame.reset_index(allow_duplicates=True)
    if not all(find_names(wanted, frame.columns)):
        raise missing(name.rpartition(",")[0], wanted, frame.columns)
    cells = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    numbers = range(len(frame)) if lines is None else lines
    return Sheet(
        [*frame.columns], lambda *_: cells, lambda row: f"{name} {numbers[row]}", index=index
    )
