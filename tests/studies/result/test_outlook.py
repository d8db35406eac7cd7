"""The forecast is a range, and the advice agrees with it."""

import re

import numpy as np
import pytest

import cpe
from tests.studies.helpers import NOISE, simulator, top_two

CLOSE = {"a": 0.9, "b": 0.6, "c": 0.7, "d": 0.1}


def test_the_range_mostly_holds_the_pulls_that_were_needed():
    held = 0
    for seed in range(15):
        problem = cpe.problems.random_top_k(8, 3, seed=seed, between=(0, 0.5))
        source = cpe.Simulator.gaussian(problem.means, 0.3)
        study = cpe.Study(problem.space, noise=NOISE, tolerance=0.05, seed=seed)
        early = study.run(source, pulls=100)
        low, high = early.forecast_range
        assert low <= early.forecast <= high <= 100 * low
        assert f"probably {low:,} to {high:,}" in str(early) and "In doubt: " in str(early)
        held += low <= study.run(source).pulls - early.pulls <= high
    assert held >= 10


@pytest.mark.parametrize("price", [None, 0.001, 250])
def test_the_advised_budget_pays_for_the_upper_end(price):
    costs = price and dict.fromkeys(CLOSE, price)
    settings = {"noise": NOISE, "delta": 0.01, "costs": costs, "budget": 60 * (price or 1)}
    result = cpe.explore(top_two(), cpe.Simulator.gaussian(CLOSE, 0.3), seed=0, **settings)
    wanted = result.spent + result.forecast_range[1] * (price or 1)
    assert wanted * (1 - 1e-9) <= result.advised_budget <= 1.011 * wanted
    assert float(re.search(r"raise_budget\((.*?)\)", str(result))[1]) == result.advised_budget


def test_the_advised_tolerance_certifies_at_once():
    result = cpe.explore(top_two(), simulator(), noise=NOISE, delta=1e-4, budget=30, seed=0)
    result.study.set_tolerance(float(re.search(r"set_tolerance\((.*?)\)", str(result))[1]))
    after = result.study.result()
    assert (after.status, after.best, after.pulls) == ("certified", result.best, 30)


def test_advice_stops_at_the_end_of_the_table():
    cells = np.random.default_rng(0).permuted(np.tile([0.0, 1.0], (3, 15)), axis=1)
    space = cpe.make_space("top_k", arms=range(3), k=1)
    settings = {"noise": cpe.Bounded(0, 1), "delta": 0.05, "budget": 120, "costs": [1, 2, 3]}

    def explored(cases):
        return cpe.explore(space, lambda *cell: cells[cell], cases=cases, seed=0, **settings)

    listed = explored(cpe.Cases(range(30), repeatable=True))
    assert listed.advised_budget == 180 and listed.forecast_range[1] == 90 - listed.pulls
    listed.study.raise_budget(180)
    assert listed.study.run(lambda *cell: cells[cell]).status == "certified"
    settings["budget"] = 500
    sampled = explored(cpe.Cases(range(30), sample=True))
    assert (sampled.exhausted, sampled.advised_budget, sampled.forecast) == (True, None, None)
    assert "raise_budget" not in str(sampled) and "set_tolerance" in str(sampled)
