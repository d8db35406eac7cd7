"""What a comparison knows and its learners do not: the true means, and what follows from them."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from cpe.analysis.information import LowerBound, lower_bound
from cpe.analysis.simplicity.ratios import ROUNDING
from cpe.arrays import Floats
from cpe.data.sources import Replay, Simulator
from cpe.errors import InputError
from cpe.labels import Decision, name_some
from cpe.noise import Bounded, Gaussian
from cpe.stats import Stats
from cpe.studies.settings import Settings


class Truth:
    """Judges answers, by a source's true means.

    Attributes:
        notes: Caveats for the comparison.
    """

    def __init__(self, settings: Settings, source: Any) -> None:
        self._settings = settings
        self.notes: list[str] = []
        means, self._sigmas = self._moments(source)
        self._weights = -means if settings.minimize else means
        self._best = settings.oracle.whole(
            settings.oracle.argmax(self._weights[settings.oracle.shown])
        )

    def gap(self, decision: Decision | None) -> float:
        """Return how far a decision is from the best total; infinite for no answer."""
        return math.inf if decision is None else max(math.fsum(self._losses(decision)), 0.0)

    def wrong(self, decision: Decision | None, tolerance: float) -> bool:
        """Whether a decision misses the best total by more than the tolerance and rounding."""
        rounding = 0.0 if decision is None else ROUNDING * np.abs(self._losses(decision)).sum()
        return bool(self.gap(decision) > tolerance + rounding)

    def least_pulls(self, delta: float) -> float | None:
        """Return the lower bound for Gaussian noise of the source's spread, if that is known."""
        if self._floor is None:
            return None
        divergence = (1 - 2 * delta) * (math.log1p(-delta) - math.log(delta))
        return self._floor.characteristic_time * divergence if delta < 0.5 else 0.0

    @cached_property
    def _floor(self) -> LowerBound | None:
        if self._sigmas is None:
            return None
        space, delta = self._settings.oracle.space, self._settings.delta
        floor = lower_bound(space, self._weights, self._sigmas, delta)
        if not floor.converged:
            self.notes.append("The lower bound ran out of time, so the ratios may be too high.")
        return floor

    def _losses(self, decision: Decision) -> Floats:
        differ = self._settings.arms.mask(decision) != self._best
        return np.asarray(np.where(self._best, self._weights, -self._weights)[differ])

    def _moments(self, source: Any) -> tuple[Floats, Floats | None]:
        """Return each arm's mean and standard deviation, as the learners meet them."""
        settings, arms, noise = self._settings, self._settings.arms, self._settings.noise
        if not hasattr(getattr(source, "means", None), "items"):
            raise InputError(
                "source must know its true means, as cpe.Simulator and cpe.Replay do: a mapping "
                f"by arm named .means; got {type(source).__name__}"
            )
        needed = arms.pick(settings.oracle.shown | settings.oracle.always)
        if missing := [arm for arm in needed if arm not in source.means]:
            raise InputError(
                f"the source has no mean for {name_some(missing)}; its arms are "
                f"{name_some(arm for arm, _ in source.means.items())}"
            )

        def by_arm(values: Any) -> Floats:
            return arms.vector([values.get(arm, 0.0) for arm in arms], "the source's means")

        clipped = isinstance(noise, Bounded) and noise.clip
        if isinstance(source, Replay):
            logged = source.values
            logs = [logged.get(arm, np.zeros(1)) for arm in arms]
            if clipped:
                logs = [log.clip(*settings.gate.limits(at)) for at, log in enumerate(logs)]
            return np.array([log.mean() for log in logs]), np.array([log.std() for log in logs])
        if clipped:
            self.notes.append("Values were capped, but answers are judged by the uncapped means.")
        means = by_arm(source.means)
        if isinstance(source, Simulator):
            coins = source.sigma is None
            return means, np.sqrt(means * (1 - means)) if coins else by_arm(source.sigma)
        if isinstance(noise, Gaussian):
            return means, settings.gate.sigmas(Stats.empty(len(arms)))
        return means, None
