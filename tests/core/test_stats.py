import statistics
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st

from cpe import Stats

SIZE = 3
batches = st.lists(st.lists(st.tuples(st.integers(0, SIZE - 1), st.integers(-50, 50)), max_size=8))


def summary(pulls, offset=0.0):
    arms, values = np.array(pulls, np.int64).reshape(-1, 2).T
    return Stats.of(SIZE, arms, values + offset)


@given(batches, st.sampled_from([0.0, 1e9]))
def test_pooled_batches_equal_exact_statistics(batches, offset):
    pooled = sum((summary(batch, offset) for batch in batches), Stats.empty(SIZE))
    assert pooled.pulls == sum(map(len, batches))
    for arm in range(SIZE):
        values = [Fraction(x + offset) for batch in batches for at, x in batch if at == arm]
        variance = statistics.variance(values) if len(values) > 1 else 0
        assert pooled.counts[arm] == len(values)
        assert pooled.means[arm] == float(statistics.mean(values or [0]))
        assert pooled.variances[arm] == pytest.approx(float(variance), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("values", "mean", "variance"),
    [
        (np.array([True, False]), 0.5, 0.5),
        (np.array([200, 100], np.uint8), 150, 5000),
        (1e9 + np.arange(3), 1e9 + 1, 1),
    ],
)
def test_narrow_types_and_large_offsets_lose_nothing(values, mean, variance):
    stats = Stats.of(1, np.zeros(len(values), np.int64), values)
    assert (stats.means[0], stats.variances[0]) == (mean, variance)


def test_billions_of_pulls_do_not_overflow():
    counts = np.array([4 * 10**9])
    pooled = Stats(counts, counts * 1.0, np.zeros(1)) + Stats(counts, counts * 3.0, np.zeros(1))
    assert (pooled.pulls, pooled.means[0]) == (8 * 10**9, 2.0)
    assert pooled.variances[0] == pytest.approx(1.0)


def test_negating_and_selecting_keep_the_spread():
    stats = (-summary([(0, 1), (2, 4), (2, 8)]))[np.array([False, True, True])]
    assert (stats.means.tolist(), stats.variances.tolist()) == ([0, -6], [0, 8])
