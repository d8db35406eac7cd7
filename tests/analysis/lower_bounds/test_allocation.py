import json
import math

import numpy as np
import pytest
from hypothesis import assume, given
from scipy.optimize import minimize

import cpe
from tests import brute
from tests.analysis.cases import INSTANCES, assignment, floats, grid, problems
from tests.custom_spaces import ArgmaxOnly, Family


@pytest.mark.parametrize("instance", INSTANCES, ids=lambda instance: instance["name"])
@pytest.mark.parametrize("listed", [True, False])
def test_reference_values(instance, listed, request):
    if not listed:
        request.getfixturevalue("unlisted")
    space = cpe.make_space(instance["space"], **instance["args"])
    for shown in (space, ArgmaxOnly(space)):
        bound = cpe.lower_bound(shown, instance["means"], instance["sigma"], instance["delta"])
        assert bound.pulls == pytest.approx(instance["lower_bound"], rel=0.01)
        assert bound.converged and bound.tight
        assert sum(bound.allocation.values()) == pytest.approx(bound.pulls)


@given(problems())
def test_the_counts_nearly_separate_every_rival_and_none_cheaper_do(problem):
    size, family, means = problem
    (best, *tied), sigmas = brute.best(family, means), np.linspace(0.5, 2, size)
    assume(len(family) > 1 and not tied)
    bound = cpe.lower_bound(Family(size, family), -floats(means), sigmas, 0.1, minimize=True)
    counts = bound.allocation.array * bound.characteristic_time / bound.pulls
    rivals = [rival for rival in family if rival != best]
    gaps = floats(brute.value(means, best) - brute.value(means, rival) for rival in rivals)
    flips = np.array([[arm in rival ^ best for arm in range(size)] for rival in rivals])
    loads = 2 * flips * sigmas**2 / gaps[:, None] ** 2
    start = np.log(counts + 1e-9)
    assert (loads @ np.exp(-start)).max() <= 1.002
    room = {"type": "ineq", "fun": lambda logs: 1 - loads @ np.exp(-logs)}
    cheapest = minimize(lambda logs: np.exp(logs).sum() / counts.sum(), start, constraints=room)
    assert cheapest.fun >= 1 - 1e-5


@pytest.mark.parametrize("scale", [1e-150, 1e-12, 1, 1e12, 1e150])
def test_two_arms_in_closed_form(scale):
    bound = cpe.lower_bound(Family(3, [{0}, {1}]), [scale, 0, 0], [scale, 3 * scale, 1e-3], 1e-17)
    assert bound.characteristic_time == pytest.approx(2 * (1 + 3) ** 2)
    assert bound.pulls == pytest.approx(32 * math.log(1e17))
    assert bound.allocation.array / bound.pulls == pytest.approx([0.25, 0.75, 0])


def test_degenerate_problems():
    space = Family(3, [{0, 1}, {2}])
    tied = cpe.lower_bound(space, [0.1, 0.2, 0.3], 1, 0.05)
    assert json.loads(tied.to_json())["pulls"] == "inf"
    assert "tied" in str(tied)
    assert cpe.lower_bound(space, [1, 1, 1], 0, 0.05).pulls == 0
    assert cpe.lower_bound(space, [1, 1, 1], 1, 0.7).pulls == 0
    assert cpe.lower_bound(Family(1, [{0}]), [1], 1, 0.05).to_frame()["allocation"].tolist() == [0]


def test_a_floor_cut_short_is_still_a_floor():
    space, means = assignment(8, 8), np.random.default_rng(0).uniform(size=64)
    hasty, full = (cpe.lower_bound(space, means, 0.5, 0.05, time_limit=t) for t in (0, None))
    assert (hasty.converged, full.converged) == (False, True)
    assert 0 < hasty.pulls < full.pulls
    assert "out of time" in str(hasty)


@pytest.mark.parametrize(
    ("sigma", "delta", "message"),
    [(1, 0, "above 0"), (1, 1, "below 1"), (1, 95, "95"), ([1, -2], 0.1, "-2 for arm 1")],
)
def test_bad_input_is_named(sigma, delta, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.lower_bound(Family(2, [{0}, {1}]), [1, 0], sigma, delta)


def test_generated_rivals_come_close_to_the_full_listing(request):
    space = grid(4, directed=False)
    draws = np.random.default_rng(0).normal(size=(12, len(space.arms)))
    listed = [cpe.lower_bound(space, means, 1, 0.05).pulls for means in draws]
    request.getfixturevalue("unlisted")
    generated = [cpe.lower_bound(space, means, 1, 0.05).pulls for means in draws]
    assert generated == pytest.approx(listed, rel=0.01)


@pytest.mark.parametrize("gap", [1e-3, 1e-40, 1e-200])
@pytest.mark.parametrize("listed", [True, False])
def test_a_near_tie_between_noiseless_arms_costs_nothing(gap, listed, request):
    if not listed:
        request.getfixturevalue("unlisted")
    bound = cpe.lower_bound(Family(3, [{0}, {1}, {2}]), [gap, 0, -1], [0, 0, 1], 0.05)
    assert bound.characteristic_time == pytest.approx(2 / (1 + gap) ** 2)


def test_a_rival_too_far_to_count_never_raises_the_floor():
    bound = cpe.lower_bound(Family(3, [{0}, {1}, {2}]), [1e-40, 0, -1], [1e-40, 0, 1], 0.05)
    assert 2 * (1 - 1e-6) <= bound.characteristic_time <= 4


def test_a_space_whose_solves_are_dear_is_never_asked_about_gains(unlisted):
    class Dear(ArgmaxOnly):
        def argmax_forced(self, weights, include, exclude):
            assert (weights <= 0).all()
            return self.inner.argmax_forced(weights, include, exclude)

        good_decision = argmax_forced

    space = grid(4, directed=False)
    lengths = np.random.default_rng(0).uniform(size=len(space.arms))
    capped, free = (cpe.lower_bound(s, lengths, 1, 0.05, True) for s in (Dear(space), space))
    assert capped.pulls == pytest.approx(free.pulls, rel=0.01)
    assert (capped.tight, free.tight) == (False, True)


def test_weights_scale_the_noise_too():
    bound = cpe.lower_bound(Family(2, [{0}, {1}]), [1, 1], 1, 0.05, weights=[3, -1], offsets=[0, 2])
    assert bound.characteristic_time == pytest.approx(2 * (3 + 1) ** 2 / 2**2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"feedback": "cases"}, "'arm', 'decision' or 'total'"),
        ({"feedback": "total", "sigma": [1, 2]}, "give one number"),
        ({"feedback": "total", "weights": [1, 2]}, "cannot have weights"),
        ({"tolerance": math.nan}, "tolerance must be"),
    ],
)
def test_bad_options_are_named(arguments, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.lower_bound(Family(2, [{0}, {1}]), [1, 0], **{"sigma": 1, "delta": 0.1} | arguments)
