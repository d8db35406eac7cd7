"""From a file or a frame, of whatever format, to a header and its rows."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cpe.core.errors import InputError
from cpe.core.extras import require
from cpe.data.formats.delimited import text_sheet
from cpe.data.formats.headers import ReadOptions, Sheet, check_shape
from cpe.data.formats.records import frame_sheet, json_sheet
from cpe.data.formats.workbooks import workbook_sheet
from cpe.data.opening import (
    ZIP,
    PathLike,
    as_input_error,
    check_size,
    decode,
    extension,
    read_bytes,
)

MAX_BYTES = 250_000_000


def open_sheet(source: Any, wanted: Sequence[Any], options: ReadOptions) -> Sheet:
    """Return the table of a file or frame whose header has all the `wanted` columns."""
    import pandas as pd

    if hasattr(source, "get_columns"):  # Polars
        source = pd.DataFrame(
            {
                part.name: part.to_list() if part.dtype.is_nested() else part.to_numpy()
                for part in source.get_columns()
            }
        )
    if isinstance(source, pd.DataFrame):
        return frame_sheet("the DataFrame, row", source, wanted)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a file's path or a DataFrame is needed; got a {type(source).__name__}")
    if Path(source).is_dir():
        return _parquet_sheet(source, source, wanted)
    data = read_bytes(source, MAX_BYTES)
    if data.startswith(ZIP):
        return workbook_sheet(source, data, wanted, options)
    if data.startswith(b"PAR1\x15"):
        return _parquet_sheet(source, io.BytesIO(data), wanted)
    check_shape(source, max(data.count(b"\n"), data.count(b"\r")), 1)
    text = decode(source, data, options.encoding).replace("\0", " ")
    is_json = options.records or extension(source) in ("json", "jsonl", "ndjson")
    return (json_sheet if is_json else text_sheet)(source, text, wanted, options)


def _parquet_sheet(name: PathLike, source: Any, wanted: Sequence[Any]) -> Sheet:
    """Read a Parquet file, or a folder of parts, in which `model=a/` gives a column of text."""
    arrow, parquet = require("pyarrow", "files"), require("pyarrow.parquet", "files")
    with as_input_error(f"{name} is not a sound Parquet file, or a folder of only such files"):
        if not (parts := parquet.ParquetDataset(source).fragments):
            raise InputError(f"{name} is a folder with no Parquet file; give a list of files")
        rows = sum(part.metadata.num_rows for part in parts)
        check_shape(name, rows, parts[0].metadata.num_columns)
        size = sum(group.total_byte_size for part in parts for group in part.row_groups)
        check_size(name, size, MAX_BYTES)
        folders = Path(parts[0].path).relative_to(name).parent.parts if source is name else ()
        keys = [(folder.partition("=")[0], arrow.string()) for folder in folders if "=" in folder]
        hive = require("pyarrow.dataset", "files").HivePartitioning(arrow.schema(keys))
        frame = parquet.read_table(source, partitioning=hive).to_pandas()
    return frame_sheet(f"{name}, row", frame, wanted)
