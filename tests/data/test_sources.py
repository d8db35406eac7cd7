import pickle

import numpy as np
import pytest

import cpe
from tests.studies.helpers import MEANS, simulator, top_two


def test_simulators_draw_around_their_means():
    normal = cpe.Simulator.gaussian({"a": 3, ("b", 1): -2}, {"a": 0.5, ("b", 1): 2}, seed=0)
    values = normal.sample(["b", 1], 40_000)
    assert (values.mean(), values.std()) == pytest.approx((-2, 2), abs=0.04)
    coins = cpe.Simulator.bernoulli([0.0, 0.3, 1.0], seed=0)
    assert [coins.sample(arm, 40_000).mean() for arm in range(3)] == pytest.approx(
        [0, 0.3, 1], abs=0.01
    )
    assert set(coins.sample(1, 100)) == {0, 1}


def test_a_replay_resamples_every_value_of_its_own_arm():
    log = cpe.Replay({"a": [1, 2, 6], "b": np.array([200, 100], np.uint8)}, seed=0)
    assert dict(log.means) == {"a": 3, "b": 150}
    assert (log.arms, dict(log.counts), log.skipped) == (("a", "b"), {"a": 3, "b": 2}, 0)
    assert log.values["b"].tolist() == [200, 100]
    values, counts = np.unique(log.sample("a", 30_000), return_counts=True)
    assert values.tolist() == [1, 2, 6]
    assert counts == pytest.approx([10_000] * 3, rel=0.04)


def test_a_replay_draws_lost_values_as_often_as_its_log_has_them():
    log = cpe.Replay({"a": [1, None, 3, np.nan], "b": [0]}, seed=0)
    assert (log.means, log.counts["a"], log.lost["a"], log.skipped) == ({"a": 2, "b": 0}, 2, 2, 2)
    np.testing.assert_equal(log.logged["a"], [1, np.nan, 3, np.nan])
    assert np.isnan(log.sample("a", 10_000)).mean() == pytest.approx(0.5, abs=0.03)


def test_a_seed_repeats_the_draws_and_copies_never_do():
    assert simulator(1).sample("a", 5).tolist() == simulator(1).sample("a", 5).tolist()
    source = simulator(1)
    copies = [pickle.loads(pickle.dumps(source)) for _ in range(5)]
    assert len({each("a") for each in [source, *copies]}) == 6


def test_a_stream_is_a_function_of_the_pull_number():
    space, arms = top_two(), np.arange(20_000) % 4
    whole = simulator().stream(space.arms, MEANS, 3).draw(1, arms)
    stream = simulator().stream(space.arms, MEANS, 3)
    for start, stop in [(16_000, 17_000), (0, 1), (8_190, 8_192), (8_191, 8_193)]:
        assert stream.draw(1 + start, arms[start:stop]).tolist() == whole[start:stop].tolist()
    assert len(set(whole)) == len(whole)


def test_a_source_may_have_more_arms_than_the_space_but_not_fewer():
    wide = cpe.Replay({"z": [9], **{arm: [mean] for arm, mean in reversed(MEANS.items())}})
    assert dict(cpe.explore(top_two(), wide, budget=4).means) == MEANS
    with pytest.raises(cpe.InputError, match="no values for 'c', 'd'"):
        cpe.explore(top_two(), cpe.Replay({"a": [1], "b": [2]}), budget=100)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cpe.Simulator.bernoulli({"a": 1.5}), "from 0 to 1; got 1.5 for arm 'a'"),
        (lambda: cpe.Simulator.gaussian({"a": 1}, -1), "sigma must be at least 0"),
        (lambda: cpe.Simulator.gaussian({"a": 1}, None), "sigma must be"),
        (lambda: cpe.Simulator.gaussian({"a": np.nan}, 1), "nan for arm 'a'"),
        (lambda: cpe.Simulator.gaussian(3, 1), "mapping by arm"),
        (lambda: simulator(-1), "seed must be"),
        (lambda: simulator().sample("z", 1), "'z' is not an arm"),
        (lambda: simulator().sample("a", -1), "at least 0"),
        (lambda: cpe.Replay([1, 2]), "mapping of arms"),
        (lambda: cpe.Replay({"a": []}), "'a' has no values"),
        (lambda: cpe.Replay({"a": 3}), "'a' needs a list"),
        (lambda: cpe.Replay({"a": [None, np.nan]}), "'a' has no values"),
        (lambda: cpe.Replay({"a": [1, "2"]}), "'a' has the value '2'"),
        (lambda: cpe.Replay({"a": [[1, 2], [3]]}), r"'a' has the value \[1, 2\]"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(cpe.InputError, match=message):
        build()
