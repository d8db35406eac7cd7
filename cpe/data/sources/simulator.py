"""Draws around known means."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import Arms, ByArm
from cpe.data.sources.base import Source


class Simulator(Source):
    """Draws around known means. Build one with `gaussian` or `bernoulli`.

    Attributes:
        sigma: Each arm's standard deviation by label, or None for draws of 0 and 1.

    Examples:
        >>> coins = Simulator.bernoulli({"fair": 0.5, "trick": 1.0}, seed=0)
        >>> coins.sample("trick", 3)
        array([1., 1., 1.])
    """

    def __init__(self, means: Any, sigma: Any, seed: int | None = None) -> None:
        if hasattr(means, "items"):
            arms = Arms(arm for arm, _ in means.items())
        else:
            arms = Arms(range(len(means) if hasattr(means, "__len__") else 0))
        super().__init__(arms, arms.vector(means, "means"), seed)
        self.sigma = None if sigma is None else ByArm(arms, arms.spread(sigma, "sigma"))
        if self.sigma is None:
            _require(self.means, 1, "a Bernoulli mean must be from 0 to 1")
        else:
            _require(self.sigma, np.inf, "sigma must be at least 0")

    @classmethod
    def gaussian(cls, means: Any, sigma: Any, seed: int | None = None) -> Self:
        """Return a source of normal values.

        Args:
            means: A mapping by label. A sequence stands for the arms 0, 1, 2 and so on.
            sigma: The standard deviation, or a mapping with one for each arm.
            seed: Makes the draws repeatable. The `seed` of a study takes its place.
        """
        if sigma is None:
            raise InputError("sigma must be a finite number, or one per arm; got None")
        return cls(means, sigma, seed)

    @classmethod
    def bernoulli(cls, means: Any, seed: int | None = None) -> Self:
        """Return a source of zeros and ones. The arguments are those of `gaussian`."""
        return cls(means, None, seed)

    def _totals(self, arms: Ints, n: int, rng: np.random.Generator) -> Floats:
        if self.sigma is None or np.ptp(self.sigma.array):
            return super()._totals(arms, n, rng)
        return np.asarray(rng.normal(self.means.array[arms].sum(), self.sigma.array[0], n))

    def _shocks(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.random(n) if self.sigma is None else rng.standard_normal(n)

    def _values(self, arms: Ints, shocks: Floats) -> Floats:
        means: Floats = self.means.array[arms]
        if self.sigma is None:
            return (shocks < means).astype(float)
        return np.asarray(means + self.sigma.array[arms] * shocks)


def _require(values: ByArm, most: float, rule: str) -> None:
    wrong = (values.array < 0) | (values.array > most)
    if wrong.any():
        at = int(np.argmax(wrong))
        raise InputError(f"{rule}; got {values.array[at]:g} for arm {values.arms[at]!r}")
