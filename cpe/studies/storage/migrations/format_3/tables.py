"""The tables and the settings, and the order of the migration's steps."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable
from typing import Any

from cpe.core import codec
from cpe.studies.settings import SETTINGS, Settings
from cpe.studies.storage.migrations.entries import edited
from cpe.studies.storage.migrations.format_3 import engine, learners
from cpe.studies.storage.protocol import new_identity

_STATEMENTS = (
    "ALTER TABLE measurements RENAME TO old",
    "CREATE TABLE measurements (number INTEGER PRIMARY KEY, request INTEGER UNIQUE,"
    " arm INTEGER NOT NULL, value REAL, item INTEGER, parts BLOB, metrics BLOB,"
    " use INTEGER, origin INTEGER, origin_id INTEGER, count INTEGER, squares REAL)",
    "INSERT INTO measurements (number, request, arm, value, item, parts) SELECT * FROM old",
    "DROP TABLE old",
    "UPDATE retries SET item = -1 WHERE item IS NULL",
)


def migrate(
    connection: sqlite3.Connection, read_settings: Callable[[sqlite3.Connection], Settings]
) -> None:
    """Convert the settings, then the engine's progress, and last the cache."""
    for statement in _STATEMENTS:
        connection.execute(statement)
    with edited(connection, "settings") as stored:
        _convert_settings(stored)
        stored["identity"] = _identity(connection)
    settings = read_settings(connection)
    with edited(connection, "progress") as progress:
        cache = _cache(connection, progress["revision"])
        engine.convert_progress(progress, settings)
    if cache is None:
        return
    try:
        cache = engine.convert_cache(cache, progress, settings)
        learners.convert(cache["learner"], stored["algorithm"]["name"], settings)
    except (LookupError, TypeError, ValueError):
        return  # The study counts its measurements again, and starts a fresh learner.
    connection.execute(
        "INSERT INTO cache VALUES (?, ?)", (progress["revision"], codec.dumps(cache))
    )


def _convert_settings(stored: dict[str, Any]) -> None:
    """Give a setting that the file lacks its default, unless a release meant something else."""
    defaults = {name: each.default for name, each in SETTINGS.items()}
    stored.update(defaults | {"cheap": False, "candidates": None} | stored)
    name, options = stored["algorithm"], stored.pop("options")
    stored["algorithm"] = {"name": name, "goal": stored["goal"], "options": options}
    kind, fields = stored["noise"] or (None, None)
    if kind == "Gaussian" and fields:
        fields.setdefault("independent", False)


def _identity(connection: sqlite3.Connection) -> int:
    """Return an identity that copies of a file share, since a read-only one cannot keep its own."""
    if not connection.execute("SELECT 1 FROM measurements LIMIT 1").fetchall():
        return new_identity()
    queries = (
        "SELECT * FROM settings WHERE name IN ('space', 'seed', 'noise') ORDER BY name",
        "SELECT number, request, arm, value FROM measurements ORDER BY number",
        "SELECT * FROM progress WHERE name = 'requests'",
    )
    digest = hashlib.sha256()
    for query in queries:
        for row in connection.execute(query):
            digest.update(repr(row).encode())
    return int.from_bytes(digest.digest()[:8]) >> 1 or 1


def _cache(connection: sqlite3.Connection, revision: int) -> dict[str, Any] | None:
    """Take the cache out of its table, and return it if it is current and readable."""
    found = connection.execute("SELECT value FROM cache WHERE revision = ?", [revision]).fetchall()
    connection.execute("DELETE FROM cache")
    try:
        return dict(codec.loads(found[0][0]))
    except (LookupError, TypeError, ValueError):
        return None
