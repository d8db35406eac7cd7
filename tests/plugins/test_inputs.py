"""Inputs that users have tripped over, and arguments that must be refused clearly."""

import json
from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import cpe
from cpe_spaces import (
    Assignment,
    ConstraintSpace,
    Enumerated,
    Matching,
    MultiBandit,
    PlanningTree,
    SpanningTrees,
    TopK,
)

TRIANGLE = [("a", "b"), ("b", "c"), ("a", "c")]
CHAIN = [("a", "b"), ("b", "c"), ("c", "d")]
SQUARE = list(product("rs", "xy"))

both_backends = pytest.mark.parametrize("backend", ["auto", "ortools"])


def best(space, weights):
    return space.arms.pick(space.argmax(weights))


@both_backends
def test_a_free_edge_is_in_the_minimum_tree(backend):
    assert best(SpanningTrees(TRIANGLE, backend=backend), [0, -2, -3]) == TRIANGLE[:2]


@both_backends
def test_the_cheapest_assignment_is_not_the_greedy_one(backend):
    assert best(Assignment(SQUARE, backend=backend), [-1, -3, -3, -9]) == [("r", "y"), ("s", "x")]


@both_backends
def test_the_best_matching_need_not_be_perfect(backend):
    assert best(Matching(CHAIN, backend=backend), [1, 5, 1]) == [("b", "c")]
    assert best(Matching(CHAIN, True, backend=backend), [1, 5, 1]) == [("a", "b"), ("c", "d")]


@both_backends
def test_loops_and_bridges_are_accepted_and_do_not_vary(backend):
    space = SpanningTrees([*TRIANGLE, ("c", "d"), ("a", "a")], backend=backend)
    assert best(space, [1, 2, 3, -9, 9]) == [("b", "c"), ("a", "c"), ("c", "d")]
    assert space.arms.pick(space.varying()) == TRIANGLE
    assert best(Matching([("a", "a")], backend=backend), [1]) == []


@both_backends
@pytest.mark.parametrize(
    ("name", "arguments", "only"),
    [
        ("top_k", {"arms": ["ab"], "k": 1}, {"ab"}),
        ("top_k", {"arms": [1, 2], "k": 0}, set()),
        ("top_k", {"arms": [], "k": 0}, set()),
        ("enumerated", {"decisions": [[1, 2], [2, 1]]}, {1, 2}),
        ("enumerated", {"decisions": [[]]}, set()),
        ("multi_bandit", {"groups": [[1], [2]]}, {1, 2}),
        ("assignment", {"pairs": [(1, "x"), (2, "x")], "capacity": 2}, {(1, "x"), (2, "x")}),
        ("matching", {"edges": [(1, 2)], "perfect": True}, {(1, 2)}),
        ("spanning_tree", {"edges": CHAIN}, set(CHAIN)),
        ("spanning_tree", {"edges": [], "nodes": ["a"]}, set()),
        ("planning_tree", {"branching": 1, "depth": 2}, {(0,), (0, 0)}),
    ],
)
def test_a_space_with_one_decision(backend, name, arguments, only):
    space = cpe.make_space(name, **arguments, backend=backend)
    assert list(space) == [only]
    assert set(best(space, -np.ones(len(space.arms)))) == only
    assert not space.varying().any()
    assert cpe.width(space) == 0


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: Assignment([("ann", "x"), ("bob", "x"), ("cy", "x"), ("cy", "y"), ("cy", "z")]),
            r"2 row\(s\) 'ann', 'bob' allow only 'x', with room for 1",
        ),
        (lambda: Assignment(product("abc", "xy")), "'a', 'b', 'c' allow only 'x', 'y'"),
        (lambda: Assignment(SQUARE, {"x": 0, "y": 0}), "room for 0"),
        (lambda: Assignment(SQUARE, {"x": 1}), "capacity lacks 'y'"),
        (lambda: Assignment(SQUARE, {"x": 1, "y": 1, "q": 1}), "capacity names 'q'"),
        (lambda: Assignment(SQUARE, {"x": 1, "y": -1}), "capacity of 'y' must be a whole"),
        (lambda: Assignment(SQUARE, 1.5), "capacity must be a whole number, 1 or more; got 1.5"),
        (lambda: Assignment([*SQUARE, ["r", "x"]]), r"\('r', 'x'\) appears twice"),
        (lambda: Assignment(["rx"]), r"a pair is \(row, column\); got 'rx'"),
        (lambda: Assignment(nx.Graph(SQUARE)), "which nodes are rows"),
        (lambda: Assignment([]), "pairs is empty"),
        (lambda: SpanningTrees(TRIANGLE, nodes=["a", "b", "c", "z"]), "from 'a' to 'z'"),
        (lambda: SpanningTrees([(8, 9), *TRIANGLE]), "from 'a' to 8, 9"),
        (lambda: SpanningTrees(TRIANGLE, nodes=["a", "b"]), "use 'c', which nodes lacks"),
        (lambda: SpanningTrees(nx.DiGraph(TRIANGLE)), "to_undirected"),
        (lambda: SpanningTrees([]), "edges is empty"),
        (lambda: SpanningTrees([*CHAIN, ("a", "b")]), r"key each, as in \('a', 'b', 0\)"),
        (
            lambda: Matching([*CHAIN, ("b", "a")]),
            r"also as \('b', 'a'\); give parallel links a key",
        ),
        (lambda: Matching([("a", "b", 0), ("b", "a", 0)]), "appears twice"),
        (lambda: Matching(nx.Graph(CHAIN).edges(data=True)), "carries data"),
        (lambda: Matching(["ab"]), "an edge is"),
        (lambda: Matching([("a", float("nan"))]), "nan cannot be a label"),
        (lambda: Matching(TRIANGLE, perfect=True), "of the 3 nodes, a largest matching leaves out"),
        (lambda: Matching(nx.Graph({1: [2], 3: []}), perfect=True), "no edge leads to 3"),
        (lambda: Matching(CHAIN, perfect="no"), "perfect must be True or False"),
        (lambda: Matching([]), "edges is empty"),
        (lambda: TopK(range(3), 4), "from 0 to the 3 arms; got 4"),
        (lambda: TopK(range(3), "2"), "k must be a whole number"),
        (lambda: TopK(range(3), True), "k must be a whole number"),
        (lambda: TopK(range(3), float("nan")), "k must be a whole number"),
        (lambda: TopK(10, 2), r"such as range\(10\); got 10"),
        (lambda: TopK(range(3), 1, backend="scipy"), "'auto' or 'ortools'; got 'scipy'"),
        (lambda: TopK(range(3), 1).argmax([1e308, 0, 0]), "so that their totals"),
        (lambda: TopK(range(2), 1).argmax({0: 1, 1: 2}), "not a mapping"),
        (lambda: MultiBandit([[1], []]), "group 1 is empty"),
        (lambda: MultiBandit([]), "groups is empty"),
        (lambda: MultiBandit([[1, 2], [2]]), "arm 2 appears twice"),
        (lambda: Enumerated([]), "decisions is empty"),
        (lambda: Enumerated(["ab", "c"]), "a decision must be a list"),
        (lambda: PlanningTree(0, 2), "branching must be a whole number, 1 or more"),
        (lambda: ConstraintSpace([1], None), "must be a function"),
        (lambda: ConstraintSpace([1], lambda m, x: m.add(x[1] > 1)), "no set of arms satisfies"),
        (lambda: ConstraintSpace([1], lambda m, x: m.maximize(x[1])), "set an objective"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(cpe.InputError, match=message):
        build()


@pytest.mark.parametrize(("branching", "depth"), [(10, 30), (1, 10**9), (10**100, 10**9)])
def test_a_huge_planning_tree_is_refused(branching, depth):
    with pytest.raises(cpe.TooLargeError, match="lower one of them"):
        PlanningTree(branching, depth)


def test_labels_are_kept_as_they_are():
    edges = [("東京", 1), (1, ("x", 2)), (("x", 2), "東京"), ("1", 1)]
    for build in (SpanningTrees, Matching, Assignment):
        name, arguments = json.loads(json.dumps(build(edges[:3]).recipe()))
        assert cpe.make_space(name, **arguments).arms == tuple(edges[:3])
    assert len(SpanningTrees(edges).nodes) == 4


@pytest.mark.parametrize(
    "build",
    [
        lambda: TopK((arm for arm in range(4)), np.int64(2)),
        lambda: cpe.make_space("top_k", arms=iter("abc"), k=1.0),
        lambda: TopK({"a": 0.5, "b": 0.1}, 1),
        lambda: MultiBandit(np.arange(6).reshape(2, 3)),
        lambda: MultiBandit({"first": range(2), "second": range(2, 4)}),
        lambda: Enumerated(combinations(range(4), 2)),
        lambda: Assignment(product(range(3), range(2)), {0: 2, 1: np.int8(1)}),
        lambda: Assignment(pd.DataFrame(SQUARE), pd.Series({"x": 2, "y": 1})),
        lambda: Assignment(product("ab", [(0, 0), (0, 1)]), 10**30),
        lambda: Matching(nx.DiGraph(CHAIN), np.True_),
        lambda: Matching(nx.grid_2d_graph(2, 2)),
        lambda: SpanningTrees(nx.MultiGraph([*TRIANGLE, ("a", "b")])),
    ],
)
def test_any_iterable_gives_a_recipe_of_plain_data(build):
    space = build()
    name, arguments = json.loads(json.dumps(space.recipe()))
    copy = cpe.make_space(name, **arguments)
    assert copy.arms == space.arms and set(copy) == set(space)


def test_what_a_name_cannot_rebuild_has_no_recipe():
    class Mine(TopK):
        pass

    assert Mine(range(3), 1).recipe() is None
    assert cpe.make_space("cp_sat", arms=[1], constrain=lambda model, chosen: None).recipe() is None


def test_sets_are_put_in_an_order_that_hashing_cannot_change():
    assert TopK({"b", 10, "a", 9, (1, "x")}, 1).arms == (9, 10, "a", "b", (1, "x"))
    assert Enumerated({frozenset("dc"), frozenset("ba")}).arms == tuple("abcd")


def test_a_graph_brings_its_keys_and_its_nodes():
    graph = nx.MultiGraph([("a", "b"), ("a", "b")])
    assert SpanningTrees(graph).arms == (("a", "b", 0), ("a", "b", 1))
    graph.add_node("alone")
    with pytest.raises(cpe.InputError, match="to 'alone'"):
        SpanningTrees(graph)


def test_a_graph_from_a_file_serves_as_edges():
    graph = cpe.read_graph(cpe.dataset_path("zoo_geant2012"), value="km")
    assert SpanningTrees(graph).arms == tuple(graph.edges)


def test_decisions_are_described_for_people():
    assert Assignment(SQUARE).describe([("s", "x"), ("r", "y")]) == "r → y, s → x"
    assert SpanningTrees([(1, 2, "fibre"), (1, 2)]).describe([(1, 2, "fibre")]) == "1 – 2 [fibre]"
    assert Matching(CHAIN).describe([]) == "no edge"
    assert PlanningTree(2, 2).describe([(1, 0), (1,)]) == "1 → 0"
    assert PlanningTree(2, 2).describe([(1, 0)]) == "(1, 0)"
