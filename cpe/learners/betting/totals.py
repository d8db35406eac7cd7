"""Confidence intervals for the total of a decision that the data chose.

They bet against each arm's mean, and need no learner. docs/explanation/proof-intervals.md has
the proof.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.stats import Stats
from cpe.noise import ArmNoise
from cpe.noise.base import range_ends

# Any bets, priors, grid and multipliers are valid. These only make the intervals narrow.
_BETS = 0.95 * 2.0 ** (np.arange(-26, 7) / 2)
_EXACT = _BETS < 1
_FLAT = 1 / (1 + (np.log(_BETS / 0.35) / 1.5) ** 4)
_SCALES = 0.95 * 2.0 ** np.arange(-11, 2)
_SCALE_PRIOR = 1 / (1 + (np.log(_SCALES / 0.15) / 1.2) ** 2)
_RATIOS = _BETS[:, None] / _SCALES
_PRIORS = np.column_stack([_FLAT, _RATIOS * np.exp(-(_RATIOS**2) / 2)])
"""Each column is a mixture of the bets: one for an arm alone, and one for each shared scale."""

_ABOVE, _BELOW = np.linspace(1, 0, 8, endpoint=False), np.linspace(0, 1, 81)
_MULTIPLIERS = 1.25 ** np.arange(-4, 5)
_ARMS_AT_ONCE, _COARSER = 128, 4
"""A decision of more arms is taken in parts, and on a grid that is so many times coarser."""


class Draws(NamedTuple):
    """Some arms' random values.

    Attributes:
        stats: The values, perhaps with others that were not drawn at random.
        counts: How many were drawn at random.
        centres: An unbiased estimate of each mean.
        weights: The values that it is worth. A case counts for more as a finite list runs out.
        slack: How far lost values and random cells can have moved it.
        hidden: How far the sum of the values can be from the one that lost values would have given.
        ends: A row for each arm, with ends that are already known to hold its mean.
    """

    stats: Stats
    counts: Ints
    centres: Floats
    weights: Floats
    slack: Floats
    hidden: Floats
    ends: Floats


class Levels(NamedTuple):
    """Minus the logs of the chances of failing, on each side.

    Attributes:
        alone: For one arm.
        together: For the product over the decision's arms. It is infinite if they are dependent.
        stopped: Whether their counts were chosen with no sight of later values.
    """

    alone: float
    together: float = math.inf
    stopped: bool = False


def lowest_total(draws: Draws, noise: ArmNoise, factors: Floats, levels: Levels) -> float:
    """Return a lower bound on the sum of each arm's mean times its factor."""
    arms, signs = np.flatnonzero(factors), np.sign(factors)
    ends = np.sort(signs[arms, None] * draws.ends[arms], axis=1)
    sizes, widths = np.abs(factors[arms]), np.diff(ends)[:, 0]
    if noise.quantile or not (np.isfinite(ends).all() and widths.any()):
        return float(sizes @ ends[:, 0])
    thresholds = levels.together - np.log(_SCALE_PRIOR / _SCALE_PRIOR.sum())
    if not levels.stopped and math.isfinite(levels.together):
        from scipy.special import gammainccinv

        # The highest log-capital of each arm is then at most exponential.
        thresholds = gammainccinv(len(arms), np.exp(-thresholds))
    spread = np.linalg.norm(sizes * widths) / 10
    multipliers = _MULTIPLIERS * spread / np.sqrt(2 * min(thresholds.min(), 1e9) + 2 * len(arms))
    step = 1 if len(arms) <= _ARMS_AT_ONCE else _COARSER
    alone, together = 0.0, -multipliers[:, None] * thresholds
    for part in np.array_split(np.arange(len(arms)), len(arms) // _ARMS_AT_ONCE + 1):
        # A mean between two points of the grid is at least the lower, with the higher's capital.
        centres = np.clip((signs * draws.centres)[arms[part]], *ends[part].T)[:, None]
        above, below = (ends[part, at, None] - centres for at in (1, 0))
        grid = centres + np.hstack([above * _ABOVE[::step], below * _BELOW[::step]])
        capital = _log_capital(draws, noise, signs, arms[part], grid[:, :-1])
        totals = sizes[part, None] * grid[:, 1:]
        alone += np.where(capital[..., 0] < levels.alone, totals, totals[:, :1]).min(axis=1).sum()
        capital = capital[..., 1:] if levels.stopped else np.maximum(capital[..., 1:], 0)
        priced = totals[..., None] + multipliers[:, None, None, None] * capital
        together += priced.min(axis=2).sum(axis=1)
    return float(max(alone, together.max()))


def _log_capital(draws: Draws, noise: ArmNoise, signs: Floats, arms: Ints, means: Floats) -> Floats:
    """Return at most the log of what each mixture has won, if those are the signed means."""
    stats, (least, most) = draws.stats, range_ends(noise, len(signs))
    floors, spans = np.where(signs > 0, least, -most), most - least
    bounded = np.isfinite(spans[arms]).all()
    units = spans if bounded else 2 * noise.sigmas(stats)
    units = np.where(units > 0, units, np.inf)

    def column(values: Floats | Ints) -> Floats:
        return np.asarray(values[arms, None, None], float)

    errors = (column(signs * draws.centres - draws.slack) - means[..., None]) / column(units)
    losses = _BETS**2 / 8 * column(draws.counts * (units < np.inf)) * np.ones_like(errors)
    if bounded:
        mean = np.clip(column((signs * stats.means - floors) / units), 1e-300, 1)
        variance = column(stats.squares / np.maximum(stats.counts, 1) / units**2)
        # Of all values with this mean and variance, those on 0 and one other point lose the most.
        point, bets = np.minimum(mean + variance / mean, 1), _BETS[_EXACT]
        true = np.clip((means[..., None] - column(floors)) / column(units), 0, 1)
        wins, share = np.log1p(bets * (point - true)), mean / point
        loss = bets * (mean - true) - share * wins - (1 - share) * np.log1p(-bets * true)
        doubt = column(draws.hidden / units) * bets**2 / (1 - bets * true)
        losses[..., _EXACT] = column(stats.counts) * loss + doubt
    won = _BETS * column(draws.weights) * errors - losses
    most = won.max(axis=2, keepdims=True)
    with np.errstate(divide="ignore"):
        return np.asarray(most + np.log(np.exp(won - most) @ (_PRIORS / _PRIORS.sum(axis=0))))
