import numpy as np
import pytest

import cpe
from cpe.studies.engine.monitor import Monitor
from tests.studies.helpers import MEANS, Script, simulator, top_two

pytestmark = pytest.mark.filterwarnings("error::cpe.DataWarning")

LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 3, n),
    "no mean": lambda rng, n: rng.standard_cauchy(n),
    "coin": lambda rng, n: rng.random(n) < 0.5,
    "rare clicks": lambda rng, n: rng.random(n) < 0.01,
    "rare failures": lambda rng, n: rng.random(n) < 0.98,
    "constant": lambda rng, n: np.ones(n),
}
NOTHING = np.empty(0, int), np.empty(0)


def alarms(series):
    monitor = Monitor(1)
    monitor.watch(np.zeros(len(series), int), np.asarray(series, float))
    return tuple(bool(alarm[0]) for alarm in monitor.alarms(*NOTHING))


@pytest.mark.parametrize("law", LAWS)
def test_independent_values_raise_no_alarm(law):
    rng, monitor = np.random.default_rng(0), Monitor(300)
    for size in (5, 20, 25, 50, 100, 400):
        arms = np.tile(np.arange(300), size)
        monitor.watch(arms, LAWS[law](rng, len(arms)).astype(float))
        assert not np.any(monitor.alarms(*NOTHING))


@pytest.mark.parametrize("seed", range(5))
def test_drift_and_autocorrelation_raise_alarms(seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=1000)
    assert alarms(noise + np.linspace(0, 3, 1000))[0]
    assert alarms(rng.random(1000) < np.repeat([0.02, 0.4], 500))[0]
    assert alarms(rng.random(1000) < np.repeat([0.99, 0.5], 500))[0]
    assert alarms(np.convolve(noise, 0.85 ** np.arange(40))[:1000])[1]


def test_a_weak_effect_raises_no_alarm_however_sure():
    noise = np.random.default_rng(0).normal(size=100_001)
    assert alarms(noise[1:] + 0.15 * noise[:-1]) == (False, False)


def test_the_cuts_between_calls_do_not_matter():
    rng = np.random.default_rng(0)
    arms, values = rng.integers(3, size=500), rng.normal(size=500)
    whole, pieces = Monitor(3), Monitor(3)
    whole.watch(arms, values)
    for part in np.split(np.arange(500), [1, 9, 9, 60, 61, 300]):
        pieces.watch(arms[part], values[part])
        pieces.state()
    assert all(np.array_equal(table, pieces.state()[name]) for name, table in whole.state().items())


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
