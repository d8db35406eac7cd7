"""A leader and its working set of rivals: the few, out of very many, that matter just now."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.arrays import Floats, Mask


@dataclass(eq=False)
class Rivals:
    """Decisions that differ from the leader, but not on a settled arm.

    Attributes:
        leader: The decision that they are compared with.
        settled: The arms on which no rival is left.
        masks: One rival a row.
        weights: The dual weight of each in the allocation; 0 for a new one.
    """

    leader: Mask
    settled: Mask
    masks: Mask
    weights: Floats

    @classmethod
    def none(cls, size: int) -> Rivals:
        """Return an empty set for `size` arms, with no leader yet."""
        nothing = np.zeros(size, bool)
        return cls(nothing, nothing, np.zeros((0, size), bool), np.zeros(0))

    def snapshot(self) -> dict[str, Any]:
        """Return the state as plain data. The keys are part of the file format."""
        return {
            "leader": self.leader,
            "settled": self.settled,
            "masks": self.masks,
            "weights": self.weights,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Rivals:
        """Return what `snapshot` described."""
        return cls(state["leader"], state["settled"], state["masks"], state["weights"])

    @property
    def flips(self) -> Mask:
        """The arms on which each rival differs from the leader."""
        return np.asarray(self.masks != self.leader)

    @property
    def signs(self) -> Floats:
        """+1 on the leader's arms, and -1 on the others."""
        return np.where(self.leader, 1.0, -1.0)

    @property
    def forcing(self) -> tuple[Mask, Mask]:
        """The arms that are settled in, and those that are settled out."""
        return self.settled & self.leader, self.settled & ~self.leader

    def follow(self, leader: Mask) -> None:
        """Change the leader, for one that agrees on the settled arms."""
        self.leader = leader
        self.keep(np.asarray(self.flips.any(axis=1)))

    def settle(self, arms: Mask) -> None:
        """Make `arms` the settled ones."""
        self.settled = arms
        self.keep(np.asarray(~(self.flips & arms).any(axis=1)))

    def add(self, decisions: list[Mask]) -> bool:
        """Add those of `decisions` that are new, and say whether there were any."""
        if not decisions:
            return False
        known = {row.tobytes() for row in [self.leader, *self.masks]}
        new = {key: row for row in decisions if (key := row.tobytes()) not in known}
        if new:
            self.masks = np.vstack([self.masks, *new.values()])
            self.weights = np.concatenate([self.weights, np.zeros(len(new))])
        return bool(new)

    def keep(self, rows: Mask) -> None:
        """Drop all but the given rivals."""
        if not rows.all():
            self.masks, self.weights = self.masks[rows], self.weights[rows]
