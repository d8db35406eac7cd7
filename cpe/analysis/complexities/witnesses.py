"""The pair of decisions that makes each arm as hard as it is."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Mapping
from typing import Any, SupportsIndex

import numpy as np

from cpe.analysis.common.timing import or_refuse
from cpe.analysis.complexities.bracket import SAME, Bracket, rounding_in
from cpe.analysis.complexities.branch_and_bound import BranchAndBound
from cpe.analysis.complexities.ratios import nearest_steepest_rival
from cpe.core.arrays import Floats, Mask
from cpe.core.labels import Decision, as_label
from cpe.deadlines import Deadline
from cpe.spaces.oracle import Oracle


class Witnesses(Mapping[Any, tuple[Decision, Decision] | None]):
    """By arm, a decision U and its complement that differ on it, or None if no decisions do.

    A pair is worked out when it is looked up, within the report's time limit.
    """

    def __init__(
        self, oracle: Oracle, means: Floats, bracket: Bracket, time_limit: float | None
    ) -> None:
        self._oracle, self._means = oracle, means
        self._bracket, self._time_limit = bracket, time_limit

    def __getitem__(self, arm: Any) -> tuple[Decision, Decision] | None:
        arms = self._oracle.arms
        at = arms.positions[as_label(arm)]
        with or_refuse(Deadline(self._time_limit), f"the witness of {arm!r}"):
            decision = self._flipping(at)
            pair = None if decision is None else self._exposed(decision, at)
        return None if pair is None else (arms.labels(pair[0]), arms.labels(pair[1]))

    def __contains__(self, arm: object) -> bool:
        return as_label(arm) in self._oracle.arms.positions

    def __iter__(self) -> Iterator[Any]:
        return iter(self._oracle.arms)

    def __len__(self) -> int:
        return self._oracle.size

    def __repr__(self) -> str:
        return f"<witnesses of {len(self):,} arms>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Become None if the space cannot be pickled, so that its report still can."""
        try:
            pickle.dumps(self._oracle.space)
        except (pickle.PicklingError, AttributeError, TypeError):
            return type(None), ()
        return super().__reduce_ex__(protocol)

    def _flipping(self, arm: int) -> Mask | None:
        """Return a decision U that flips the arm, with g(U) at most the arm's upper bound."""
        known = self._bracket
        if arm not in known.decisions and np.isfinite(known.lower[arm]):
            fresh = Bracket(known.lower * (1 - SAME), np.full(len(self), np.inf))
            fresh.lower[arm] = 0
            level = known.upper[arm] * (1 + SAME) + rounding_in(self._means)
            BranchAndBound(self._oracle, None, self._means, fresh).attain(arm, level)
            known = fresh
        return known.decisions.get(arm)

    def _exposed(self, decision: Mask, arm: int) -> tuple[Mask, Mask]:
        """Follow complements until one undoes the flip. No step is steeper than the last."""
        oracle, means = self._oracle, self._means
        while (rival := nearest_steepest_rival(oracle, means, decision)) and rival.simplicity > 0:
            if rival.mask[arm] != decision[arm]:
                return decision, rival.mask
            decision = rival.mask
        tied = oracle.argmax_flipping(means, decision, arm)
        assert tied is not None, "the first best decision is on the other side"
        return decision, tied
