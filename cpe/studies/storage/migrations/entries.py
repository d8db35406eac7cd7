"""Editing the tables that hold JSON by name."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cpe.core import codec


@contextmanager
def edited(connection: sqlite3.Connection, table: str) -> Iterator[dict[str, Any]]:
    """Yield a table's entries as a dict, and write back what it holds after the block."""
    rows = connection.execute(f"SELECT name, value FROM {table}").fetchall()
    entries = {name: codec.loads(text) for name, text in rows}
    yield entries
    connection.execute(f"DELETE FROM {table}")
    rows = [(name, codec.dumps(value)) for name, value in entries.items()]
    connection.executemany(f"INSERT INTO {table} (name, value) VALUES (?, ?)", rows)
