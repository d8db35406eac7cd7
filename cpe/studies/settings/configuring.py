"""Checking a user's arguments, alone and together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.core.objective import Objective
from cpe.learners.base import Goal
from cpe.spaces.oracle import Oracle
from cpe.studies.feedback import feedback_for
from cpe.studies.settings.algorithms import choose_learner
from cpe.studies.settings.candidates import as_space
from cpe.studies.settings.checked import SETTINGS, Settings

NOISE_NEEDED = (
    "a guarantee needs noise=. Pass cpe.Bounded(low, high) if the values have a known range, "
    "cpe.Gaussian(sigma) if their spread is known, or cpe.Estimated() if neither is (the guarantee "
    "is then approximate). For the best answer with no guarantee, pass budget= alone"
)


def settings_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a function's arguments that are settings."""
    return {name: value for name, value in arguments.items() if name in SETTINGS}


def goal_of(given: Mapping[str, Any]) -> Goal:
    """Return what some settings ask for: a budget alone is a fixed budget."""
    guarantee = given.get("delta") is not None or given.get("tolerance") is not None
    return "confidence" if guarantee or given.get("budget") is None else "budget"


def configure(
    space: Any, *, goal: Goal | None = None, exactly: bool = False, **given: Any
) -> Settings:
    """Check the settings that `Study` documents, and fill in their defaults.

    Args:
        space: A space, or candidates.
        goal: The goal of a stored study. By default it follows from the settings.
        exactly: Spare no effort to find the arms on which decisions differ.
        **given: The settings.
    """
    assert given.keys() <= SETTINGS.keys()
    space, candidates = as_space(space)
    is_new = goal is None
    oracle, goal = Oracle(space), goal or goal_of(given)
    arms = oracle.arms
    checked = {
        each.attribute: each.check(given.get(name, each.default), arms)
        for name, each in SETTINGS.items()
    }
    objective = Objective.of(arms, checked["weights"], checked["offsets"], checked["minimize"])
    feedback = checked["feedback"] = feedback_for(
        checked["feedback"], checked["lists"], space, checked["noise"], objective
    )
    checked["minimize"] = objective.minimize
    checked["learner"] = choose_learner(checked["learner"], goal, feedback.name)
    settings = Settings(
        space=space,
        candidates=candidates,
        oracle=oracle.reduced(exactly),
        goal=goal,
        objective=objective,
        **checked,
    )
    if candidates is not None and not feedback.takes_candidates:
        raise InputError("a dict of candidates is measured one at a time; leave feedback= out")
    if is_new:
        _refuse_an_empty_answer(settings)
    if settings.budget is None:
        return settings
    return replace(settings, budget=settings.checked_budget(settings.budget))


def _refuse_an_empty_answer(settings: Settings) -> None:
    """Refuse a search in which the range of the values shows that to choose nothing is best."""
    oracle = settings.oracle
    if not settings.feedback.reveals_arms or not oracle.size or oracle.always.any():
        return
    far = np.full(len(settings.arms), np.inf)
    ends = np.array([settings.arm_noise.confine(end) for end in (-far, far)])
    with np.errstate(invalid="ignore"):
        may_gain = settings.objective.scores(ends)[:, oracle.shown] > 0
    if not may_gain.any() and oracle.contains(np.zeros(oracle.size, bool)):
        raise InputError(
            "by the range of the values no arm can improve the total, so the best decision is the "
            "one with no arm. Use a space that requires some, such as a matching with largest=True "
            "or perfect=True"
        )
