"""Linear inequalities with numbers of any length, stated exactly in a CP-SAT model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

_DIGIT_BITS = 30  # of one digit of a long factor
_SUM_BITS = 60  # of a sum of digits times variables


def whole_inequality(factors: Sequence[Fraction], most: Fraction) -> tuple[list[int], int]:
    """Return the smallest whole factors and bound that allow the same whole values.

    Examples:
        >>> whole_inequality([Fraction("0.2"), Fraction("0.4")], Fraction("0.5"))
        ([1, 2], 2)
    """
    denominator = math.lcm(*{factor.denominator for factor in factors})
    whole = [factor.numerator * (denominator // factor.denominator) for factor in factors]
    unit = math.gcd(*whole) or 1
    return [factor // unit for factor in whole], math.floor(most * denominator / unit)


def add_at_most(
    model: Any,
    variables: Sequence[Any],
    factors: Sequence[int],
    most: int,
    ranges: Sequence[tuple[int, int]],
) -> None:
    """Cap a weighted sum of variables, which lie within `ranges`.

    Long factors are added as on paper: digit by digit, with a carry into the next digit.
    """
    from ortools.sat.python.cp_model import LinearExpr

    lowest = sum(min(low, 0) for low, _ in ranges)
    highest = sum(max(high, 0) for _, high in ranges)
    digit = min(_DIGIT_BITS, _SUM_BITS - (highest - lowest).bit_length())
    bits, carry = max(map(abs, factors), default=0).bit_length(), 0
    reach = (highest - lowest + 1) << bits
    most = max(min(most, reach), -reach)
    while bits > digit:
        step = bits % digit or digit
        digits = LinearExpr.weighted_sum(variables, [factor % 2**step for factor in factors])
        onward = model.new_int_var(lowest, highest, "")
        model.add(digits + carry <= most % 2**step + 2**step * onward)
        factors, most, carry = [factor >> step for factor in factors], most >> step, onward
        bits -= step
    model.add(LinearExpr.weighted_sum(variables, factors) + carry <= most)
