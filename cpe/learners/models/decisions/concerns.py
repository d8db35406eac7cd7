"""Tests of what the learners of whole decisions assume. None of them is part of a guarantee."""

from __future__ import annotations

import numpy as np

from cpe.learners.models.decisions.misfit import LEAST_REPEATS, Misfit, beyond
from cpe.learners.models.decisions.records import PartRecord, Record, TotalRecord
from cpe.noise.base import range_ends

MISFIT_SHARE = 0.5
"""The part of the tolerance that a small misfit takes. A larger misfit is a concern."""


def about_totals(record: TotalRecord, tolerance: float) -> dict[str, str]:
    """Compare the spread of repeats, the misfit of the additive model, and the noise model."""
    found, misfit = _about_repeats(record), Misfit(record)
    if misfit.too_noisy:
        found["spread"] = (
            f"Repeats of a decision vary with a deviation of "
            f"{np.sqrt(misfit.spread / misfit.repeats):.3g}, but the noise model allows "
            f"{misfit.sigma:.3g}. Start again with a larger sigma."
        )
    if misfit.is_sure and misfit.margin > MISFIT_SHARE * tolerance:
        found["not_additive"] = (
            f"The totals are not sums over the arms: they are about {misfit.typical:.3g} from the "
            "nearest sums, so arms interact or the totals drift. Make the arms that interact one "
            "group, or compare a few good decisions as the arms of a new study."
        )
    return found


def about_parts(record: PartRecord) -> dict[str, str]:
    """Test for fresh repeats, and a promise of independence, by each decision's totals."""
    noise, tally = record.problem.noise, record.tally
    if noise is None or not noise.independent or noise.contradicted(record.stats).any():
        return _about_repeats(record)
    allowed = tally.decisions @ record.variances
    used = allowed > 0
    spread = float((tally.totals.squares[used] / allowed[used]).sum())
    if not beyond(spread, int((tally.totals.counts[used] - 1).sum()), 1.0):
        return _about_repeats(record)
    return {
        "shared_noise": "The values of one pull rise and fall together. Start again without "
        "independent=True."
    }


def _about_repeats(record: Record) -> dict[str, str]:
    """Point out that repeats never vary, where there should be noise."""
    totals, noise = record.tally.totals, record.problem.noise
    if noise is None or totals.pulls - len(totals.counts) < LEAST_REPEATS:
        return {}
    noisy = noise.approximate or noise.sigmas(record.noisy).any()
    # A range allows for constant values, and for rare events, which often agree by chance.
    ranged = np.isfinite(range_ends(noise, len(record.noisy.counts))[1]).any()
    excused = ranged and (isinstance(record, PartRecord) or len(np.unique(totals.means)) <= 2)
    if excused or not (noisy and totals.silent.all()):
        return {}
    return {
        "constant": "Repeats of a decision never vary. If the measurement is cached, repeats are "
        "not independent; if it has no noise, say cpe.Gaussian(0)."
    }
