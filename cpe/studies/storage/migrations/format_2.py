"""From format 1, which has single arms only, to format 2."""

from __future__ import annotations

import sqlite3

_STATEMENTS = (
    "ALTER TABLE measurements ADD COLUMN item INTEGER",
    "ALTER TABLE measurements ADD COLUMN parts BLOB",
    "ALTER TABLE retries ADD COLUMN item INTEGER",
    "CREATE TABLE decisions (decision INTEGER PRIMARY KEY, arms TEXT NOT NULL)",
)


def migrate(connection: sqlite3.Connection, _: object) -> None:
    """Add the columns for cases and whole decisions. Format 2's new entries were all optional."""
    for statement in _STATEMENTS:
        connection.execute(statement)
