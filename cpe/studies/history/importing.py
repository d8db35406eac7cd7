"""Taking history into a study. Whatever its form, it becomes rows and passes one check."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Mask
from cpe.core.errors import InputError
from cpe.core.labels import look_alike
from cpe.data.joint import JointSource
from cpe.data.sources import Replay
from cpe.studies.engine import editing
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import GUIDE, Rows
from cpe.studies.feedback.base import Carried
from cpe.studies.history.overlap import same_gaps, same_origin, same_values
from cpe.studies.history.studies import EarlierStudy, Origins
from cpe.studies.state import State
from cpe.studies.storage.protocol import new_identity

_KNOWN = (
    "{:,} of these {:,} values were skipped, because they repeat values that the study has. "
    "If they really are new measurements, pass again=True (--again on the command line)."
)
_SPARE = (
    "{:,} values were left out, because they overtook an earlier request, and may be the quick "
    "ones. Tell the earlier study's pending requests, and import it again."
)
_NO_CASE = "{:,} values were left out, because this study's lists lack their cases, such as {}."
_CAPPED = (
    "a value of {} lay at an end of the earlier study's range, and may have been capped by "
    "clip=True, so nothing was imported. Keep that end of the range, or measure anew"
)
_ONE_VALUE = "With repeatable=True, a case has one value"
_FURTHER_VALUES = "If all these are further measurements of random cells, pass again=True"
_LOOK_ALIKE = (
    "The history of {!r} is left out, since the study has no such arm. If that is {!r}, give it "
    "the same label."
)


class _Incoming(NamedTuple):
    """History as rows.

    Attributes:
        rows: Those that fit the study.
        left_out: How many arms it had beside the study's, which were perhaps chosen by its values.
        refused: The arms that have the concern "refused".
    """

    rows: Rows
    left_out: int
    refused: tuple[int, ...] = ()


def take_history(
    state: State, history: Any, again: bool, random: bool, warn: Callable[[str], None]
) -> int:
    """Record all that is new in a history, or none of it. Return how many values that is."""
    engine = state.engine
    if isinstance(history, str | os.PathLike):
        from cpe.studies.history.exports import read_export

        incoming, random = _from_a_study(engine, *read_export(engine, Path(history)), warn), False
    elif isinstance(history, EarlierStudy):
        incoming, random = _from_a_study(engine, *history.rows_for(engine), warn), False
    else:
        incoming = _from_the_user(engine, history, random, warn)
    if engine.log.measures_again(rows := incoming.rows).any():
        # Which cells are left may depend on their values.
        random = random and engine.settings.failures == "unrelated"
    known = _known(state, rows, again)
    if known.any() and not engine.log.by_cell:
        warn(_KNOWN.format(_count(rows.only(known)), _count(rows)))
    engine.refused = tuple(sorted({*engine.refused, *incoming.refused}))
    if not (rows := rows.only(~known)).size:
        return 0
    if again or not rows.source.origins.any():
        rows = rows.traced_to(-new_identity(), np.arange(1, rows.size + 1))
    if engine.revision and not (state.leases.cursor or engine.totals().every.pulls):
        editing.rewind(engine)
    if incoming.left_out:
        rows, random = rows.used_as(np.maximum(rows.source.uses, GUIDE)), False
    editing.mark_random(engine, random)
    if engine.log.voids_evidence(rows):
        editing.stop_betting_on_the_past(engine)
    state.store.append(rows)
    engine.record(rows)
    # A history that has only grown leaves out the same arms as before.
    editing.leave_out(engine, incoming.left_out + engine.edits.left_out * (not known.any()))
    editing.revise(engine)
    return _count(rows)


def _from_the_user(
    engine: Engine, history: Any, random: bool, warn: Callable[[str], None]
) -> _Incoming:
    rows, arms = engine.feedback.history_rows(engine.log, history, random), engine.settings.arms
    if not isinstance(history, Replay | JointSource):
        return _Incoming(rows, 0)
    if pair := look_alike(history.arms, arms):
        warn(_LOOK_ALIKE.format(*pair))
    return _Incoming(rows, sum(arm not in arms.positions for arm in history.arms))


def _from_a_study(
    engine: Engine, carried: Carried, origins: Origins, warn: Callable[[str], None]
) -> _Incoming:
    """Act on what a study, or its export, says of its values."""
    feedback, log, origins = engine.feedback, engine.log, origins.only(carried.places)
    rows = origins.attached(carried.rows)
    for at in np.flatnonzero(feedback.at_ends(log, rows) < origins.capped)[:1].tolist():
        raise InputError(_CAPPED.format(feedback.named(log, rows.only([at]))[1]))
    if carried.unlisted:
        warn(_NO_CASE.format(len(carried.unlisted), f"{carried.unlisted[0]!r:.80}"))
    if origins.spare.any():
        warn(_SPARE.format(origins.spare.sum()))
    places, arms, _ = feedback.entries(log, rows)
    refused = tuple(np.unique(arms[origins.refused[places] > 0]).tolist())
    left_out = max(int(origins.arms.max(initial=0)) - feedback.count_arms(log, rows), 0)
    return _Incoming(rows.only(origins.spare == 0), left_out, refused)


def _known(state: State, rows: Rows, again: bool) -> Mask:
    """Return the rows that the study has already. With `again`, only a fixed cell can be known."""
    engine, known = state.engine, np.zeros(rows.size, bool)
    if not again:
        known = same_origin(rows, held := state.traced_rows())
        if not engine.log.by_cell:
            return known | same_values(rows, held)
        known |= same_gaps(rows, held)
    if again and not engine.log.single_valued:
        return known
    return known | _known_cells(engine, rows, known)


def _count(rows: Rows) -> int:
    return int(np.maximum(rows.source.counts, 1)[~np.isnan(rows.values)].sum())


def _known_cells(engine: Engine, rows: Rows, skipped: Mask) -> Mask:
    """Return the cells that the study has, and refuse those that it has with another value."""
    metrics = zip(engine.logs, rows.by_metric(), strict=False)
    for (log, open_round), own in reversed([*metrics]):  # The first metric has the last word.
        known = log.known_values(own, open_round)
        for at in np.flatnonzero((np.abs(known - own.values) > 0) & ~skipped)[:1].tolist():
            _, words = engine.feedback.named(log, own.only([at]))
            cure = _ONE_VALUE if log.single_valued else _FURTHER_VALUES
            raise InputError(
                f"history gives {words} the value {own.values[at]:g}, and it has {known[at]:g} "
                f"already, so nothing was imported. {cure}"
            )
    return np.asarray(~np.isnan(known))
