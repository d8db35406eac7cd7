"""Rounding for print never claims more than is known."""

import math

from hypothesis import given, settings, strategies as st

from cpe.core.reports import format_cell, format_ends, format_estimate, rounded_up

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


def test_an_estimate_has_the_digits_of_its_interval():
    assert format_estimate(0.74611, (0.6291, 0.8448)) == "0.75"
    assert format_ends(0.6291, 0.8448) == ("0.62", "0.85")
    assert format_estimate(0.7, (0.69, 0.71)) == "0.700"
    assert format_estimate(12345.6, (12000, 12700)) == "12,350"
    assert format_estimate(1.2345e-12, (1e-12, 1.5e-12)) == "1.23e-12"
    assert format_estimate(0.74611, None) == format_estimate(0.74611, (0.74611,) * 2) == "0.7461"


def test_a_number_that_is_not_known_is_a_dash():
    assert format_cell(float("nan")) == format_cell(None) == "-"
