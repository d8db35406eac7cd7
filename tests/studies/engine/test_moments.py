import numpy as np
import pytest

from cpe.core.stats import Stats
from cpe.studies.engine.rounds import BLOCK, OpenRound, RoundPlan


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
