"""The evidence against every decision at once.

docs/explanation/proof-arms.md proves what it is worth.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask
from cpe.core.state import Stateful

_NOISELESS = 1e-13
"""An arm with less than this part of the largest noise needs no bettor on its own scale."""


@dataclass(eq=False)
class Ledger(Stateful):
    """The accounts of bettors who bet, in each round, that its leader beats every rival.

    A bettor's log-capital against a decision is a sum over the arms, so the oracle can
    find the decision with the least. The evidence is the sum of all bettors' capitals.

    Where the arms' errors are correlated, bettor j also pays `debts[j] + y @ forms[j] @ y`. Here
    y is `centre` less the decision, on the `arms`. A change of leader moves the centre, and
    leaves every capital as it was.

    Attributes:
        edges: The gap, tolerance included, that each bettor's stakes are sized for.
        priors: The log of each bettor's starting capital. The capitals sum to 1.
        bases: Each bettor's log-evidence against the empty set of arms.
        slopes: By bettor and arm, what holding the arm adds to that.
        turnover: The total size of each bettor's gains and losses, which bounds their rounding.
        streaks: Each bettor's total stake since the leader last changed.
        threshold: The log-evidence that refutes a decision: minus the log of the level.
        arms: The positions of the arms that the forms cover, in order. There may be none.
        centre: The leader's side on each of them.
        forms: A symmetric matrix for each bettor. It is replaced, and never written to.
        debts: What moving the centre has taken from each bettor against every rival.
    """

    edges: Floats
    priors: Floats
    bases: Floats
    slopes: Floats
    turnover: Floats
    streaks: Floats
    threshold: float
    arms: Ints
    centre: Mask
    forms: Floats
    debts: Floats

    @classmethod
    def open(cls, sigmas: Floats, tolerance: float, threshold: float) -> Ledger:
        """Return a ledger with no bet yet, for arms of these noise scales."""
        # The higher the threshold, the more a stake that is slightly off loses.
        step = min(np.log(2), 1.6 / np.sqrt(threshold))
        quietest = float(sigmas[sigmas >= _NOISELESS * sigmas.max()].min())
        finest = min(1e-5 * float(np.quantile(sigmas, 0.1)), 1e-3 * quietest)
        low = np.log(max(tolerance / 4, finest))
        high = np.log(max(32 * float(sigmas.max()), 16 * tolerance))
        edges = np.exp(np.arange(low, high + step, step))
        shares = _starting_capital(edges, float(np.sqrt(np.mean(sigmas**2))), tolerance)
        return cls.blank(edges, np.log(shares), len(sigmas), threshold)

    @classmethod
    def blank(cls, edges: Floats, priors: Floats, size: int, threshold: float) -> Ledger:
        """Return a ledger with no bet yet, for these bettors and `size` arms."""
        bases, turnover, streaks, debts = np.zeros((4, len(edges)))
        linear = bases, np.zeros((len(edges), size)), turnover, streaks
        quadratic = np.zeros(0, np.int64), np.zeros(0, bool), np.zeros((len(edges), 0, 0)), debts
        return cls(edges, priors, *linear, threshold, *quadratic)

    @staticmethod
    def packed(state: Mapping[str, Any]) -> dict[str, Any]:
        """Leave out the slopes of the bettors that never bet, and of the arms that are closed."""
        slopes = state["slopes"][state["turnover"] > 0]
        sloped = slopes.any(axis=0)
        return {**state, "sloped": sloped, "slopes": slopes[:, sloped]}

    @staticmethod
    def unpacked(stored: Mapping[str, Any]) -> dict[str, Any]:
        """Undo `packed`."""
        state = dict(stored)
        sloped = state.pop("sloped")
        slopes = np.zeros((len(state["edges"]), len(sloped)))
        slopes[np.ix_(state["turnover"] > 0, sloped)] = state["slopes"]
        return {**state, "slopes": slopes}

    def __copy__(self) -> Ledger:
        """Return a ledger that later rounds leave alone."""
        written = "bases", "slopes", "turnover", "streaks"
        return replace(self, **{name: getattr(self, name).copy() for name in written})

    def record(
        self, stakes: Floats, leader: Mask, pulled: Mask, evidence: Floats, first: int = 0
    ) -> None:
        """Add a round's `evidence`: a column for each pulled arm, a row from bettor `first` on."""
        bettors, held = slice(first, first + len(stakes)), leader[pulled]
        self.streaks[bettors] += stakes
        self.bases[bettors] += evidence @ held.astype(float)
        self.turnover[bettors] += np.abs(evidence).sum(axis=1)
        arms = slice(None) if len(held) == len(pulled) else np.flatnonzero(pulled)
        self.slopes[bettors, arms] += evidence * (1.0 - 2.0 * held)

    def close(self, leader: Mask, arms: Mask) -> None:
        """Forget the slopes of `arms`. The ledger then only speaks of rivals that agree on them."""
        if arms.any():
            betting = self.turnover > 0
            self.bases[betting] += self.slopes[np.ix_(betting, arms & leader)].sum(axis=1)
            self.slopes[np.ix_(betting, arms)] = 0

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
        charges = np.zeros((len(self.forms), len(apart)))
        for bettor in np.flatnonzero(np.einsum("jii->j", self.forms)).tolist():
            charges[bettor] = ((apart @ self.forms[bettor]) * apart).sum(axis=1)
        capitals: Floats = offsets + decisions @ slopes.T - charges.T
        return capitals

    def linear(self, tolerance: float) -> tuple[Floats, Floats]:
        """Return offsets and slopes: `offsets + slopes @ rival` is each bettor's log-capital.

        With forms, it is a crude bound on that from below.
        """
        if not len(self.arms):
            return self._uncharged(tolerance)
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

    def lacking(self, capitals: Floats) -> Floats:
        """Return the log-evidence that is still needed, for each row of log-capitals."""
        return np.maximum(self.threshold - log_total(capitals), 0.0)

    def _uncharged(self, tolerance: float) -> tuple[Floats, Floats]:
        """Return the offsets, less what rounding could have added, and the ledger's own slopes."""
        earned = self.bases - 10 * ROUNDING * self.turnover
        sizes = np.abs(self.debts) + len(self.arms) * np.abs(np.einsum("jii->j", self.forms))
        offsets = self.priors + tolerance * self.streaks + earned
        return offsets - self.debts - 10 * ROUNDING * sizes, self.slopes


def log_total(logs: Floats) -> Floats:
    """Return the log of the sum of the exponentials, along the last axis."""
    total: Floats = np.logaddexp.reduce(logs, axis=-1)
    return total


def shares_of(logs: Floats) -> Floats:
    """Return each bettor's part of the whole capital, given the log-capitals."""
    shares = np.exp(logs - logs.max())
    return np.asarray(shares / shares.sum())


def _starting_capital(edges: Floats, sigma: float, tolerance: float) -> Floats:
    """Share a capital of 1 by how likely each edge is to be the hardest. Any shares are valid.

    The log of the edge is taken as logistic around sigma/7, a gap that takes some hundreds
    of pulls an arm. A tolerance makes all smaller gaps alike, so their share gathers near half
    of it: about what is left once the leader's own regret is paid.
    """
    bounds = edges * np.sqrt(edges[1] / edges[0])
    shares = np.diff(bounds / (bounds + sigma / 7), prepend=0.0)
    within = edges < 2 * tolerance
    if within.any():
        near = np.exp(-2 * np.log(edges / (0.45 * tolerance)) ** 2)
        shares = np.where(within, 0, shares) + shares[within].sum() * near / near.sum()
    spread: Floats = 0.9 * shares / shares.sum() + 0.1 / len(shares)
    return spread
