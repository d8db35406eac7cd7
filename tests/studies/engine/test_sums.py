import numpy as np
import pytest
from hypothesis import given, strategies as st

from cpe.core.stats import Stats
from cpe.studies.engine.rounds import BLOCK, OpenRound, RoundPlan
from cpe.studies.engine.sums import RunningStats


def test_a_round_of_more_arms_than_a_block_has_the_statistics_of_its_values():
    rng = np.random.default_rng(0)
    plan = RoundPlan(1, rng.integers(0, 4, 2 * BLOCK) + 3 * (np.arange(2 * BLOCK) % 3 > 0))
    arms, open_round = plan.arms(np.arange(plan.size)), OpenRound(plan)
    values = 1e9 + rng.normal(size=plan.size)
    for start in range(0, plan.size, BLOCK):
        open_round.record_block(plan.block(start), values[start : start + BLOCK])
    right = Stats.of(2 * BLOCK, arms, values)
    assert (open_round.stats.counts == plan.counts).all()
    assert np.allclose(open_round.stats.sums, right.sums, rtol=1e-15, atol=0)
    assert open_round.stats.squares.sum() == pytest.approx(right.squares.sum(), rel=1e-12)


@given(st.lists(st.integers(0, 30), max_size=4))
def test_running_statistics_do_not_depend_on_the_cuts(cuts):
    rng = np.random.default_rng(0)
    arms, values = rng.integers(3, size=30), rng.normal(size=30)
    whole, pieces = RunningStats(3), RunningStats(3)
    whole.add(arms, values)
    for part in np.split(np.arange(30), sorted(cuts)):
        pieces.add(arms[part], values[part])
    for name in ("counts", "sums", "squares"):
        assert np.array_equal(getattr(whole.stats(), name), getattr(pieces.stats(), name))
        assert getattr(whole.stats(), name) == pytest.approx(
            getattr(Stats.of(3, arms, values), name)
        )
