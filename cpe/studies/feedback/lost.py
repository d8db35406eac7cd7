"""What `failures=` makes of the pulls that lost their value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask, occurrences
from cpe.core.errors import InputError
from cpe.core.stats import Stats
from cpe.noise import ArmNoise
from cpe.noise.base import range_ends
from cpe.studies.engine.rows import Rows, ragged

ASSUMED = {
    "unknown": "may have been anything",
    "unrelated": "is taken to be like those that arrived",
    "worst": "counts as the worst value",
}
"""What each setting of `failures` says of a lost value."""

_TRIES = {"unknown": 3, "unrelated": 10}
"""A cell that has come back empty this often is a gap."""

_NOTHING_KNOWN = (
    "history has an arm or a decision of which every value is lost, and with no range those could "
    'be anything. Give noise=cpe.Bounded(low, high), or failures="unrelated" to leave them out'
)


@dataclass(frozen=True, eq=False)
class LossRule:
    """Gives each lost pull a number to stand in for it, and says which of those bounds must doubt.

    Attributes:
        failures: The setting.
        noise: The noise model, in the user's units.
        worst: The worse end of each of its entries.
        centred: Whether the middle of the range stands in, which halves the doubt.
        proven: Whether a proof rests on the stand-ins.
    """

    failures: str
    noise: ArmNoise
    worst: Floats
    centred: bool
    proven: bool

    @property
    def middle(self) -> Floats | None:
        """The middle of each entry's range, if there is a range."""
        low, high = range_ends(self.noise, len(self.worst))
        return (low + high) / 2 if np.isfinite(high - low).all() else None

    def gives_up(self, failures: int, empty_cell: bool) -> bool:
        """Whether a pull that has failed so often goes without a value."""
        return self.failures == "worst" or (empty_cell and failures >= _TRIES[self.failures])

    def applied(self, rows: Rows, decisions: Sequence[Ints], repeatable: bool = False) -> Rows:
        """Return rows with no NaN, whose `lost` is 1 where the true value is unknown.

        Args:
            rows: Rows as they are stored.
            decisions: The arms of each whole decision.
            repeatable: Whether a later try gives the very value that was lost.
        """
        if rows.lost is None:
            return rows
        empty, lost = np.isnan(rows.values), self._doubted(rows, repeatable)
        if self.failures == "worst":
            return _filled(rows, lost, self.worst, decisions)._replace(lost=None)
        if self.centred and (middle := self.middle) is not None:
            rows = _filled(rows, lost, middle, decisions)
        elif empty.any():
            rows, borrowed = self._guessed(rows, decisions)
            lost = lost | borrowed
        return rows._replace(lost=lost.astype(np.int64))

    def marked(self, rows: Rows) -> Rows:
        """Return rows whose `lost` also counts the values that this metric alone lacks."""
        return rows

    def settled(self, stats: Stats) -> Stats:
        """Return the statistics of `applied` rows as a result reads them."""
        return stats

    def _doubted(self, rows: Rows, repeatable: bool) -> Mask:
        forgiven = repeatable or self.failures == "unrelated"
        return np.isnan(rows.values) if forgiven else rows.losses > 0

    def _guessed(self, rows: Rows, decisions: Sequence[Ints]) -> tuple[Rows, Mask]:
        """Put the mean of a target's earlier values in each gap, so no bet sees a later one.

        Gaps at the start borrow the first value, which is returned too: it may not be bet on.
        """
        values, borrowed = rows.values.copy(), np.zeros(rows.size, bool)
        parts = None if rows.parts is None else rows.parts.copy()
        for at in rows.groups():
            known = ~np.isnan(values[at])
            if known.all() or not known.any():
                continue
            table = values[at, None] if parts is None else np.stack(parts[at].tolist())
            means = table[known].cumsum(axis=0) / np.arange(1, known.sum() + 1)[:, None]
            earlier = known.cumsum()[~known] * (not len(decisions))  # Those logs are shuffled.
            table[~known] = means[np.maximum(earlier - 1, 0) if self.proven else -1]
            values[at] = np.where(known, values[at], table.sum(axis=1))
            borrowed[at[known.argmax()]] = self.proven and not earlier.all()
            if parts is not None:
                parts[at] = ragged(list(table))
        rows, left = rows._replace(values=values, parts=parts), np.isnan(values)
        if (fallback := self.middle) is None:
            if self.proven and left.any():
                raise InputError(_NOTHING_KNOWN)
            numbers = values if parts is None else rows.flat_parts()
            fallback = np.full(len(self.worst), np.nanmean(numbers) if not left.all() else 0.0)
        return _filled(rows, left, fallback, decisions), borrowed


class RecordedLosses(LossRule):
    """The rule of a metric with no role, which may lack a value where the others have one.

    No bet rests on it, so the stand-in is the estimate from all of the arm's known values. Until
    those are summed up, a constant holds its place.
    """

    def marked(self, rows: Rows) -> Rows:
        return rows.losing(np.maximum(rows.losses, np.isnan(rows.values)))

    def applied(self, rows: Rows, decisions: Sequence[Ints], repeatable: bool = False) -> Rows:
        lost = self._doubted(rows := self.marked(rows), repeatable)
        return _filled(rows._replace(lost=None), lost, self._constants, decisions).losing(lost)

    def settled(self, stats: Stats) -> Stats:
        if stats.lost is None:
            return stats
        known, constants, sample = stats.counts - stats.lost, self._constants, stats.sample
        means = (stats.sums - stats.lost * constants) / np.where(known > 0, known, np.inf)
        between = stats.lost * known / np.maximum(stats.counts, 1) * (means - constants) ** 2
        if sample is not None:
            arms, held = sample.arms, sample.values == constants[sample.arms]
            held &= occurrences(arms, 1 * held) < stats.lost[arms]
            quantiles = replace(sample, arms=arms[~held], values=sample.values[~held]).quantiles
            sample = replace(sample, values=np.where(held, quantiles[arms], sample.values))
        counts, squares = stats.counts * (known > 0), np.maximum(stats.squares - between, 0)
        return replace(stats, counts=counts, sums=means * counts, squares=squares, sample=sample)

    @property
    def _constants(self) -> Floats:
        return np.zeros(len(self.worst)) if self.middle is None else self.middle


def _filled(rows: Rows, which: Mask, by_entry: Floats, decisions: Sequence[Ints]) -> Rows:
    """Give some rows the values of their arms, or the one value that describes totals."""
    if rows.parts is None:
        values = np.where(which, by_entry.take(rows.targets, mode="clip"), rows.values)
        return rows._replace(values=values)
    parts, values = rows.parts.copy(), rows.values.copy()
    for at in np.flatnonzero(which).tolist():
        parts[at] = by_entry[decisions[rows.targets[at]]]
        values[at] = parts[at].sum()
    return rows._replace(values=values, parts=parts)


def checked_failures(given: Any) -> str:
    """Return the setting, or raise."""
    if not (isinstance(given, str) and given in ASSUMED):
        raise InputError(f'failures must be "unknown", "unrelated" or "worst"; got {given!r}')
    return given


def is_empty(answer: Any) -> bool:
    """Whether an answer says that there is no value: None, NaN, or pandas' NA."""
    is_nan = isinstance(answer, float | np.floating) and bool(np.isnan(answer))
    return is_nan or answer is None or answer is np.ma.masked or type(answer).__name__ == "NAType"
