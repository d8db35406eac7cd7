"""Telling whether a run is under way, by a lock that it holds on an empty file beside the study.

A process id means nothing in another container. A lock is seen wherever the study's own locks are,
ends with its process, and cannot go stale while a measurement keeps that process busy.
"""

from __future__ import annotations

import glob
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from cpe.studies.storage.database import connect, error_kind


class RunLocks:
    """The locks of one study. Take them while writing, so that none is seen half made."""

    def __init__(self, study: Path) -> None:
        self._prefix = f"{study.resolve()}-run-"
        self._held: dict[str, sqlite3.Connection] = {}

    def take(self, run: str) -> None:
        """Lock a run's file, and remove those that killed runs have left."""
        if run in self._held:
            return
        for name in glob.glob(glob.escape(self._prefix) + "[0-9a-f]" * len(run)):  # noqa: PTH207
            if not self.is_held(other := name.removeprefix(self._prefix)):
                self.release(other)
        lock = connect(self._file(run), "rwc")
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
        self._held[run] = lock

    def release(self, run: str) -> None:
        """Remove a run's file."""
        if run in self._held:
            self._held.pop(run).close()
        with suppress(OSError):
            if not self._file(run).stat().st_size:
                self._file(run).unlink()

    def is_held(self, run: str) -> bool:
        """Whether a run holds its lock. One that cannot be looked at may."""
        if run in self._held:
            return True
        try:
            with closing(connect(self._file(run), "ro")) as connection:
                connection.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return error_kind(error) == "SQLITE_BUSY" or self._file(run).exists()
        return False

    def _file(self, run: str) -> Path:
        return Path(self._prefix + run)
