"""Settle arms by a ledger with forms: a linear bound first, then a search of what it leaves."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.betting.certificate import Certificate
from cpe.learners.betting.dominance import dominating
from cpe.learners.betting.ledger import Ledger, log_total, shares_of
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.span import directions
from cpe.spaces.derived import flip
from cpe.spaces.oracle import Oracle

_Cell: TypeAlias = tuple[Mask, Mask]
"""The decisions that hold the arms of one mask, and none of the other's."""

_CALLS_AN_ARM, _WASTED_CALLS = 48, 96
"""When the search gives up: on one arm, and, after so many calls that settled none, on all."""

_BLENDS = np.linspace(0, 1, 9)[:, None]


class QuadraticCertificate(Certificate):
    """What a ledger with forms proves about all the decisions that agree on the settled arms.

    A diagonal that dominates a bettor's form makes its log-capital linear again, at a loss. That
    bound settles arms as for any `Certificate`. The rivals that it leaves are split into cells,
    and each cell gets a bound that is exact at one of its rivals.

    Args:
        oracle: The space.
        ledger: The evidence.
        rivals: The leader, the settled arms and the working set.
        tolerance: The gap that the leader is allowed.
        span: Returns decisions whose differences span those of all that agree on the settled
            arms, as `spanning` does. It is called only when a bound is needed.
    """

    def __init__(
        self,
        oracle: Oracle,
        ledger: Ledger,
        rivals: Rivals,
        tolerance: float,
        span: Callable[[], Mask],
    ) -> None:
        super().__init__(oracle, ledger, rivals, tolerance)
        self.tolerance, self.span = tolerance, span
        self.diagonals = ledger.row_sums()

    def exact(self, decisions: Mask) -> Floats:
        """Return each bettor's log-capital against each row. `capitals` is only a bound on it."""
        return self.ledger.capitals(decisions, self.tolerance)

    def bound(self, anchor: Mask) -> tuple[Floats, Floats]:
        """Return offsets and slopes that bound the log-capitals, and are exact at `anchor`."""
        return self.ledger.bound(self.tolerance, anchor[self.ledger.arms], self.diagonals)

    def further_tolerance(self) -> float:
        self._tighten(np.flatnonzero(self.ledger.streaks))
        return super().further_tolerance()

    def settle(self, counts: Ints, bettors: Ints) -> None:
        """Settle what can be. Only `bettors`, and those that lead somewhere, get a tight bound."""
        rivals, threshold = self.rivals, self.ledger.threshold
        capitals = self.exact(rivals.masks)
        blocked = np.asarray(rivals.flips[log_total(capitals) < threshold].any(axis=0))
        if (blocked | rivals.settled).all():
            return
        self._tighten(np.union1d(bettors, capitals.argmax(axis=1)))
        super().settle(counts, bettors)

        search = _CellSearch(self, rivals.masks)
        candidates, wasted = np.flatnonzero(~rivals.settled), 0
        for arm in candidates[np.argsort(counts[candidates], kind="stable")].tolist():
            if wasted >= _WASTED_CALLS:
                break
            if search.blocks(arm):
                continue
            calls = self.oracle.calls
            if search.clears(flip(rivals.leader, arm, *rivals.forcing)):
                rivals.settled = rivals.settled | (np.arange(len(counts)) == arm)
            else:
                wasted += self.oracle.calls - calls
        rivals.add(search.obstacles)
        rivals.settle(rivals.settled)

    def _tighten(self, bettors: Ints) -> None:
        """Give `bettors` diagonals that dominate only in the directions that rivals can take."""
        ledger = self.ledger
        if len(ledger.arms):
            span = self.span()[:, ledger.arms]
            basis = directions(span[1:] - span[0].astype(float))
            self.diagonals[bettors] = dominating(ledger.forms[bettors], basis)
            self.offsets, self.slopes = self.bound(self.rivals.leader)


class _CellSearch:
    """Branch and bound over cells of rivals, which remembers the rivals that it has met."""

    def __init__(self, certificate: QuadraticCertificate, known: Mask) -> None:
        self.certificate, self.threshold = certificate, certificate.ledger.threshold
        self.known, self.evidence = known, log_total(certificate.exact(known))
        self.obstacles: list[Mask] = []

    def blocks(self, arm: int) -> bool:
        """Whether a known rival that flips `arm` is not refuted."""
        standing = self.known[self.evidence < self.threshold, arm]
        return bool((standing != self.certificate.rivals.leader[arm]).any())

    def clears(self, whole: _Cell) -> bool:
        """Whether every rival of a cell is refuted, as far as a few oracle calls can show."""
        oracle, cells, calls = self.certificate.oracle, [whole], 0
        while cells:
            include, exclude = cell = cells.pop()
            inside = ~np.where(self.known, exclude, include).any(axis=1)
            rows, anchor = self.known[inside], self.certificate.rivals.leader
            if len(rows):
                anchor = rows[self.evidence[inside].argmin()]
            offsets, slopes = self.certificate.bound(anchor)
            shares, bounds = self._blend(offsets + rows @ slopes.T)
            if len(rows) > 1 and bounds.min() < self.threshold:
                order = np.argsort(bounds)
                worst = next(row for row in rows[order] if (row != anchor).any())
                arm = int(np.argmax((worst != anchor) * (1 + np.abs(shares @ slopes))))
                cells += [flip(worst, arm, *cell), flip(anchor, arm, *cell)]
                continue
            if (calls := calls + 1) > _CALLS_AN_ARM:
                self.obstacles.append(anchor)
                return False
            rival = oracle.argmax_forced(np.where(include | exclude, 0.0, -shares @ slopes), *cell)
            if rival is None or _mixed(shares, offsets + slopes @ rival) >= self.threshold:
                continue
            if not self._meet(rival):
                return False
            cells.append(cell)
        return True

    def _meet(self, rival: Mask) -> bool:
        """Check one rival exactly, and say whether it is refuted."""
        evidence = log_total(self.certificate.exact(rival[None]))
        if not (self.known == rival).all(axis=1).any():
            self.known = np.vstack([self.known, rival])
            self.evidence = np.append(self.evidence, evidence)
        if evidence[0] < self.threshold:
            self.obstacles.append(rival)
        return bool(evidence[0] >= self.threshold)

    def _blend(self, capitals: Floats) -> tuple[Floats, Floats]:
        """Return shares of the bettors that suit all rows of `capitals`, and each row's bound."""
        if not len(capitals):
            return shares_of(self.certificate.ledger.priors), np.zeros(0)
        point = capitals[log_total(capitals).argmin()]
        for _ in range(len(_BLENDS)):
            shares = shares_of(point)
            bounds = _mixed(shares, capitals)
            if bounds.min() >= self.threshold:
                break
            blends = point + _BLENDS**3 * (capitals[bounds.argmin()] - point)
            totals = log_total(blends)
            if totals.min() < self.threshold or not totals.argmin():
                break
            point = blends[totals.argmin()]
        return shares, bounds


def _mixed(shares: Floats, capitals: Floats) -> Floats:
    """Return the bound on the log-evidence that `shares` of the bettors give."""
    bounds: Floats = (capitals - np.log(np.maximum(shares, 1e-300))) @ shares
    return bounds
