"""The list of migrations. A new format is a new module, and one more entry here."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable

from cpe.studies.settings import Settings
from cpe.studies.storage.migrations import format_2, format_3

_MIGRATIONS = {2: format_2.migrate, 3: format_3.migrate}

FORMAT = max(_MIGRATIONS)
"""The format that is written."""


def migrate(connection: sqlite3.Connection, read_settings: Callable[[], Settings]) -> None:
    """Bring a study to `FORMAT`, inside the caller's transaction.

    Args:
        connection: The study's file, or a copy of it.
        read_settings: Builds the settings, once their table has the newest format.
    """
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    for newer in range(version + 1, FORMAT + 1):
        _MIGRATIONS[newer](connection, read_settings)
        connection.execute(f"PRAGMA user_version = {newer}")
