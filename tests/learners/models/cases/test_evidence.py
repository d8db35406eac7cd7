"""The mean of each kind of evidence, exactly, over all orders of small tables."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.learners.betting.ledger import Ledger
from cpe.learners.models.cases import bets as betting
from cpe.learners.models.cases.bets import Bets
from cpe.learners.models.cases.duels import Duels, decided
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.models.cases.races import Races
from cpe.learners.models.cases.tally import CaseTally
from cpe.learners.planning.rivals import Rivals
from tests.custom_spaces import AtMostTwo, Family
from tests.learners.tables import answers, orders, problem, top

TABLES = {
    "opposed": [[1, 1, 0, 0, 0, 1], [0, 0, 1, 1, 1, 0], [1, 0, 0, 1, 0, 1], [0, 1, 1, 0, 1, 0]],
    "alike": [[1, 1, 0, 0, 1, 0], [1, 0, 0, 1, 1, 0], [0, 1, 0, 1, 1, 0], [0, 0, 0, 1, 1, 1]],
    "a jackpot": [[0.2] * 6, [0, 0, 0, 0, 0.2, 1], [0.3, 0.3, 0, 0.3, 0.3, 0], [0.1] * 5 + [0.7]],
}
"""All arms of a table tie, so no bet on them may gain on average."""


def begun(space, table, fixed=2, **options):
    whole = problem(space, table.shape[1], given=fixed, **options)
    tally = CaseTally.empty(whole)
    tally = tally.after(tally.read(answers(table, tally.stats.counts, fixed)))
    return ListLayout(whole.oracle, whole.cases.of_arm, len(whole.cases.sizes)), tally


def stepping(tally, table, steps):
    for counts in steps:
        taken = tally.read(answers(table, tally.stats.counts, counts))
        yield tally, taken
        tally = tally.after(taken)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("allowance", [0, 0.1])
def test_a_race_is_fair_to_the_best_arm(name, allowance):
    table = np.array(TABLES[name], float)
    table[0] *= 1 - allowance / table[0].mean()
    layout, start = begun(top(1, 4), table)
    capitals = []
    for order in orders(table, 2):
        races = Races.open(start, 9.0).following(layout, np.arange(4) == 0)
        for tally, taken in stepping(start, order, [1, 2]):
            races = races.after(layout, tally, taken, allowance, np.zeros(4))[0]
        capitals.append(np.exp(races.capitals + allowance * races.backing).sum(axis=0)[1:])
    assert np.ptp(capitals, axis=0).min() > 0.1
    assert 0.6 < np.mean(capitals, axis=0).min() <= np.mean(capitals, axis=0).max() <= 1 + 1e-12


SPACES = {
    "one of a list": (top(1, 4), None),
    "at most one of a list": (Family(4, [{0}, {1}, {2}, {3}, set()]), None),
    "two of a list": (top(2, 4), None),
    "up to two of a list": (AtMostTwo(range(4)), None),
    "two lists": (Family(4, [{0, 2}, {1, 3}, {1}, {0, 1, 2}]), [0, 0, 1, 1]),
}


@pytest.mark.parametrize(
    ("kind", "name", "wide"),
    [
        *[(kind, name, False) for kind, name in product([*SPACES][:4], TABLES)],
        ("up to two of a list", "opposed", True),
        ("two of a list", "alike", True),
        ("two lists", "opposed", False),
    ],
)
def test_the_ledger_is_fair_to_every_rival(kind, name, wide, monkeypatch):
    if wide:
        monkeypatch.setattr(betting, "_MOST_IN_FORMS", 0)
        monkeypatch.setattr(betting, "_MOST_IN_A_MATROID", 0)
    (space, lists), table = SPACES[kind], np.array(TABLES[name], float)
    fixed, steps = (2, [1, 2]) if lists is None else (3, [2])
    layout, start = begun(space, table, fixed, lists=lists)
    family = np.array([*layout.oracle.decisions()])
    tables = orders(table, fixed)
    if lists:
        tables = map(np.vstack, product(orders(table[:2], fixed), orders(table[2:], fixed)))
    capitals = []
    for order in tables:
        ledger = Ledger.blank(np.ones(3), np.zeros(3), 4, 9.0)
        rivals, owed = Rivals.none(4), 0
        for tally, taken in stepping(start, order, steps):
            rivals.follow(layout.oracle.argmax(tally.means))
            bets = Bets(layout, tally, rivals, taken)
            stakes = bets.limit * np.array([0.02, 0.4, 1])
            bets.record(ledger, stakes, np.zeros(4))
            owed += np.outer((rivals.leader - 1.0 * family) @ table.mean(axis=1), stakes)
        capitals.append(np.exp(ledger.capitals(family, 0.0) - owed))
    means = np.mean(capitals, axis=0)
    assert means.max() <= 1 + 1e-12
    assert means[:, 0].min() > 0.995 and np.ptp(capitals, axis=0).max() > 0.2


@pytest.mark.parametrize("name", TABLES)
def test_a_duel_is_fair(name):
    table = np.array(TABLES[name], float)
    (layout, start), arms, capitals = begun(top(2, 4), table), np.arange(4), []
    for order in orders(table, 2):
        duels = Duels.open(layout, 9.0)
        for tally, taken in stepping(start, order, [1, 2]):
            duels = duels.after(layout, tally, taken, np.zeros(4, bool))
        capitals.append(np.exp(duels.evidence(tally, arms, arms, np.zeros(4))))
    assert 0.5 < np.mean(capitals, axis=0).min() <= np.mean(capitals, axis=0).max() <= 1 + 1e-12
    assert np.max(capitals) > 1.1


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.floats(0.3, 1))
def test_true_wins_decide_arms_as_in_the_best_decision(seed, known):
    tree, rng = cpe.problems.random_spanning_tree(5, 8, seed=seed), np.random.default_rng(seed)
    oracle, means, nothing = cpe.Oracle(tree.space), rng.random(8), np.zeros(8, bool)
    best = max(oracle.decisions(), key=lambda decision: decision @ means)
    leader = oracle.argmax(means + rng.normal(size=8) / 4)
    wins = means[leader][:, None] > means[~leader]
    found = decided(oracle, leader, nothing, wins & (rng.random(wins.shape) < known))
    assert (leader == best)[found].all()
    assert decided(oracle, best, nothing, means[best][:, None] > means[~best]).all()
