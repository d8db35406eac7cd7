import numpy as np
import pytest

import cpe

ARMS = cpe.Arms(["a", "b"])


@pytest.mark.parametrize(
    ("noise", "chance"),
    [(cpe.Gaussian(0.5), 0.5), (cpe.Bounded(0, 1), 0.5), (cpe.Bounded(0, 1), 0.02)],
)
def test_radii_hold_at_all_times_and_narrower_ones_do_not(noise, chance):
    runs, level, rng = 300, 0.2, np.random.default_rng(0)
    bound, counts = noise.bind(cpe.Arms(["a"])), np.unique(np.geomspace(1, 5000, 25).astype(int))
    worst = np.zeros(runs)
    for run in range(runs):
        clicks = rng.binomial(np.diff(counts, prepend=0), chance).cumsum().astype(float)
        for count, total in zip(counts[:, None], clicks[:, None], strict=True):
            stats = cpe.Stats(count, total, total - total**2 / count)
            error = abs(stats.means[0] - chance) / bound.radii(stats, level)[0]
            worst[run] = max(worst[run], error)
    assert (worst > 1).mean() <= level < (worst > 0.3).mean()


def test_bounded_radii_shrink_with_the_real_variance():
    stats = cpe.Stats(np.full(2, 10**5), np.array([1e3, 5e4]), np.array([990, 25e3]))
    rare, even = cpe.Bounded(0, 1).bind(ARMS).radii(stats, 0.05)
    assert rare < even / 3


@pytest.mark.parametrize("noise", [cpe.Gaussian(1), cpe.Bounded(0, 1), cpe.Estimated()])
def test_radii_are_finite_at_extremes_and_infinite_without_data(noise):
    stats = cpe.Stats(np.array([4 * 10**9, 0]), np.array([2e9, 0]), np.array([1e9, 0]))
    measured, empty = noise.bind(ARMS).radii(stats, 1e-17)
    assert 0 < measured < 1e-3
    assert empty == np.inf


def test_bounded_refuses_or_caps_what_is_outside():
    arms, values = np.array([0, 0, 1, 1]), np.array([1.0, 3.0, 3.0, np.inf])
    high = {"a": 2, "b": 5}
    strict = cpe.Bounded(0, high).bind(ARMS).admit(arms, values)
    capped = cpe.Bounded(0, high, clip=True).bind(ARMS).admit(arms, values)
    np.testing.assert_array_equal(strict, [1, np.nan, 3, np.nan])
    np.testing.assert_array_equal(capped, [1, 2, 3, np.nan])


@pytest.mark.parametrize(
    ("low", "high", "value", "taken"),
    [
        (0, 1, 1.0000000000000002, 1),
        (0, 1, 0.3 - 0.1 - 0.2, 0),
        (0, 1, np.nextafter(np.float32(1), np.float32(2)), 1),
        (-0.1, 0.1, np.float32(0.1), 0.1),
        (-0.1, 0.1, np.float32(-0.1), -0.1),
        (0, 1, 1.00001, np.nan),
        (0, 1e-9, 2e-9, np.nan),
        (1e9, 1e9 + 10, 1e9 + 11, np.nan),
    ],
)
def test_a_value_that_misses_the_range_by_rounding_counts_as_its_end(low, high, value, taken):
    admitted = cpe.Bounded(low, high).bind(ARMS).admit(np.array([0]), np.array([value], float))
    np.testing.assert_array_equal(admitted, [taken])


def test_rounding_neither_stops_a_run_nor_raises_a_concern():
    scores = {"a": 1.0000000000000002, "b": -1e-17}
    study = cpe.Study(cpe.make_space("top_k", arms=ARMS, k=1), noise=cpe.Bounded(0, 1))
    study.add_history({"a": np.float32([1.0000001, 1])})
    result = study.run(scores.get)
    assert (result.status, result.concerns) == ("certified", ())
    assert dict(result.means) == {"a": 1, "b": 0}


def test_only_a_spread_beyond_sigma_contradicts_it():
    values = np.random.default_rng(0).normal(1e9, np.repeat([1.0, 2.0], 200))
    stats = cpe.Stats.of(2, np.repeat([0, 1], 200), values)
    assert cpe.Gaussian(1).bind(ARMS).contradicted(stats).tolist() == [False, True]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cpe.Gaussian(-1), "at least 0.*got -1"),
        (lambda: cpe.Gaussian("1"), "got '1'"),
        (lambda: cpe.Gaussian({"a": np.nan}), "for arm 'a'"),
        (lambda: cpe.Gaussian({"a": 1}).bind(ARMS), "no value for 'b'"),
        (lambda: cpe.Bounded(1, 1), "low < high; got 1 and 1"),
        (lambda: cpe.Bounded(0, np.inf), "finite"),
        (lambda: cpe.Bounded({"a": 0, "b": 7}, 5), "7 and 5 for arm 'b'"),
    ],
)
def test_bad_models_name_the_cause(build, message):
    with pytest.raises(cpe.InputError, match=message):
        build()


@pytest.mark.parametrize(
    "sigmas", [1.0, [1.0, 1.0], np.ones(3), -np.ones(2), np.full(2, np.nan), np.full(2, np.inf)]
)
def test_sigmas_that_make_no_sense_are_refused(sigmas):
    class Own(cpe.Noise, cpe.ArmNoise):
        def bind(self, arms):
            return self

        def __getitem__(self, arms):
            return self

        def sigmas(self, stats):
            return sigmas

    with pytest.raises(cpe.InputError, match=r"Own\.sigmas must return"):
        cpe.Study(cpe.make_space("top_k", arms=ARMS, k=1), noise=Own())
