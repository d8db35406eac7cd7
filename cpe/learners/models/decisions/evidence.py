"""One round's evidence against every rival.

docs/explanation/proof-decisions.md proves that it is fair.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from cpe.core.arrays import Floats
from cpe.learners.betting.losses import curvature
from cpe.learners.feedback import Readings
from cpe.learners.models.decisions.covers import sums_by_arm, sums_by_row
from cpe.learners.models.decisions.records import PartRecord, Record, TotalRecord
from cpe.learners.models.decisions.tally import DecisionTally
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import STAKES

Evidence: TypeAlias = tuple[Floats, Floats | None]
"""By bettor, a gain for each open arm that a rival flips, and any form to charge on those arms."""


def covariance(record: Record, design: DecisionTally, rivals: Rivals) -> Floats:
    """Return C over the open arms, such that y·C·y bounds the variance of a round's gap y.

    A diagonal C is returned as a vector.

    Args:
        record: Gives the kind of feedback, and the noise.
        design: The round's decisions and counts. Its totals do not matter.
        rivals: The leader and the settled arms.
    """
    free = ~rivals.settled
    if not isinstance(record, PartRecord):
        root = np.sqrt(record.variances) * design.fit.root[free]
        return np.asarray(root @ root.T)
    held, counts = design.decisions[:, free], design.totals.counts
    sigmas = np.sqrt(record.variances[free])
    values = np.maximum(sums_by_arm(held, counts.astype(float)), 1)
    if record.independent:
        return np.asarray(sigmas**2 / values * held.any(axis=0))
    if record.wide:
        # Cauchy and Schwarz bound the square of each pull's sum by a sum over its arms.
        together = counts * sums_by_row(held, sigmas)
        return np.asarray(sigmas * sums_by_arm(held, together) / values**2)
    shares = held * (sigmas * rivals.signs[free] / values)
    # Whatever their correlation, the deviations within a pull at most add up.
    return np.asarray((shares.T * counts) @ shares)


def evidence(record: Record, batch: Readings, stakes: Floats, rivals: Rivals) -> Evidence:
    """Return what a round wins against the rivals that agree on the settled arms.

    Args:
        record: The pulls before the round.
        batch: The round. It measures the gap to each of those rivals.
        stakes: Each bettor's stake, fixed before the round.
        rivals: The leader and the settled arms.
    """
    if isinstance(record, PartRecord) and record.quiet:
        return _on_each_pull(record, batch, stakes, rivals)
    tally = DecisionTally.of(batch)
    if isinstance(record, TotalRecord):
        fit = tally.fit
        hidden = record.hidden(fit)
        if record.stats.lost is not None and not record.problem.lost.bounded(record.noisy):
            hidden = np.maximum(hidden, record.hidden(record.fit))  # As `LostValues.conceded` does.
        signed = rivals.signs * fit.means - hidden
    else:
        conceded = record.problem.lost.conceded(batch, rivals.signs, record.stats)
        signed = rivals.signs * conceded.means
    gains = stakes[:, None] * signed[~rivals.settled]
    form = covariance(record, tally, rivals) / 2
    if form.ndim == 1:
        return gains - stakes[:, None] ** 2 * form, None
    return gains, stakes[:, None, None] ** 2 * form


def _on_each_pull(record: PartRecord, batch: Readings, stakes: Floats, rivals: Rivals) -> Evidence:
    """Bet on each pull of bounded values, and pay for their real spread, by Fan's inequality."""
    parts = batch.parts
    assert parts is not None
    free, (low, high) = ~rivals.settled, record.ends
    centres, worst = np.clip(record.means, low, high), np.where(rivals.leader, low, high)
    if batch.missing is not None:
        parts = np.where(batch.missing[batch.places[0]], worst[batch.places[1]], parts)
        batch = Readings.of_parts(batch.decisions, batch.rows, parts)
    held, risks = batch.decisions[np.unique(batch.rows)][:, free], np.abs(centres - worst)[free]
    exposures = np.zeros(len(risks))
    rows, arms = held.nonzero()
    np.maximum.at(exposures, arms, np.bincount(rows, risks[arms])[rows])
    counts = np.maximum(batch.counts[free], 1)
    bets = np.minimum(
        stakes[:, None] / counts, STAKES.at_risk_in_sums / np.maximum(exposures, 1e-300)
    )

    # What a cap leaves of a stake is taken to meet the worst value.
    values = bets * counts * (batch.means - worst)[free] + stakes[:, None] * worst[free]
    at_risk = np.array([np.bincount(rows, (bet * risks)[arms]).max() for bet in bets])
    roots = np.sqrt(curvature(at_risk))[:, None] * bets
    pulls, arms = batch.places
    deviations = (parts - centres[arms]) * free[arms]
    if record.wide:
        scales = np.sqrt(record.variances)[arms] * free[arms]
        weights = np.bincount(pulls, scales)[pulls] / np.sqrt(record.variances)[arms]
        squares = np.bincount(arms, weights * deviations**2, len(free))[free]
        return rivals.signs[free] * values - roots**2 * squares, None
    table = np.zeros((len(batch.rows), len(risks)))
    table[pulls[free[arms]], (free.cumsum() - 1)[arms[free[arms]]]] = deviations[free[arms]]
    return rivals.signs[free] * values, roots[:, :, None] * (table.T @ table) * roots[:, None]
