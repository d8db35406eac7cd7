"""How lists of cases meet a space."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.spaces.oracle import Oracle


class ListLayout:
    """How many arms of each list a decision can hold.

    Attributes:
        of_arm: The number of each arm's list.
        members: The arms of each list.
        least: For each list, a number of its arms that every decision has at least.
        most: One that no decision exceeds.
    """

    def __init__(self, oracle: Oracle, of_arm: Ints, lists: int) -> None:
        self.oracle, self.of_arm = oracle, of_arm
        sizes = np.bincount(of_arm, minlength=lists)
        self.members = np.split(np.argsort(of_arm, kind="stable"), np.cumsum(sizes)[:-1])
        self.least, self.most = np.zeros(lists, np.int64), np.minimum(sizes, 1)
        self._some = oracle.good_leader(np.zeros(oracle.size))
        for at in np.flatnonzero(sizes > 1).tolist():
            self.least[at], self.most[at] = self._held(of_arm == at)

    @cached_property
    def single(self) -> Mask:
        """The arms of those lists of which every decision holds exactly one."""
        return np.asarray(((self.least == 1) & (self.most == 1))[self.of_arm])

    @cached_property
    def matroid(self) -> bool:
        """Whether the decisions are known to be the bases of a matroid."""
        least, most = self._held(np.ones(self.oracle.size, bool))
        return least == most and (most == 1 or self.oracle.width() == 2)

    def largest(self, values: Floats | Ints) -> Floats:
        """Return for each arm the largest of `values`, or 0, among the arms of its list."""
        tops = np.zeros(len(self.members))
        np.maximum.at(tops, self.of_arm, values)
        return tops[self.of_arm]

    def count(self, arms: Mask) -> Ints:
        """Return for each arm how many of `arms` are in its list."""
        return np.bincount(self.of_arm[arms], minlength=len(self.members))[self.of_arm]

    def _held(self, arms: Mask) -> tuple[int, int]:
        """Return bounds on how many of `arms` a decision holds."""
        fewer, more = (
            self.oracle.lead_bound(np.where(arms, sign, 0.0), self._some, roughly=True)
            for sign in (-1, 1)
        )
        held = int((arms & self._some).sum())
        return held - round(min(fewer, held)), held + round(min(more, arms.sum() - held))
