"""Users' means and decisions, checked and turned into the engine's arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from cpe.arrays import Floats, Mask
from cpe.errors import InputError
from cpe.labels import name_some
from cpe.oracle import Oracle

LARGEST = 1e280
"""Larger means could overflow once they are summed or outweighed."""


def read_means(oracle: Oracle, means: Any, minimize: bool) -> Floats:
    """Return the means as weights to maximise."""
    if not isinstance(minimize, bool | np.bool_):
        raise InputError(f"minimize must be True or False; got {minimize!r}")
    weights = oracle.arms.vector(means, "means")
    if (too_large := np.abs(weights) > LARGEST).any():
        at = int(too_large.argmax())
        raise InputError(
            f"means has {weights[at]:g} for arm {oracle.arms[at]!r}; rescale to below {LARGEST:g}"
        )
    return -weights if minimize else weights


def read_decision(oracle: Oracle, labels: Iterable[Any]) -> Mask:
    """Return the mask of a decision, or say how the given set differs from the nearest one."""
    mask = oracle.arms.mask(labels)
    if oracle.contains(mask):
        return mask
    nearest = oracle.argmax(np.where(mask, 1.0, -1.0))
    changes = {"adds": nearest & ~mask, "drops": mask & ~nearest}
    advice = [f"{verb} {name_some(oracle.arms.pick(m))}" for verb, m in changes.items() if m.any()]
    raise InputError(
        f"{{{name_some(oracle.arms.pick(mask), 10)}}} is not a decision of this space; "
        f"the nearest one {' and '.join(advice)}"
    )


def read_pair(oracle: Oracle, first: Iterable[Any], second: Iterable[Any]) -> tuple[Mask, Mask]:
    """Return the masks of two different decisions."""
    one, other = read_decision(oracle, first), read_decision(oracle, second)
    if (one == other).all():
        raise InputError(
            f"both decisions are {{{name_some(oracle.arms.pick(one), 10)}}}; give two that differ"
        )
    return one, other
