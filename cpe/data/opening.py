"""From a path to bytes or text, within a size limit, whatever the compression or encoding."""

from __future__ import annotations

import codecs
import io
import os
import zlib
from pathlib import Path
from typing import TypeAlias

from cpe.errors import InputError, TooLargeError

PathLike: TypeAlias = str | os.PathLike[str]

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
    b"SQLite format": "an SQLite database",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
}


def extension(path: PathLike) -> str:
    """Return the extension that gives the format: "csv" for `Log.CSV.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix.lstrip(".")


def check_size(name: str, size: int, limit: int) -> None:
    """Refuse contents of more than `limit` bytes."""
    if size > limit:
        raise TooLargeError(
            f"{name} holds more than {limit / 1e6:g} MB, uncompressed, which is the limit for "
            "this kind of file; keep only the columns and rows that you need"
        )


def read_bytes(path: PathLike, limit: int) -> bytes:
    """Return a file's contents, out of their gzip wrapping if they have one."""
    import gzip

    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a file's path is needed; got a {type(path).__name__}")
    name = os.fspath(path)
    try:
        check_size(name, Path(path).stat().st_size, limit)
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', error)}") from None
    check_size(name, len(data), limit)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name} is a damaged or unfinished gzip file: {error}") from None
        check_size(name, len(data), limit)
    for start, kind in _UNREADABLE.items():
        if data.startswith(start):
            raise InputError(f"{name} is {kind}; save it as CSV, gzip or xlsx")
    return data


def decode(name: str, data: bytes, encoding: str | None) -> str:
    """Return a file's text. The encoding, unless given, is Unicode or else Windows-1252."""
    encoding = encoding or _encoding(data)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding; try utf-8 or cp1252") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: the text is not {encoding}; save the file as UTF-8, "
            "or give its encoding"
        ) from None
    if not text or text.isspace():
        raise InputError(f"{name} is empty")
    return text


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:200]
    for offset, encoding in enumerate(("utf-16-be", "utf-16-le")):
        if start[offset::2].count(0) > len(start) / 4 > start[1 - offset :: 2].count(0):
            return encoding
    try:
        data.decode("utf-8")
    except UnicodeDecodeError as error:
        # UTF-8 accents before the bad byte show a damaged file, not another encoding.
        return "cp1252" if data[: error.start].isascii() else "utf-8"
    return "utf-8"
