"""From a path to bytes or text, within a size limit."""

from __future__ import annotations

import io
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from cpe.core.errors import DataWarning, Error, InputError, TooLargeError

PathLike: TypeAlias = str | os.PathLike[str]

ZIP = b"PK\x03\x04"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
"""A table has too few words to tell code pages apart: any other one here garbles Windows-1252."""

_LEAST_CONFIDENCE = 0.005
"""Western words mostly score above this as Windows-1252, and those of other scripts below."""

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
    b"SQLite format": "an SQLite database",
    b"%PDF-": "a PDF",
}


def extension(path: PathLike) -> str:
    """Return the extension that gives the format: "csv" for `Log.CSV.gz`."""
    return Path(re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", os.fspath(path).lower())).suffix[1:]


def check_size(name: Any, size: float, limit: int, unit: str = "bytes, uncompressed") -> None:
    """Refuse a file that is past a limit."""
    if size > limit:
        raise TooLargeError(
            f"{name} holds more than {limit:,} {unit}, which is the limit for this kind of "
            "file; keep only the columns and rows that you need"
        )


@contextmanager
def as_input_error(fault: str) -> Iterator[None]:
    """Turn whatever a library raises for a bad file, which is of many kinds, into `InputError`."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise InputError(f"{fault}: {getattr(error, 'strerror', None) or error}") from None


def read_bytes(path: PathLike, limit: int) -> bytes:
    """Return a file's contents, decompressed. A zip of several files, as xlsx is, stays whole."""
    from zipfile import ZipFile

    from xopen import xopen

    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a file's path is needed; got a {type(path).__name__}")
    with as_input_error(f"{path} cannot be read"), Path(path).open("rb") as file:
        check_size(path, Path(path).stat().st_size, limit)
        packed = io.BytesIO(file.read(limit + 1))
    with as_input_error(f"{path} is a damaged or unfinished archive"):
        with xopen(packed, "rb", threads=0) as stream:
            check_size(path, len(data := stream.read(limit + 1)), limit)
        if data.startswith(ZIP):
            archive = ZipFile(io.BytesIO(data))  # It reads no more than the stated sizes.
            check_size(path, sum(part.file_size for part in archive.infolist()), limit)
            parts = [part for part in archive.namelist() if not re.search("^__MACOSX|/$", part)]
            data = archive.read(parts[0]) if len(parts) == 1 else data
    for start, kind in _UNREADABLE.items():
        if data.startswith(start):
            raise InputError(f"{path} is {kind}; save it as CSV, xlsx or Parquet")
    return data


def decode(name: Any, data: bytes, encoding: str | None) -> str:
    """Return a file's text, with a warning if chardet is unsure of its encoding."""
    from chardet import detect

    confidence = 1.0
    if not encoding:
        guess = detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
        encoding, confidence = str(guess["encoding"]), guess["confidence"]
    with as_input_error(f"{name} cannot be read as text; give its encoding"):
        text = data.decode(encoding)
    if confidence < _LEAST_CONFIDENCE:
        message = (
            f"{name} is read as {encoding}, which is in doubt; check its labels, and give "
            "encoding= (--encoding), such as cp1252, cp1251, cp932 or gb18030"
        )
        warnings.warn(message, DataWarning, stacklevel=5)
    text = text.lstrip("\ufeff").rstrip("\0\x1a")
    if not text or text.isspace():
        raise InputError(f"{name} is empty")
    return text


def plain_line_ends(text: str) -> str:
    """End every line with a line feed alone."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json(name: Any, text: str, line: int = 1) -> Any:
    """Return the value of JSON text that starts on the given line of a file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        raise InputError(f"{name}, line {line}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} has too deep a nesting or too long a number") from None
