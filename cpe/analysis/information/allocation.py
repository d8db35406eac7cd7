"""The cheapest counts of pulls that separate the best decision from all its rivals."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from cpe.analysis.simplicity.ratios import measure_rival
from cpe.analysis.simplicity.search import chen_gaps
from cpe.analysis.simplicity.survey import FEW, Survey
from cpe.arrays import Floats, Ints, Mask
from cpe.deadlines import Deadline
from cpe.oracle import Oracle

SLACK = 1e-3
"""The counts are final when no rival needs more than this part added to them."""

RESCALINGS = (0.25, 0.5, 2.0, 4.0, 16.0)
"""The multiples of an arm's own gap at which the last searches look for rivals."""

STEPS = 300
"""The updates of the weights between two searches for rivals."""


def least_pulls(
    oracle: Oracle, means: Floats, sigmas: Floats, deadline: Deadline
) -> tuple[Floats, bool]:
    """Return counts n_i whose sum is at most T*, and whether they have converged to it."""
    listing = Survey(oracle).listing(deadline.share(1 / 10), FEW)
    rivals = _Rivals(means, sigmas, oracle.argmax(means))
    gaps = listing.gaps(means) if listing else chen_gaps(oracle, means, deadline)
    arms = np.argsort(gaps, kind="stable")[: np.isfinite(gaps).sum()]
    for arm in arms.tolist():
        if rivals.flips_any(arm) and not listing:
            continue
        rivals.add(oracle.argmax_flipping(means, rivals.best, arm))
        if deadline.passed:
            break
    if rivals.tied.any():
        return np.where(rivals.tied, np.inf, 0.0), True
    while not deadline.passed:
        balanced = rivals.balance(deadline)
        if listing:
            added = rivals.add_needy(rivals.neediest(listing.rows))
        else:
            added = rivals.add_needy(_probe(oracle, rivals, gaps, 1.0, arms, deadline))
            if balanced and not added:
                weighty = arms[rivals.counts[arms] > SLACK * rivals.counts.mean()]
                for factor in RESCALINGS:
                    added += rivals.add_needy(
                        _probe(oracle, rivals, gaps, factor, weighty, deadline)
                    )
        if balanced and not added and not deadline.passed:
            return rivals.counts, True
    rivals.balance(deadline)
    return rivals.counts, False


def _probe(
    oracle: Oracle, rivals: _Rivals, gaps: Floats, factor: float, arms: Ints, deadline: Deadline
) -> Iterator[Mask | None]:
    """Seek a needy rival that flips each arm, with a gap near `factor` times the arm's own.

    A rival needs more when 2·variance > gap². Near a gap of x, that is variance/x − gap > −x/2,
    which is linear in the rival. A rival's gap is at least that of each arm it flips, so that
    stands in for a smaller x. This is a heuristic; a missed rival only lowers the floor.
    """
    unit, variances = rivals.gap_unit, rivals.variances()
    toward_flips = np.where(rivals.best, -variances, variances)
    # A space that needs a relaxation, such as the paths of a wide graph, may take minutes over
    # one call once costs turn into gains.
    relaxed = oracle.provides("value_bounds") and not oracle.provides("flip_costs")
    caps = np.where(relaxed & (rivals.means <= 0), 0.0, np.inf)
    for arm in arms.tolist():
        if deadline.passed:
            return
        rates = unit / np.maximum(np.fmax(gaps, factor * gaps[arm]) / unit, 1 / _FAR)
        weights = np.minimum(rivals.means + rates * toward_flips, caps)
        yield oracle.argmax_flipping(weights, rivals.best, arm)


class _Rivals:
    """A working set of rivals, and the weights p on them that solve the dual problem.

    Gaps are kept in units of the first rival's, and sigmas in units of the largest.
    """

    def __init__(self, means: Floats, sigmas: Floats, best: Mask) -> None:
        self.means = means
        self.best = best
        self.tied = np.zeros(len(means), bool)
        self._sigma_unit = float(sigmas.max(initial=0.0)) or 1.0
        self._sigmas = sigmas / self._sigma_unit
        self.gap_unit = 1.0
        self._flipped: dict[bytes, Ints] = {}
        self._gaps: list[float] = []
        self._seen = np.zeros(len(means), bool)
        self._weights = np.zeros(0)
        self._counts = np.zeros(len(means))

    @property
    def counts(self) -> Floats:
        """The pulls of each arm. Their sum is the dual value."""
        with np.errstate(over="ignore", under="ignore"):
            return (np.sqrt(self._counts) * self._sigma_unit / self.gap_unit) ** 2

    def flips_any(self, arm: int) -> bool:
        """Whether some rival flips `arm`."""
        return bool(self._seen[arm])

    def add(self, rival: Mask | None) -> bool:
        """Add a rival, and return whether it is new and needs any pulls."""
        if rival is None or (arms := np.flatnonzero(rival != self.best)).tobytes() in self._flipped:
            return False
        self._seen[arms] = True
        gap = measure_rival(self.means, rival, self.best).simplicity * len(arms)
        if gap <= 0:
            self.tied[arms] = True
            return False
        if not self._sigmas[arms].any() or (self._gaps and gap / _FAR > self.gap_unit):
            return False
        self.gap_unit = self.gap_unit if self._gaps else gap
        self._flipped[arms.tobytes()] = arms
        self._gaps.append(gap / self.gap_unit)
        return True

    def add_needy(self, candidates: Iterable[Mask | None]) -> int:
        """Add the candidates that need more pulls than the counts give, and count them."""
        variances = self.variances()
        return sum(
            self.add(rival)
            for rival in candidates
            if rival is not None and self._needs(rival[None], variances)[0] > 1 + SLACK
        )

    def neediest(self, rows: Mask) -> Mask:
        """Return the listed decisions that are shortest of pulls."""
        return rows[np.argsort(-self._needs(rows, self.variances()))[: len(self.means)]]

    def variances(self) -> Floats:
        """Return σ_i²/n_i, and 0 for an arm without pulls."""
        pulled = self._counts > 0
        return self._sigmas**2 / np.where(pulled, self._counts, np.inf)

    def balance(self, deadline: Deadline) -> bool:
        """Move weight to the rivals that need it, and return whether none needs more."""
        if not self._gaps:
            return True
        owners, arms = self._entries()
        scales = 2 / np.array(self._gaps) ** 2
        fresh = scales[len(self._weights) :] / scales.sum()
        weights = np.concatenate([self._weights, fresh / 10])
        for _ in range(STEPS):
            self._weights = weights = np.maximum(weights, _NEGLIGIBLE * scales / scales.sum())
            weights /= weights.sum()
            roots = self._sigmas * np.sqrt(
                np.bincount(arms, (weights * scales)[owners], len(self.means))
            )
            self._counts = roots * roots.sum()
            needs = scales * np.bincount(owners, self.variances()[arms])
            if needs.max() <= 1 + SLACK or deadline.passed:
                break
            weights = weights * needs**2
        return bool(needs.max() <= 1 + SLACK)

    def _needs(self, rivals: Mask, variances: Floats) -> Floats:
        """Return the factor by which each rival needs the counts to grow."""
        flips = rivals != self.best
        with np.errstate(over="ignore"):
            gaps = flips @ np.where(self.best, self.means, -self.means) / self.gap_unit
            gaps[gaps <= 1 / _FAR] = np.inf
            return np.asarray(2 * (flips @ variances) / gaps**2)

    def _entries(self) -> tuple[Ints, Ints]:
        """Return the pairs of a rival and an arm that it flips."""
        flipped = list(self._flipped.values())
        owners = np.repeat(np.arange(len(flipped)), [len(arms) for arms in flipped])
        return owners, np.concatenate([np.zeros(0, np.int64), *flipped])


_FAR = 1e30
"""A rival with a gap over this many times the least is left out, since it could overflow."""

_NEGLIGIBLE = 1e-9
"""No weight falls below this part of its first value, so that it can recover."""
