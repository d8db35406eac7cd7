from fractions import Fraction
from math import comb

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.core.state import restore, snapshot
from cpe.noise.quantile import quantile_intervals


def stats_of(level, *logs):
    arms = np.repeat(np.arange(len(logs)), [len(log) for log in logs])
    return cpe.Stats.of(len(logs), arms, np.concatenate(logs).astype(float), level)


def true_quantile(values, level):
    share = Fraction(str(level))
    return min(x for x in values if sum(y <= x for y in values) >= share * len(values))


logs = st.lists(st.lists(st.integers(-5, 5), min_size=1, max_size=40), min_size=2, max_size=4)


@given(logs, st.sampled_from([0.05, 0.1, 0.5, 0.7, 0.95]), st.integers(0, 100))
def test_statistics_give_the_quantile_however_they_are_cut_scaled_and_saved(logs, level, seed):
    rng, size = np.random.default_rng(seed), len(logs)
    weights, offsets = rng.choice([-2.0, 0.0, 1.0], size), rng.integers(9, size=size) * 1.0
    halves = (stats_of(level, *(log[start::2] for log in logs)) for start in (0, 1))
    stats = restore(cpe.Stats, snapshot(sum(halves, cpe.Stats.empty(size))))
    wanted = weights * [true_quantile(log, level) for log in logs] + offsets
    assert (-stats.scaled(weights, offsets))[np.arange(size) > 0].means.tolist() == list(
        -wanted[1:]
    )
    low, high = quantile_intervals(-stats, 0.5)
    assert [list(-high), list(-low)] == [list(end) for end in quantile_intervals(stats, 0.5)]


def chance_of_ever_missing(level, alpha, length, population=None):
    """Follow every path of the number of values up to the quantile, exactly."""
    alive, counts = {0: 1.0}, np.arange(1, length + 1)
    ranks = stats_of(level, *(np.arange(1, count + 1) for count in counts))
    sizes = population and np.full(length, float(population))
    low, high = quantile_intervals(ranks, alpha * length, sizes)
    for count in counts:
        later = {}
        for heads, chance in alive.items():
            head = level
            if population:
                head = (np.ceil(level * population) - heads) / (population - count + 1)
            for found, step in (heads + 1, head), (heads, 1 - head):
                if step > 0 and low[count - 1] <= found < high[count - 1]:
                    later[found] = later.get(found, 0) + chance * step
        alive = later
    return 1 - sum(alive.values())


@pytest.mark.parametrize("population", [None, 260])
@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_hold_at_all_times_and_are_not_far_too_wide(level, population):
    assert 0.005 < chance_of_ever_missing(level, 0.1, 250, population) <= 0.1


def test_a_tail_is_unbounded_until_enough_values_have_missed_it():
    few, many = quantile_intervals(stats_of(0.95, np.arange(50), np.arange(400)), 0.05)[1]
    assert few == np.inf
    assert sum(comb(400, k) * 0.95**k * 0.05 ** (400 - k) for k in range(int(many) + 1, 401)) < 0.05


def test_a_whole_list_gives_its_quantile_exactly():
    ends = quantile_intervals(stats_of(0.95, np.arange(100)), 0.05, np.array([100.0]))
    assert np.ravel(ends).tolist() == [94, 94]


@pytest.mark.parametrize("level", [0, 1, 95, "0.5", None, np.nan])
def test_a_level_outside_0_and_1_is_refused(level):
    with pytest.raises(cpe.InputError, match=r"such as 0\.95"):
        cpe.Quantile(level)
