"""A leader and its working set of rivals: the few, out of very many, that matter just now."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Stateful
from cpe.spaces.derived import lead
from cpe.spaces.oracle import FEW_ARMS, Oracle

_ROOM = 100_000
"""The flips that a set may hold in all, beyond half a flip for each arm."""

_STEADY = 4
"""With no tolerance, some of those calls are rationed as for this many times the arms."""

_SETTLED_WORK = 0.05
"""What a settled arm adds to the time of a call, as a part of what an open one does."""


@dataclass(eq=False)
class Rivals(Stateful):
    """Decisions that differ from the leader, but not on a settled arm.

    A rival is kept as the arms that it flips, so a near one costs little however many arms there
    are. No array is ever written to, so a shallow copy stays as it is.

    Attributes:
        leader: The decision that they are compared with.
        settled: The arms on which no rival is left.
        arms: The arms that the first rival flips, in order, then those of the second, and on.
        lengths: How many each rival flips, which is at least one.
        weights: The dual weight of each in the allocation; 0 for a new one.
    """

    leader: Mask
    settled: Mask
    arms: Ints
    lengths: Ints
    weights: Floats

    @classmethod
    def none(cls, size: int) -> Rivals:
        """Return an empty set for `size` arms, with no leader yet."""
        nothing, no_rival = np.zeros(size, bool), np.zeros(0, np.int64)
        return cls(nothing, nothing, no_rival, no_rival, np.zeros(0))

    @property
    def count(self) -> int:
        """The number of rivals."""
        return len(self.lengths)

    @property
    def room(self) -> int:
        """The most flips that are worth keeping."""
        return _ROOM + len(self.leader) // 2

    @property
    def rows(self) -> Ints:
        """The rival of each of `arms`."""
        return np.repeat(np.arange(self.count), self.lengths)

    @property
    def starts(self) -> Ints:
        """Where each rival begins in `arms`."""
        starts: Ints = self.lengths.cumsum() - self.lengths
        return starts

    @property
    def flips(self) -> Mask:
        """The arms on which each rival differs from the leader, as one row each."""
        flips = np.zeros((self.count, len(self.leader)), bool)
        flips[self.rows, self.arms] = True
        return flips

    @property
    def masks(self) -> Mask:
        """One rival a row."""
        return np.asarray(self.flips != self.leader)

    @property
    def signs(self) -> Floats:
        """+1 on the leader's arms, and -1 on the others."""
        return 2.0 * self.leader - 1.0

    @property
    def forcing(self) -> tuple[Mask, Mask]:
        """The arms that are settled in, and those that are settled out."""
        return self.settled & self.leader, self.settled > self.leader

    @property
    def large(self) -> bool:
        """Whether there are so many open arms that time matters as well as pulls."""
        return bool(np.count_nonzero(~self.settled) > FEW_ARMS)

    def ration(self, usual: int, steady: bool = False) -> int:
        """Return how many of the `usual` oracle calls are worth their time, at this size.

        A search with no tolerance has a `steady` leader, whose rivals stay known for longer.
        """
        size = np.count_nonzero(~self.settled) + len(self.leader) * _SETTLED_WORK
        size *= _STEADY if steady and self.large else 1
        return min(usual, math.ceil(usual * math.sqrt(FEW_ARMS / size)))

    def sums(self, values: Floats) -> Floats:
        """Return `flips @ values`: each rival's sum over the arms that it flips."""
        sums: Floats = np.add.reduceat(values[self.arms], self.starts)
        return sums

    def gaps(self, weights: Floats) -> Floats:
        """Return by how much the leader beats each rival, for weights or for each row of them."""
        signed = weights.take(self.arms, axis=-1)
        signed *= 2.0 * self.leader[self.arms] - 1.0
        gaps: Floats = np.add.reduceat(signed, self.starts, axis=-1)
        return gaps

    def least(self, values: Floats) -> Floats:
        """Return for each arm the least of the `values` of the rivals that flip it, or infinity."""
        least = np.full(len(self.leader), np.inf)
        np.minimum.at(least, self.arms, np.repeat(values, self.lengths))
        return least

    def flipped(self, rows: Mask | None = None) -> Mask:
        """Return the arms that some rival flips, or one of `rows`."""
        flipped = np.zeros(len(self.leader), bool)
        flipped[self.arms if rows is None else self.arms[np.repeat(rows, self.lengths)]] = True
        return flipped

    def best(self, oracle: Oracle, weights: Floats) -> Mask:
        """Return a best decision that agrees on the settled arms; if that is slow, the best met."""
        found = oracle.good_decision(weights, *self.forcing)
        if not oracle.exact_is_slow:
            return self.leader if found is None else found
        # Before the first rival or settled arm, `leader` may be no decision at all.
        if found is not None and not (self.count or self.settled.any()):
            return found
        best, gaps = self.leader.copy(), self.gaps(weights)
        if gaps.min(initial=0.0) < 0:
            best[self.arms[self.rows == gaps.argmin()]] ^= True
        return found if found is not None and lead(weights, found, best) > 0 else best

    def follow(self, leader: Mask) -> None:
        """Change the leader, for one that agrees on the settled arms."""
        moved, size = np.flatnonzero(leader != self.leader), len(leader)
        self.leader = leader
        if not len(moved):
            return
        self.keep((self.lengths + len(moved)).cumsum() <= 2 * self.room)
        changes = (size * np.arange(self.count)[:, None] + moved).ravel()
        cells = np.setxor1d(size * self.rows + self.arms, changes, assume_unique=True)
        rows, self.arms = np.divmod(cells, size)
        self.lengths = np.bincount(rows, minlength=self.count)
        self.keep(self.lengths > 0)

    def settle(self, arms: Mask) -> None:
        """Make `arms` the settled ones."""
        self.settled = arms
        self.keep(~np.logical_or.reduceat(arms[self.arms], self.starts))

    def add(self, decisions: list[Mask]) -> bool:
        """Add those of `decisions` that are new, and say whether there were any."""
        if not decisions:
            return False
        packed, ends = self.arms.tobytes(), (self.arms.itemsize * self.lengths.cumsum()).tolist()
        known = {b"", *(packed[start:stop] for start, stop in pairwise([0, *ends]))}
        flips = ((decision != self.leader).nonzero()[0] for decision in decisions)
        new = {key: arms for arms in flips if (key := arms.tobytes()) not in known}
        if new:
            self.arms = np.concatenate([self.arms, *new.values()])
            self.lengths = np.append(self.lengths, [len(arms) for arms in new.values()])
            self.weights = np.concatenate([self.weights, np.zeros(len(new))])
        return bool(new)

    def keep(self, rows: Mask) -> None:
        """Drop all but the given rivals."""
        if not rows.all():
            self.arms = self.arms[np.repeat(rows, self.lengths)]
            self.lengths, self.weights = self.lengths[rows], self.weights[rows]
