"""The store in a file. Each process keeps its own engine, and catches it up in each transaction."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import numpy as np

from cpe.arrays import Floats, Ints
from cpe.errors import Error, InputError
from cpe.noise import Noise
from cpe.space import DecisionSpace
from cpe.studies.dispatch.leases import FIRST_RETRY, Retry
from cpe.studies.engine.machine import Engine
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.settings import Settings
from cpe.studies.storage import codec, snapshots
from cpe.studies.storage.database import Database
from cpe.studies.storage.manifest import Manifest, differs
from cpe.studies.storage.memory import ROW, Store

_ROWS_AT_ONCE = 300
"""Rows in one statement: several times faster than one, and within SQLite's oldest limits."""

_NONSENSE = (ArithmeticError, LookupError, TypeError, ValueError)


class FileStore(Store):
    """Keeps the settings, every measurement and the open round in one SQLite file."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.path = database.path
        self.engine = Engine(settings)
        self._database = database
        self._trusted = False
        self._read = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return FileStore, (self._database, self.engine.settings)

    @classmethod
    def create(cls, path: str | os.PathLike[str], engine: Engine, resume: bool) -> FileStore:
        """Put a new engine in a new file. With `resume`, use the file that is there instead."""
        database, manifest = Database(path), Manifest.of(engine.settings)
        store = cls(database, engine.settings)
        with database.creation() as connection:
            if connection is not None:
                store._sql, store.engine, store._trusted = connection, engine, True
                store._put("settings", manifest.entries)
                connection.executemany("INSERT INTO arms VALUES (?, ?)", enumerate(manifest.labels))
                store._put("progress", {**store._round(), **store._moving_parts()})
                return store
        if not resume:
            raise database.unusable(
                "it exists already, and creating a study never overwrites a file. Use Study.open "
                "or resume=True to go on with it, or choose another path"
            )
        stored = _manifest(database)
        stored.check(manifest, options=True)
        with store.transaction(write=False):
            first, latest, given = stored.entries["budget"], store.engine.budget, engine.budget
        if given != first and (
            given is None or latest is None or not (first or 0) < given <= latest
        ):
            raise InputError(f"{differs('budget', latest, given)}. study.raise_budget raises it")
        return store

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        space: DecisionSpace | None,
        algorithm: Any,
        noise: Noise | None,
    ) -> FileStore:
        """Return the store in a file. `Study.open` describes the arguments."""
        database = Database(path)
        store = cls(database, _manifest(database).rebuilt(space, algorithm, noise))
        with store.transaction(write=False):
            return store

    @contextmanager
    def transaction(self, write: bool) -> Iterator[None]:
        trusted, self._trusted = self._trusted, False
        with self._database.transaction(write) as self._sql:
            try:
                self._catch_up(trusted)
            except _NONSENSE as error:
                raise self._database.damaged() from error
            before, changes = self._moving_parts(), self._sql.total_changes
            try:
                yield
            except InputError:
                # A refused call must not cost a reload, if it left everything as it was.
                unchanged = self._sql.total_changes == changes and self._moving_parts() == before
                self._trusted = unchanged
                raise
            after = self._moving_parts()
            self._put("progress", {key: after[key] for key in after if after[key] != before[key]})
        self._trusted = True

    def advance(self) -> None:
        engine = self.engine
        engine.advance()
        adapter = engine.adapter
        assert adapter is not None
        cache = snapshots.dump_cache(engine, adapter, self._read)
        try:
            text = codec.dumps(cache)
        except TypeError as error:
            raise Error(
                f"{type(adapter.learner).__name__}.state cannot be stored: {error}"
            ) from None
        self._put("progress", self._round())
        self._sql.execute("DELETE FROM cache")
        self._sql.execute("INSERT INTO cache VALUES (?, ?)", (engine.revision, text))
        if adapter.steps == 1:
            self._sql.execute("DELETE FROM steps")
        if cache["learner"]["state"] is None:
            step = codec.dumps(tuple(map(codec.pack, adapter.last)))
            self._sql.execute("INSERT INTO steps VALUES (?, ?)", (engine.revision, step))

    def append(self, requests: Ints, arms: Ints, values: Floats) -> None:
        for start in range(0, len(values), _ROWS_AT_ONCE):
            columns = [
                part[start : start + _ROWS_AT_ONCE].tolist() for part in (requests, arms, values)
            ]
            marks = ",".join(["(nullif(?, 0), ?, ?)"] * len(columns[0]))
            self._sql.execute(
                f"INSERT INTO measurements (request, arm, value) VALUES {marks}",
                list(chain.from_iterable(zip(*columns, strict=True))),
            )
        self._read += len(values)

    def told(self, requests: Ints) -> tuple[Ints, Floats]:
        found = {
            row[0]: row for row in self._lookup("request, arm, value", "measurements", requests)
        }
        rows = np.array([found.get(request, (0, -1, np.nan)) for request in requests.tolist()], ROW)
        return rows["arm"], rows["value"]

    def retries(self, requests: Ints) -> Mapping[int, Retry]:
        rows = self._lookup("request, pull, arm, failures", "retries", requests)
        return {request: Retry(*rest) for request, *rest in rows}

    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        rows = ((request, *retry) for request, retry in retries.items())
        self._sql.executemany("REPLACE INTO retries VALUES (?, ?, ?, ?)", rows)

    def stored(self) -> int:
        return self._read

    def rows(self, start: int, stop: int) -> list[tuple[int | None, int, float]]:
        return self._slice("request", start, stop).fetchall()

    def close(self) -> None:
        self._database.close()

    def _catch_up(self, trusted: bool) -> None:
        if not trusted or self._get("revision") != self.engine.revision:
            self._load(self.engine if trusted else None)
        engine, budget = self.engine, self._get("budget")
        if budget != engine.budget:
            engine.set_budget(budget)
        snapshots.load_desk(engine.desk, self._get("requests"))
        engine.imports, engine.refused = self._get("checks", absent=((), ()))
        (stored,) = self._sql.execute(
            "SELECT coalesce(max(number), 0) FROM measurements"
        ).fetchone()
        if stored < self._read:
            raise LookupError("measurements are missing")
        while self._read < stored:
            stop = min(self._read + BLOCK, stored)
            rows = np.fromiter(self._slice("coalesce(request, 0)", self._read, stop), ROW)
            known = (rows["arm"] >= 0) & (rows["arm"] < len(engine.settings.arms))
            if np.count_nonzero(known & np.isfinite(rows["value"])) != stop - self._read:
                raise LookupError("measurements are missing or altered")
            pulls, reissued = rows["request"].copy(), rows["request"] >= FIRST_RETRY
            retries = self.retries(pulls[reissued])
            pulls[reissued] = [retries[request].pull for request in pulls[reissued].tolist()]
            engine.record(pulls, rows["arm"], rows["value"])
            self._read = stop

    def _load(self, earlier: Engine | None) -> None:
        """Begin again at the start of the stored round, with as much of the cache as is usable."""
        self.engine, self._read = self._blank_engine(), 0
        query = "SELECT value FROM cache WHERE revision = ?"
        for (text,) in self._sql.execute(query, [self.engine.revision]).fetchall():
            engine = self._blank_engine()
            try:
                cache = codec.loads(text)
                self.engine, self._read = engine, snapshots.load_cache(engine, cache)
            except _NONSENSE:
                return
            # However an old state trips a learner up, a fresh learner can take over.
            with suppress(Exception):
                engine.adapter = snapshots.load_adapter(
                    engine, cache["learner"], earlier, self._steps
                )

    def _blank_engine(self) -> Engine:
        engine = Engine(self.engine.settings)
        engine.revision, engine.delta_spent = self._get("revision"), self._get("delta_spent")
        engine.budget = self._get("budget")
        snapshots.load_round(engine, self._get("round"))
        return engine

    def _round(self) -> dict[str, Any]:
        return {"round": snapshots.dump_round(self.engine), "delta_spent": self.engine.delta_spent}

    def _moving_parts(self) -> dict[str, Any]:
        engine = self.engine
        return {
            "revision": engine.revision,
            "budget": engine.budget,
            "requests": snapshots.dump_desk(engine.desk),
            "checks": (engine.imports, engine.refused),
        }

    def _steps(self, revision: int) -> Iterator[Any]:
        query = "SELECT value FROM steps WHERE revision > ? ORDER BY revision"
        return (codec.loads(text) for (text,) in self._sql.execute(query, [revision]).fetchall())

    def _slice(self, request: str, start: int, stop: int) -> sqlite3.Cursor:
        return self._sql.execute(
            f"SELECT {request}, arm, value FROM measurements "
            "WHERE number > ? AND number <= ? ORDER BY number",
            (start, stop),
        )

    def _lookup(self, columns: str, table: str, requests: Ints) -> Iterator[Sequence[Any]]:
        for start in range(0, len(requests), _ROWS_AT_ONCE):
            some = requests[start : start + _ROWS_AT_ONCE].tolist()
            query = f"SELECT {columns} FROM {table} WHERE request IN ({','.join('?' * len(some))})"
            yield from self._sql.execute(query, some).fetchall()

    def _get(self, name: str, absent: Any = None) -> Any:
        row = self._sql.execute("SELECT value FROM progress WHERE name = ?", [name]).fetchone()
        return absent if row is None and absent is not None else codec.loads(row[0])

    def _put(self, table: str, entries: Mapping[str, Any]) -> None:
        for name, value in entries.items():
            self._sql.execute(f"REPLACE INTO {table} VALUES (?, ?)", (name, codec.dumps(value)))


def _manifest(database: Database) -> Manifest:
    with database.transaction(write=False) as connection:
        entries = connection.execute("SELECT name, value FROM settings").fetchall()
        labels = connection.execute("SELECT label FROM arms ORDER BY arm").fetchall()
    try:
        return Manifest.read(dict(entries), [label for (label,) in labels])
    except _NONSENSE as error:
        raise database.damaged() from error
