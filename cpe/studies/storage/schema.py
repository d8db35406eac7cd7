"""The tables of the newest format."""

from __future__ import annotations

import zlib

JSON_TABLES = {
    "settings": ("name", "value"),
    "arms": ("arm", "label"),
    "progress": ("name", "value"),
    "decisions": ("decision", "arms"),
    "cache": ("revision", "value"),
    "steps": ("revision", "value"),
}
"""The columns of each one's keys and texts."""

TABLES = (
    "measurements (number INTEGER PRIMARY KEY, request INTEGER UNIQUE, arm INTEGER NOT NULL,"
    " value REAL, item INTEGER, parts BLOB, metrics BLOB,"
    " use INTEGER, origin INTEGER, origin_id INTEGER, count INTEGER, squares REAL, lost INTEGER)",
    "retries (request INTEGER PRIMARY KEY, pull INTEGER NOT NULL,"
    " arm INTEGER NOT NULL, failures INTEGER NOT NULL, item INTEGER)",
    *(
        f"{table} ({key} {'TEXT' if key == 'name' else 'INTEGER'} PRIMARY KEY,"
        f" {text} TEXT NOT NULL, checksum INTEGER)"
        for table, (key, text) in JSON_TABLES.items()
    ),
)


def checksum(key: str | int, text: str) -> int:
    """Return an entry's CRC-32. A changed digit is still JSON, and could change a certificate."""
    return zlib.crc32(f"{key}:{text}".encode())
