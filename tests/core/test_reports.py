"""Rounding for print never claims more than is known."""

import math

from hypothesis import given, settings, strategies as st

from cpe.core.reports import format_ends, rounded_up

NUMBERS = st.floats(-1e12, 1e12).filter(lambda x: not 0 < abs(x) < 1e-200)


@settings(derandomize=True)
@given(NUMBERS, st.floats(1e-3, 1e6))
def test_ends_are_rounded_outward_and_not_by_much(low, width):
    high = low + width
    if width > 1e-12 * abs(low):
        left, right = (float(end.replace(",", "")) for end in format_ends(low, high))
        assert left <= low < high <= right
        assert right - left <= 1.25 * (high - low)


def test_examples():
    assert [rounded_up(x, 2) for x in (0.1, 0.101, 0.0, 991, -0.129)] == [0.1, 0.11, 0, 1000, -0.12]
    assert format_ends(1e6 + 0.123, 1e6 + 0.456) == ("1,000,000.12", "1,000,000.46")
    assert format_ends(0, math.inf) == ("0", "inf")
    assert format_ends(-math.inf, math.inf) == ("-inf", "inf")
