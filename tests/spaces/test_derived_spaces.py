"""Limits and products: exact prices, every way of solving, errors, and stored studies."""

import json
from decimal import Decimal
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.deadlines import Deadline, OutOfTimeError
from cpe.sat import formulation
from cpe.spaces.base import PriceTotal
from cpe.spaces.limits import search, space as limits
from cpe.testing import check_space
from cpe_spaces import Assignment, Matching, Subsets, TopK
from tests import brute
from tests.custom_spaces import ArgmaxOnly
from tests.plugins import families, test_against_brute_force as small

BACKENDS = pytest.mark.parametrize("backend", ["auto", "ortools"])


@BACKENDS
@pytest.mark.parametrize(
    ("prices", "cap", "both_fit"),
    [
        ([0.1, 0.2], 0.3, True),
        (np.array([0.1, 0.2], np.float32), 0.3, True),
        ([0.1, 0.2 + 1e-16], 0.3, False),
        ([0.5, 0.5000000001], 1, False),
        ([1e30, 1e-30], 1e30, False),
        ([1e30, -1e-30], 1e30, True),
        ([2**53, 1], 2**53, False),
        ([2**53 + 1, 1], 2**53 + 2, True),
        ([Fraction(1, 3), Fraction(2, 3)], 1, True),
        ([Decimal("0.5"), Decimal("0.50000000000000000001")], 1, False),
    ],
)
def test_prices_are_never_rounded(prices, cap, both_fit, backend):
    space = Subsets(["a", "b"]).subject_to(prices, at_most=cap, backend=backend)
    name, arguments = space.recipe()
    for copy in (space, cpe.make_space(name, **arguments)):
        assert copy.argmax([1, 1]).all() == ({"a", "b"} in copy) == both_fit


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e40, 1e40), min_size=4, max_size=4), st.integers(0, 15))
def test_the_model_of_any_prices_allows_exactly_the_decisions(prices, at):
    exact, sets = [Fraction(str(price)) for price in prices], list(brute.subsets(range(4)))
    totals = [sum(exact[arm] for arm in arms) for arms in sets]
    space = Subsets(range(4)).subject_to(prices, at_most=totals[at])
    within = {arms for arms, total in zip(sets, totals, strict=True) if total <= totals[at]}
    assert set(cpe.make_space("cp_sat", arms=range(4), constrain=space.formulate)) == within


@pytest.mark.parametrize("kind", [families.limited, families.cp_sat])
def test_the_methods_for_large_spaces_agree_with_brute_force(kind, monkeypatch):
    monkeypatch.setattr(formulation, "_FIRST_CORE", 1)
    monkeypatch.setattr(search, "_NODES_BEFORE_SOLVER", 0)
    monkeypatch.setattr(search, "_NODES_BEFORE_WEAK_SOLVER", 0)
    small.test_argmax_is_exact_at_any_sign_and_scale(kind, "auto", 24)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("hide", [ArgmaxOnly, lambda space: space])
def test_two_limits_on_an_assignment_agree_with_listing(seed, hide, monkeypatch):
    monkeypatch.setattr(limits, "FEW_ARMS", 0)
    rng, base = np.random.default_rng(seed), Assignment(product(range(5), repeat=2))
    money, hours = rng.random((2, 25))
    space = hide(base).subject_to(money, at_most=2.2).subject_to(hours, at_least=2.4, at_most=2.8)
    rows = np.array(list(base.decisions()))
    rows = rows[(rows @ money <= 2.2) & (abs(rows @ hours - 2.6) <= 0.2)]
    for weights in (rng.normal(size=25), money + rng.random(25) / 10, rng.integers(3, size=25)):
        best, none = space.argmax(weights), np.zeros(25, bool)
        assert weights @ best == pytest.approx((rows @ weights).max())
        for decision in (best, space.good_decision(weights, none, none)):
            assert (rows == decision).all(axis=1).any()


def test_a_large_knapsack_agrees_with_dynamic_programming():
    rng = np.random.default_rng(0)
    sizes, weights = rng.integers(1, 21, 300), rng.normal(0.5, 0.5, 300)
    totals = np.zeros(801)
    for size, weight in zip(sizes, weights, strict=True):
        totals[size:] = np.maximum(totals[size:], totals[:-size] + weight)

    class Knapsack(cpe.DecisionSpace):
        def formulate(self, model, chosen):
            model.add(sum(int(sizes[arm]) * chosen[arm] for arm in self.arms) <= 800)

    for space in (Knapsack(range(300)), Subsets(range(300)).subject_to(sizes, at_most=800)):
        best, none = space.argmax(weights), np.zeros(300, bool)
        assert sizes @ best <= 800 and weights @ best == pytest.approx(totals[-1], rel=1e-12)
        bounds = space.value_bounds(weights, none, none)
        assert np.where(best, *bounds).min() >= weights @ best
        assert (np.minimum(*bounds) < weights @ best).mean() > 0.8


def test_a_hard_search_obeys_the_deadline():
    prices = np.random.default_rng(0).random(60)
    space = ArgmaxOnly(Subsets(range(60))).subject_to(prices, at_most=10)
    with Deadline(0.05).in_force(), pytest.raises(OutOfTimeError):
        space.argmax(prices)


def test_a_limit_on_a_space_with_only_argmax_passes_the_check():
    check_space(ArgmaxOnly(TopK(range(5), 2)).subject_to([1, 2, 3, 4, 5], at_most=6), trials=1)


PAIRS = TopK(["a", "b", "c"], 2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: PAIRS.subject_to([1, 2, 3]), "give at_most, at_least or both"),
        (lambda: PAIRS.subject_to([1, 2.5, 3], at_most=3), "lowest total price is 3.5; raise at_m"),
        (lambda: PAIRS.subject_to([1, 2, 3], at_least=6), "highest total price is 5; lower at_l"),
        (lambda: PAIRS.subject_to([1, 2, 4], at_least=4, at_most=4), "lies between the two"),
        (lambda: PAIRS.subject_to(1, at_least=3, at_most=2), "at_least=3 is above at_most=2"),
        (lambda: PAIRS.subject_to({"a": 1}, at_most=2), "prices has no value for 'b', 'c'"),
        (lambda: PAIRS.subject_to([1, np.nan, 1], at_most=2), "nan for arm 'b'"),
        (lambda: PAIRS.subject_to(1, at_most="2"), "at_most must be a finite number"),
        (lambda: PAIRS.subject_to(1, at_most=2, backend="sat"), "backend must be"),
        (lambda: ArgmaxOnly(PAIRS).subject_to(1, at_most=2, backend="ortools"), "no formulate"),
        (lambda: cpe.product(PAIRS, PAIRS), "name the spaces"),
        (lambda: cpe.product(PAIRS, other=PAIRS), "name every space"),
        (lambda: cpe.product([PAIRS]), "a product takes spaces"),
        (lambda: cpe.make_space("product", spaces=["top_k"]), "a part must be a space"),
        (lambda: Matching(list(combinations(range(3), 2)), perfect=True), "largest=True"),
        (lambda: Assignment([("a", "x"), ("b", "x")]), "largest=True"),
        (lambda: cpe.make_space("spanning_tree", edges=[(0, 1), (2, 3)]), "forest=True"),
        (lambda: cpe.make_space("arborescence", edges=[(0, 1)], root=1), "choose another root"),
    ],
)
def test_an_error_names_the_cure(build, message):
    with pytest.raises(cpe.InputError, match=message):
        build()


def test_a_nested_space_is_stored_and_reopened_by_its_recipe(tmp_path):
    parts = {
        "crew": Assignment([("a", "x"), ("b", "x"), ("c", "y")], largest=True),
        "extras": Subsets([1, 2]).subject_to([Fraction(1, 3), 0.7], at_most=1),
        "tree": cpe.make_space("spanning_tree", edges=[(0, 1, 0), (0, 1, 1), (2, 3)], forest=True),
    }
    space = cpe.product(**parts).subject_to(np.arange(8) / 10, at_most=1.8)
    means = dict(zip(space.arms, [1, 2, 1, 1, 3, 1, 2, 1], strict=True))
    (best,) = brute.best(list(space), means)
    with cpe.Study(space, path=tmp_path / "s.cpe", noise=cpe.Gaussian(0.1), seed=0):
        pass
    with cpe.Study.open(tmp_path / "s.cpe") as study:
        assert study.run(cpe.Simulator.gaussian(means, 0.1)).best == best


def test_a_product_of_spaces_with_their_own_labels_keeps_them():
    recipe = '{"spaces": [["top_k", {"arms": ["a", "b"], "k": 1}], ["subsets", {"arms": [7]}]]}'
    space = cpe.make_space("product", **json.loads(recipe))
    assert space.arms == ("a", "b", 7) and space.describe(["b", 7]) == "b; 7"
    assert cpe.product(space, Subsets([])).width() == 2


def test_a_space_gives_a_decisions_total_of_each_limit():
    capped = TopK(["a", "b", "c"], 2).subject_to([0.1, 0.2, 0.25], at_most=0.3)
    twice = capped.subject_to(2, at_least=1, at_most=5)
    assert twice.price_totals(["a", "b"]) == [PriceTotal(0.3, 0.3, None), PriceTotal(4, 5, 1)]
    both = cpe.product(day=capped, night=Subsets(["a"])).subject_to(1, at_least=3)
    assert both.price_totals([("day", "a"), ("day", "b"), ("night", "a")]) == [
        PriceTotal(0.3, 0.3, None, part="day"),
        PriceTotal(3, None, 3),
    ]
    assert capped.base.price_totals(["a", "b"]) == []
