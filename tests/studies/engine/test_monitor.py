import numpy as np
import pytest
from scipy.signal import lfilter

import cpe
from cpe.studies.engine.monitor import Monitor
from tests.studies.helpers import MEANS, Script, simulator, top_two

LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "far from 0": lambda rng, n: rng.normal(1e9, 1e-3, n),
    "skewed": lambda rng, n: rng.lognormal(0, 3, n),
    "no mean": lambda rng, n: rng.standard_cauchy(n),
    "coin": lambda rng, n: rng.random(n) < 0.5,
    "rare clicks": lambda rng, n: rng.random(n) < 0.01,
    "rare failures": lambda rng, n: rng.random(n) < 0.98,
    "constant": lambda rng, n: np.full(n, 0.1),
}


def alarms(series):
    found = Monitor(1).alarms(np.zeros(len(series), int), np.asarray(series, float))
    return {name for name, arms in found._asdict().items() if arms[0] and "shar" not in name}


def autoregressive(rng, correlation, shape):
    """Return rows of values with a variance of 1, each correlated with the one before."""
    shocks = rng.normal(size=shape)
    shocks[..., 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)


def in_turn(rows):
    streams = [iter(row) for row in rows]
    return lambda arm: next(streams[arm])


@pytest.mark.parametrize("law", LAWS)
def test_independent_values_raise_no_alarm(law):
    rng, monitor = np.random.default_rng(0), Monitor(300)
    for size in (5, 20, 25, 50, 100, 400):
        arms = np.tile(np.arange(300), size)
        monitor.watch(arms, LAWS[law](rng, len(arms)).astype(float))
        found = monitor.alarms()
        assert not np.any([found.correlated, found.drift, found.shared_noise])


@pytest.mark.parametrize("seed", range(3))
def test_drift_and_autocorrelation_raise_alarms(seed):
    rng = np.random.default_rng(seed)
    assert "drift" in alarms(rng.normal(size=1000) + np.linspace(0, 3, 1000))
    assert "drift" in alarms(rng.random(1000) < np.repeat([0.02, 0.4], 500))
    assert "drift" in alarms(rng.random(1000) < np.repeat([0.99, 0.5], 500))
    assert "correlated" in alarms(autoregressive(rng, 0.85, 200))


def test_a_weak_effect_or_a_slow_start_raises_nothing_however_many_values():
    noise = np.random.default_rng(0).normal(size=100_001)
    assert not alarms(noise[1:] + 0.15 * noise[:-1])
    assert not alarms(np.r_[900, 800, 700, noise[:300]])


def test_arms_that_share_their_cases_are_not_twenty_witnesses_of_one_fluke():
    for seed in range(15):
        difficulty = np.random.default_rng(seed).random(20)

        def measure(arm, case, difficulty=difficulty):
            return difficulty[case] * (1 - arm / 1000)

        cases = cpe.Cases(range(20), repeatable=True)
        result = cpe.explore([*range(20)], measure, cases=cases, noise=cpe.Estimated(), seed=seed)
        assert result.concerns == ()


def test_the_cuts_between_calls_do_not_matter():
    rng = np.random.default_rng(0)
    arms, values = rng.integers(3, size=500), autoregressive(rng, 0.9, 500)
    whole, pieces = Monitor(3), Monitor(3)
    whole.watch(arms, values)
    for part in np.split(np.arange(500), [1, 9, 9, 60, 61, 300]):
        pieces.watch(arms[part], values[part])
        pieces.restore(pieces.state())
    for ours, theirs in zip(whole.state()["levels"], pieces.state()["levels"], strict=True):
        assert all(np.allclose(ours[name], theirs[name]) for name in ours)
    assert np.allclose(whole.state()["shared"], pieces.state()["shared"])


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_the_inflation_is_near_the_true_one(correlation):
    values = autoregressive(np.random.default_rng(0), correlation, (20, 3000))
    true = (1 + correlation) / (1 - correlation)
    factors = Monitor(20).inflation(lambda: 1, np.tile(np.arange(20), 3000), values.T.ravel())
    assert np.median(factors) >= 0.9 * true
    assert np.median(factors) <= 1.6 * true


def outcomes(noise, rows_of, runs, **settings):
    """Return the results of runs in which arm 0 is the best by a little."""
    settings |= {"noise": noise, "delta": 0.05, "budget": 600}
    rows = (rows_of(np.random.default_rng(seed)) + np.array([[0.02], [0]]) for seed in range(runs))
    return [cpe.explore([0, 1], in_turn(each), **settings) for each in rows]


def wrong(results):
    return sum(each.best == {1} and each.gap_bound == 0 and not each.concerns for each in results)


def test_estimated_allows_for_values_that_are_correlated_in_time():
    results = outcomes(cpe.Estimated(), lambda rng: autoregressive(rng, 0.9, (2, 600)), 12)
    assert wrong(results) == 0
    assert "count as one" in str(results[0])


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
def test_a_proven_model_does_not_certify_on_them_and_points_to_estimated():
    results = outcomes(cpe.Gaussian(1), lambda rng: autoregressive(rng, 0.9, (2, 600)), 20)
    assert wrong(results) == 0
    assert sum("cpe.Estimated()" in str(result) for result in results) >= 18


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
def test_a_sigma_that_is_three_times_too_small_is_found_before_the_run_ends():
    results = outcomes(cpe.Gaussian(1), lambda rng: rng.normal(0, 3, (2, 600)), 20)
    assert [result.concerns for result in results] == [("spread",)] * 20


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("feedback", ["total", "decision"])
def test_whole_decisions_are_checked_too(feedback):
    def measure(decision):
        parts = {arm: rng.normal(20 * arm, 3) for arm in decision}
        return parts if feedback == "decision" else sum(parts.values())

    space = cpe.make_space("top_k", arms=range(3), k=2)
    for rng in map(np.random.default_rng, range(4)):  # noqa: B007
        result = cpe.explore(space, measure, noise=cpe.Gaussian(1), feedback=feedback, seed=0)
        assert "spread" in result.concerns


def test_a_false_suspicion_costs_pulls_and_not_the_certificate(new_study):
    unlucky = np.r_[-1.8, 1.8, -1.8, 1.8, 0, np.resize([1, 0, -1, 0], 40)]
    study = new_study(cpe.make_space("top_k", arms=[0, 1], k=1), noise=cpe.Gaussian(1))
    measure = in_turn([unlucky + 30, -unlucky])
    waiting = study.run(measure, pulls=10)
    assert (waiting.status, waiting.gap_bound) == ("running", np.inf)
    assert "a check of the data wants more" in str(waiting)
    result = study.run(measure)
    assert (result.status, result.best, result.concerns) == ("certified", {0}, ())


def test_a_log_of_links_that_share_congestion_is_not_certified():
    rng, routes = np.random.default_rng(0), [range(6), range(6, 12)]
    delays = np.repeat(rng.normal(0, 0.95, (2, 400)), 6, axis=0) + rng.normal(0, 0.3, (12, 400))
    space, history = cpe.make_space("enumerated", decisions=routes), dict(enumerate(delays))
    study = cpe.Study(space, noise=cpe.Gaussian(1))
    with pytest.warns(cpe.DataWarning, match=r"rise and fall together.*Estimated"):
        study.add_history(history)
        study.result()
    estimated = cpe.Study(space, noise=cpe.Estimated())
    estimated.add_history(history)
    assert "count as one" in str(estimated.result())
    assert cpe.assess(space, history, noise=cpe.Gaussian(1)).concerns == ()


def test_a_study_warns_once_of_drift_and_says_so_in_the_result(new_study):
    rng, calls = np.random.default_rng(0), iter(range(4000))
    study = new_study(top_two(), budget=4000, algorithm=Script([[500] * 4] * 2))
    with pytest.warns(cpe.DataWarning, match="values of 'c' (drift|are)") as caught:
        for _ in range(2):
            requests = study.ask(2000)
            values = [rng.normal() + next(calls) / 1500 * (each.arm == "c") for each in requests]
            study.tell_many([request.id for request in requests], values)
            study.result()
    assert {warning.filename for warning in caught} == {__file__}
    assert "The values of 'c' drift" in str(study.result())


def test_a_sigma_that_is_too_small_is_reported():
    with pytest.warns(cpe.DataWarning, match="far more than sigma allows"):
        result = cpe.explore(top_two(), simulator(), noise=cpe.Gaussian(0.1), budget=200, seed=0)
    assert "sigma" in result.notes[-1]
    honest = cpe.explore(top_two(), simulator(0).__call__, noise=cpe.Gaussian(0.3), budget=2000)
    assert (honest.notes, len(honest.counts)) == ((), len(MEANS))


def test_round_trips_in_time_order_warn_and_shuffled_ones_do_not(reference_data):
    import pandas

    table = pandas.read_csv(reference_data / "rtt_seattle_match8x8.csv.gz")
    client, server, seconds = table.columns[[0, 1, -1]]
    history = {pair: rows[seconds].to_numpy() for pair, rows in table.groupby([client, server])}
    space = cpe.make_space("assignment", pairs=list(history))
    with pytest.warns(cpe.DataWarning) as caught:
        cpe.assess(space, history, minimize=True)
    assert any("strongly correlated" in str(warning.message) for warning in caught)
    rng = np.random.default_rng(0)
    shuffled = {pair: rng.permutation(values) for pair, values in history.items()}
    assert cpe.assess(space, shuffled, minimize=True).notes == ()
