"""Inputs that trip path solvers up."""

import json
import pickle

import networkx as nx
import numpy as np
import pytest

import cpe
from cpe_spaces.paths import Paths
from tests.plugins.paths.graphs import grid

every_way = pytest.mark.parametrize(
    "options",
    [{"directed": way, "backend": end} for way in (False, True) for end in ("auto", "ortools")],
    ids=str,
)
TRIANGLE = [("s", "t"), ("s", "a"), ("a", "t")]


def best(space, weights):
    return space.arms.pick(space.argmax(np.array(weights, float)))


@every_way
def test_the_longest_path_is_the_better_parallel_edge(options):
    space = Paths([("s", "t", 0), ("s", "t", 1), ("s", "a"), ("a", "t")], "s", "t", **options)
    assert best(space, [1, 5, 2, 2]) == [("s", "t", 1)]


@every_way
def test_the_shortest_path_may_cost_less_than_nothing(options):
    assert best(Paths(TRIANGLE, "s", "t", **options), [-1, -2, 3]) == TRIANGLE[1:]


@every_way
@pytest.mark.parametrize("scale", [5e-324, 1e-12, 1e12, 1e305])
def test_any_scale(options, scale):
    space = Paths([("s", "b"), ("b", "t"), *TRIANGLE[1:]], "s", "t", **options)
    weights = np.array([3, 4, 4, 4]) * scale
    assert best(space, weights) == TRIANGLE[1:]
    assert best(space, -weights) == [("s", "b"), ("b", "t")]
    assert space.flip_costs(weights) == pytest.approx(scale, rel=1e-9, abs=0)


@every_way
def test_cycles_of_no_cost_stay_out_of_the_path(options):
    edges = [(u, v, u) for u in range(5) for v in range(5)]
    space = Paths(edges, 0, 4, **options)
    assert space.contains(space.argmax(np.zeros(25)))


@every_way
def test_loops_bridges_and_dead_ends_do_not_vary(options):
    fixed = [("r", "s"), ("a", "a"), ("a", "x"), ("x", "y"), ("y", "a"), ("p", "q")]
    space = Paths(fixed + TRIANGLE, "r", "t", **options)
    assert space.arms.pick(space.varying()) == TRIANGLE
    assert best(space, np.ones(9)) == [("r", "s"), *TRIANGLE[1:]]
    source = cpe.Simulator.gaussian(dict.fromkeys(space.arms, 1.0), 0.1)
    result = cpe.explore(space, source, noise=cpe.Gaussian(0.1), minimize=True, seed=0)
    assert result.best == {("r", "s"), ("s", "t")}
    assert not any(result.counts[edge] for edge in fixed[1:])


@every_way
def test_a_long_chain_is_one_decision(options):
    space = Paths([(node, node + 1) for node in range(3000)], 0, 3000, **options)
    assert [mask.all() for mask in space.decisions()] == [True]
    assert space.argmax(np.ones(3000)).all()
    assert not space.varying().any()
    assert space.width() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TRIANGLE, "S", "t"), "source 'S' is on no edge.*'s'"),
        ((TRIANGLE, "s", 7), "target 7 is on no edge"),
        ((TRIANGLE, "s", "s"), "both 's'"),
        (([*TRIANGLE, ("x", "y")], "s", "y"), "target 'y' is out of reach from 's'"),
        ((TRIANGLE, "t", "s", True), "target 's' is out of reach.*directed=False"),
        (([*TRIANGLE, ("s", "t")], "s", "t", True), "appears twice.*key"),
        (([*TRIANGLE, ("t", "s")], "s", "t"), "appears twice.*key"),
        ((TRIANGLE, "s", "t", "no"), "directed must be True or False; got 'no'"),
        (([], "s", "t"), "edge"),
    ],
)
def test_bad_graphs_are_explained(arguments, message):
    with pytest.raises(cpe.InputError, match=message):
        Paths(*arguments)


def test_an_unknown_backend_is_named():
    with pytest.raises(cpe.InputError, match=r"backend.*gurobi"):
        Paths(TRIANGLE, "s", "t", backend="gurobi")


@every_way
@pytest.mark.parametrize("weights", [[1, np.nan, 1], [np.inf, 1, 1], [1e308, 1, 1], [1, 1]])
def test_bad_weights_are_refused(options, weights):
    with pytest.raises(cpe.InputError, match="weight"):
        best(Paths(TRIANGLE, "s", "t", **options), weights)


def test_opposite_arcs_are_different_arms():
    assert len(list(Paths([*TRIANGLE, ("t", "s")], "s", "t", directed=True))) == 2


def test_a_networkx_graph_keeps_its_direction_and_keys():
    graph = nx.MultiDiGraph([(0, 1), (0, 1), (1, 0)])
    assert set(Paths(graph, 0, 1)) == {frozenset([(0, 1, 0)]), frozenset([(0, 1, 1)])}


def test_a_path_is_described_by_its_nodes():
    space = Paths([(7, "東京"), (7, (0, 1)), ((0, 1), "東京")], "東京", [0, 1])
    assert space.describe([(7, (0, 1)), (7, "東京")]) == "東京 → 7 → (0, 1)"
    with pytest.raises(cpe.InputError, match="not a path from '東京' to"):
        space.describe([(7, "東京")])
    parallel = Paths([("s", "a", "red"), ("s", "a", "blue"), ("a", "t", 0)], "s", "t")
    assert parallel.describe([("s", "a", "blue"), ("a", "t", 0)]) == "s → a [blue] → t"


@every_way
def test_a_used_space_survives_pickling_and_its_recipe_survives_json(options):
    space = Paths(*grid(3, 3), **options)
    weights = np.random.default_rng(0).normal(size=12)
    costs = space.flip_costs(weights)
    name, arguments = json.loads(json.dumps(space.recipe()))
    for copy in (pickle.loads(pickle.dumps(space)), cpe.make_space(name, **arguments)):
        assert copy.arms == space.arms
        assert (copy.flip_costs(weights) == costs).all()
