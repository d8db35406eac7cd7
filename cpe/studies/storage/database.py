"""A study's SQLite file: its transactions, its locks, and plain errors when it is unusable."""

from __future__ import annotations

import glob
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from cpe.core.errors import InputError, StorageError
from cpe.studies.engine.leases import Holder
from cpe.studies.settings import Settings
from cpe.studies.storage.migrations.versions import FORMAT, migrate
from cpe.studies.storage.protocol import STOPS_WAITING, LockedError, ReadOnlyError, SharedStore
from cpe.studies.storage.schema import TABLES

_APPLICATION = int.from_bytes(b"cpeS")
_LOCK_SECONDS = 600.0
"""How long to wait for another process, which may be planning a round."""

_SILENT_SECONDS = 1.0
"""After this long, a wait is explained."""

_LAST_WRITE_WAIT, _LAST_READ_WAIT = 0.25, 3.0
"""The seconds that a run still waits when it is ending. Its result needs the read."""

_READER = (
    "another connection is in the middle of reading it. Finish or close that query, in a "
    "database browser or a notebook perhaps"
)

_CAUSES = {
    "SQLITE_FULL": "the disk is full. Free some space, and repeat the last call",
    "SQLITE_IOERR": "the disk is full or failing. Fix that, and repeat the last call",
    "SQLITE_NOTADB": "it is not a cpe study. Check the path",
    "SQLITE_CORRUPT": "it is truncated or damaged. Restore it from a copy",
    "SQLITE_READONLY": "it or its folder is read-only, or it was moved while it was open",
    "SQLITE_CANTOPEN": "it cannot be opened. Check that its folder exists, and the permissions",
    "SQLITE_BUSY": "another process keeps it locked. Let that one finish, or stop it",
}


class Database(SharedStore):
    """The half of a store that connects: on first use, and again after `close` or a fork.

    The journal is SQLite's default, so at rest a study is one file that is safe to copy.

    A run shows that it is under way by a lock on an empty file beside the study. A process id means
    nothing in another container. A lock is seen wherever the study's own locks are, ends with its
    process, and cannot go stale while a measurement keeps that process busy.

    Attributes:
        connection: That of the transaction under way.
    """

    path: Path
    connection: sqlite3.Connection

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
            raise InputError(f"path must name a file, such as 'links.cpe'; got {path!r}")
        self.path = Path(path).expanduser().absolute()
        self._connection: sqlite3.Connection | None = None
        self._copy: sqlite3.Connection | None = None
        self._process = os.getpid()
        self._explained: set[str] = set()
        self._run_prefix = f"{self.path.resolve()}-run-"
        self._run_locks: dict[str, sqlite3.Connection] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    @property
    def is_blank(self) -> bool:
        """Whether the path holds nothing that creating a study could destroy."""
        try:
            return self.path.stat().st_size == 0 and self.path.is_file()
        except OSError:
            return True

    @contextmanager
    def transaction(self, write: bool) -> Iterator[None]:
        with self._begun(write):
            if self._format() < FORMAT:
                raise self.unusable("it was replaced by an older file while it was open")
            yield

    def upgrade(self, read_settings: Callable[[], Settings]) -> None:
        """Bring an older file to the newest format, or a copy in memory if it is read-only."""
        with self._begun(write=False):
            if self._format() == FORMAT:
                return
        try:
            with self._begun(write=True):
                migrate(self.connection, read_settings)
        except ReadOnlyError:
            copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            with self._begun(write=False):
                self.connection.backup(copy)
                self.connection = copy
                migrate(copy, read_settings)
            copy.execute("PRAGMA query_only = ON")
            self.close()
            self._copy = copy

    @contextmanager
    def creation(self) -> Iterator[bool]:
        if not self.is_blank:
            yield False
            return
        existed = os.path.lexists(self.path)
        try:
            with self._begun(write=True, create=True):
                if blank := self.is_blank:  # Another process may have been quicker.
                    self.connection.execute(f"PRAGMA application_id = {_APPLICATION}")
                    self.connection.execute(f"PRAGMA user_version = {FORMAT}")
                    for table in TABLES:
                        self.connection.execute(f"CREATE TABLE {table}")
                yield blank
        except BaseException:
            self.close()
            if not existed and self.is_blank:
                with suppress(OSError):
                    self.path.unlink()
            raise

    def start_run(self, holder: Holder) -> None:
        """Lock a run's file, and remove those that killed runs have left."""
        run, prefix = holder.run, self._run_prefix
        if run in self._run_locks:
            return
        for name in glob.glob(glob.escape(prefix) + "[0-9a-f]" * len(run)):  # noqa: PTH207
            if not self.is_running(other := holder._replace(run=name.removeprefix(prefix))):
                self.end_run(other)
        lock = connect(Path(prefix + run), "rwc")
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
        self._run_locks[run] = lock

    def end_run(self, holder: Holder) -> None:
        if lock := self._run_locks.pop(holder.run, None):
            lock.close()
        with suppress(OSError):
            if not (file := Path(self._run_prefix + holder.run)).stat().st_size:
                file.unlink()

    def is_running(self, holder: Holder) -> bool:
        """Whether a run holds its lock. One that cannot be looked at may."""
        if holder.run in self._run_locks:
            return True
        file = Path(self._run_prefix + holder.run)
        try:
            with closing(connect(file, "ro")) as connection:
                connection.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return _error_kind(error) == "SQLITE_BUSY" or file.exists()
        return False

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def __del__(self) -> None:
        with suppress(AttributeError):
            self.close()

    def unusable(self, cause: str) -> StorageError:
        return StorageError(f"cannot use {self.path}: {cause}")

    @contextmanager
    def _begun(self, write: bool, create: bool = False) -> Iterator[None]:
        try:
            connection = self.connection = self._connected(create)
            try:
                self._execute_when_free(connection, "BEGIN IMMEDIATE" if write else "BEGIN", write)
                # This takes the read lock.
                self._execute_when_free(connection, "PRAGMA schema_version")
                yield
                self._execute_when_free(connection, "COMMIT", write)
            finally:
                connection.rollback()
        except sqlite3.Error as error:
            self.close()
            unusable = self.unusable(_CAUSES.get(_error_kind(error), f"it is damaged ({error})"))
            read_only = write and _error_kind(error) in ("SQLITE_READONLY", "SQLITE_CANTOPEN")
            raise (ReadOnlyError(*unusable.args) if read_only else unusable) from error

    def _connected(self, create: bool) -> sqlite3.Connection:
        if self._copy is not None:
            return self._copy
        if self._process != os.getpid():
            self._process = os.getpid()
            self.close()
        if self._connection is None:
            if not (create or os.path.isfile(self.path)):  # noqa: PTH113 (it never raises)
                raise self.unusable("there is no such file. Study(space, path=...) creates one")
            connection = connect(self.path, "rwc" if create else "rw")
            with ExitStack() as unless_ready:
                unless_ready.callback(connection.close)
                # A commit is the removal of the journal, so that must reach the disk too.
                for pragma in ("synchronous = EXTRA", "fullfsync = ON", "trusted_schema = OFF"):
                    self._execute_when_free(connection, f"PRAGMA {pragma}")
                unless_ready.pop_all()
            self._connection = connection
        return self._connection

    def _execute_when_free(
        self, connection: sqlite3.Connection, sql: str, write: bool = False
    ) -> None:
        """Wait for a lock in Python, where Ctrl-C is heard, and often enough to get a turn."""
        began, pause = time.monotonic(), 0.0005
        while True:
            try:
                connection.execute(sql).fetchall()
            except sqlite3.OperationalError as error:
                if _error_kind(error) != "SQLITE_BUSY":
                    raise
            else:
                return
            waited = time.monotonic() - began
            cause = _READER if sql == "COMMIT" else _CAUSES["SQLITE_BUSY"]
            if waited > _LOCK_SECONDS:
                raise self.unusable(cause)
            last_wait = _LAST_WRITE_WAIT if write else _LAST_READ_WAIT
            gives_up = waited > last_wait and STOPS_WAITING.get()()
            if (gives_up or waited > _SILENT_SECONDS) and cause not in self._explained:
                self._explained.add(cause)
                logging.getLogger("cpe").warning("Waiting for %s: %s.", self.path, cause)
            if gives_up:
                raise LockedError(*self.unusable(cause).args)
            time.sleep(pause)
            pause = min(1.5 * pause, 0.01)

    def _format(self) -> int:
        """Return the file's format, or raise if it is no study that this release can read."""
        connection = self.connection
        kind, version, pages, page_size = (
            connection.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_count", "page_size")
        )
        try:
            size = self.path.stat().st_size
        except OSError:
            raise self.unusable("it was moved or removed while it was open") from None
        if not size:
            raise self.unusable("it is empty, so it is truncated or not a cpe study")
        if kind != _APPLICATION:
            raise self.unusable(_CAUSES["SQLITE_NOTADB"])
        if version > FORMAT:
            raise self.unusable(
                f"it has format {version}, and this release reads up to format {FORMAT}. "
                "Upgrade cpe-bandits"
            )
        # In WAL mode, to which a database browser may switch it, new pages lie in another file.
        journal = "PRAGMA journal_mode"
        short = size < pages * page_size and connection.execute(journal).fetchone() == ("delete",)
        if version < 1 or short:
            raise self.unusable(_CAUSES["SQLITE_CORRUPT"])
        return int(version)


def connect(path: PurePath, mode: str) -> sqlite3.Connection:
    """Return a connection that waits for no lock, and begins no transaction by itself."""
    address = path.as_uri()
    if not address.startswith("file:///"):  # SQLite wants a network share's server in the path.
        address = address.replace("file://", "file:////", 1)
    return sqlite3.connect(
        f"{address}?mode={mode}", timeout=0, isolation_level=None, check_same_thread=False, uri=True
    )


def _error_kind(error: sqlite3.Error) -> str:
    """Return an error's primary code, such as SQLITE_IOERR for SQLITE_IOERR_WRITE."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
