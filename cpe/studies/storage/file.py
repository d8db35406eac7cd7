"""The store in a file. Each process keeps its own engine, and catches it up in each transaction."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from cpe.core import codec
from cpe.core.arrays import Ints
from cpe.core.errors import Error, InputError
from cpe.deadlines import OutOfTimeError
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.leases import Leases, Retry
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.engine.rows import SUPERSEDED, Rows
from cpe.studies.settings import Settings
from cpe.studies.storage.database import Database
from cpe.studies.storage.manifest import Manifest
from cpe.studies.storage.migrations import migrate
from cpe.studies.storage.protocol import Store, new_identity
from cpe.studies.storage.tables import Tables

_NONSENSE = (ArithmeticError, LookupError, TypeError, ValueError)
_MOVING = ("revision", "budget", "checks", "edits", "requests")
_WHOLE = (*_MOVING, "delta_spent", "steering", "round")


class FileStore(Store):
    """Keeps the settings, every measurement and the open round in one SQLite file."""

    def __init__(self, database: Database, settings: Settings, identity: int) -> None:
        self.path, self.identity = database.path, identity
        self.engine, self.leases = Engine(settings), Leases()
        self._database, self._settings = database, settings
        self._trusted = self._previewed = False
        self._read = self._decisions = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self._database, self._settings)

    @classmethod
    def create(cls, path: str | os.PathLike[str], engine: Engine, resume: bool) -> FileStore:
        """Put a new engine in a new file. With `resume`, use the file that is there instead."""
        database, settings = Database(path), engine.settings
        with database.creation() as connection:
            if connection is not None:
                manifest, tables = Manifest.of(settings), Tables(connection)
                store = cls(database, settings, new_identity())
                store.engine, store._trusted = engine, True
                tables.put("settings", {**manifest.entries, "identity": store.identity})
                connection.executemany("INSERT INTO arms VALUES (?, ?)", enumerate(manifest.labels))
                tables.put("progress", engine.snapshot() | store._moving_parts())
                return store
        if not resume:
            raise database.unusable(
                "it exists already, and creating a study never overwrites a file. Use Study.open "
                "or resume=True to go on with it, or choose another path"
            )
        stored, began = _stored(database, lambda manifest: manifest.resumed(settings))
        store = cls(database, began, stored.entries["identity"])
        with store.transaction(write=False):
            now = replace(store.engine.settings, budget=store.engine.budget)
        stored.check_changed(settings, now)
        return store

    @classmethod
    def open(cls, path: str | os.PathLike[str], **own: Any) -> FileStore:
        """Return the store in a file. `own` has the parts that a file cannot hold, or None."""
        database = Database(path)
        stored, settings = _stored(database, lambda found: found.rebuilt(**own))
        store = cls(database, settings, stored.entries["identity"])
        with store.transaction(write=False):
            return store

    @contextmanager
    def transaction(self, write: bool) -> Iterator[None]:
        trusted, self._trusted, self._previewed = self._trusted, False, False
        with self._database.transaction(write) as connection:
            self._tables = Tables(connection)
            try:
                self._catch_up(trusted)
            except _NONSENSE as error:
                raise self._database.damaged() from error
            before, changes = self._moving_parts(), connection.total_changes
            try:
                yield
            except InputError:
                # A refused call must not cost a reload, if it left everything as it was.
                unchanged = connection.total_changes == changes and self._moving_parts() == before
                self._trusted = unchanged and self._decisions == len(self.engine.decisions)
                raise
            if not self._previewed:
                self._write(before)
        self._trusted = not self._previewed

    def advance(self) -> None:
        super().advance()
        engine, adapter = self.engine, self.engine.adapter
        assert adapter is not None
        cache = {**engine.cache(), "measurements": self._read}
        try:
            text = codec.dumps(cache)
        except TypeError as error:
            learner = type(adapter.learner).__name__
            raise Error(f"{learner}.state cannot be stored: {error}") from None
        stateless = cache["learner"]["state"] is None
        self._tables.put("progress", engine.snapshot())
        self._tables.set_cache(engine.revision, text)
        self._tables.add_step(
            engine.revision, adapter.last if stateless else None, adapter.steps == 1
        )

    def preview(self) -> None:
        self._previewed = True
        super().preview()

    def append(self, rows: Rows) -> None:
        self._tables.append(rows)
        self._read += rows.size

    def overwrite(self, row: Rows) -> None:
        self._tables.overwrite(row)

    def told(self, requests: Ints) -> Rows:
        return self._tables.told(requests)

    def answered(self, pull: int) -> list[int]:
        return [request for _, request in self._tables.answered(pull)]

    def retries(self, requests: Ints) -> Mapping[int, Retry]:
        return self._tables.retries(requests)

    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        self._tables.add_retries(retries)

    def stored(self) -> int:
        return self._read

    def rows(self, start: int, stop: int) -> Rows:
        return self._tables.between(start, stop)

    def recount(self) -> None:
        self._load(self.engine.snapshot(), None, None)

    def close(self) -> None:
        self._database.close()

    def _moving_parts(self) -> dict[str, Any]:
        return self.engine.snapshot(whole=False) | {"requests": self.leases.snapshot()}

    def _write(self, before: Mapping[str, Any]) -> None:
        """Write what has changed in the transaction, beyond the measurements and new rounds."""
        tables, engine, after = self._tables, self.engine, self._moving_parts()
        changed = {key: after[key] for key in after if after[key] != before[key]}
        if "edits" in changed:
            changed |= engine.snapshot()
            if engine.adapter is None:
                tables.set_cache(engine.revision, None)
        tables.put("progress", changed)
        tables.add_decisions(self._decisions, engine.decisions)
        self._decisions = len(engine.decisions)

    def _catch_up(self, trusted: bool) -> None:
        tables, engine = self._tables, self.engine
        state = tables.get(_MOVING)
        self.leases.restore(state["requests"])
        same_edits = trusted and state["edits"] == engine.edits.count
        if same_edits and state["revision"] == engine.revision:
            if self._settings.whole:
                engine.learn(tables.decisions(self._decisions))
            engine.restore(state)
            for rows in self._unread():
                engine.record(rows)
        else:
            cache = tables.cache(state["revision"])
            self._load(tables.get(_WHOLE), cache, engine if same_edits else None)
        self._decisions = len(self.engine.decisions)

    def _load(self, state: Mapping[str, Any], text: str | None, earlier: Engine | None) -> None:
        """Begin again at the start of the stored round, with as much of the cache as is usable."""
        tables, cache = self._tables, None
        decisions = tables.decisions(0)
        with suppress(*_NONSENSE):
            engine, found = self._engine_at(state, decisions), codec.loads(text or "")
            engine.restore_log(found)
            self._read, cache = int(found["measurements"]), found
        if cache is None:
            engine, self._read = self._engine_at(state, decisions), 0
            engine.restore_log(None)
        else:
            try:
                engine.restore_learner(cache, earlier, tables.steps)
            except OutOfTimeError:
                raise
            except Exception:  # However an old state trips a learner up, a fresh one can go on.
                assert engine.adapter is None
        if engine.adapter is None:
            engine.note_lost_learner()
        later = [two[1] for one, two in pairwise(tables.answered()) if one[0] == two[0]]
        for rows in self._unread() if cache else [Rows.joined([*self._unread()])]:
            if later:
                rows.pulls[np.isin(rows.ids, later)] = SUPERSEDED
            engine.recall(rows) if cache is None else engine.record(rows)
        engine.cancel()
        self.engine = engine

    def _engine_at(self, state: Mapping[str, Any], decisions: list[Ints]) -> Engine:
        engine = Engine(self._settings)
        engine.learn(decisions)
        engine.restore(state, like=self.engine.settings)
        return engine

    def _unread(self) -> Iterator[Rows]:
        """Yield the measurements that the engine has not seen, after checking them."""
        stored = self._tables.count()
        if stored < self._read:
            raise LookupError("measurements are missing")
        while self._read < stored:
            stop = min(self._read + BLOCK, stored)
            rows = self._tables.between(self._read, stop)
            targets = np.inf if self._settings.whole else len(self._settings.arms)
            known = (rows.targets >= 0) & (rows.targets < targets) & ~np.isinf(rows.values)
            if np.count_nonzero(known) != stop - self._read:
                raise LookupError("measurements are missing or altered")
            yield rows
            self._read = stop


def _reopened(database: Database, settings: Settings) -> FileStore:
    stored, _ = _stored(database, lambda _: settings)
    return FileStore(database, settings, stored.entries["identity"])


def _stored(
    database: Database, settings_of: Callable[[Manifest], Settings]
) -> tuple[Manifest, Settings]:
    """Return a file's manifest and settings, after a migration if one is due."""

    def read(connection: sqlite3.Connection) -> Manifest:
        entries = connection.execute("SELECT name, value FROM settings").fetchall()
        labels = connection.execute("SELECT label FROM arms ORDER BY arm").fetchall()
        return Manifest(
            {name: codec.loads(text) for name, text in entries}, [label for (label,) in labels]
        )

    try:
        database.upgrade(lambda old: migrate(old, lambda new: settings_of(read(new))))
        with database.transaction(write=False) as connection:
            manifest = read(connection)
        return manifest, settings_of(manifest)
    except InputError:
        raise
    except _NONSENSE as error:
        raise database.damaged() from error
