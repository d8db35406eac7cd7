"""The inequalities of docs/explanation/proof-questions.md, by exact means over all outcomes."""

from itertools import permutations, product

import numpy as np
import pytest

import cpe
from cpe.learners import CaseLists
from cpe.learners.betting.ledger import log_total
from cpe.learners.lost import LostValues
from cpe.learners.questions.bets import ClaimBets, ValueBets, Winnings
from cpe.learners.questions.cases import CaseBets
from cpe.questions import Answer, Claim, Lead

TABLE = np.array([[2.0, 0, 2, 2, 1], [1, 1, 4, 1, 2]])
LEAST, SPANS = np.array([0.0, 1]), np.array([2.0, 3])


def case_bets(length, given=0):
    lists = CaseLists(np.zeros(2, int), np.array([1.0 * length]), np.array([given]), False)
    return CaseBets(lists, LEAST, LEAST + SPANS, np.zeros(2, int), np.zeros(0))


@pytest.mark.parametrize("given", [0, 1])
def test_no_bettor_on_cases_expects_to_gain_at_the_true_mean(given):
    scaled = (TABLE.mean(axis=1) - LEAST) / SPANS
    lead = (SPANS[0] * scaled[0] + SPANS[1] * (1 - scaled[1])) / SPANS.sum()
    truths, capitals = {(-1, False): scaled, (-1, True): 1 - scaled, (0, True): lead}, []
    for rest in permutations(range(given, 5)):
        values = TABLE[:, [*range(given), *rest][:4]]
        bets = case_bets(5, given).after(np.array([4, 4]), values.ravel())
        bets.ends(1, 1), bets.excess(0, 1)
        won = [(bets._cache[key].winnings, mean) for key, mean in truths.items()]
        capitals.append([np.exp(gains - stakes * mean) for (gains, stakes), mean in won])
    expected = np.mean(capitals, axis=0)
    assert expected.max() <= 1 + 1e-12
    assert expected[:, -1].min() > 0.9999


def test_bounds_on_cases_depend_on_the_order_and_not_on_the_rounds():
    rng = np.random.default_rng(0)
    values = LEAST[:, None] + SPANS[:, None] * rng.random((2, 60))
    at_once = case_bets(80).after(np.array([60, 45]), np.r_[values[0], values[1, :45]])
    bets = case_bets(80)
    for counts in np.array([[1, 30], [40, 0], [0, 5], [19, 10]]):
        parts = [row[at : at + n] for row, at, n in zip(values, bets.counts, counts, strict=True)]
        bets = bets.after(counts, np.concatenate(parts))
        bounds = *bets.ends(3, 2), bets.excess(1, 3)[0]
    assert np.hstack(bounds) == pytest.approx(np.r_[*at_once.ends(3, 2), at_once.excess(1, 3)[0]])
    means = values.mean(axis=1)
    assert (bounds[0] < means).all() and (means < bounds[1]).all()
    assert means[0] - means[1] < bounds[2] < bounds[1][0] - bounds[0][1] + 0.2


def test_a_lost_value_on_a_case_counts_as_the_worst_for_each_bound():
    values, lost = np.tile([[1.0], [2.0]], 40), np.arange(40) % 5 == 0

    def bounds(first, second):
        filled = np.where(lost, [[first], [second]], values)
        bets = case_bets(80).after(np.array([40, 40]), filled.ravel())
        return *bets.ends(3, 3), bets.excess(0, 3)[1]

    low, high, excess = bounds(np.nan, np.nan)
    assert low == pytest.approx(bounds(0, 1)[0]) and high == pytest.approx(bounds(2, 4)[1])
    assert excess == pytest.approx(bounds(0, 4)[2]) and excess > bounds(1, 2)[2] + 0.3


def test_the_bound_from_a_capital_is_just_short_of_its_root():
    rng = np.random.default_rng(1)
    stakes = 100 * 0.4 ** np.arange(8)[:, None] * rng.uniform(0.1, 10, 50)
    winnings, capitals = Winnings(stakes - stakes**2 / 500, stakes), np.full((8, 1), -np.log(8))
    logs = log_total((capitals + winnings.gains - stakes * winnings.least(capitals, 4.0)).T)
    assert (logs >= 4 - 1e-9).all() and (logs < 4.05).all()


def test_a_trials_bound_is_passed_no_more_often_than_its_level_allows():
    """Arm 1 has a mean of 0.6, and sits out the second round, in which its true mean stands in."""
    chances, over = np.array([0.3, 0.6]), np.array([True, False])
    noise = LostValues(cpe.Bounded(0, 1).bind(cpe.Arms(range(2))), False, 0.0)
    answer = Answer(over[None], (Claim((Lead(over),)),))
    opened, expected = ClaimBets.open(answer, 0.05, 1, 2), 0.0
    for values in product([0.0, 1.0], repeat=6):
        arms, values = np.array([0, 0, 1, 1, 0, 0]), np.array(values)
        first, second = cpe.Stats.of(2, arms[:4], values[:4]), cpe.Stats.of(2, arms[4:], values[4:])
        bets, boldness = ValueBets.none(4, 2), np.array([1.5, 0.9, 0.5, 0.2])
        bets = bets.after(noise, cpe.Stats.empty(2), first, 0.7 * boldness, np.ones(2))
        bets = bets.after(noise, first, second, 0.4 * boldness, np.ones(2))
        trial = ClaimBets(answer, opened.threshold, (bets,), np.array([1.1]), None, None)
        weights, margins = trial.bounds(0, over, chances)
        excess = 0.3 - (weights[:, 1] - weights[:, 0] + margins)
        chance = np.where(values, chances[arms], 1 - chances[arms]).prod()
        expected += chance * np.exp(1.1 * boldness * excess).sum()
    assert 0.045 < expected <= 0.05
