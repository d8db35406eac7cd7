"""Users' means and decisions, checked and turned into the engine's arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import as_number, name_set, name_some
from cpe.core.objective import Objective
from cpe.spaces.oracle import Oracle

LARGEST = 1e280
"""Larger means could overflow once they are summed or outweighed."""


def read_means(oracle: Oracle, means: Any, objective: Objective) -> Floats:
    """Return the means as scores to maximise."""
    given = oracle.arms.vector(means, "means")
    with np.errstate(over="ignore"):
        scores = objective.scores(given)
    if (too_large := np.abs(scores) > LARGEST).any():
        at = int(too_large.argmax())
        raise InputError(
            f"means has {given[at]:g} for arm {oracle.arms[at]!r}; rescale to below "
            f"{LARGEST / abs(objective.weights[at]):g}"
        )
    return scores


def read_sizes(oracle: Oracle, values: Any, what: str) -> Floats:
    """Return one number of at least 0 for each arm."""
    sizes = oracle.arms.spread(values, what)
    if (sizes < 0).any():
        at = int(sizes.argmin())
        raise InputError(f"{what} must be 0 or more; got {sizes[at]:g} for arm {oracle.arms[at]!r}")
    return sizes


def read_tolerance(tolerance: Any) -> float:
    """Return a tolerance as a float."""
    if not 0 <= as_number(tolerance) <= LARGEST:
        raise InputError(f"tolerance must be a finite number of 0 or more; got {tolerance!r}")
    return float(tolerance)


def read_decision(oracle: Oracle, labels: Iterable[Any]) -> Mask:
    """Return the mask of a decision, or say how the given set differs from the nearest one."""
    mask = oracle.arms.mask(labels)
    if oracle.contains(mask):
        return mask
    nearest = oracle.argmax(np.where(mask, 1.0, -1.0))
    changes = {"adds": nearest & ~mask, "drops": mask & ~nearest}
    advice = [f"{verb} {name_some(oracle.arms.pick(m))}" for verb, m in changes.items() if m.any()]
    raise InputError(
        f"{name_set(oracle.arms, mask)} is not a decision of this space; "
        f"the nearest one {' and '.join(advice)}"
    )


def read_pair(oracle: Oracle, first: Iterable[Any], second: Iterable[Any]) -> tuple[Mask, Mask]:
    """Return the masks of two different decisions."""
    one, other = read_decision(oracle, first), read_decision(oracle, second)
    if (one == other).all():
        raise InputError(f"both decisions are {name_set(oracle.arms, one)}; give two that differ")
    return one, other
