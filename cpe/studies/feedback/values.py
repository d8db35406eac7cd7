"""Which numbers a study accepts as values."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError, MeasurementError
from cpe.core.labels import Arms, as_number
from cpe.core.objective import Objective
from cpe.noise import Bounded, Estimated, Noise
from cpe.noise.base import checked_binding, range_ends
from cpe.studies.engine.rows import Rows

_LARGEST, _LARGEST_SCORE = 1e140, 1e145
"""Beyond these, sums of squared values could overflow."""


class Admitted(NamedTuple):
    """The outcome of `Feedback.admit`.

    Attributes:
        rows: The rows with their values, which are NaN where they were refused or empty. `lost`
            marks the empty ones.
        error: The error for the first that was refused.
        raw: The arm and the number as given of each single value, for `Engine.note_refusals`.
    """

    rows: Rows
    error: MeasurementError | None
    raw: tuple[Ints, Floats]


class ValueRange:
    """The values that the noise model allows, and that arithmetic can handle.

    Attributes:
        arms: What the model describes: the arms, or one entry for a total.
        noise: The model over those, in the user's units.
        clips: Whether values outside the range are capped.
    """

    def __init__(self, noise: Noise | None, arms: Arms, objective: Objective) -> None:
        noise = Estimated() if noise is None else noise
        if not isinstance(noise, Noise):
            raise InputError(
                f"noise must be cpe.Bounded(low, high), cpe.Gaussian(sigma) or cpe.Estimated(); "
                f"got {noise!r}"
            )
        self.arms, self.noise, self._objective = arms, checked_binding(noise, arms), objective
        self.clips = isinstance(noise, Bounded) and noise.clip
        heaviest = float(np.abs(objective.weights).max(initial=1))
        self._largest = min(_LARGEST, _LARGEST_SCORE / heaviest)

    def admit(self, arms: Ints, values: Floats) -> Floats:
        """Return `values` as they enter the study, with NaN for those that cannot."""
        admitted = self.noise.admit(arms, values)
        admitted[np.abs(admitted) > self._largest] = np.nan
        return admitted

    def ends(self, arm: int) -> tuple[float, float]:
        """Return the ends between which `admit` takes a value of `arm` as it is."""
        low, high = self.noise.limits(arm)
        return max(low, -self._largest), min(high, self._largest)

    def at_ends(self, arms: Ints, values: Floats) -> Mask:
        """Return the values that lie at an end of the range, as a capped one does."""
        low, high = range_ends(self.noise, len(self.arms))
        return np.asarray((values == low[arms]) | (values == high[arms]))

    def refusal(self, arm: int, value: Any, subject: str | None = None) -> str:
        """Say why `admit` refused `value`, which `subject`, or else the arm, gave."""
        value = value.item() if isinstance(value, np.generic) else value
        size = abs(as_number(value))
        expected = self.noise.expects(arm) if size < math.inf else "a finite number"
        if self._largest < size < math.inf:
            expected = f"a size below {self._largest:g} (rescale)"
        if hasattr(value, "keys"):
            expected += ". For a dict of metrics, give noise= a model for each, and objective="
        return f"{subject or f'arm {self.arms[arm]!r}'} gave {value!r}; expected {expected}"

    def worst(self, arm: int) -> float:
        """Return the end of an arm's range that is worse for the objective."""
        if math.isinf(worst := float(self.worst_ends[arm])):
            raise InputError("only a study with noise=cpe.Bounded(low, high) has a worst value")
        return worst

    @cached_property
    def worst_ends(self) -> Floats:
        """The worse end of every arm's range, which is infinite if there is no range."""
        negated = self._objective.weights[: len(self.arms)] < 0
        return self.noise.confine(np.where(negated != self._objective.minimize, np.inf, -np.inf))
