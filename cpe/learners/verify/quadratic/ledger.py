"""A ledger whose bettors also pay for a quadratic form in the leader less the rival."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.verify.ledger import Ledger

_ROUNDING = 1e-13


@dataclass(eq=False)
class QuadraticLedger(Ledger):
    """Bettor j's log-capital against V is that of a `Ledger`, less `debts[j] + y @ forms[j] @ y`.

    Here y is `centre` less V, on the `arms`. A change of leader moves the centre, and leaves
    every capital as it was.

    Attributes:
        arms: The positions of the arms that the forms cover, in order.
        centre: The leader's side on each of them.
        forms: A symmetric matrix for each bettor.
        debts: What moving the centre has taken from each bettor against every rival.
    """

    arms: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    centre: Mask = field(default_factory=lambda: np.zeros(0, bool))
    forms: Floats = field(default_factory=lambda: np.zeros((1, 0, 0)))
    debts: Floats = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def over(cls, ledger: Ledger) -> QuadraticLedger:
        """Return a ledger that takes over the accounts of a linear one, with no charge yet."""
        bettors = len(ledger.edges)
        return cls(**vars(ledger), forms=np.zeros((bettors, 0, 0)), debts=np.zeros(bettors))

    def snapshot(self) -> dict[str, Any]:
        own = {"arms": self.arms, "centre": self.centre, "forms": self.forms, "debts": self.debts}
        return super().snapshot() | own

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> QuadraticLedger:
        return replace(
            cls.over(Ledger.restored(state)),
            arms=state["arms"],
            centre=state["centre"],
            forms=state["forms"],
            debts=state["debts"],
        )

    def charge(self, leader: Mask, charged: Mask, forms: Floats) -> None:
        """Take `y @ forms[j] @ y` from bettor j, for y = `leader` less the rival, on `charged`."""
        self.recentre(leader)
        arms = np.union1d(self.arms, np.flatnonzero(charged))
        if len(arms) == len(self.arms) == charged.sum():
            self.forms = self.forms + forms
            return
        total = np.zeros((len(self.edges), len(arms), len(arms)))
        for part, places in (self.forms, self.arms), (forms, np.flatnonzero(charged)):
            at = np.searchsorted(arms, places)
            total[:, at[:, None], at] += part
        self.arms, self.centre, self.forms = arms, leader[arms], total

    def recentre(self, leader: Mask) -> None:
        """Write the forms around `leader`."""
        shift = self.centre.astype(float) - leader[self.arms]
        if not shift.any():
            return
        tilts = self.forms @ shift
        covered = np.isin(np.arange(len(leader)), self.arms)
        self.centre, self.debts = leader[self.arms], self.debts + tilts @ shift
        signs = np.where(self.centre, 1.0, -1.0)
        self.record(np.zeros(len(self.edges)), leader, covered, -2 * tilts * signs)

    def narrow(self, leader: Mask, settled: Mask) -> None:
        """Drop settled arms from the forms. The ledger then speaks only of rivals that agree."""
        self.recentre(leader)
        kept = ~settled[self.arms]
        if not kept.all():
            self.arms, self.centre = self.arms[kept], self.centre[kept]
            self.forms = self.forms[:, kept][:, :, kept]

    def capitals(self, decisions: Mask, tolerance: float) -> Floats:
        """Return each bettor's log-capital against each row of `decisions`."""
        offsets, slopes = self._uncharged(tolerance)
        apart = self.centre.astype(float) - decisions[:, self.arms]
        charges = np.array([((apart @ form) * apart).sum(axis=1) for form in self.forms])
        capitals: Floats = offsets + decisions @ slopes.T - charges.T
        return capitals

    def linear(self, tolerance: float) -> tuple[Floats, Floats]:
        """Return a crude linear bound from below on every log-capital."""
        return self.bound(tolerance, self.centre, self.row_sums())

    def row_sums(self) -> Floats:
        """Return diagonals that dominate the forms in all directions, by Gershgorin's theorem."""
        sums: Floats = np.abs(self.forms).sum(axis=2)
        return sums

    def bound(self, tolerance: float, anchor: Mask, diagonals: Floats) -> tuple[Floats, Floats]:
        """Return offsets and slopes that bound the log-capitals from below, exactly at `anchor`.

        Args:
            tolerance: The gap that the leader is allowed.
            anchor: A decision's side on each of the `arms`.
            diagonals: For each bettor, one that dominates its form on the anchor less any rival.
        """
        offsets, slopes = self._uncharged(tolerance)
        shift = self.centre.astype(float) - anchor
        moved = np.flatnonzero(shift)
        tilts = shift[moved] @ self.forms[:, moved]
        # With z = anchor - V: y·Q·y = shift·Q·shift + 2·tilts·z + z·Q·z, and z² = ±z.
        rates = 2 * tilts + np.where(anchor, diagonals, -diagonals)
        slopes = slopes.copy()
        slopes[:, self.arms] += rates
        return offsets - tilts @ shift - rates @ anchor, slopes

    def _uncharged(self, tolerance: float) -> tuple[Floats, Floats]:
        """Return the linear part, less what rounding could have taken from the rest."""
        offsets, slopes = super().linear(tolerance)
        sizes = np.abs(self.debts) + len(self.arms) * np.abs(np.einsum("jii->j", self.forms))
        return offsets - self.debts - _ROUNDING * sizes, slopes
