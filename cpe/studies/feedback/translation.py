"""Between a study, with all arms in the user's units, and a learner, which maximises scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import Error
from cpe.core.objective import Objective
from cpe.core.stats import Stats
from cpe.learners.base import Learner
from cpe.noise import ArmNoise
from cpe.noise.scaled import scaled
from cpe.spaces.oracle import Oracle

_MOST_EMPTY_ROUNDS = 1000
"""Beyond one for each arm."""


class Translation:
    """Hides the arms on which decisions agree, and applies the objective. This one is for arms."""

    def __init__(self, oracle: Oracle, objective: Objective) -> None:
        self.oracle, self.objective = oracle, objective
        self.shown_objective = objective[oracle.shown]
        self._hides = oracle.size < len(oracle.shown)

    def noise(self, noise: ArmNoise) -> ArmNoise:
        """Return the noise model of the scores, but for their sign."""
        noise, objective = noise[self.oracle.shown], self.shown_objective
        return noise if objective.plain else scaled(noise, objective.weights, objective.offsets)

    def costs(self, costs: Floats, priced: bool) -> tuple[Floats, float]:
        """Return `Problem.costs` and `Problem.base_cost`."""
        return costs[self.oracle.shown], float(costs[self.oracle.always].sum())

    def view(self, stats: Stats) -> Stats:
        """Return statistics by arm as the learner sees them."""
        return self.shown_objective.scored(stats[self.oracle.shown] if self._hides else stats)

    def batch(self, values: Any) -> Stats:
        """Return what the log gives for a round, as the learner is told it."""
        return self.view(values)

    def history(self, values: Any) -> Stats | None:
        """Return what the log gives to absorb, or None if none of it is of use."""
        return self.batch(values)

    def ask(self, learner: Learner) -> Any:
        """Return the learner's next round over all arms, or None if it has finished."""
        size = self.oracle.size
        for _ in range(size + _MOST_EMPTY_ROUNDS):
            asked = learner.ask()
            if asked is None:
                return None
            counts = checked_counts(learner, asked, size)
            if np.count_nonzero(counts):
                return self.widened(counts) if self._hides else counts
            learner.tell(self._empty_batch())
        raise bad_round(
            learner, "no pull, again and again; it must return None when it has finished"
        )

    def _empty_batch(self) -> Stats:
        return Stats.empty(self.oracle.size)

    def widened(self, values: Any) -> Any:
        wide = np.zeros((*values.shape[:-1], len(self.oracle.shown)), values.dtype)
        wide[..., self.oracle.shown] = values
        return wide


def checked_counts(learner: Learner, asked: Any, size: int) -> Ints:
    """Return the numbers of pulls that a learner asks for, or refuse them."""
    counts = np.asarray(asked)
    if counts.shape != (size,) or counts.dtype.kind not in "biu" or counts.min(initial=0) < 0:
        raise bad_round(learner, f"{asked!r}, not {size:,} whole numbers of at least 0")
    return counts.astype(np.int64)


def bad_round(learner: Learner, answer: str) -> Error:
    """Return the error for a learner whose `ask` breaks its contract."""
    return Error(f"{type(learner).__name__}.ask returned {answer}")
