"""Theorems 1 and 2 of Gabillon et al. (2016), as functions to plan with.

The paper states them for values in [0, 1], which is σ = ½. For another σ, every H is
multiplied by 4σ². K counts the arms on which decisions differ, as the learners do.
"""

from __future__ import annotations

import math

from cpe.analysis.complexities.report import Complexity
from cpe.core.errors import InputError
from cpe.core.labels import as_number
from cpe.learners.papers.intervals import DEFAULT_BATCH, checked_batch


def error_bound(report: Complexity, sigma: float, budget: float) -> float:
    """Return Theorem 1's bound on the chance that Figure 1 misses the best decision.

    It is 2K²·exp(−(n − K)/(128·σ²·log(K)·H̄)), where log(K) is the harmonic number, and at
    most 1. If the report is not exact, its upper bounds keep this one valid.

    Args:
        report: What `cpe.complexity` returned.
        sigma: The largest sub-Gaussian scale of any arm; half the range of bounded values.
        budget: The pulls n of the arms on which decisions differ.

    Examples:
        >>> import cpe
        >>> report = cpe.complexity(cpe.make_space("top_k", arms=["a", "b"], k=1), [0.75, 0.25])
        >>> round(error_bound(report, sigma=0.5, budget=10_000), 3)
        0.012
    """
    size, scale = _size(report), _budget_scale(report, sigma)
    if not size < as_number(budget) < math.inf:
        raise InputError(
            f"budget must be a finite number above the {size:,} arms on which decisions differ; "
            f"got {budget!r}"
        )
    return min(2 * size**2 * math.exp(-(budget - size) / scale), 1.0) if scale else 0.0


def budget_for_error(report: Complexity, sigma: float, error: float) -> int | float:
    """Return the least budget at which `error_bound` is at most `error`.

    It is a whole number, or infinite if best decisions tie.

    Args:
        report: What `cpe.complexity` returned.
        sigma: The largest sub-Gaussian scale of any arm; half the range of bounded values.
        error: The chance of a wrong answer that can be accepted.

    Examples:
        >>> import cpe
        >>> report = cpe.complexity(cpe.make_space("top_k", arms=["a", "b"], k=1), [0.75, 0.25])
        >>> budget_for_error(report, sigma=0.5, error=0.05)
        7798
    """
    size, scale = _size(report), _budget_scale(report, sigma)
    spare = scale * (math.log(2 * max(size, 1) ** 2) - _log_chance(error, "error"))
    return size + max(math.ceil(spare), 1) if spare < math.inf else math.inf


def pull_bound(
    report: Complexity, sigma: float, delta: float = 0.05, batch: float = DEFAULT_BATCH
) -> int | float:
    """Return the pulls within which Figure 2 certifies, with probability 1 − delta (Theorem 2).

    It is the largest whole t with t ≤ K + (1 + batch)·512·σ²·H·ln(4K·t²/δ), or infinite if
    best decisions tie. If the report is not exact, its upper bounds keep this one valid.

    Args:
        report: What `cpe.complexity` returned.
        sigma: The largest sub-Gaussian scale of any arm; half the range of bounded values.
        delta: The error probability.
        batch: The option of `GabillonConfidence`; 0 for the figure's single pulls.

    Examples:
        >>> import cpe
        >>> report = cpe.complexity(cpe.make_space("top_k", arms=["a", "b"], k=1), [0.75, 0.25])
        >>> pull_bound(report, sigma=0.5, delta=0.05)
        117595
    """
    size = _size(report)
    slope = (1 + checked_batch(batch)) * 512 * _scaled(report.total, sigma)
    log_odds = math.log(4 * max(size, 1)) - _log_chance(delta, "delta")
    pulls = float(size)
    # The right side is concave and starts above t, so this climbs to where the two meet.
    while slope and (more := size + slope * (log_odds + 2 * math.log(pulls))) > pulls:
        pulls = more
    return math.floor(pulls) if pulls < math.inf else math.inf


def _size(report: Complexity) -> int:
    if not isinstance(report, Complexity):
        raise InputError(
            f"report must be what cpe.complexity(space, means) returns; got {report!r}"
        )
    return int((report.per_arm.array > 0).sum())


def _budget_scale(report: Complexity, sigma: float) -> float:
    """Return the pulls that lower Theorem 1's bound by a factor of e."""
    harmonic = math.fsum(1 / rank for rank in range(1, _size(report) + 1))
    return 128 * harmonic * _scaled(report.h_bar, sigma)


def _scaled(complexity: float, sigma: float) -> float:
    """Return σ²·H, which is 0 without noise even if best decisions tie."""
    if not 0 <= as_number(sigma) < math.inf:
        raise InputError(
            f"sigma must be one finite number of at least 0, the largest of any arm; got {sigma!r}"
        )
    return complexity * float(sigma) * float(sigma) if sigma else 0.0


def _log_chance(chance: float, name: str) -> float:
    if not 0 < as_number(chance) < 1:
        raise InputError(f"{name} must be above 0 and below 1, such as 0.05; got {chance!r}")
    return math.log(chance)
