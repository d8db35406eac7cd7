"""Taking history into a store, so that no value counts twice."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import Rows
from cpe.studies.history.forms import History, near_miss, read_history
from cpe.studies.history.studies import carried
from cpe.studies.state import State

_IMPORTED_BEFORE = (
    "This history was skipped, because the study has the very same values already. If "
    "they really are new measurements, pass again=True (--again on the command line)."
)
_CARRIED_BEFORE = (
    "That study was skipped, because this one has some of its values already, and they must not "
    "count twice. If they really are other measurements, pass again=True."
)
_NEAR_MISS = (
    "The history of {!r} is left out, since the study has no such arm. If that is {!r}, give it "
    "the same label."
)


def take_history(
    state: State, history: Any, again: bool, random: bool, warn: Callable[[str], None]
) -> int:
    """Record all of a history, or none. Return how many values that is."""
    read = read_history(state.engine, history)
    if pair := near_miss(state.engine, history):
        warn(_NEAR_MISS.format(*pair))
    if not again and _has(state, read):
        warn(_IMPORTED_BEFORE)
        return 0
    return _take(state, read, random)


def take_study(
    state: State, old: Engine, rows: Rows, path: Path, again: bool, warn: Callable[[str], None]
) -> int:
    """Record what fits of the study in a file. Return how many values that is."""
    engine = state.engine
    read, sources = carried(engine, old, rows), (_mark(path), *old.imports)
    if not again and _has(state, read, sources):
        warn(_CARRIED_BEFORE)
        return 0
    if _take(state, read, False, sources) and engine.settings.whole:
        engine.take_as_seen()
    return read.size


def _has(state: State, read: History, sources: Sequence[str] = ()) -> bool:
    """Whether history, or an import that it holds, was taken before or is the study's own."""
    if state.engine.settings.lists or not read.size:  # A cell of a table is never taken twice.
        return False
    known = set(state.engine.imports)
    if state.store.path:
        known.add(_mark(state.store.path))
        if state.store.count() == read.size:
            known.add(History(state.rows(0, read.size)).digest)
    return not known.isdisjoint([read.digest, *sources])


def _take(state: State, read: History, random: bool, sources: Sequence[str] = ()) -> int:
    engine = state.engine
    if not read.size:
        return 0
    if engine.revision and not (state.leases.cursor or engine.totals().every.pulls):
        engine.rewind()
    engine.mark_random(random)
    state.store.append(read.rows)
    engine.record(read.rows)
    if read.summary:
        engine.add_summary(read.summary)
    for name in read.digest, *sources:
        engine.note_import(name)
    return read.size


def _mark(path: Path) -> str:
    """Return the name under which an import from a study's file is remembered."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
