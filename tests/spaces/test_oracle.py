"""The oracle, and the queries that it derives from `argmax`, against a list of decisions."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.deadlines import Deadline, OutOfTimeError
from tests.custom_spaces import AtMostTwo, Family

SIZE = 5
SUBSETS = [np.array(bits) for bits in itertools.product([False, True], repeat=SIZE)]
NOTHING = np.zeros(SIZE, bool)

families = st.sets(st.frozensets(st.integers(0, SIZE - 1)), min_size=1, max_size=12).map(
    lambda sets: Family(SIZE, sorted(map(sorted, sets)))
)
weights = st.builds(
    lambda whole, scale, offset: np.array(whole) * scale + offset * scale,
    st.lists(st.integers(-4, 4), min_size=SIZE, max_size=SIZE),
    st.sampled_from([1.0, 0.0, 2.0**-40, 2.0**40]),
    st.sampled_from([0, 10**9, -(10**9)]),
)
forcings = st.lists(st.sampled_from("...+-"), min_size=SIZE, max_size=SIZE).map(
    lambda marks: (np.array(marks) == "+", np.array(marks) == "-")
)


def allowed(space, include, exclude):
    return [row for row in space.rows if row[include].all() and not row[exclude].any()]


def top(rows, weights):
    return max((weights[row].sum() for row in rows), default=-math.inf)


def keys(rows):
    return sorted(tuple(row) for row in rows)


@given(families, weights, forcings)
def test_forced_queries_equal_brute_force(space, weights, forcing):
    rows = allowed(space, *forcing)
    inside = [top([row for row in rows if row[arm]], weights) for arm in range(SIZE)]
    outside = [top([row for row in rows if not row[arm]], weights) for arm in range(SIZE)]
    costs = [
        math.inf if -math.inf in (one, other) else abs(one - other)
        for one, other in zip(inside, outside, strict=True)
    ]
    for asked in (space, cpe.Oracle(space)):
        best = asked.argmax_forced(weights, *forcing)
        assert (best is None) == (not rows)
        if rows:
            assert tuple(best) in keys(rows)
            assert weights[best].sum() == top(rows, weights)
        assert asked.flip_costs(weights, *forcing).tolist() == costs
        assert np.array(asked.value_bounds(weights, *forcing)).tolist() == [inside, outside]


@given(families)
def test_listing_membership_and_varying_equal_brute_force(space):
    for asked in (space, cpe.Oracle(space)):
        assert keys(asked.decisions()) == keys(space.rows)
        assert keys(filter(asked.contains, SUBSETS)) == keys(space.rows)
        assert (asked.varying() == (space.rows.any(axis=0) & ~space.rows.all(axis=0))).all()


@given(families, weights, st.integers(0, SIZE - 1))
def test_argmax_flipping_moves_the_arm(space, weights, arm):
    reference = space.rows[0]
    rivals = [row for row in space.rows if row[arm] != reference[arm]]
    rival = cpe.Oracle(space).argmax_flipping(weights, reference, arm)
    assert top([] if rival is None else [rival], weights) == top(rivals, weights)
    assert rival is None or rival[arm] != reference[arm]


@given(families, weights)
def test_a_reduced_oracle_hides_fixed_arms_and_keeps_the_decisions(space, weights):
    oracle = cpe.Oracle(space).reduced()
    assert oracle.varying().all()
    assert oracle.arms == tuple(np.flatnonzero(cpe.Oracle(space).varying()))
    assert keys(map(oracle.whole, oracle.decisions())) == keys(space.rows)
    best = oracle.whole(oracle.argmax(weights[oracle.shown]))
    assert weights[best].sum() == top(space.rows, weights)
    costs = space.flip_costs(weights)[oracle.shown]
    assert oracle.flip_costs(weights[oracle.shown]).tolist() == costs.tolist()


def test_an_arm_forced_both_ways_leaves_no_decision():
    space, both = AtMostTwo(range(SIZE)), np.arange(SIZE) == 0
    assert space.argmax_forced(np.ones(SIZE), both, both) is None
    assert cpe.Oracle(space).argmax_forced(np.ones(SIZE), both, both) is None


def test_listing_is_lazy_and_refuses_too_many():
    oracle = cpe.Oracle(AtMostTwo(range(500)))
    with pytest.raises(cpe.TooLargeError, match="more than 10 decisions; try less"):
        oracle.listed(10, "try less")
    assert 11 <= oracle.calls <= 22
    assert cpe.Oracle(AtMostTwo(range(3))).listed(7, "").shape == (7, 3)


def test_a_shortcut_is_used_only_when_it_is_provided():
    class Quick(AtMostTwo):
        offered = True

        def flip_costs(self, weights, include=None, exclude=None):
            return np.full(SIZE, 7.0)

        def provides(self, shortcut):
            return self.offered and super().provides(shortcut)

    space = Quick(range(SIZE))
    oracle = cpe.Oracle(space)
    assert (oracle.flip_costs(np.ones(SIZE)).tolist(), oracle.calls) == ([7.0] * SIZE, 1)
    space.offered = False
    assert oracle.flip_costs(np.ones(SIZE)).tolist() == [0.0] * SIZE


def test_a_space_may_write_to_its_weights_and_reuse_its_answer():
    class Untidy(cpe.DecisionSpace):
        answer = np.zeros(SIZE, bool)

        def argmax(self, weights):
            self.answer[:] = weights > 0
            weights[:] = 0
            return self.answer

    oracle, ones = cpe.Oracle(Untidy(range(SIZE))), np.ones(SIZE)
    first = oracle.argmax(ones)
    oracle.argmax(-ones)
    assert first.all() and ones.all()


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("argmax", None, "None, not a bool mask"),
        ("argmax", [0, 1], r"\[0, 1\], not a bool mask"),
        ("argmax", np.ones(2, bool), r"shape \(2,\)"),
        ("argmax_forced", NOTHING, "a decision that ignores the forced arms"),
        ("flip_costs", np.full(SIZE, np.nan), "nan"),
    ],
)
def test_a_broken_answer_names_the_method_and_the_check(method, answer, message):
    space = type("Broken", (AtMostTwo,), {method: lambda *_: answer})(range(SIZE))
    query = (np.ones(SIZE),) if method == "argmax" else (np.ones(SIZE), ~NOTHING, NOTHING)
    with pytest.raises(cpe.SpaceError, match=f"Broken.{method} returned {message}.*check_space"):
        getattr(cpe.Oracle(space), method)(*query)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_weights_must_be_finite(bad):
    with pytest.raises(cpe.InputError, match="not finite"):
        cpe.Oracle(AtMostTwo([0, 1])).argmax(np.array([1.0, bad]))


def test_the_space_must_be_an_initialised_space():
    with pytest.raises(cpe.InputError, match="make_space"):
        cpe.Oracle("path")
    forgetful = type("Forgetful", (AtMostTwo,), {"__init__": lambda self: None})
    with pytest.raises(cpe.SpaceError, match=r"super\(\).__init__"):
        cpe.Oracle(forgetful())


@given(families, weights, forcings, st.lists(st.integers(0, 4), min_size=SIZE, max_size=SIZE))
def test_flips_that_are_proven_costly_are_so(space, weights, forcing, steps):
    oracle, levels = cpe.Oracle(space), np.array(steps) * np.ptp(weights)
    if (best := oracle.argmax_forced(weights, *forcing)) is not None:
        proven, met = oracle.costly_flips(weights, best, levels, *forcing)
        assert (space.flip_costs(weights, *forcing)[proven] >= levels[proven]).all()
        assert set(keys(met)) <= set(keys(allowed(space, *forcing)))
        lead = top(allowed(space, *forcing), weights) - weights[best].sum()
        assert oracle.lead_bound(weights, best, *forcing) == lead == 0


def test_one_solve_proves_many_arms_and_a_limit_proves_none():
    oracle, gains = cpe.Oracle(AtMostTwo(range(100))), np.arange(100.0)
    best, levels = gains >= 98, np.where(gains < 98, 3.5, 0)
    proven, met = oracle.costly_flips(gains, best, levels)
    assert (proven == (gains < 95)).all() and oracle.calls == len(met) + 1 <= 4
    assert not oracle.costly_flips(gains, best, levels, most_calls=1)[0].any()


def test_no_query_starts_after_the_deadline():
    oracle = cpe.Oracle(AtMostTwo(range(SIZE)))
    with Deadline(0).in_force(), pytest.raises(OutOfTimeError):
        oracle.argmax(np.ones(SIZE))
    assert oracle.calls == 0
