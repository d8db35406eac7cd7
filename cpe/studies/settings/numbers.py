"""Checks of the settings that are numbers, alone or by arm."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number
from cpe.noise.base import SCALES

DEFAULT_DELTA = 0.05


def delta(given: Any, _: Arms) -> float:
    """Return the chance of a wrong certificate."""
    if given is not None and not 0 < as_number(given) < 1:
        raise InputError(
            f"delta is the chance of a wrong answer, above 0 and below 1, such as 0.05 for 95% "
            f"confidence; got {given!r}"
        )
    return DEFAULT_DELTA if given is None else float(given)


def tolerances(given: Any) -> float | dict[str, float]:
    """Return how far from the best an answer may be: one number, or one for each metric."""
    if hasattr(given, "items") and len(given):
        return {name: _tolerance(each) for name, each in given.items()}
    return _tolerance(given)


def _tolerance(given: Any) -> float:
    if not 0 <= as_number(given) <= SCALES[1]:
        raise InputError(
            f"tolerance must be a number up to {SCALES[1]:g}, and at least 0; got {given!r}"
        )
    return float(given)


def precision(given: Any, _: Arms) -> float | None:
    """Return the half-width that the answer's interval must reach."""
    if given is not None and not 0 < as_number(given) < math.inf:
        raise InputError(
            f"precision is half the width of the answer's interval, a number above 0; got {given!r}"
        )
    return None if given is None else float(given)


def expire_after(given: Any, _: Arms) -> float | None:
    """Return the seconds that a request may stay unanswered."""
    if given is not None and not 0 <= as_number(given) < math.inf:
        raise InputError(f"expire_after must be at least 0 seconds, or None; got {given!r}")
    return None if given is None else float(given)


def costs(given: Any, arms: Arms) -> Floats | None:
    """Return the price of a pull of each arm, if there are prices."""
    prices = None if given is None else arms.spread(given, "costs")
    if prices is not None and (prices <= 0).any():
        at = int(np.argmax(prices <= 0))
        raise InputError(f"costs must be above 0; got {prices[at]:g} for arm {arms[at]!r}")
    return prices


def by_arm(given: Any, arms: Arms, name: str, neutral: float) -> Floats | None:
    """Return a number for each arm, or None if all are `neutral`."""
    numbers = arms.spread(neutral if given is None else given, name)
    return numbers if (numbers != neutral).any() else None


def store(numbers: Floats | None, _: Arms) -> tuple[float, ...] | None:
    """Return numbers by arm as plain data."""
    return None if numbers is None else tuple(numbers.tolist())
