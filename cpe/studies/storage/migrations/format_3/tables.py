"""The tables and the settings, and the order of the migration's steps."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from typing import Any

from cpe.core import codec
from cpe.studies.settings import SETTINGS, Settings
from cpe.studies.storage.migrations.entries import edited
from cpe.studies.storage.migrations.format_3 import engine, learners


def migrate(
    connection: sqlite3.Connection, read_settings: Callable[[sqlite3.Connection], Settings]
) -> None:
    """Convert the settings, then the engine's progress, and last the cache."""
    connection.execute("UPDATE retries SET item = -1 WHERE item IS NULL")
    with edited(connection, "settings") as stored:
        _convert_settings(stored)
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


def _cache(connection: sqlite3.Connection, revision: int) -> dict[str, Any] | None:
    """Take the cache out of its table, and return it if it is current and readable."""
    found = connection.execute("SELECT value FROM cache WHERE revision = ?", [revision]).fetchall()
    connection.execute("DELETE FROM cache")
    try:
        return dict(codec.loads(found[0][0]))
    except (LookupError, TypeError, ValueError):
        return None
