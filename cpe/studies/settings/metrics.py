"""The settings that say what is asked: the objective, the limits and the question."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.core.labels import Arms, name_some
from cpe.core.objective import Objective
from cpe.questions import Best, Limit, Question
from cpe.studies.feedback.metrics import UNNAMED
from cpe.studies.settings import numbers

_TAKEN = re.compile(r"id|arm\d*|case|origin")


def objective(given: Any, arms: Arms) -> str | Floats | None:
    """Return the name of the metric to optimise, or each arm's known value."""
    if not (given is None or np.iterable(given)):
        raise InputError(
            f"objective must be a metric's name, or a known value for each arm; got {given!r}"
        )
    return given if given is None or isinstance(given, str) else arms.vector(given, "objective")


def store_objective(given: str | Floats | None, arms: Arms) -> Any:
    """Return the objective as plain data."""
    return given or None if isinstance(given, str) else numbers.store(given, arms)


def limits(given: Any, _: Arms) -> dict[str, Limit]:
    """Return the limits by metric."""
    found = {} if given is None else given
    if not (isinstance(found, Mapping) and all(isinstance(one, Limit) for one in found.values())):
        raise InputError(
            "limits must give a cpe.Limit for some metrics, as in "
            f"{{'usd': cpe.Limit(at_most=0.35)}}; got {given!r}"
        )
    return {name: found[name] for name in sorted(found, key=str)}


def question(given: Any, _: Arms) -> Question:
    """Return the question."""
    if not (given is None or isinstance(given, Question)):
        raise InputError(
            f"question must be one from cpe.questions, such as cpe.questions.Ranking(5); "
            f"got {given!r}"
        )
    return Best() if given is None else given


def optimised_by_default(noise: Any, question: Question, limits: Mapping[str, Limit]) -> str | None:
    """Return the objective of a study that gives none: its one metric, unless it has a role."""
    if question.scores():
        return None
    names = list(noise if isinstance(noise, Mapping) else limits or [UNNAMED])
    if limits or len(names) > 1:
        raise InputError(
            f"give objective=: the metric to optimise, such as {names[0]!r}, or a known value for "
            "each arm"
        )
    return next(iter(names), None)


def deciding(optimised: Any, question: Question, limits: Mapping[str, Limit]) -> list[str]:
    """Return the metrics that have a role, with the objective's first."""
    named = [optimised] if isinstance(optimised, str) else []
    return list(dict.fromkeys([*named, *(question.scores() or ()), *limits]))


def noises_by_metric(noise: Any, used: list[str]) -> dict[str, Any]:
    """Return each metric's noise model, given the metrics that have a role. Those come first.

    Stored values follow this order, so it must not depend on the order in which `noise` is written.
    """
    if not isinstance(noise, Mapping):
        noise = dict.fromkeys(used, noise)
    elif not noise:
        raise InputError("noise={} names no metric; give each one's model, or leave noise= out")
    for name in noise:
        if not isinstance(name, str) or (name == UNNAMED and len(noise) > 1):
            raise InputError(f"a metric's name must be text; got {name!r}")
        if _TAKEN.fullmatch(name):
            raise InputError(f"{name!r} is a column of every export; give the metric another name")
    for name in used:
        if name not in noise:
            raise InputError(f"{name!r} is not a metric; noise= has {name_some(noise)}")
    return {name: noise[name] for name in (*used, *sorted(noise))}


def scoring_of(
    name: str, main: Objective, optimised: Any, question: Question, limits: Mapping[str, Limit]
) -> Objective:
    """Return how a metric's total is formed. Its sign says which end of the range is the worst."""
    if isinstance(optimised, str) and name == optimised:
        return main
    limited = name in limits and limits[name].at_most is not None
    minimize = (question.scores() or {}).get(name, limited)
    return replace(main, offsets=np.zeros_like(main.offsets), minimize=minimize)
