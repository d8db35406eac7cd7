"""A study's settings, checked, and the translation between users' values and the engine's."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cpe.arguments import checked_seed
from cpe.arrays import Floats, Ints
from cpe.errors import InputError
from cpe.labels import Arms, as_number
from cpe.learners.base import Goal, Learner
from cpe.noise import ArmNoise, Estimated, Noise
from cpe.noise.base import SCALES
from cpe.oracle import Oracle
from cpe.registry import registry
from cpe.space import DecisionSpace

DEFAULT_ALGORITHMS = {"confidence": "verify", "budget": "design"}

_LARGEST = 1e140
"""Beyond this, sums of squared values could overflow."""

_GOALS = {
    "confidence": "fixed confidence (delta= or tolerance=, with noise=)",
    "budget": "a fixed budget (budget= without delta= or tolerance=)",
}

NOISE_NEEDED = (
    "a guarantee needs noise=. Pass cpe.Bounded(low, high) if the values have a known range, "
    "cpe.Gaussian(sigma) if their spread is known, or cpe.Estimated() if neither is (the guarantee "
    "is then approximate). For the best answer with no guarantee, pass budget= alone"
)


@dataclass(frozen=True, eq=False)
class Settings:
    """What a study was asked to do. `configure` builds one from a user's arguments.

    Attributes:
        oracle: The space, showing only the arms on which decisions differ.
        learner: The learner, not started. Each attempt runs a copy.
        gate: The noise model over all arms in the user's units, which admits values.
        costs: The price of a pull of each arm.
        priced: Whether the user gave those prices.
    """

    oracle: Oracle
    goal: Goal
    noise: Noise | None
    gate: ArmNoise
    minimize: bool
    delta: float
    tolerance: float
    budget: float | None
    costs: Floats
    priced: bool
    learner: Learner
    seed: int | None
    expire_after: float | None

    @property
    def arms(self) -> Arms:
        """All the space's arms."""
        return Arms(self.oracle.space.arms)

    def admit(self, arms: Ints, values: Floats) -> Floats:
        """Return `values` as they enter the study, with NaN for those that cannot."""
        admitted = self.gate.admit(arms, values)
        admitted[np.abs(admitted) > _LARGEST] = np.nan
        return admitted

    def plain_range(self, arm: int) -> tuple[float, float]:
        """Return the ends between which `admit` takes a value of `arm` as it is."""
        low, high = self.gate.limits(arm)
        return max(low, -_LARGEST), min(high, _LARGEST)

    def refusal(self, arm: int, value: Any) -> str:
        """Say why `admit` refused `value`."""
        value = value.item() if isinstance(value, np.generic) else value
        size = abs(as_number(value))
        expected = self.gate.expects(arm) if size < math.inf else "a finite number"
        if _LARGEST < size < math.inf:
            expected = f"a size below {_LARGEST:g} (rescale)"
        return f"arm {self.arms[arm]!r} gave {value!r}; expected {expected}"

    def checked_budget(self, budget: Any) -> float:
        """Return `budget` as a number, if it pays for one pull of each arm that matters."""
        least, number = float(self.costs[self.oracle.shown].sum()), as_number(budget)
        if not least * (1 - 1e-12) <= number < math.inf:
            raise InputError(
                f"budget must be a finite number of at least {least:.15g}, for one pull of each of "
                f"the {self.oracle.size:,} arms on which decisions differ; got {budget!r}"
            )
        return number if self.priced else int(number)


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
) -> Settings:
    """Check the arguments that `Study` documents, and fill in their defaults."""
    fixed = budget is not None and delta is None and tolerance is None
    goal: Goal = "budget" if fixed else "confidence"
    if delta is not None and not 0 < as_number(delta) < 1:
        raise InputError(
            f"delta is the chance of a wrong answer, above 0 and below 1, such as 0.05 for 95% "
            f"confidence; got {delta!r}"
        )
    if tolerance is not None and not 0 <= as_number(tolerance) <= SCALES[1]:
        raise InputError(
            f"tolerance must be a number up to {SCALES[1]:g}, and at least 0; got {tolerance!r}"
        )
    if expire_after is not None and not 0 <= as_number(expire_after) < math.inf:
        raise InputError(f"expire_after must be at least 0 seconds, or None; got {expire_after!r}")
    if noise is not None and not isinstance(noise, Noise):
        raise InputError(
            f"noise must be cpe.Bounded(low, high), cpe.Gaussian(sigma) or cpe.Estimated(); "
            f"got {noise!r}"
        )
    if not isinstance(minimize, bool | np.bool_):
        raise InputError(f"minimize must be True or False; got {minimize!r}")
    oracle = Oracle(space).reduced()
    arms = Arms(space.arms)
    settings = Settings(
        oracle=oracle,
        goal=goal,
        noise=noise,
        gate=(noise or Estimated()).bind(arms),
        minimize=bool(minimize),
        delta=0.05 if delta is None else float(delta),
        tolerance=0.0 if tolerance is None else float(tolerance),
        budget=None,
        costs=_prices(arms, costs),
        priced=costs is not None,
        learner=choose_learner(algorithm, goal),
        seed=checked_seed(seed),
        expire_after=None if expire_after is None else float(expire_after),
    )
    return settings if budget is None else replace(settings, budget=settings.checked_budget(budget))


def choose_learner(algorithm: Any, goal: Goal) -> Learner:
    """Return a learner for `goal`, from a name, a class or an instance."""
    if algorithm is None:
        algorithm = DEFAULT_ALGORITHMS[goal]
    found = registry().find("learner", algorithm) if isinstance(algorithm, str) else algorithm
    for offer in _each(found):
        learner = copy.deepcopy(offer) if isinstance(offer, Learner) else _built(offer)
        if goal in learner.goals:
            return learner
    other = "budget" if goal == "confidence" else "confidence"
    name = algorithm if isinstance(algorithm, str) else learner_name(learner)
    raise InputError(f"algorithm {name!r} serves {_GOALS[other]}, not {_GOALS[goal]}")


def learner_name(learner: Learner) -> str:
    """Return the name under which a learner's class is registered, or else the class's own."""
    for name in registry().names("learner"):
        if type(learner) in _each(registry().find("learner", name)):
            return name
    return type(learner).__name__


def _each(found: Any) -> tuple[Any, ...]:
    return found if isinstance(found, tuple) and found else (found,)


def _built(factory: Any) -> Learner:
    try:
        learner = factory()
    except TypeError as error:
        learner = error
    if not isinstance(learner, Learner):
        cause = f" ({learner})" if callable(factory) and isinstance(learner, TypeError) else ""
        raise InputError(
            f"algorithm must be one of {', '.join(registry().names('learner'))}, or a cpe.Learner; "
            f"got {factory!r}{cause}"
        )
    return learner


def _prices(arms: Arms, costs: Any) -> Floats:
    prices = arms.spread(1.0 if costs is None else costs, "costs")
    if (prices <= 0).any():
        at = int(np.argmax(prices <= 0))
        raise InputError(f"costs must be above 0; got {prices[at]:g} for arm {arms[at]!r}")
    return prices
