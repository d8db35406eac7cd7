"""The tables and the settings, and the order of the migration's steps."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cpe.core import codec
from cpe.studies.settings import SETTINGS, Settings
from cpe.studies.storage.migrations.entries import edited
from cpe.studies.storage.migrations.format_3 import engine, learners
from cpe.studies.storage.protocol import new_identity
from cpe.studies.storage.schema import JSON_TABLES, checksum

_STATEMENTS = (
    "ALTER TABLE measurements RENAME TO old",
    "CREATE TABLE measurements (number INTEGER PRIMARY KEY, request INTEGER UNIQUE,"
    " arm INTEGER NOT NULL, value REAL, item INTEGER, parts BLOB, metrics BLOB,"
    " use INTEGER, origin INTEGER, origin_id INTEGER, count INTEGER, squares REAL, lost INTEGER)",
    "INSERT INTO measurements (number, request, arm, value, item, parts) SELECT * FROM old",
    "DROP TABLE old",
    "UPDATE retries SET item = -1 WHERE item IS NULL",
    *(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER" for table in JSON_TABLES),
)


def migrate(connection: sqlite3.Connection, read_settings: Callable[[], Settings]) -> None:
    """Convert the settings, then the engine's progress, and last the cache."""
    for statement in _STATEMENTS:
        connection.execute(statement)
    with edited(connection, "settings") as stored:
        _convert_settings(stored)
        (stored["size"],) = connection.execute("SELECT count(*) FROM arms").fetchone()
        stored["identities"] = ((0, _identity(connection), ""),)
    _add_checksums(connection)
    settings = read_settings()
    with edited(connection, "progress") as progress:
        cache = _cache(connection, progress["revision"]) or {}
        engine.convert_history(connection, stored, progress, cache)
        _clear_start_times(progress["requests"])
        engine.convert_progress(progress, settings)
    # Without a cache, the study counts its measurements again, and starts a fresh learner.
    with suppress(LookupError, TypeError, ValueError):
        if "learner" in cache:
            cache = engine.convert_cache(cache, settings)
            learners.convert(cache["learner"], stored["algorithm"]["name"], settings)
            row = progress["revision"], codec.dumps(cache)
            connection.execute("INSERT INTO cache VALUES (?, ?, NULL)", row)
    _add_checksums(connection)


def _clear_start_times(requests: dict[str, Any]) -> None:
    """Format 2 has holders' start times in clock ticks. Its programs cannot open format 3."""
    requests["leases"] = tuple(
        (start, stop, holder and (holder[0], 0.0, holder[2]), expires)
        for start, stop, holder, expires in requests["leases"]
    )


def _add_checksums(connection: sqlite3.Connection) -> None:
    connection.create_function("checksum_of", 2, checksum)
    for table, (key, text) in JSON_TABLES.items():
        connection.execute(f"UPDATE {table} SET checksum = checksum_of({key}, {text})")


def _convert_settings(stored: dict[str, Any]) -> None:
    """Give a setting that the file lacks its default, unless a release meant something else."""
    defaults = {name: each.default for name, each in SETTINGS.items()}
    stored.update(defaults | {"cheap": False, "candidates": None} | stored)
    name, options = stored["algorithm"], stored.pop("options")
    stored["algorithm"] = {"name": name, "goal": stored["goal"], "options": options}
    if cases := stored["cases"]:
        cases |= {"repeatable": True, "epochs": 1, "originals": (None,) * len(cases["lists"])}
    kind, fields = stored["noise"] or (None, None)
    if kind == "Gaussian" and fields:
        fields.setdefault("independent", False)


def _identity(connection: sqlite3.Connection) -> int:
    """Return an identity that copies of a file share, since a read-only one cannot keep its own."""
    if not connection.execute("SELECT 1 FROM measurements LIMIT 1").fetchall():
        return new_identity()
    queries = (
        "SELECT value FROM settings WHERE name IN ('space', 'seed', 'noise') ORDER BY name",
        "SELECT number, request, arm, value FROM measurements ORDER BY number",
        "SELECT value FROM progress WHERE name = 'requests'",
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
