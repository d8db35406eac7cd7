import pickle

import numpy as np
import pytest

import cpe
from cpe.data import JointSource

LOG = "m,q,score,usd\na,x,1,10\na,y,0,20\na,z,1,\nb,x,0,5\nb,y,1,6\nb,z,1,7\n"
COINS = cpe.Simulator.bernoulli({"a": 0.3})
NORMAL = cpe.Simulator.gaussian({"a": 5}, 2)


@pytest.mark.parametrize("case", [None, "q"])
def test_a_draw_takes_all_metrics_from_one_row(write, case):
    with pytest.warns(cpe.DataWarning, match="line 4: an empty value"):
        source = cpe.read_table(write(LOG), "m", ["score", "usd"], case=case, seed=0)
    assert source.means["b"] == {"score": 2 / 3, "usd": 6}
    drawn = {str(row) for row in pickle.loads(pickle.dumps(source)).sample("a", 100)}
    assert drawn == {
        str({"score": s, "usd": u}) for s, u in [(1.0, 10.0), (0.0, 20.0), (1.0, np.nan)]
    }
    stream = source.stream(cpe.Arms(["b"]), ["b"], 1, metrics=["usd", "score"])
    assert {*map(tuple, stream.draw(1, np.zeros(100, int)))} == {(5, 0), (6, 1), (7, 1)}


def test_a_cell_keeps_the_metrics_of_each_epoch_together(write):
    source = cpe.read_table(
        write("m,q,s,u\na,x,1,10\na,x,0,20\n"), "m", ["s", "u"], case="q", seed=0
    )
    assert {tuple(source("a", "x").values()) for _ in range(50)} == {(1, 10), (0, 20)}


@pytest.mark.parametrize("correlation", [-0.8, 0, 0.8])
def test_simulated_metrics_keep_their_laws_and_are_correlated(correlation):
    source = JointSource({"coin": COINS, "time": NORMAL}, 0, correlation)
    coins, times = np.array([[*row.values()] for row in source.sample("a", 20_000)]).T
    assert (coins.mean(), times.mean(), times.std()) == pytest.approx((0.3, 5, 2), rel=0.04)
    # A threshold at the 70th percentile keeps 0.759 of a normal correlation.
    assert np.corrcoef(coins, times)[0, 1] == pytest.approx(0.759 * correlation, abs=0.03)


def test_a_decision_has_parts_and_totals_of_each_metric():
    source = JointSource(
        {"u": cpe.Replay({"a": [1], "b": [2]}), "v": cpe.Replay({"a": [3], "b": [4]})}
    )
    assert source.parts(["b"]) == {"b": {"u": 2, "v": 4}}
    assert source.total(["a", "b"]) == {"u": 3, "v": 7}


def test_a_study_of_one_number_refuses_several_metrics():
    source = JointSource(dict.fromkeys("uv", cpe.Simulator.bernoulli([0.2, 0.7])))
    with pytest.raises(cpe.InputError, match="has the metrics 'u', 'v'"):
        cpe.explore(cpe.make_space("top_k", arms=range(2), k=1), source, budget=10)


@pytest.mark.parametrize(
    "metrics",
    [
        {},
        {"u": COINS, "v": cpe.Replay({"a": [1]})},
        {"u": COINS, "v": cpe.Simulator.bernoulli({"b": 1})},
        {"u": cpe.Replay({"a": [1, 2]}), "v": cpe.Replay({"a": [1]})},
    ],
)
def test_sources_that_do_not_match_are_refused(metrics):
    with pytest.raises(cpe.InputError, match="same arms"):
        JointSource(metrics)


def test_an_arm_that_lacks_a_metric_is_named():
    with pytest.raises(cpe.InputError, match="'usd' has no value of 'local'"):
        JointSource({"ok": cpe.Replay({"api": [1], "local": [0]}), "usd": cpe.Replay({"api": [1]})})
