import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.learners.betting.losses import curvature
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.models.cases.tally import CaseTally
from tests.custom_spaces import ArgmaxOnly
from tests.learners.tables import answers, orders, problem, scores, shuffled, top

TABLE = np.array([[1, 0, 0.25, 1, 0, 0.5], [0, 0, 0, 0, 0, 1.0]])


def tallied(table, steps, **settings):
    tally = CaseTally.empty(problem(top(1, len(table)), table.shape[1], **settings))
    for counts in steps:
        taken = tally.read(answers(table, tally.stats.counts, counts))
        tally = tally.after(taken)
    return tally, taken


@pytest.mark.parametrize("given", [0, 2])
def test_an_estimate_is_unbiased_whatever_came_before(given):
    rounds = [tallied(table, [2, [3, 1]], given=given)[1] for table in orders(TABLE, 2)]
    assert np.mean([taken.estimates for taken in rounds], axis=0) == pytest.approx(TABLE.mean(1))
    assert rounds[0].weights == pytest.approx([6 / 4 + 6 / 3 + 6 / 2, 6 / 4])


@given(st.floats(1e-6, 0.99), st.floats(0, 1), st.floats(0, 50))
def test_the_curvature_bounds_the_loss(at_risk, part, above):
    for z in -at_risk * part, above:
        assert z - np.log1p(z) <= curvature(np.array(at_risk)) * z * z + 1e-15


def test_intervals_do_not_depend_on_the_rounds():
    table = scores([0, 1], 600)
    one, many = (tallied(table, steps, given=5)[0] for steps in ([300], [3, 7, 90, 200]))
    low, high = one.intervals(one.stats, 3.0, 3.0)
    assert np.allclose((low, high), many.intervals(many.stats, 3.0, 3.0))
    assert (high - low < 0.25).all()


def test_intervals_hold_at_all_times_and_end_as_a_point():
    table = np.sort(np.vstack([scores([0], 400), np.arange(400) < 4]))
    means = table.mean(axis=1)
    for seed in range(10):
        order, tally = shuffled(table, None, seed), CaseTally.empty(problem(top(1, 2), 400))
        for _ in range(10):
            tally = tally.after(tally.read(answers(order, tally.stats.counts, 40)))
            low, high = tally.intervals(tally.stats, 3.0, 3.0)
            assert (low <= means).all() and (means <= high).all()
        assert (low == high).all()


def test_given_cases_bound_a_mean_only_outright():
    tally, _ = tallied(np.sort(scores([0, 0], 1000)), [300], given=300)
    assert np.allclose(tally.intervals(tally.stats, 3.0, 3.0), [[0, 0], [0.7, 0.7]])


def test_a_sample_that_is_used_up_leaves_doubt():
    tally, _ = tallied(scores([0, 0], 200), [200], sampled=True)
    low, high = tally.intervals(tally.stats, 3.0, 3.0)
    assert (high - low > 0.2).all()


def test_the_layout_counts_each_lists_arms_and_knows_a_matroid():
    def layout(space, lists):
        return ListLayout(cpe.Oracle(space), np.array(lists), max(lists) + 1)

    split = layout(top(2, 5), [0, 0, 0, 0, 1])
    assert (split.least.tolist(), split.most.tolist(), split.matroid) == ([1, 0], [2, 1], True)
    rows = layout(cpe.problems.random_assignment(3).space, [0, 0, 0, 1, 1, 1, 2, 2, 2])
    assert rows.single.all() and not rows.matroid
    assert layout(ArgmaxOnly(top(1, 3)), [0, 0, 0]).matroid
    assert not layout(ArgmaxOnly(top(2, 4)), [0, 0, 0, 0]).matroid
