"""An engine's state as plain data, and the engine again from that data.

The state comes in two parts. The `snapshot` is part of the file format. The `cache` only saves
work: without it, the values are counted again, and a fresh learner takes over.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core import state
from cpe.core.arrays import Ints, Mask
from cpe.studies.engine.adapter import Adapter, Step, answer_of
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rounds import RoundPlan
from cpe.studies.engine.rows import Rows
from cpe.studies.engine.trace import Trace
from cpe.studies.settings import Settings

CACHE_VERSION = 2


def moving_parts(engine: Engine) -> dict[str, Any]:
    """Return the entries of `snapshot` that an ask or a tell can change."""
    return {
        "revision": engine.revision,
        "budget": engine.budget,
        "refused": engine.refused,
        "edits": engine.edits.count,
    }


def take_moving_parts(engine: Engine, parts: Mapping[str, Any]) -> None:
    """Take over the `moving_parts` of an engine at the same revision and edits."""
    engine.refused = parts["refused"]
    if parts["budget"] != engine.budget:
        engine.set_budget(parts["budget"])


def snapshot(engine: Engine) -> dict[str, Any]:
    """Return all the state that cannot be recounted from the measurements."""
    plan, answer = engine.open_round.plan, engine.answer
    targets = np.flatnonzero(plan.counts)
    return moving_parts(engine) | {
        "delta_spent": engine.delta_spent,
        "engine": state.snapshot(engine),
        "round": {
            "first": plan.first,
            "arms": tuple(targets.tolist()),
            "counts": tuple(plan.counts[targets].tolist()),
            "cases": plan.cases,
            "ordering": state.snapshot(engine.log.ordering),
            "answer": answer and (tuple(map(_positions, answer.decisions)), answer.verdict),
        },
    }


def restored(
    settings: Settings, stored: Mapping[str, Any], decisions: list[Ints], like: Settings
) -> Engine:
    """Return an engine at the start of a snapshot's round. `restore_log` or `recall` comes next.

    Args:
        settings: Those that the study began with.
        stored: The snapshot.
        decisions: The numbered whole decisions.
        like: The settings of an earlier engine. If it dropped the same arms, that saves solves.
    """
    engine, plan = state.restore(Engine(settings), stored["engine"]), stored["round"]
    engine.revision, engine.delta_spent = stored["revision"], stored["delta_spent"]
    engine.refused, engine.budget = stored["refused"], stored["budget"]
    if like.dropped and like.dropped == engine.edits.dropped:
        engine.settings = like
    engine.apply_edits()
    if plan["answer"] is not None:
        named, verdict = plan["answer"]
        engine.answer = answer_of(map(settings.mask, named), len(settings.arms), verdict)
    if plan["ordering"] is not None:
        engine.log.ordering = state.restore(engine.log.ordering, plan["ordering"])
        engine.logs.share_ordering()
    engine.log.number(decisions)
    counts = np.zeros(len(engine.log.prices), np.int64)
    counts[list(plan["arms"])] = plan["counts"]
    engine.open(RoundPlan(plan["first"], counts, plan["cases"]))
    return engine


def cache(engine: Engine) -> dict[str, Any]:
    """Return the log and the learner as plain data, just after `advancing.advance`."""
    assert engine.adapter is not None
    return {
        "version": CACHE_VERSION,
        "trace": tuple(engine.trace),
        "learner": engine.adapter.snapshot(),
        "logs": tuple(log.snapshot() for log in engine.logs.each),
    }


def restore_log(engine: Engine, cached: Mapping[str, Any]) -> None:
    """Take the log from a `cache`, or raise."""
    if cached["version"] != CACHE_VERSION:
        raise ValueError("another release wrote the cache")
    for log, saved in zip(engine.logs.each, cached["logs"], strict=True):
        log.restore(saved)
    engine.trace = Trace(*cached["trace"])


def restore_learner(
    engine: Engine,
    cached: Mapping[str, Any],
    earlier: Engine | None,
    steps_after: Callable[[int], Iterable[Step]],
) -> None:
    """Take the learner from a `cache`, by its state or by replaying its rounds, or raise.

    Args:
        engine: The engine, whose log is restored.
        cached: The cache.
        earlier: This process's engine at an earlier revision, whose learner may only lag.
        steps_after: Gives the arguments of `Adapter.step` since a revision.
    """
    stored = cached["learner"]
    born, stateless = engine.revision - stored["steps"], stored["state"] is None
    adapter = earlier.adapter if earlier and stateless else None
    if not (earlier and adapter and adapter.steps and earlier.revision - adapter.steps == born):
        adapter = Adapter.restored(engine.learner_settings, stored, engine.log.learner_lists())
    if stateless:
        planned = np.where(engine.settings.oracle.shown, engine.open_round.plan.counts, 0)
        steps = steps_after(born + adapter.steps)
        adapter.replay(steps, stored["steps"], planned if engine.asked else None)
    engine.adapter = adapter


def recall(engine: Engine, rows: Rows) -> None:
    """Count all stored values again. Those of closed rounds count in their requests' order."""
    closed = (rows.pulls > 0) & (rows.pulls < engine.open_round.plan.first)
    if closed.any():
        order = np.flatnonzero(closed)[np.argsort(rows.pulls[closed], kind="stable")]
        engine.logs.recall(rows.only(order), engine.edits.restart == "replay")
    engine.record(rows.only(~closed))


def note_lost_learner(engine: Engine) -> None:
    """Record that a stored learner is missing, unless it was meant to go or is not needed."""
    if engine.revision and not (engine.edits.restart or engine.finished):
        engine.edits = replace(engine.edits.noted("restart"), restart="absorb")


def _positions(arms: Mask) -> tuple[int, ...]:
    return tuple(np.flatnonzero(arms).tolist())
