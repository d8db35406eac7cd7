"""An engine as plain data, in two parts.

The *round* is part of the file format. The *cache* only saves work: a release that cannot use
it counts the measurements again, and starts a fresh learner on the unspent part of delta.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from cpe.stats import Stats
from cpe.studies.dispatch.leases import Desk, Holder, Lease
from cpe.studies.engine.adapter import Adapter, Idle
from cpe.studies.engine.machine import Engine
from cpe.studies.engine.rounds import Round
from cpe.studies.engine.trace import Trace
from cpe.studies.storage import codec

_CACHE_VERSION = 1
_ROUND_FIELDS = ("asked", "finished", "charged", "allotted", "rounds", "oracle_calls")


def dump_round(engine: Engine) -> dict[str, Any]:
    """Describe the open round, and what led up to it."""
    plan = engine.inbox.round
    arms = np.flatnonzero(plan.counts)
    return {
        "first": plan.first,
        "arms": tuple(arms.tolist()),
        "counts": tuple(plan.counts[arms].tolist()),
        "answer": None if engine.answer is None else tuple(np.flatnonzero(engine.answer).tolist()),
        **{name: getattr(engine, name) for name in _ROUND_FIELDS},
    }


def load_round(engine: Engine, stored: Mapping[str, Any]) -> None:
    """Put a new engine at the start of the stored round."""
    for name in _ROUND_FIELDS:
        setattr(engine, name, stored[name])
    if stored["answer"] is not None:
        engine.answer = np.isin(np.arange(engine.settings.oracle.size), stored["answer"])
    counts = np.zeros(len(engine.settings.arms), np.int64)
    counts[list(stored["arms"])] = stored["counts"]
    engine.open(Round(stored["first"], counts))


def dump_desk(desk: Desk) -> dict[str, Any]:
    """Describe the requests that have gone out."""
    return {"cursor": desk.cursor, "next_retry": desk.next_retry, "leases": tuple(desk.leases)}


def load_desk(desk: Desk, stored: Mapping[str, Any]) -> None:
    """Make `desk` what `dump_desk` described."""
    desk.cursor, desk.next_retry = stored["cursor"], stored["next_retry"]
    desk.leases = [
        Lease(start, stop, holder and Holder(*holder), expires)
        for start, stop, holder, expires in stored["leases"]
    ]


def dump_cache(engine: Engine, adapter: Adapter, measurements: int) -> dict[str, Any]:
    """Describe an engine that has just opened a round, after that many measurements."""
    learner = adapter.learner
    return {
        "version": _CACHE_VERSION,
        "measurements": measurements,
        "totals": vars(engine.totals),
        "imported": engine.imported,
        "monitor": engine.monitor.state(),
        "trace": (tuple(engine.trace.settled()), engine.trace.last),
        "learner": {
            "idle": isinstance(learner, Idle),
            "version": learner.state_version,
            "started_with": (adapter.problem.budget, adapter.problem.delta_spent),
            "steps": adapter.steps,
            "stats": vars(learner.stats),
            "certified": bool(learner.certified),
            "delta_spent": float(learner.delta_spent),
            "state": learner.state(),
        },
    }


def load_cache(engine: Engine, cache: Mapping[str, Any]) -> int:
    """Restore the statistics, and return how many measurements they cover."""
    if cache["version"] != _CACHE_VERSION:
        raise ValueError("another release wrote the cache")
    engine.totals, engine.imported = Stats(**cache["totals"]), cache["imported"]
    engine.monitor.restore(cache["monitor"])
    points, last = cache["trace"]
    engine.trace = Trace(list(points), [], last)
    return int(cache["measurements"])


def load_adapter(
    engine: Engine,
    stored: Mapping[str, Any],
    earlier: Engine | None,
    steps_after: Callable[[int], Iterable[tuple[Any, Any]]],
) -> Adapter:
    """Return the stored learner, from its state or by replaying its rounds, or raise.

    Args:
        engine: The engine, with its round.
        stored: The cache's entry for the learner.
        earlier: This process's engine at an earlier revision, whose learner may only lag.
        steps_after: Gives the packed arguments of `Adapter.step` since a revision.
    """
    settings, born = engine.settings, engine.revision - stored["steps"]
    template = Idle() if stored["idle"] else settings.learner
    if stored["version"] != template.state_version:
        raise ValueError("another release wrote the learner's state")
    adapter = earlier.adapter if earlier and stored["state"] is None else None
    if not (earlier and adapter and adapter.steps and earlier.revision - adapter.steps == born):
        adapter = Adapter(settings, template, *stored["started_with"])
    learner = adapter.learner
    if stored["state"] is None:
        counts = None
        for told, absorbed in steps_after(born + adapter.steps):
            counts = adapter.step(codec.unpack(told), codec.unpack(absorbed))
        planned = np.where(settings.oracle.shown, engine.inbox.round.counts, 0)
        same = engine.finished if counts is None else np.array_equal(counts, planned)
        if not same or adapter.steps != stored["steps"]:
            raise ValueError("the learner does not repeat its rounds")
    else:
        expected = _outline(stored["state"])
        learner.stats, adapter.steps = Stats(**stored["stats"]), stored["steps"]
        learner.certified, learner.delta_spent = stored["certified"], stored["delta_spent"]
        learner.restore(stored["state"])
        if _outline(learner.state()) != expected:
            raise ValueError("the learner keeps other state now")
    return adapter


def _outline(state: Any) -> Any:
    """Return the names in a state, at every depth."""
    if not isinstance(state, Mapping):
        return None
    return {name: _outline(part) for name, part in state.items()}
