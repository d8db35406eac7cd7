"""What bounds and bets concede for lost values, against every value that those could have had."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.core.labels import Arms
from cpe.learners.betting.ledger import Ledger, log_total
from cpe.learners.feedback import CaseLists, CaseValues, Readings
from cpe.learners.lost import LostValues
from cpe.learners.models.cases.bets import Bets
from cpe.learners.models.cases.duels import Duels
from cpe.learners.models.cases.model import CaseModel
from cpe.learners.models.cases.races import Races
from cpe.learners.models.decisions.tally import DecisionTally
from cpe.learners.planning.rivals import Rivals

UNIT = cpe.Bounded(0, 1).bind(Arms(["a"]))


def stats(values, lost=(), quantile=None):
    arms = np.zeros(len(values), np.int64)
    known = cpe.Stats.of(1, arms, np.array(values, float), quantile)
    return known.losing(arms, np.array(lost))


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize("centred", [True, False])
def test_a_round_is_fair_however_losses_depend_on_the_values(sign, centred):
    bad, stand_in = (1 - sign) / 2, 0.5 if centred else (1 + sign) / 2
    outcomes = [(bad, True, 0.3), (bad, False, 0.05), (0.4, False, 0.25), (1 - bad, False, 0.4)]
    mean = sum(value * chance for value, _, chance in outcomes)
    stakes, signs, before = np.array([0.05, 0.5, 3.0, 50.0]), np.array([sign]), stats([0.3, 0.9])
    fair, careless = np.zeros((2, len(stakes)))
    for pulls in itertools.product(outcomes, repeat=3):
        values, lost, chances = zip(*pulls, strict=True)
        told = stats(np.where(lost, stand_in, values), lost)
        conceded = LostValues(UNIT, centred, 0.0).conceded(told, signs, before)
        for total, batch in (fair, conceded), (careless, told):
            evidence = UNIT.evidence(stakes, signs, before, batch)[:, 0]
            total += np.prod(chances) * np.exp(evidence - stakes * sign * mean)
    assert fair.max() <= 1 + 1e-12 < careless.max()
    assert fair[0] > 0.999, "no more is conceded than the worst case needs"


@given(st.lists(st.sampled_from([0, 0.1, 1]), min_size=1, max_size=3), st.integers(1, 4))
def test_radii_hold_those_of_every_true_value(known, count):
    known, radii = known * 200, lambda each: UNIT.radii(each, 0.05)
    told = stats(known + [0.5] * count, [False] * len(known) + [True] * count)
    wide = LostValues(UNIT, True, 0.0).radii(radii, told)
    for hidden in itertools.combinations_with_replacement([0, 0.3, 1], count):
        true = stats([*known, *hidden])
        assert abs(true.means - told.means) + radii(true) <= wide + 1e-12


def test_a_quantile_interval_holds_those_of_every_true_value():
    noise, known = cpe.Quantile(0.7).bind(Arms(["a"])), list(range(100))
    low, high = noise.intervals(stats([*known, 70, 0, 99], [0] * 100 + [1] * 3, 0.7), 0.05)
    for hidden in itertools.combinations_with_replacement([-1e9, 65.5, 1e9], 3):
        least, most = noise.intervals(stats([*known, *hidden], quantile=0.7), 0.05)
        assert -np.inf < low <= least <= most <= high < np.inf


def test_a_fit_moves_by_its_exposure_at_most():
    rng = np.random.default_rng(0)
    decisions, rows = rng.random((7, 4)) < 0.5, np.r_[0:7, 0, 0, 3]
    totals, missing = rng.normal(size=10), np.isin(np.arange(10), [0, 2, 7, 9])
    fit = DecisionTally.of(Readings.of_totals(decisions, rows, totals).marked(missing)).fit
    moves = []
    for signs in itertools.product([-1, 1], repeat=4):
        true = totals.copy()
        true[missing] += signs
        moves.append(DecisionTally.of(Readings.of_totals(decisions, rows, true)).fit.means)
    assert np.max(moves - fit.means, axis=0) == pytest.approx(fit.exposure())


@pytest.mark.parametrize("test", ["race", "ledger", "duel"])
def test_bets_on_cases_are_fair_over_all_orders(test):
    """The arms tie, and the gaps hide all the failures of the first and successes of the second."""
    told = np.array([[1, 1, 0.5, 0.5, 1], [0.5, 0, 0.5, 0.5, 0.5]])
    gaps = np.array([[0, 0, 1, 1, 0], [1, 0, 1, 1, 0]]) * 1.0
    told[1, 4], leader = 0, np.array([True, False])
    problem = cpe.Problem(
        oracle=cpe.Oracle(cpe.make_space("top_k", arms=range(2), k=1)),
        goal="confidence",
        noise=cpe.Bounded(0, 1).bind(Arms(range(2))),
        delta=0.05,
        tolerance=0.0,
        budget=None,
        costs=np.ones(2),
        feedback="cases",
        cases=CaseLists(np.zeros(2, np.int64), np.array([5.0]), np.zeros(1, np.int64), False),
        centred=True,
    )

    def capital(order, missing):
        model, none = CaseModel(problem), np.zeros(2)
        first, second = (
            CaseValues.grouped(np.array([2, 2]), told[:, at].ravel()).marked(missing[:, at].ravel())
            for at in (order[:2], order[2:])
        )
        empty, opening = model.tally, model.take(first)
        before, taken = model.tally, model.take(second)
        if test == "race":
            races = Races.open(empty, 9.0).following(model.layout, leader)
            return log_total(races.after(model.layout, before, taken, 0.0, none)[0].capitals.T)[1]
        if test == "duel":
            duels = Duels.open(model.layout, 9.0).after(model.layout, empty, opening, none > 0)
            duels = duels.after(model.layout, before, taken, none > 0)
            return duels.evidence(model.tally, np.array([0]), np.array([1]), none)[0, 0]
        rivals, ledger = Rivals.none(2), Ledger.open(np.ones(2), 0.0, 9.0)
        rivals.follow(leader)
        before, taken = before.conceded(taken, rivals.signs)
        bets = Bets(model.layout, before, rivals, taken)
        bets.record(ledger, np.full(len(ledger.edges), bets.limit / 2), none)
        return log_total(ledger.capitals(~leader[None], 0.0))[0]

    orders = [list(order) for order in itertools.permutations(range(5), 4)]
    fair, careless = (
        np.exp([capital(o, each) for o in orders]).mean() for each in (gaps, 0 * gaps)
    )
    assert fair <= 1 + 1e-9 < careless


def test_with_no_range_earlier_losses_count_in_every_round():
    lost = LostValues(cpe.Gaussian(1).bind(Arms(["a"])), True, 0.0)
    before, batch, signs = stats([0.0] * 8, [1, 1] + [0] * 6), stats([0.0, 0.0]), np.ones(1)
    assert lost.conceded(batch, signs, before).means == pytest.approx(-16 * 2 / 10)
    assert lost.conceded(batch, signs, replace(before, lost=None)) is batch
