"""One process's copy of a study in a shared store. It catches up at each transaction's start.

The table `progress` is part of the file format. The `cache` only saves work: without it, the values
are counted again, and a fresh learner takes over.
"""

from __future__ import annotations

import hashlib
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core import codec
from cpe.core.arrays import Ints
from cpe.core.errors import Error, InputError
from cpe.deadlines import OutOfTimeError
from cpe.studies.engine.adapter import Adapter
from cpe.studies.engine.engine import Engine, Trace
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.engine.rows import Rows
from cpe.studies.settings import Settings
from cpe.studies.state import State
from cpe.studies.storage.manifest import ENTRIES, Manifest, check_changed
from cpe.studies.storage.protocol import SharedStore, new_identity

_SIGNS_OF_DAMAGE = (ArithmeticError, LookupError, TypeError, ValueError)
_DAMAGED = "it is truncated or damaged. Restore it from a copy"
_CACHE_VERSION = 2


class Replica(State):
    """Writes what changes in the engine and the leases, and reads what others have changed."""

    shared = True
    store: SharedStore

    def __init__(self, store: SharedStore, engine: Engine) -> None:
        super().__init__(engine, store)
        self._current = self._previewed = self._has_identity = False
        self._rows_read = self._decisions_read = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self.store, self.first_settings)

    @classmethod
    def create(cls, store: SharedStore, engine: Engine, resume: bool) -> Replica:
        """Put a new engine in a new store. With `resume`, use the study that is there instead."""
        given = engine.settings
        with store.creation() as created:
            if created:
                replica, manifest = cls(store, engine), Manifest.of(given)
                first = ((0, new_identity(), _place(store)),)
                replica._put("settings", {**manifest.entries, "identities": first})
                store.put("arms", dict(enumerate(manifest.labels)))
                replica._put("progress", engine.snapshot() | replica._moving_parts())
                replica._current = True
                return replica
        if not resume:
            raise store.unusable(
                "it exists already, and creating a study never overwrites a file. Use Study.open "
                "or resume=True to go on with it, or choose another path"
            )
        replica = cls.open(store, lambda manifest: manifest.resumed(given))
        now = replace(replica.engine.settings, budget=replica.engine.budget)
        check_changed(given, replica.first_settings, now)
        return replica

    @classmethod
    def open(cls, store: SharedStore, settings_of: Callable[[Manifest], Settings]) -> Replica:
        """Return the study in a store, after a migration if one is due."""
        with _as_damage(store):
            store.upgrade(lambda: settings_of(_manifest_in(store)))
            with store.transaction(write=False):
                manifest = _manifest_in(store)
        replica = cls(store, Engine(settings_of(manifest)))
        with replica.transaction(write=False):
            return replica

    @contextmanager
    def transaction(self, write: bool) -> Iterator[None]:
        current, self._current, self._previewed = self._current, False, False
        with self.store.transaction(write):
            with _as_damage(self.store):
                self._catch_up(current)
            before = self._moving_parts()
            try:
                yield
            except InputError:
                # A refused call must not cost a reload, if it left everything as it was.
                read = self._rows_read, self._decisions_read
                same = read == (self.store.count(), len(self.engine.log.decisions))
                self._current = same and self._moving_parts() == before
                raise
            if not self._previewed:
                self._write(before)
        self._current = not self._previewed

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        yield  # The store's transaction sees to that.

    def _advance(self) -> None:
        super().preview()
        engine, adapter, store = self.engine, self.engine.adapter, self.store
        assert adapter is not None
        cache: dict[str, Any] = {
            "version": _CACHE_VERSION,
            "measurements": store.count(),
            "trace": tuple(engine.trace),
            "learner": adapter.snapshot(),
            "logs": tuple(log.snapshot() for log in engine.logs.each),
        }
        store.clear("cache")
        try:
            self._put("cache", {engine.revision: cache})
        except TypeError as error:
            learner = type(adapter.learner).__name__
            raise Error(f"{learner}.state cannot be stored: {error}") from None
        self._put("progress", engine.snapshot())
        if adapter.steps == 1:
            store.clear("steps")
        if cache["learner"]["state"] is None:
            self._put("steps", {engine.revision: tuple(map(codec.pack, adapter.last))})

    def preview(self) -> None:
        self._previewed = True
        super().preview()

    def identities(self) -> list[tuple[int, int, str]]:
        with _as_damage(self.store):
            return list(_get(self.store, "settings", ["identities"])["identities"])

    def rows(self, start: int, stop: int) -> Rows:
        """Return a slice of the measurements, after checking that they can be this study's."""
        with _as_damage(self.store):
            rows, settings = self.store.rows(start, stop), self.first_settings
            targets = max(len(settings.arms), self._decisions_read, len(self.engine.log.decisions))
            known = (rows.targets >= 0) & (rows.targets < targets) & ~np.isinf(rows.values)
            if np.count_nonzero(known) != stop - start:
                raise LookupError("measurements are missing or altered")
            settings.feedback.check_stored(rows)
        return rows

    def _moving_parts(self) -> dict[str, Any]:
        """Return the entries of `progress` that an ask or a tell can change."""
        engine = self.engine
        return {
            "revision": engine.revision,
            "budget": engine.budget,
            "refused": engine.refused,
            "edits": engine.edits.count,
            "requests": self.leases.snapshot(),
        }

    def _write(self, before: Mapping[str, Any]) -> None:
        """Write what has changed in the transaction, beyond the measurements and new rounds."""
        engine, after = self.engine, self._moving_parts()
        changed = {key: after[key] for key in after if after[key] != before[key]}
        if "edits" in changed:
            changed |= engine.snapshot()
            if engine.adapter is None:
                self.store.clear("cache")
        self._put("progress", changed)
        if not self._has_identity and self.store.count() > self._rows_read:
            known, place = self.identities(), _place(self.store)
            self._has_identity = known[-1][2] == place
            if not self._has_identity:
                known.append((self._rows_read, new_identity(), place))
                self._put("settings", {"identities": tuple(known)})
        new = range(self._decisions_read, len(engine.log.decisions))
        self._put("decisions", {at: tuple(engine.log.decisions[at].tolist()) for at in new})
        self._rows_read, self._decisions_read = self.store.count(), len(engine.log.decisions)

    def _catch_up(self, current: bool) -> None:
        """Take over what others have written since the engine was `current`, or else all of it."""
        engine, moving = self.engine, _get(self.store, "progress", self._moving_parts())
        self.leases.restore(moving["requests"])
        same_edits = current and moving["edits"] == engine.edits.count
        if same_edits and moving["revision"] == engine.revision:
            engine.log.number(self._decisions(self._decisions_read))
            engine.refused = moving["refused"]
            if moving["budget"] != engine.budget:
                engine.set_budget(moving["budget"])
            for rows in self._pages(self._rows_read):
                engine.record(rows)
        else:
            snapshot = _get(self.store, "progress", engine.snapshot())
            self._load(snapshot, engine if same_edits else None)
        self._rows_read, self._decisions_read = self.store.count(), len(self.engine.log.decisions)

    def _load(self, snapshot: Mapping[str, Any], earlier: Engine | None) -> None:
        """Begin again at the start of the stored round, with as much of the cache as is usable."""
        decisions = self._decisions(0)
        self._decisions_read = len(decisions)
        try:
            engine = self._engine_at(snapshot, decisions)
            cache = codec.loads(self.store.since("cache", engine.revision)[0])
            if cache["version"] != _CACHE_VERSION:
                raise ValueError("another release wrote the cache")
            for log, saved in zip(engine.logs.each, cache["logs"], strict=True):
                log.restore(saved)
            engine.trace = Trace(*cache["trace"])
        except _SIGNS_OF_DAMAGE:
            return self._count_all(self._engine_at(snapshot, decisions))
        try:
            engine.adapter = self._learner(engine, cache["learner"], earlier)
        except OutOfTimeError:
            raise
        except Exception:  # However an old state trips a learner up, a fresh one can go on.
            engine.note_lost_learner()
        for rows in self._pages(cache["measurements"]):
            engine.record(self._marked(rows))
        engine.cancel_dropped()
        self.engine = engine
        return None

    def _learner(self, engine: Engine, stored: dict[str, Any], earlier: Engine | None) -> Adapter:
        """Return a stored learner, from its state or by replaying its rounds, or raise.

        `earlier` is this process's engine at an earlier revision, whose learner may only lag.
        """
        born, stateless = engine.revision - stored["steps"], stored["state"] is None
        adapter = earlier.adapter if earlier and stateless else None
        if not (earlier and adapter and adapter.steps and earlier.revision - adapter.steps == born):
            adapter = Adapter.restored(engine.learner_settings, stored, engine.log.learner_lists())
        if stateless:
            planned = np.where(engine.settings.oracle.shown, engine.open_round.plan.counts, 0)
            texts = self.store.since("steps", born + adapter.steps + 1)
            steps: Any = (tuple(map(codec.unpack, codec.loads(text))) for text in texts)
            adapter.replay(steps, stored["steps"], planned if engine.asked else None)
        return adapter

    def _pages(self, start: int) -> Iterator[Rows]:
        """Yield the measurements from `start` on."""
        stored = self.store.count()
        if stored < start:
            raise LookupError("measurements are missing")
        for first in range(start, stored, BLOCK):
            yield self.rows(first, min(first + BLOCK, stored))

    def _decisions(self, start: int) -> list[Ints]:
        texts = self.store.since("decisions", start)
        return [np.array(codec.loads(text), np.int64) for text in texts]

    def _put(self, table: str, entries: Mapping[Any, Any]) -> None:
        if entries:
            self.store.put(table, {key: codec.dumps(value) for key, value in entries.items()})


def _get(store: SharedStore, table: str, names: Iterable[str]) -> dict[str, Any]:
    return {name: codec.loads(text) for name, text in store.get(table, names).items()}


def _manifest_in(store: SharedStore) -> Manifest:
    entries, labels = _get(store, "settings", ENTRIES), store.since("arms", 0)
    if len(labels) != entries["size"]:
        raise LookupError("arms are missing")
    return Manifest(entries, labels)


def _place(store: SharedStore) -> str:
    """Return a name that changes when a study's file is copied, without revealing its path."""
    parts: list[Any] = [platform.node()]
    if store.path:
        with suppress(OSError):
            parts += [store.path.resolve(), store.path.stat().st_ino]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _reopened(store: SharedStore, settings: Settings) -> Replica:
    return Replica.open(store, lambda _: settings)


@contextmanager
def _as_damage(store: SharedStore) -> Iterator[None]:
    """Report stored data that make no sense."""
    try:
        yield
    except Error:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise store.unusable(_DAMAGED) from error
