"""Checking a user's arguments, alone and together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.core.objective import Objective
from cpe.core.stats import Stats
from cpe.learners.base import Goal
from cpe.learners.feedback import Feedback
from cpe.noise import ArmNoise, Bounded, Estimated, Noise
from cpe.noise.base import checked_binding
from cpe.spaces.oracle import Oracle
from cpe.studies.settings.algorithms import choose_learner
from cpe.studies.settings.candidates import as_space
from cpe.studies.settings.checked import SETTINGS, Settings

NOISE_NEEDED = (
    "a guarantee needs noise=. Pass cpe.Bounded(low, high) if the values have a known range, "
    "cpe.Gaussian(sigma) if their spread is known, or cpe.Estimated() if neither is (the guarantee "
    "is then approximate). For the best answer with no guarantee, pass budget= alone"
)
_LARGEST_OFFSETS = 1e12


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
    oracle, goal = Oracle(space), goal or goal_of(given)
    arms = oracle.arms
    checked = {
        each.attribute: each.check(given.get(name, each.default), arms)
        for name, each in SETTINGS.items()
    }
    kind = checked["feedback"] = _kind(checked["feedback"], checked["lists"])
    objective = Objective.of(arms, checked["weights"], checked["offsets"], checked["minimize"])
    if kind == "total" and (objective.weights != 1).any():
        raise InputError(
            "weights= needs each arm's own value, which a total does not reveal; use "
            'feedback="decision", or offsets= alone'
        )
    checked["minimize"] = objective.minimize
    checked["learner"] = choose_learner(checked["learner"], goal, kind)
    settings = Settings(
        space=space,
        candidates=candidates,
        oracle=oracle.reduced(exactly),
        goal=goal,
        arm_noise=_bound(checked["noise"], arms, kind),
        objective=objective,
        **checked,
    )
    if kind == "total":
        _check_offsets(objective.offsets, settings.arm_noise)
    if candidates is not None and settings.whole:
        raise InputError("a dict of candidates is measured one at a time; leave feedback= out")
    if settings.budget is None:
        return settings
    return replace(settings, budget=settings.checked_budget(settings.budget))


def _kind(feedback: Any, cases: Any) -> Feedback:
    kinds: dict[str, Feedback] = {"arm": "arm", "decision": "decision", "total": "total"}
    if not (isinstance(feedback, str) and feedback in kinds):
        raise InputError(f'feedback must be "arm", "decision" or "total"; got {feedback!r}')
    if cases is not None and feedback != "arm":
        raise InputError(
            f"cases= measures one arm on one case, and cannot go with feedback={feedback!r}; let "
            "the function that measures a decision draw a case at random"
        )
    return kinds[feedback] if cases is None else "cases"


def _bound(noise: Noise | None, arms: Arms, kind: Feedback) -> ArmNoise:
    noise = Estimated() if noise is None else noise
    if not isinstance(noise, Noise):
        raise InputError(
            f"noise must be cpe.Bounded(low, high), cpe.Gaussian(sigma) or cpe.Estimated(); "
            f"got {noise!r}"
        )
    if kind == "cases" and not (isinstance(noise, Bounded) or noise.approximate):
        raise InputError(
            f"{type(noise).__name__} describes fresh draws, and says nothing of a list of cases. "
            "With cases=, pass cpe.Bounded(low, high) for a proof, or cpe.Estimated()"
        )
    if kind == "total" and any(hasattr(part, "items") for part in vars(noise).values()):
        raise InputError(
            'with feedback="total", noise describes the total; give single numbers, not one for '
            "each arm"
        )
    return checked_binding(noise, Arms(["total"]) if kind == "total" else arms)


def _check_offsets(offsets: Floats, noise: ArmNoise) -> None:
    """Refuse offsets that would round a total's noise away, since they are fitted with it."""
    size, sigma = np.abs(offsets).sum(), noise.sigmas(Stats.empty(1))[0]
    if size > _LARGEST_OFFSETS * sigma > 0:
        raise InputError(
            f'with feedback="total", the offsets may add up to {_LARGEST_OFFSETS:g} times the '
            f"noise of {sigma:g}; got {size:g}. To forbid an arm, leave it out of the space"
        )
