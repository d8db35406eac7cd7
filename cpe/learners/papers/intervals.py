"""What the papers' fixed-confidence learners share: one interval per arm, and when to stop."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from cpe.core.arrays import FLOAT_ERROR, Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import as_number
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Goal, Problem, StatefulLearner, least_favourable
from cpe.spaces.derived import lead

DEFAULT_BATCH = 0.01


def checked_batch(batch: float) -> float:
    """Return `batch` as a float, or refuse it."""
    if not 0 <= as_number(batch) <= 1:
        raise InputError(
            "batch is the share of its count that an arm is pulled at once, from 0 (single "
            f"pulls) to 1; got {batch!r}"
        )
    return float(batch)


def widest(arms: Mask, radii: Floats) -> int:
    """Return the first of `arms` with the largest radius."""
    return int(np.where(arms, radii, -1.0).argmax())


class IntervalLearner(StatefulLearner):
    """Pulls until no means within the intervals let a rival beat the leader by the tolerance.

    A subclass only chooses the pulls. The certificate holds whenever all the intervals do,
    so it depends neither on that choice nor on independence across arms.
    """

    goals: ClassVar[tuple[Goal, ...]] = ("confidence",)
    answer: Saved[Mask | None]

    time_power: ClassVar[int] = 2
    """The power of the number of pulls, t, in the radius."""

    def __init__(self, batch: float = DEFAULT_BATCH) -> None:
        self.batch = checked_batch(batch)

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.answer = None
        if problem.delta_spent >= 1:
            raise InputError(
                "earlier learners of this study used up all of delta; start a new study, and "
                "import these measurements"
            )

    def ask(self) -> Ints | None:
        if self.certified:
            return None
        oracle, missing = self.problem.oracle, self.noise.warm_up(self.stats)
        if missing.any():
            return missing

        means, radii = self.stats.means, self.radii(self.stats)
        leader = oracle.argmax(means)
        weights = least_favourable(leader, means, radii)
        rival = oracle.argmax(weights)
        # Where the two differ only on noiseless arms, the rival can lead by rounding alone.
        noisy = (radii - 4 * FLOAT_ERROR * np.abs(means))[rival != leader].sum() > 0
        if noisy and lead(weights, rival, leader) > self.problem.tolerance:
            return self.choose(leader, rival, means, radii)
        self.certified, self.answer = True, leader
        return None

    def retarget(self, tolerance: float) -> bool:
        self.problem = replace(self.problem, tolerance=tolerance)
        self.certified, self.answer = False, None
        return True

    @abstractmethod
    def choose(self, leader: Mask, rival: Mask, means: Floats, radii: Floats) -> Ints:
        """Return the next round, while the empirical best is not certified.

        Args:
            leader: The empirical best decision.
            rival: The best one under the means that suit the leader least.
            means: The empirical means.
            radii: Their radii.
        """

    def step(self, count: int) -> int:
        """Return how often an arm with `count` values is pulled at once."""
        return max(1, int(self.batch * count))

    def pull(self, arm: int) -> Ints:
        """Return a round that pulls only `arm`."""
        pulls = np.zeros(self.problem.oracle.size, np.int64)
        pulls[arm] = self.step(int(self.stats.counts[arm]))
        return pulls

    def radii(self, seen: Stats) -> Floats:
        """Return σ·√(2·ln(4K·t²/δ)/T), which is equation (1) of the paper at σ = ½."""
        problem, counts = self.problem, seen.counts
        log_level = math.log(problem.delta) + math.log1p(-problem.delta_spent)
        log_time = self.time_power * math.log(max(seen.pulls, 1))
        log_odds = math.log(4 * len(counts)) + log_time - log_level
        radii = self.noise.sigmas(seen) * np.sqrt(2 * log_odds / np.maximum(counts, 1))
        return np.where(self.noise.warm_up(seen) > 0, np.inf, radii)

    def best(self, seen: Stats) -> Mask:
        # Values that arrive after the certificate may move the leader, but not the answer.
        return super().best(seen) if self.answer is None else self.answer
