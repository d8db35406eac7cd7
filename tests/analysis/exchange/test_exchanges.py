from itertools import combinations, islice, permutations

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.analysis.exchange import classes
from cpe.analysis.exchange.classes import SingleSwaps
from tests import brute
from tests.analysis.cases import BUILT_IN, Modelled, assignment, families
from tests.custom_spaces import ArgmaxOnly, Family


def as_pairs(exchanges):
    return {(exchange.add, exchange.remove) for exchange in exchanges}


def test_an_exchange_set_is_a_value():
    exchange = cpe.ExchangeSet([[0, 1], "b"], {"c"})
    assert exchange == cpe.ExchangeSet(add={"b", (0, 1)}, remove=["c"])
    assert exchange.apply(["c", "d"]) == {(0, 1), "b", "d"}
    assert exchange.revert(exchange.apply(["c", "d"])) == {"c", "d"}
    assert exchange.width == 3
    with pytest.raises(cpe.InputError, match="both hold 1"):
        cpe.ExchangeSet([1, 2], [1])
    with pytest.raises(cpe.InputError, match=r"as in \['ab'\]"):
        cpe.ExchangeSet("ab", [])


def check_independence(space, family, pairs):
    for u, v in pairs:
        witness = cpe.partial_exchange(space, u, v)
        assert cpe.independent(space, u, v) is brute.independent(family, u, v) is (witness is None)
        if witness is not None:
            assert (witness.add, witness.remove) in brute.valid_exchanges(family, u, v)
            assert witness.apply(u) != v


@given(families())
def test_independence_in_random_families(drawn):
    size, family = drawn
    check_independence(Family(size, family), family, permutations(family[:5], 2))


@pytest.mark.parametrize("name", BUILT_IN)
def test_independence_in_built_in_spaces(name):
    space = BUILT_IN[name]()
    family = list(space)
    for shown in (space, ArgmaxOnly(space)):
        check_independence(shown, family, islice(combinations(family, 2), 0, None, 9))


@pytest.mark.parametrize("name", ["knapsack", "assignment 3x4", "paths of K5"])
def test_independence_through_a_model(name):
    space = Modelled(BUILT_IN[name]())
    family = list(space)
    check_independence(space, family, islice(combinations(family, 2), 0, None, 11))


def test_independence_in_a_huge_space_with_only_argmax(request):
    space = ArgmaxOnly(assignment(20, 20))
    identity, shifted, by_two = ({(row, (row + by) % 20) for row in range(20)} for by in range(3))
    assert cpe.independent(space, identity, shifted)
    assert cpe.partial_exchange(space, identity, by_two).width == 20
    with pytest.raises(cpe.InputError, match="give two that differ"):
        cpe.independent(space, identity, identity)
    request.getfixturevalue("ticking")
    with pytest.raises(cpe.TooLargeError, match="raise time_limit, or give the space a split"):
        cpe.independent(space, identity, by_two, time_limit=5)


@given(families(), st.data())
def test_exchange_classes_of_random_families(drawn, data):
    size, family = drawn
    space = Family(size, family)
    found = sorted(cpe.exchange_class(space), key=repr)
    assert brute.is_exchange_class(family, as_pairs(found))
    assert max((exchange.width for exchange in found), default=0) == brute.width(family)
    dropped = data.draw(st.sets(st.integers(0, len(found)), max_size=2))
    kept = [exchange for at, exchange in enumerate(found) if at not in dropped]
    assert cpe.is_exchange_class(space, kept) is brute.is_exchange_class(family, as_pairs(kept))
    if witness := cpe.uncovered_pair(space, as_pairs(kept)):
        valid = as_pairs(kept).intersection(brute.valid_exchanges(family, witness.U, witness.V))
        assert witness.arm in witness.U - witness.V
        assert not any(witness.arm in remove for _, remove in valid)


def test_more_arms_than_fit_a_word():
    family = [frozenset(range(start, 150, step)) for start in (0, 70) for step in (1, 2, 3)]
    space = Family(150, family)
    found = cpe.exchange_class(space)
    assert brute.is_exchange_class(family, as_pairs(found))
    assert cpe.is_exchange_class(space, list(found))
    assert cpe.width(space) == brute.width(family)
    assert cpe.uncovered_pair(Family(150, [{149}, set()]), []).arm == 149


@pytest.mark.parametrize("name", BUILT_IN)
def test_listed_and_lazy_classes_of_built_in_spaces(name, monkeypatch):
    space = BUILT_IN[name]()
    family = list(space)
    listed = cpe.exchange_class(space)
    monkeypatch.setattr(classes, "BUILT_IN_FULL", 0)
    lazy = cpe.exchange_class(space if name in ("knapsack", "trees") else ArgmaxOnly(space))
    members, needed = list(iter(lazy)), set(listed)
    assert needed <= set(members)
    assert len(listed) == len(needed)
    assert brute.is_exchange_class(family, as_pairs(listed))
    assert (
        listed.width
        == lazy.width
        == max(exchange.width for exchange in members)
        == brute.width(family)
    )
    assert len(set(members)) == len(members)
    near = [cpe.ExchangeSet(b.add, sorted(b.remove, key=repr)[1:]) for b in members[::7]]
    swaps = [cpe.ExchangeSet([one], [other]) for one, other in permutations(space.arms[:6], 2)]
    for exchange in members[::7] + near + swaps:
        assert (exchange in lazy) == (exchange in members)
        assert (exchange in listed) == (exchange in needed)


def test_the_class_of_a_huge_assignment_is_lazy():
    space = assignment(12, 12)
    found = cpe.exchange_class(space)
    assert found.width == 24
    assert cpe.ExchangeSet([(0, 1), (1, 0)], [(0, 0), (1, 1)]) in found
    assert cpe.ExchangeSet([(0, 1)], [(0, 0)]) not in found
    assert cpe.ExchangeSet(["stranger"], []) not in found
    assert [exchange.width for exchange in islice(found, 3)] == [4, 4, 4]
    assert cpe.is_exchange_class(space, found)
    with pytest.raises(cpe.TooLargeError, match="islice"):
        list(found)
    with pytest.raises(cpe.TooLargeError, match="check a smaller one"):
        cpe.is_exchange_class(space, [])


def test_a_huge_multi_bandit_swaps_within_groups():
    groups = [[(group, arm) for arm in range(3)] for group in range(40)]
    found = cpe.exchange_class(cpe.make_space("multi_bandit", groups=groups))
    assert len(found) == len(list(found)) == 40 * 6
    assert cpe.ExchangeSet([(0, 0)], [(1, 1)]) not in found


def test_a_class_needs_the_exact_width(unlisted):
    with pytest.raises(cpe.TooLargeError, match="width_bounds"):
        cpe.exchange_class(ArgmaxOnly(cpe.make_space("top_k", arms=range(6), k=3)))


@pytest.mark.parametrize(
    ("sets", "message"),
    [([3], "holds 3"), (cpe.ExchangeSet([0], [1]), "a collection"), ([([9], [0])], "9 is not")],
)
def test_bad_sets_are_named(sets, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.is_exchange_class(Family(2, [{0}, {1}]), sets)


@pytest.mark.parametrize("seed", range(12))
def test_the_swaps_of_a_matroid_are_the_differences_of_width_2(seed, monkeypatch):
    generator = np.random.default_rng(seed)
    tree = [(int(generator.integers(max(node - 3, 0), node)), node, 0) for node in range(1, 10)]
    chords = [(node, node + 2, 1) for node in generator.permutation(8)[:3].tolist()]
    space = cpe.make_space("spanning_tree", edges=generator.permutation(tree + chords).tolist())
    expected = {(v - u, u - v) for u, v in permutations(space, 2) if len(u ^ v) == 2}
    monkeypatch.setattr(classes, "BUILT_IN_FULL", 0)
    found = cpe.exchange_class(space)
    assert (as_pairs(found), len(found)) == (expected, len(expected))


def test_the_swaps_of_many_groups_take_a_few_calls():
    groups = [range(start, start + 3) for start in range(0, 6_000, 3)]
    oracle = cpe.Oracle(cpe.make_space("multi_bandit", groups=groups))
    assert len(SingleSwaps(oracle)) == 2_000 * 6
    assert oracle.calls < 10


def test_the_swaps_of_a_long_ladder_take_a_few_calls():
    edges = [(node, node + step) for node in range(300) for step in (1, 2)]
    shuffled = np.random.default_rng(0).permutation(edges).tolist()
    oracle = cpe.Oracle(cpe.make_space("spanning_tree", edges=shuffled))
    assert len(SingleSwaps(oracle)) == 599 * 598  # all but the bridge to the last node
    assert oracle.calls < 30


def test_a_matroid_without_time_for_its_swaps_gets_the_lazy_class():
    found = cpe.exchange_class(cpe.make_space("top_k", arms=range(40), k=20), time_limit=0)
    assert next(iter(found)).width == found.width == 2
    with pytest.raises(cpe.TooLargeError, match="islice"):
        len(found)
