"""A limit on a decision's total price, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from numbers import Number
from typing import Any

import numpy as np

from cpe import sat
from cpe.core.arrays import Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number

_INT64_BITS = 62  # totals of this size or more are kept as Python integers


class PriceCap:
    """The sets of arms whose prices add up to at most a cap.

    Attributes:
        prices: The prices as floats of size at most 1, to guide a search.
        cap: The cap in the same unit.
    """

    def __init__(self, prices: Sequence[Fraction], cap: Fraction) -> None:
        whole, most = sat.whole_inequality(prices, cap)
        reach = sum(map(abs, whole))
        self._most = max(min(most, reach), -reach - 1)
        self._whole = np.array(whole, np.int64 if reach.bit_length() < _INT64_BITS else object)
        bits = max(map(abs, whole), default=0).bit_length()
        self.prices = np.array([price / 2**bits for price in whole], float)
        self.cap = self._most / 2**bits

    def holds(self, mask: Mask) -> bool:
        """Whether the arms of `mask` are within the limit, exactly."""
        return bool(self._whole[mask].sum() <= self._most)

    def priced(self) -> Mask:
        """Return the arms whose price is not zero."""
        return np.asarray(self._whole != 0, bool)

    def formulate(self, model: Any, chosen: Sequence[Any]) -> None:
        """Add the limit to a CP-SAT model, with no rounding."""
        sat.add_at_most(model, chosen, self._whole.tolist(), self._most, [(0, 1)] * len(chosen))


def exact_prices(arms: Arms, prices: Any) -> list[Fraction]:
    """Return each arm's price, from one number, or a mapping or sequence by arm."""
    if isinstance(prices, Iterable) and not isinstance(prices, str | bytes | set | frozenset):
        prices = dict(prices.items()) if hasattr(prices, "items") else list(prices)
    arms.spread(prices, "prices")
    if isinstance(prices, dict):
        prices = [prices[arm] for arm in arms]
    if not isinstance(prices, list):
        return [exact(prices, "prices")] * len(arms)
    return [exact(price, "prices") for price in prices]


def exact(value: Any, what: str) -> Fraction:
    """Return a number as it prints, so that 0.1 is a tenth."""
    number = as_number(value)
    if not math.isfinite(number):
        raise InputError(f"{what} must be a finite number; got {value!r}")
    prints_itself = number and isinstance(value, Number) and not isinstance(value, bool)
    return Fraction(str(value if prints_itself else number))


def simplest(value: Fraction) -> int | float | Fraction:
    """Return the simplest data from which `exact` gives `value` again."""
    if value.denominator == 1:
        return value.numerator
    return float(value) if Fraction(str(float(value))) == value else value
