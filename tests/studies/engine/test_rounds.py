import numpy as np
import pytest
from hypothesis import given, strategies as st

from cpe.studies.engine import rounds
from cpe.studies.engine.rounds import OpenRound, RoundPlan

counts = st.lists(st.integers(0, 9), min_size=1, max_size=6).filter(any).map(np.array)


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rounds, "BLOCK", 4)
        yield


def naive_order(counts):
    arms = sorted(range(len(counts)), key=lambda arm: -counts[arm])
    return [arm for turn in range(max(counts)) for arm in arms if counts[arm] > turn]


def same(first, second):
    return all(np.array_equal(column, vars(second)[name]) for name, column in vars(first).items())


@given(counts)
def test_the_arms_take_turns(counts):
    plan, order = RoundPlan(1, counts), naive_order(counts)
    assert plan.arms(np.arange(plan.size)).tolist() == order
    assert [arm for start in range(0, plan.size, 4) for arm in plan.block(start)] == order


@given(counts, st.integers(0, 100))
def test_money_buys_the_longest_prefix(counts, money):
    costs = np.arange(len(counts)) + 0.5
    paid = np.cumsum(costs[naive_order(counts)]) <= money
    assert RoundPlan(1, counts).affordable(costs, money) == paid.sum()


def test_a_huge_round_is_only_arithmetic():
    plan = RoundPlan(1, np.array([10**11, 3, 10**11]))
    assert plan.arms(np.array([0, 2, 8, 9, 2 * 10**11 + 2])).tolist() == [0, 1, 1, 0, 2]


@given(counts, st.integers(0, 99))
def test_sums_and_prefixes_do_not_depend_on_the_order_of_arrival(counts, seed):
    order, rng = np.array(naive_order(counts)), np.random.default_rng(seed)
    values = rng.normal(size=len(order))
    places = rng.permutation(len(order))
    open_round, watched = OpenRound(RoundPlan(7, counts)), []
    for done, place in enumerate(places, 1):
        assert open_round.lacks(np.array([7 + place]))
        open_round.record(
            np.array([7 + place]), values[[place]], lambda _, new: watched.extend(new)
        )
        told = np.isin(np.arange(len(order)), places[:done])
        assert (open_round.lacks(7 + np.arange(len(order))) == ~told).all()
        every, unbroken = open_round.summary()
        for arm in range(len(counts)):
            own = order == arm
            prefix = values[own][np.logical_and.accumulate(told[own])]
            assert (every.counts[arm], unbroken.counts[arm]) == (told[own].sum(), len(prefix))
            assert every.sums[arm] == pytest.approx(values[own & told].sum())
            assert unbroken.sums[arm] == pytest.approx(prefix.sum())
    at_once = OpenRound(RoundPlan(7, counts))
    at_once.record(7 + np.arange(len(order)), values, lambda *_: None)
    assert same(open_round.stats, at_once.stats)
    assert watched == values.tolist()
