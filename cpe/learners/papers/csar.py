"""CSAR: Chen, Lin, King, Lyu and Chen (NIPS 2014), Algorithm 2."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import SpaceError
from cpe.core.stats import Stats
from cpe.learners.papers.phases import PhasedLearner

_TIE = 1e-9
"""Flip costs within this share of each other count as tied, and the first arm wins."""


class CSAR(PhasedLearner):
    """The fixed-budget learner of Chen et al. (2014), `algorithm="csar"`.

    After each of K phases, let M be the empirical best of the decisions that hold every
    accepted arm and no rejected one. The undecided arm whose flip costs M the most is
    accepted if it is in M, and rejected if not. The accepted arms are the answer.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=0.5)
        >>> cpe.explore(space, source, budget=100, algorithm=CSAR(), seed=0).best
        frozenset({'c'})
    """

    def retire(self, means: Floats) -> tuple[int, Mask]:
        costs = self.problem.oracle.flip_costs(means, self.accepted, self._rejected)
        costs = np.where(self.active, costs, -1.0)
        return int(np.argmax(costs >= costs.max() * (1 - _TIE))), self._leader(means)

    def best(self, seen: Stats) -> Mask:
        return self._leader(seen.means)

    @property
    def _rejected(self) -> Mask:
        return ~self.active & ~self.accepted

    def _leader(self, means: Floats) -> Mask:
        leader = self.problem.oracle.argmax_forced(means, self.accepted, self._rejected)
        if leader is None:
            raise SpaceError(
                f"{type(self.problem.oracle.space).__name__} denies a decision that it returned "
                "before; cpe.testing.check_space(space) tests it in full"
            )
        return leader
