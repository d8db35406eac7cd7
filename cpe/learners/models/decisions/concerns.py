"""Tests of what the learners of whole decisions assume. None of them is part of a guarantee."""

from __future__ import annotations

import numpy as np

from cpe.learners.models.decisions.records import PartRecord, Record, TotalRecord

_FALSE_ALARM = 1e-6
_SURPRISE = -np.log(_FALSE_ALARM)

_LEAST_RATIO = 3.0
"""Noise that differs between decisions can fool the F test, but seldom by this factor."""

_LEAST_REPEATS = 10


def about_totals(record: TotalRecord) -> dict[str, str]:
    """Compare the spread of repeats, the misfit of the additive model, and the noise model."""
    totals, noise = record.tally.totals, record.problem.noise
    spread, repeats = float(totals.squares[~totals.silent].sum()), totals.pulls - len(totals.counts)
    misfit, spare = record.fit.misfit, len(totals.counts) - record.fit.rank
    sigma = None if noise is None or noise.approximate else float(noise.sigmas(record.noisy)[0])
    found = _about_repeats(record)
    too_wide = sigma is not None and _beyond(spread, repeats, sigma)
    if too_wide:
        found["spread"] = (
            f"Repeats of a decision vary with a deviation of {np.sqrt(spread / repeats):.3g}, but "
            f"the noise model allows {sigma:.3g}. Start again with a larger sigma."
        )
    # Totals of only two values may be rare events, which often agree by chance.
    telling = repeats >= _LEAST_REPEATS and bool(spread or len(np.unique(totals.means)) > 2)
    beyond_sigma = sigma is not None and not too_wide and _beyond(misfit, spare, sigma)
    if beyond_sigma or (telling and spare and _beyond_repeats(misfit, spare, spread, repeats)):
        excess = max(misfit - spare * spread / max(repeats, 1), 0.0) / totals.pulls
        found["not_additive"] = (
            f"The totals are not sums over the arms: they are about {np.sqrt(excess):.3g} from the "
            "nearest sums. Arms interact, or the totals drift, and the answer may be off by more "
            "than its bound."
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
    if not _beyond(spread, int((tally.totals.counts[used] - 1).sum()), 1.0):
        return _about_repeats(record)
    return {
        "shared_noise": "The values of one pull rise and fall together. Start again without "
        "independent=True."
    }


def _about_repeats(record: Record) -> dict[str, str]:
    """Point out that repeats never vary, where there should be noise."""
    totals, noise = record.tally.totals, record.problem.noise
    if noise is None or totals.pulls - len(totals.counts) < _LEAST_REPEATS:
        return {}
    noisy = noise.approximate or noise.sigmas(record.noisy).any()
    # A range allows for constant values, and for rare events, which often agree by chance.
    ranged = np.isfinite(noise.confine(np.full(len(record.noisy.counts), np.inf))).any()
    excused = ranged and (isinstance(record, PartRecord) or len(np.unique(totals.means)) <= 2)
    if excused or not (noisy and totals.silent.all()):
        return {}
    return {
        "constant": "Repeats of a decision never vary. If the measurement is cached, repeats are "
        "not independent; if it has no noise, say cpe.Gaussian(0)."
    }


def _beyond(squares: float, freedom: int, sigma: float) -> bool:
    """Whether a sum of squares is over Laurent and Massart's bound for sub-Gaussian noise."""
    allowed = freedom + 2 * np.sqrt(freedom * _SURPRISE) + 2 * _SURPRISE
    return bool(freedom > 0 and squares > sigma**2 * allowed)


def _beyond_repeats(misfit: float, spare: int, spread: float, repeats: int) -> bool:
    """The F test of a lack of fit, which needs no sigma."""
    from scipy.special import fdtri

    ratio = max(float(fdtri(spare, repeats, 1 - _FALSE_ALARM)), _LEAST_RATIO)
    return misfit / spare > ratio * spread / repeats
