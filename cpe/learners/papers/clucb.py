"""CLUCB: Chen, Lin, King, Lyu and Chen (NIPS 2014), Algorithm 1."""

from __future__ import annotations

from typing import ClassVar

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.papers.intervals import IntervalLearner, widest


class CLUCB(IntervalLearner):
    """The fixed-confidence learner of Chen et al. (2014), `algorithm="clucb"`.

    Pull each arm once. Let M be the empirical best decision, and M̃ the best one when each
    arm of M loses its radius σ·√(2·ln(4K·t³/δ)/T) and each other arm gains it. Stop when M̃
    leads by at most the tolerance. Otherwise pull the arm of M⊕M̃ with the largest radius.

    Args:
        batch: The share of its count that the chosen arm is pulled at once. At 0 every
            round is one pull, as in the source.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=0.5)
        >>> cpe.explore(space, source, noise=cpe.Gaussian(0.5), algorithm=CLUCB(), seed=0).best
        frozenset({'c'})
    """

    time_power: ClassVar[int] = 3

    def choose(self, leader: Mask, rival: Mask, means: Floats, radii: Floats) -> Ints:
        return self.pull(widest(leader != rival, radii))
