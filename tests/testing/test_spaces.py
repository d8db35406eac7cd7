"""`check_space` passes right spaces, and explains what is wrong with broken ones."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.testing import CheckError, check_space
from tests import brute
from tests.custom_spaces import AtMostTwo, Family

SMALL, LARGE = 5, 40


class Pairs(cpe.DecisionSpace):
    """Any two arms, with every shortcut right."""

    def argmax(self, weights):
        return np.isin(np.arange(len(weights)), np.argsort(-weights)[:2])

    def argmax_forced(self, weights, include, exclude):
        return super().argmax_forced(weights, include, exclude)

    def flip_costs(self, weights, include=None, exclude=None):
        best = self.argmax_forced(weights, include, exclude)
        if best is None:
            return np.full(len(weights), np.inf)
        free = ~(include | exclude)
        weakest = weights[best & free].min(initial=np.inf)
        strongest = weights[~best & free].max(initial=-np.inf)
        return np.where(free, np.where(best, weights - strongest, weakest - weights), np.inf)

    def value_bounds(self, weights, include, exclude):
        inside, outside = super().value_bounds(weights, include, exclude)
        return inside, outside + 1

    def simplicities(self, weights):
        return Pairs.flip_costs(self, weights, *np.zeros((2, len(weights)), bool)) / 2

    def contains(self, mask):
        return mask.sum() == 2

    def varying(self):
        return np.ones(len(self.arms), bool)

    def decisions(self):
        for pair in itertools.combinations(self.arms, 2):
            yield self.arms.mask(pair)

    def split(self, first, second):
        return self.arms.mask([(first & ~second).argmax(), (second & ~first).argmax()])

    def width(self):
        return 2

    def width_bounds(self, time_limit):
        return 1, 4

    def formulate(self, model, chosen):
        model.add(sum(chosen.values()) == 2)

    def may_vary(self):
        return self.varying()

    def good_decision(self, weights, include, exclude):
        return self.argmax_forced(-weights, include, exclude)

    def describe(self, decision):
        return " and ".join(map(str, sorted(decision)))


def broken(method, fault, size):
    """A space with one shortcut, whose right answer passes through `fault`."""
    right = Pairs(range(size))
    methods = {
        "argmax": Pairs.argmax,
        method: lambda self, *query: fault(getattr(right, method), *query),
    }
    return type("Broken", (cpe.DecisionSpace,), methods)(range(size))


@pytest.mark.parametrize("space", [Pairs(range(SMALL)), Pairs(range(LARGE))], ids=repr)
def test_right_shortcuts_pass(space):
    assert check_space(space, trials=1) is None


@pytest.mark.parametrize("size", [0, 1, SMALL, 1000])
def test_argmax_alone_passes(size):
    assert check_space(AtMostTwo(range(size))) is None


def first_two(answer):
    return np.arange(len(answer)) < 2


FAULTS = [
    ("argmax", lambda f, w: f(w)[1:], "must return a bool mask of shape"),
    ("argmax", lambda f, w: np.flatnonzero(f(w)), r"shape \(2,\) and dtype int"),
    ("argmax", lambda f, w: f(w) * 1.0, "dtype float64"),
    ("argmax", lambda f, w: None, "returned None"),
    ("argmax", lambda f, w: {}["key"], "raised KeyError"),
    ("argmax", lambda f, w: f(-w), "is not optimal"),
    ("argmax", lambda f, w: f(abs(w)), "is not optimal"),
    ("argmax", lambda f, w: f(np.maximum(w, 0)), "is not optimal"),
    ("argmax", lambda f, w: f(w.astype(np.float32)), "is not optimal"),
    ("argmax", lambda f, w: f((w * 1e6).round()), "is not optimal"),
    ("argmax_forced", lambda f, w, i, e: f(w, i, e & False), "ignores the forcing"),
    ("argmax_forced", lambda f, w, i, e: None if i.any() else f(w, i, e), "returned None, but"),
    ("argmax_forced", lambda f, w, i, e: f(-w, i, e), "is not optimal"),
    ("argmax_forced", lambda f, w, i, e: i, "which argmax does not return"),
    ("flip_costs", lambda f, *query: f(*query) * 1.001, "for arm .*, but argmax shows"),
    ("flip_costs", lambda f, w, i, e: f(w, i & False, e), "for arm .*, but argmax shows"),
    ("flip_costs", lambda f, *query: f(*query) * np.nan, "returned nan"),
    ("value_bounds", lambda f, *query: f(*query)[::-1], "bounds the total with"),
    ("value_bounds", lambda f, *query: f(*query)[0], "raised ValueError"),
    ("simplicities", lambda f, w: f(w) * 2, "for arm .*, but it is"),
    ("simplicities", lambda f, w: f(w) / 2, "for arm .*, but it is"),
    ("contains", lambda f, mask: mask.sum() <= 2, "says True for"),
    ("contains", lambda f, mask: False, "says False for"),
    ("formulate", lambda f, model, x: model.add(sum(x.values()) <= 2), "argmax does not return"),
    ("formulate", lambda f, model, x: model.add(sum(x.values()) == 1), "rules out the decision"),
    ("varying", lambda f: ~first_two(f()), r"leaves out \{0, 1\}"),
    ("may_vary", lambda f: ~first_two(f()), r"leaves out \{0, 1\}"),
    ("good_decision", lambda f, *query: None, "no arm is forced"),
    ("good_decision", lambda f, w, i, e: f(w, i, e & False), "ignores the forcing"),
    ("good_decision", lambda f, w, i, e: i, "which argmax does not return"),
    ("decisions", lambda f: itertools.islice(f(), 9), "leaves out"),
    ("decisions", lambda f: itertools.repeat(next(f())), r"yields \{0, 1\} twice"),
    ("decisions", lambda f: (~mask for mask in f()), "argmax does not return"),
    ("split", lambda f, u, v: u ^ v, "is enough"),
    ("split", lambda f, u, v: u & ~v, "does not leave two decisions"),
    ("split", lambda f, u, v: u & v, "not a non-empty part"),
    ("width", lambda f: 1, "gave 1, but by Definition 2"),
    ("width", lambda f: 2.5, "needs whole numbers"),
    ("width_bounds", lambda f, seconds: (0, 1), r"gave \(0, 1\), but by Definition 2"),
    ("width_bounds", lambda f, seconds: (4, 1), "the lower one first"),
    ("code_length", lambda f, decision: None, "raised TypeError"),
    ("code_length", lambda f, decision: 0.0, "which is over 1"),
    ("describe", lambda f, decision: sorted(decision), "not a str"),
    ("recipe", lambda f: ("top_k", {"arms": ["a", "b", "c"], "k": 2}), "other arms"),
    ("recipe", lambda f: ("nameless", {}), "no space is named"),
]


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize(("method", "fault", "message"), FAULTS)
def test_a_fault_is_blamed_on_its_method(method, fault, message, size):
    with pytest.raises(CheckError, match=f"^Broken.{method} .*{message}"):
        check_space(broken(method, fault, size), trials=1, limit=30)


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_the_error_shows_weights_that_repeat_the_fault(size):
    space = broken("argmax", lambda f, w: f(abs(w)), size)
    with pytest.raises(CheckError) as caught:
        check_space(space)
    weights = caught.value.weights
    assert f"weights: {weights[:30].tolist()}" in str(caught.value)
    assert weights[space.argmax(weights)].sum() < np.sort(weights)[-2:].sum()


def test_the_error_shows_the_forcing():
    space = broken("argmax_forced", lambda f, w, i, e: f(w, i, e & False), SMALL)
    with pytest.raises(CheckError, match=r"forced out: \{\d") as caught:
        check_space(space)
    error = caught.value
    assert space.argmax_forced(error.weights, error.include, error.exclude)[error.exclude].any()


def test_a_greedy_heuristic_fails():
    class Greedy(cpe.DecisionSpace):
        def argmax(self, weights):
            mask = np.zeros(len(weights) + 1, bool)
            for arm in np.argsort(-weights):
                mask[arm] = weights[arm] > 0 and not (mask[arm - 1] or mask[arm + 1])
            return mask[:-1]

    for size in (SMALL, LARGE):
        with pytest.raises(CheckError, match=r"Greedy\.argmax is not optimal"):
            check_space(Greedy(range(size)))


def test_random_ties_fail():
    rng = np.random.default_rng(0)
    space = broken("argmax", lambda f, w: f(w if w.any() else rng.random(len(w))), LARGE)
    with pytest.raises(CheckError, match="break ties the same way"):
        check_space(space)


def test_a_fixed_arm_that_is_said_to_vary_fails():
    space = Family(3, [[0, 1], [0, 2]])
    space.__class__ = type("Broken", (Family,), {"varying": lambda self: np.ones(3, bool)})
    with pytest.raises(CheckError, match=r"marks \{0\}"):
        check_space(space)


@settings(max_examples=15)
@given(st.sets(st.frozensets(st.integers(0, 4)), min_size=2, max_size=16))
def test_only_the_width_of_the_definition_passes(sets):
    class Claiming(Family):
        def width(self):
            return self.claim

    space = Claiming(5, sorted(map(sorted, sets)))
    space.claim = brute.width(list(sets))
    check_space(space, trials=1)
    space.claim += 1
    with pytest.raises(CheckError, match="Definition 2"):
        check_space(space, trials=1)


def test_bad_arguments_are_explained():
    with pytest.raises(cpe.InputError, match=r"must be a cpe\.DecisionSpace"):
        check_space(Pairs)
    with pytest.raises(cpe.InputError, match="trials must be a whole number of at least 1"):
        check_space(Pairs(range(3)), trials=0)
    with pytest.raises(cpe.InputError, match="seed must be a whole number"):
        check_space(Pairs(range(3)), seed=-1)


def test_arms_that_were_set_by_hand_are_caught():
    class Forgetful(cpe.DecisionSpace):
        def __init__(self):
            self.arms = ["a", "b"]

        def argmax(self, weights):
            return weights > 0

    with pytest.raises(cpe.SpaceError, match=r"must call super\(\).__init__"):
        cpe.testing.check_space(Forgetful())
