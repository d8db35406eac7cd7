"""Taking history into a study. Whatever its form, it becomes rows and passes one check."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.core.labels import look_alike
from cpe.data.sources import Replay
from cpe.studies.engine import editing
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import Rows
from cpe.studies.history.studies import EarlierStudy
from cpe.studies.state import State

_IMPORTED_BEFORE = (
    "This history was skipped, because the study has the very same values already. If "
    "they really are new measurements, pass again=True (--again on the command line)."
)
_CARRIED_BEFORE = (
    "That study was skipped, because this one has some of its values already, and they must not "
    "count twice. If they really are other measurements, pass again=True."
)
_ONE_VALUE = "With repeatable=True, a case has one value"
_FURTHER_VALUES = "If all these are further measurements of random cells, pass again=True"
_LOOK_ALIKE = (
    "The history of {!r} is left out, since the study has no such arm. If that is {!r}, give it "
    "the same label."
)


def take_history(
    state: State, history: Any, again: bool, random: bool, warn: Callable[[str], None]
) -> int:
    """Record all of a history or of an `EarlierStudy`, or none. Return how many values that is."""
    engine, names, skipped = state.engine, [], _IMPORTED_BEFORE
    if isinstance(history, EarlierStudy):
        rows, random, skipped = history.rows_for(engine), False, _CARRIED_BEFORE
        names = [_file_name(history.path), *history.engine.imports]
    else:
        rows = engine.feedback.history_rows(engine.log, history, random)
    if isinstance(history, Replay) and (pair := look_alike(history.arms, engine.settings.arms)):
        warn(_LOOK_ALIKE.format(*pair))
    if (gaps := engine.log.measures_again(rows)).any():
        # Which cells are left may depend on their values.
        rows, random = rows.only(~gaps), random and engine.settings.failures == "unrelated"
    if not again or engine.log.single_valued:
        rows = _without_known_cells(engine, rows)
    if not rows.size:
        return 0
    names.insert(0, _digest(engine, rows))
    if not (again or engine.log.by_cell) and _has_already(state, rows, names):
        warn(skipped)
        return 0
    if engine.revision and not (state.leases.cursor or engine.totals().every.pulls):
        editing.rewind(engine)
    editing.mark_random(engine, random)
    if engine.log.voids_evidence(rows):
        editing.stop_betting_on_the_past(engine)
    state.store.append(rows)
    engine.record(rows)
    editing.revise(engine)
    engine.imports += tuple(names)
    return int(np.maximum(rows.source.counts, 1)[~np.isnan(rows.values)].sum())


def _without_known_cells(engine: Engine, rows: Rows) -> Rows:
    """Leave out the cells that the study has, and refuse those that it has with another value."""
    for (log, open_round), own in zip(engine.logs, rows.by_metric(), strict=False):
        known = log.known_values(own, open_round)
        for at in np.flatnonzero(~np.isnan(known) & (known != own.values))[:1].tolist():
            _, words = engine.feedback.named(log, own.only([at]))
            cure = _ONE_VALUE if log.single_valued else _FURTHER_VALUES
            raise InputError(
                f"history gives {words} the value {own.values[at]:g}, and it has {known[at]:g} "
                f"already, so nothing was imported. {cure}"
            )
    return rows.only(np.isnan(known))


def _has_already(state: State, rows: Rows, names: Sequence[str]) -> bool:
    """Whether history, or an import that it holds, was taken before or is the study's own."""
    engine, store = state.engine, state.store
    known = set(engine.imports)
    if store.path:
        known.add(_file_name(store.path))
        if store.count() - engine.log.summaries == rows.size:  # It may be this study's export.
            known.add(_digest(engine, state.rows(0, store.count()).singles()))
    return not known.isdisjoint(names)


def _digest(engine: Engine, rows: Rows) -> str:
    """Return a name for some values, whatever their order. Stored studies hold such names."""
    singles, summaries = rows.singles(), rows.only(rows.source.counts > 0)
    parts = singles.parts
    ties: list[Any] = [] if parts is None else [[part.tobytes() for part in parts]]
    singles = singles.only(np.lexsort((*ties, singles.values, singles.targets)))
    columns = [singles.targets, singles.values + 0.0, singles.flat_parts() + 0.0]
    if summaries.size:
        stats = summaries.stats(len(engine.settings.arms))
        columns += [stats.counts, stats.sums, stats.squares]
    return hashlib.sha256(np.concatenate(columns).astype("<f8").tobytes()).hexdigest()


def _file_name(path: Path) -> str:
    """Return the name under which an import from a study's file is remembered."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
