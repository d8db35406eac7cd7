"""Checking a user's arguments, alone and together."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arguments import checked_seed
from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number
from cpe.core.objective import Objective
from cpe.core.stats import Stats
from cpe.learners.base import Goal
from cpe.learners.feedback import Feedback
from cpe.noise import ArmNoise, Bounded, Estimated, Noise
from cpe.noise.base import SCALES, checked_binding
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.studies.settings.algorithms import choose_learner
from cpe.studies.settings.checked import Settings
from cpe.studies.settings.lists import Lists

NOISE_NEEDED = (
    "a guarantee needs noise=. Pass cpe.Bounded(low, high) if the values have a known range, "
    "cpe.Gaussian(sigma) if their spread is known, or cpe.Estimated() if neither is (the guarantee "
    "is then approximate). For the best answer with no guarantee, pass budget= alone"
)
DEFAULT_DELTA = 0.05
_LARGEST_OFFSETS = 1e12


def configure(
    space: DecisionSpace,
    *,
    noise: Noise | None = None,
    minimize: bool = False,
    delta: float | None = None,
    tolerance: float | None = None,
    budget: float | None = None,
    costs: Any = None,
    algorithm: Any = None,
    seed: int | None = None,
    expire_after: float | None = None,
    cases: Any = None,
    feedback: str = "arm",
    weights: Any = None,
    offsets: Any = None,
    exactly: bool = False,
) -> Settings:
    """Check the arguments that `Study` documents, and fill in their defaults.

    With `exactly`, no effort is spared to find the arms on which decisions differ.
    """
    fixed = budget is not None and delta is None and tolerance is None
    goal: Goal = "budget" if fixed else "confidence"
    if delta is not None and not 0 < as_number(delta) < 1:
        raise InputError(
            f"delta is the chance of a wrong answer, above 0 and below 1, such as 0.05 for 95% "
            f"confidence; got {delta!r}"
        )
    tolerance = 0.0 if tolerance is None else checked_tolerance(tolerance)
    if expire_after is not None and not 0 <= as_number(expire_after) < math.inf:
        raise InputError(f"expire_after must be at least 0 seconds, or None; got {expire_after!r}")
    kind, oracle, arms = _kind(feedback, cases), Oracle(space).reduced(exactly), Arms(space.arms)
    objective = Objective.of(arms, weights, offsets, minimize)
    if kind == "total" and (objective.weights != 1).any():
        raise InputError(
            "weights= needs each arm's own value, which a total does not reveal; use "
            'feedback="decision", or offsets= alone'
        )
    settings = Settings(
        space=space,
        oracle=oracle,
        goal=goal,
        feedback=kind,
        lists=None if cases is None else Lists.of(cases, arms),
        noise=noise,
        arm_noise=_bound(noise, arms, kind),
        objective=objective,
        delta=DEFAULT_DELTA if delta is None else float(delta),
        tolerance=tolerance,
        budget=None,
        costs=_prices(arms, costs),
        priced=costs is not None,
        learner=choose_learner(algorithm, goal, kind),
        seed=checked_seed(seed),
        expire_after=None if expire_after is None else float(expire_after),
    )
    if kind == "total":
        _check_offsets(objective.offsets, settings.arm_noise)
    return settings if budget is None else replace(settings, budget=settings.checked_budget(budget))


def checked_tolerance(tolerance: Any) -> float:
    """Return `tolerance` as a float, or refuse it."""
    if not 0 <= as_number(tolerance) <= SCALES[1]:
        raise InputError(
            f"tolerance must be a number up to {SCALES[1]:g}, and at least 0; got {tolerance!r}"
        )
    return float(tolerance)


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


def _prices(arms: Arms, costs: Any) -> Floats:
    prices = arms.spread(1.0 if costs is None else costs, "costs")
    if (prices <= 0).any():
        at = int(np.argmax(prices <= 0))
        raise InputError(f"costs must be above 0; got {prices[at]:g} for arm {arms[at]!r}")
    return prices
