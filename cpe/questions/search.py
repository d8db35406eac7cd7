"""Looking for a decision that contradicts a claim, through the oracle alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.questions.base import Claim
from cpe.spaces.derived import flip
from cpe.spaces.limits.caps import PriceCap
from cpe.spaces.limits.search import LagrangianSearch
from cpe.spaces.oracle import Oracle


class _OutOfCallsError(Exception):
    """The search has had all the oracle calls that it was allowed."""


class RivalSearch:
    """A search among all decisions for one that meets some linear conditions.

    Args:
        oracle: The space.
        most_calls: The solves after which it gives up.

    Attributes:
        met: The decisions that the oracle has returned.
    """

    def __init__(self, oracle: Oracle, most_calls: float = math.inf) -> None:
        self._oracle, self._most_calls = oracle, most_calls
        self.met: list[Mask] = []
        self._calls = 0

    def rules_out(
        self,
        claim: Claim,
        weights: Sequence[Floats],
        bars: Sequence[float],
        refuted: Callable[[Mask], bool] = lambda decision: False,
    ) -> bool:
        """Whether it is proven that no rival leads by more than all the bars.

        The first lead is maximised, with the others as side constraints. If the best decision is
        no rival, the rest are split into cells by forcing, as by Lawler and Murty.

        Args:
            claim: A claim about every decision.
            weights: For each of its conditions, the weights under which the lead is taken.
            bars: For each, the lead to exceed.
            refuted: Says whether a decision is known in some other way to be no rival.
        """
        terms = zip(claim.conditions, weights, bars, strict=True)
        bars = [bar + float(row[each.over].sum()) for each, row, bar in terms]
        caps = [
            PriceCap([*map(Fraction, (-row).tolist())], Fraction(-bar))
            for row, bar in zip(weights[1:], bars[1:], strict=True)
        ]
        shift = math.frexp(np.abs(weights[0]).max(initial=0.0))[1]
        objective, floor = np.ldexp(weights[0], -shift), float(np.ldexp(bars[0], -shift))
        nothing = np.zeros(self._oracle.size, bool)
        cells = [(nothing, nothing)]
        try:
            for include, exclude in cells:
                found = LagrangianSearch(self, caps, objective, floor).best(include, exclude, None)
                if found is not None:
                    named = claim.besides is not None and (claim.besides == found).all(axis=1).any()
                    if not (named or refuted(found)):
                        return False
                    cells += self._others(found, include, exclude)
        except _OutOfCallsError:
            return False
        return True

    def provides(self, shortcut: str) -> bool:
        """Ask the oracle."""
        return self._oracle.provides(shortcut)

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Ask the oracle."""
        return self._oracle.value_bounds(weights, include, exclude)

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Ask the oracle, and note its answer."""
        self._calls += 1
        if self._calls > self._most_calls:
            raise _OutOfCallsError
        found = self._oracle.argmax_forced(weights, include, exclude)
        if found is not None:
            self.met.append(found)
        return found

    def _others(self, known: Mask, include: Mask, exclude: Mask) -> Iterator[tuple[Mask, Mask]]:
        """Yield forcings that hold each decision of a cell once, except for `known`."""
        for arm in np.flatnonzero(known > include).tolist():
            yield flip(known, arm, include, exclude)
            include = flip(~known, arm, include, exclude)[0]
        while True:
            larger = self.argmax_forced((~known).astype(float), include, exclude)
            if larger is None or (larger == known).all():
                return
            arm = int(np.argmax(larger > known))
            yield flip(known, arm, include, exclude)
            exclude = flip(larger, arm, include, exclude)[1]
