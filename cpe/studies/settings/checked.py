"""A study's settings, and the values that they admit."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number
from cpe.core.objective import Objective
from cpe.learners.base import Goal, Learner
from cpe.learners.feedback import Feedback
from cpe.noise import ArmNoise, Noise
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.studies.settings.dropping import Without
from cpe.studies.settings.lists import Lists

_LARGEST, _LARGEST_SCORE = 1e140, 1e145
"""Beyond these, sums of squared values could overflow."""


@dataclass(frozen=True, eq=False)
class Settings:
    """What a study was asked to do. `configure` builds one from a user's arguments.

    Attributes:
        space: The space as it was given.
        oracle: Its decisions without the dropped arms, showing only the arms on which they differ.
        learner: The learner, not started. Each attempt runs a copy.
        arm_noise: The noise model over all arms in the user's units, which admits values. For
            totals it has one entry.
        costs: The price of a pull of each arm.
        priced: Whether the user gave those prices.
        dropped: The positions of the arms that the study does without.
        kept_share: The part of the arms that still matter after that.
    """

    space: DecisionSpace
    oracle: Oracle
    goal: Goal
    feedback: Feedback
    lists: Lists | None
    noise: Noise | None
    arm_noise: ArmNoise
    objective: Objective
    delta: float
    tolerance: float
    budget: float | None
    costs: Floats
    priced: bool
    learner: Learner
    seed: int | None
    expire_after: float | None
    dropped: tuple[int, ...] = ()
    kept_share: float = 1.0

    @cached_property
    def arms(self) -> Arms:
        """All the space's arms."""
        return Arms(self.space.arms)

    @property
    def minimize(self) -> bool:
        """Whether the lowest value is sought."""
        return self.objective.minimize

    @property
    def whole(self) -> bool:
        """Whether a pull measures a whole decision."""
        return self.feedback in ("decision", "total")

    def without(self, dropped: tuple[int, ...]) -> Settings:
        """Return the settings for the decisions that hold none of those arms."""
        if dropped == self.dropped:
            return self
        oracle = Oracle(Without(self.space, self.mask(dropped))).reduced()
        kept = self.kept_share * min(max(oracle.size, 1) / max(self.oracle.size, 1), 1.0)
        return replace(self, oracle=oracle, dropped=dropped, kept_share=kept)

    def mask(self, positions: Any) -> Mask:
        """Return the mask of some arms' positions."""
        mask = np.zeros(len(self.arms), bool)
        mask[np.asarray(positions, np.int64)] = True
        return mask

    def admit(self, arms: Ints, values: Floats) -> Floats:
        """Return `values` as they enter the study, with NaN for those that cannot."""
        admitted = self.arm_noise.admit(arms, values)
        admitted[np.abs(admitted) > self._largest] = np.nan
        return admitted

    def plain_range(self, arm: int) -> tuple[float, float]:
        """Return the ends between which `admit` takes a value of `arm` as it is."""
        low, high = self.arm_noise.limits(arm)
        return max(low, -self._largest), min(high, self._largest)

    def refusal(self, arm: int, value: Any, subject: str | None = None) -> str:
        """Say why `admit` refused `value`, which `subject`, or else the arm, gave."""
        value = value.item() if isinstance(value, np.generic) else value
        size = abs(as_number(value))
        expected = self.arm_noise.expects(arm) if size < math.inf else "a finite number"
        if self._largest < size < math.inf:
            expected = f"a size below {self._largest:g} (rescale)"
        return f"{subject or f'arm {self.arms[arm]!r}'} gave {value!r}; expected {expected}"

    def worst_value(self, subject: Any) -> Any:
        """Return the worse end of the range of an arm, a total, or each arm of a decision."""
        if self.feedback == "decision":
            return {arm: self._worst(self.arms.position(arm)) for arm in subject}
        return self._worst(None if self.whole else self.arms.position(subject))

    def checked_budget(self, budget: Any) -> float:
        """Return `budget` as a number, if it pays for one pull of each arm that matters."""
        least, number = float(self.costs[self.oracle.shown].sum()), as_number(budget)
        reason = (
            f", for one pull of each of the {self.oracle.size:,} arms on which decisions differ"
        )
        if self.whole:
            least, reason = float(self.costs.min(initial=1.0)), ""
        if not least * (1 - 1e-12) <= number < math.inf:
            raise InputError(
                f"budget must be a finite number of at least {least:.15g}{reason}; got {budget!r}"
            )
        return number if self.priced else int(number)

    def _worst(self, arm: int | None) -> float:
        negated = arm is not None and self.objective.weights[arm] < 0
        worst = self.arm_noise.limits(arm or 0)[bool(self.minimize != negated)]
        if math.isinf(worst):
            raise InputError(
                "a time-out counts as the worst value, and only a study with "
                "noise=cpe.Bounded(low, high) has one"
            )
        return worst

    @cached_property
    def _largest(self) -> float:
        return min(_LARGEST, _LARGEST_SCORE / float(np.abs(self.objective.weights).max(initial=1)))
