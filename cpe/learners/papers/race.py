"""The race between two decisions: Gabillon et al. (2016), Lemma 1."""

from __future__ import annotations

from itertools import islice

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.learners.base import Problem
from cpe.learners.papers.intervals import IntervalLearner


class PairRace(IntervalLearner):
    """Tells the better of two decisions U and V, `algorithm="race"`.

    Pull the arms of U⊕V in turn, and stop when the empirical gap reaches the sum of their
    radii, less the tolerance: condition (2) of the paper. The space holds just the pair.

    Args:
        batch: The share of its count that an arm is pulled at its turn. At 0 every round
            is one pull, as in the source.

    Examples:
        >>> import cpe
        >>> pair = cpe.make_space("enumerated", decisions=[["a", "b"], ["a", "c"]])
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=0.5)
        >>> result = cpe.explore(pair, source, noise=cpe.Gaussian(0.5), algorithm="race", seed=0)
        >>> sorted(result.best)
        ['a', 'c']
    """

    def start(self, problem: Problem) -> None:
        super().start(problem)
        if len(list(islice(problem.oracle.decisions(), 3))) > 2:
            raise InputError(
                "the race is between two decisions, and this space has more; pass "
                'cpe.make_space("enumerated", decisions=[first, second]), or another algorithm'
            )

    def choose(self, leader: Mask, rival: Mask, means: Floats, radii: Floats) -> Ints:
        return self.pull(int(self.stats.counts.argmin()))
