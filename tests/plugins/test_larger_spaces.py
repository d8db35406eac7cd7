"""The methods that only larger spaces reach, and the closed forms on whole ranges of sizes."""

from itertools import combinations, combinations_with_replacement, product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import linear_sum_assignment

from cpe.deadlines import Deadline
from cpe.spaces import derived
from cpe_spaces import (
    Assignment,
    Enumerated,
    Matching,
    PlanningTree,
    SpanningTrees,
    enumerated,
    spanning_tree,
)
from cpe_spaces.common import alternation, moves, transport
from cpe_spaces.matching import blossom
from tests import brute
from tests.plugins import families, test_against_brute_force as small


@pytest.mark.parametrize("kind", [families.capacities, families.bipartite, families.spanning_tree])
def test_the_methods_for_large_graphs_agree_with_brute_force(kind, monkeypatch):
    monkeypatch.setattr(spanning_tree, "_FEW_STEPS", 0)
    monkeypatch.setattr(moves, "_DENSE_NODES", 0)
    monkeypatch.setattr(moves, "_BLOCK_CELLS", 8)
    monkeypatch.setattr(transport, "_DENSE_CELLS", 0)
    monkeypatch.setattr(transport, "_CELLS_PER_ARC", 0)
    small.test_forcing_and_flip_costs(kind)


@pytest.mark.parametrize(
    "check",
    [small.test_forcing_and_flip_costs, small.test_listing_membership_and_varying_arms],
)
def test_boruvka_agrees_with_brute_force(check, monkeypatch):
    monkeypatch.setattr(spanning_tree, "_FEW_NODES", 0)
    check(families.spanning_tree)


@pytest.mark.parametrize("edges", [0, 1, 200, 700, 6000])
def test_a_large_forest_takes_each_edge_that_closes_no_cycle(edges):
    size = 2 * spanning_tree._FEW_NODES
    # The nodes arrive gradually, so that late edges matter too.
    ends = np.random.default_rng(edges).integers(np.linspace(2, size, edges), size=(2, edges))
    parts, expected = nx.utils.UnionFind(), []
    for at, (tail, head) in enumerate(ends.T.tolist()):
        if parts[tail] != parts[head]:
            parts.union(tail, head)
            expected.append(at)
    assert spanning_tree.greedy_forest(size, *ends).tolist() == expected


def sparse_pairs(rng, height, width):
    rows = range(height)
    return {(row, c) for row in rows for c in [row % width, *rng.integers(0, width, 3).tolist()]}


@pytest.mark.parametrize(
    "build",
    [
        lambda rng: Assignment(product(range(14), range(14))),
        lambda rng: Assignment(product(range(6), range(25))),
        lambda rng: Assignment(sparse_pairs(rng, 40, 9), 5),
        lambda rng: Assignment(sparse_pairs(rng, 50, 50)),
        lambda rng: Matching(nx.grid_2d_graph(6, 7)),
        lambda rng: Matching(nx.grid_2d_graph(6, 7), perfect=True),
        lambda rng: SpanningTrees(nx.circular_ladder_graph(70)),
        lambda rng: SpanningTrees(combinations(range(30), 2)),
        lambda rng: PlanningTree(3, 4),
        lambda rng: Enumerated(rng.choice(200, 3, replace=False) for _ in range(600)),
    ],
)
def test_flip_costs_agree_with_one_forced_call_for_each_arm(build):
    rng = np.random.default_rng(0)
    space = build(rng)
    size = len(space.arms)
    for share in (0, 0.02, 0.4):
        weights, known = rng.normal(size=size), space.argmax(rng.normal(size=size))
        forced = rng.random(size) < share
        query = weights, forced & known, forced & ~known
        expected = derived.flip_costs(space.argmax_forced, *query)
        assert space.flip_costs(*query) == pytest.approx(expected, abs=1e-10)


def test_a_long_list_of_short_decisions_is_kept_sparse():
    space = Enumerated([arm] for arm in range(1000))
    assert space._matrix.size == 1000 < enumerated._DENSE_CELLS


def test_rounding_does_not_grow_where_all_assignments_nearly_tie():
    rng = np.random.default_rng(0)
    weights = np.add.outer(rng.random(60), rng.random(60)).ravel()
    costs = Assignment(product(range(60), repeat=2)).flip_costs(weights)
    assert 0 <= costs.min() <= costs.max() < 1e-11


def test_far_off_weights_do_not_blur_the_other_flip_costs():
    rng = np.random.default_rng(0)
    space = Assignment(product(range(20), repeat=2))
    weights, forbidden = rng.random(400) * 1e-3, rng.random(400) < 0.1
    expected = space.flip_costs(weights, exclude=forbidden)[~forbidden]
    costs = space.flip_costs(np.where(forbidden, -1e12, weights))
    assert costs[~forbidden] == pytest.approx(expected, rel=1e-9)
    assert costs[forbidden] == pytest.approx(1e12, rel=1e-9)


@pytest.mark.parametrize("width", [50, 70])
def test_large_assignments_keep_small_differences(width):
    rng = np.random.default_rng(0)
    pairs = list(product(range(50), range(50, 50 + width)))
    steps = rng.integers(0, 1000, (50, width))
    allowed = (rng.random(steps.shape) < 0.8) | np.eye(*steps.shape, dtype=bool)
    for space, weights, worth in [
        (Assignment(pairs), 2.0**30 + steps * 2.0**-22, steps),
        (Matching(pairs), 2.0**30 + steps * 2.0**-22, steps),
        (Assignment(pairs), np.where(allowed, steps * 1e-9, -1e12), steps - 10**6 * ~allowed),
    ]:
        best = worth[linear_sum_assignment(worth, maximize=True)].sum()
        assert worth.ravel()[space.argmax(weights.ravel())].sum() == best


@pytest.mark.parametrize("perfect", [False, True])
def test_general_matchings_agree_with_networkx_and_repeat_their_ties(perfect):
    graph = nx.gnm_random_graph(30, 120, seed=0)
    weights = np.random.default_rng(0).integers(-2, 6, 120)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights.tolist(), strict=True)), "weight")
    best = sum(graph.edges[edge]["weight"] for edge in nx.max_weight_matching(graph, perfect))
    for backend in ("auto", "ortools"):
        (answer,) = {
            tuple(Matching(graph, perfect, backend=backend).argmax(weights)) for _ in "abc"
        }
        assert weights[np.array(answer)].sum() == best


@given(st.data())
def test_the_best_tree_is_exact_for_any_floats(data):
    case = data.draw(st.sampled_from(families.cases(families.spanning_tree, 30)))
    space = case.build()
    size = len(space.arms)
    weights = data.draw(st.lists(st.floats(-1e300, 1e300), min_size=size, max_size=size))
    means = dict(zip(space.arms, weights, strict=True))
    assert space.arms.labels(space.argmax(weights)) in brute.best(case.family, means)


@given(st.data(), st.sampled_from(families.KINDS[:-1]), st.integers(-1070, 950))
def test_any_power_of_two_scales_the_weights(data, kind, power):
    case = data.draw(st.sampled_from(families.cases(kind, 30)))
    space = case.build()
    size = len(space.arms)
    steps = data.draw(st.lists(st.integers(-(2**40), 2**40), min_size=size, max_size=size))
    best = brute.best(case.family, dict(zip(space.arms, steps, strict=True)))
    assert space.arms.labels(space.argmax(np.ldexp(np.array(steps, float), power))) in best


@pytest.mark.parametrize("height", [1, 2, 3, 4])
def test_the_width_of_complete_assignments_with_capacities(height):
    for width in (1, 2, 3, 4):
        for room in combinations_with_replacement((1, 2, 3), width):
            pairs = list(product(range(height), range(width)))
            case = families.assignments(pairs, dict(enumerate(room)))
            if 0 < len(case.family) <= 55:
                assert case.build().width() == brute.width(case.family), (height, room)


@pytest.mark.parametrize("perfect", [False, True])
def test_the_width_of_complete_graphs(perfect):
    graphs = [nx.complete_graph(size) for size in range(2, 7 if perfect else 6)]
    graphs += [nx.complete_bipartite_graph(*sides) for sides in [(1, 3), (2, 2), (2, 4), (3, 3)]]
    for graph in graphs:
        case = families.matchings(list(graph.edges), perfect)
        if case.family:
            assert case.build().width() == brute.width(case.family), graph


def test_width_and_independence_of_a_large_assignment():
    space = Assignment(product(range(50), repeat=2))
    same, turned = np.eye(50, dtype=bool), np.roll(np.eye(50, dtype=bool), 1, axis=1)
    assert space.width() == 100
    assert space.split(same.ravel(), turned.ravel()).sum() == 100
    assert space.split(same.ravel(), same[::-1].ravel()).sum() == 4


@pytest.mark.parametrize("largest", [False, True])
def test_a_matching_solved_by_regions_is_as_good_as_one_solved_whole(largest, monkeypatch):
    rng, queries, rounds = np.random.default_rng(0), [], []
    for seed in range(16):
        graph = nx.random_geometric_graph(90, 0.14 + seed / 160, seed=seed)
        space = Matching(list(graph.edges), largest=largest)
        for weights in (rng.random(len(space.arms)) - 0.2, rng.integers(1, 20, len(space.arms))):
            forced = rng.random(len(weights)) < 0.05
            some = space.argmax(rng.random(len(weights)))
            query = weights, forced & some, forced & ~some
            queries.append((space, query, space.argmax_forced(*query)))
    within = blossom._within
    monkeypatch.setattr(blossom, "_within", lambda *given: rounds.append(1) or within(*given))
    for name, value in {"_BATCH_NODES": 40, "_LARGE_NODES": 10, "_LEAST_GROWTH": 0}.items():
        monkeypatch.setattr(blossom, name, value)
    for space, query, whole in queries:
        best = space.argmax_forced(*query)
        assert space.contains(best) and derived.respects(best, *query[1:])
        assert query[0] @ best == pytest.approx(query[0] @ whole, rel=1e-13)
    assert len(rounds) > len(queries)


@pytest.mark.parametrize("seed", range(20))
def test_the_longest_path_lies_between_its_bounds(seed):
    graph = nx.connected_watts_strogatz_graph(11, 2, 0.5, seed=seed)
    graph.add_edges_from(nx.gnm_random_graph(11, seed % 5, seed=seed).edges)
    paths = (path for node in graph for path in nx.all_simple_paths(graph, node, set(graph)))
    longest, ends = max(map(len, paths)) - 1, np.array(graph.edges).T
    assert alternation.long_path(11, *ends, 11, Deadline(None)) in (longest - 1, longest)
    assert longest <= alternation.most_edges(11, *ends)


def test_the_width_of_a_tree_s_matchings_is_its_diameter():
    tree = nx.random_labeled_tree(25, seed=0)
    assert Matching(tree).width_bounds(20) == (nx.diameter(tree),) * 2
