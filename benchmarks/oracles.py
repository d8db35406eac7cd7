"""Each time is the median of many calls in one run, on the same uniform random weights.

Every contestant starts from a list of edges and an array of weights, and model building is
included. cpe's time is a whole `space.argmax` call: checks, scaling, the solver and the mask. The
bare call builds the solver's input from weights that are already scaled, solves, and reads the
answer. NetworkX builds its weighted graph and solves; its solve alone is shown too. The run stops
if the three disagree on the best total.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import networkx as nx
import numpy as np
import rustworkx
from ortools.graph.python.linear_sum_assignment import SimpleLinearSumAssignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

import cpe
from benchmarks.harness import Run, median_seconds, table, timed

TITLE = "Oracle speed"

OVER_NETWORKX = 10
OVER_BARE = 1.5
FORCED_SHARE = 0.9


@dataclass(frozen=True)
class Contest:
    """One problem. Each peer is a call to time, and a way to read the total of its answer."""

    name: str
    space: cpe.DecisionSpace
    weights: cpe.Floats
    solver: str
    bare: Callable
    bare_total: Callable
    networkx: Callable
    networkx_minimises: bool = False


def uniform(size: int) -> cpe.Floats:
    return np.random.default_rng(0).uniform(0.1, 0.9, size)


def weighted(edges: list, weights: cpe.Floats) -> nx.Graph:
    graph = nx.Graph()
    graph.add_weighted_edges_from(
        (*edge, w) for edge, w in zip(edges, weights.tolist(), strict=True)
    )
    return graph


def square(size: int) -> list:
    return list(product(range(size), range(size, 2 * size)))


def clique(size: int) -> list:
    return list(combinations(range(size), 2))


def sparse_graph(nodes: int, edges: int) -> list:
    ring = {tuple(sorted(edge)) for edge in nx.cycle_graph(nodes).edges}
    chords = [edge for edge in nx.gnm_random_graph(nodes, edges, seed=0).edges if edge not in ring]
    return sorted(ring) + chords[: edges - nodes]


def assignment(size: int) -> Contest:
    pairs, weights = square(size), uniform(size * size)
    rows, columns = np.divmod(np.arange(size * size, dtype=np.int32), size)
    costs = -(weights * 2**46).astype(np.int64)

    def bare():
        solver = SimpleLinearSumAssignment()
        solver.add_arcs_with_cost(rows, columns, costs)
        solver.solve()
        return [solver.right_mate(row) for row in range(size)]

    def networkx(graph):
        mates = nx.bipartite.minimum_weight_full_matching(graph, range(size))
        return [(row, mates[row]) for row in range(size)]

    def total(mates):
        return weights.reshape(size, size)[range(size), mates].sum()

    space = cpe.make_space("assignment", pairs=pairs)
    name = f"{size}×{size} assignment"
    return Contest(name, space, weights, "OR-Tools", bare, total, networkx, networkx_minimises=True)


def spanning_tree(edges: list) -> Contest:
    weights, ends = uniform(len(edges)), tuple(np.array(edges, np.int32).T)
    size = int(np.max(edges)) + 1
    return Contest(
        f"spanning tree, {size:,} nodes, {len(edges):,} edges",
        cpe.make_space("spanning_tree", edges=edges),
        weights,
        "SciPy",
        lambda: minimum_spanning_tree(csr_array((-weights, ends), shape=(size, size))),
        lambda tree: -tree.sum(),
        lambda graph: nx.maximum_spanning_tree(graph).edges,
    )


def matching(size: int) -> Contest:
    edges = clique(size)
    weights, graph = uniform(len(edges)), weighted(edges, uniform(len(edges)))
    scaled = [(*edge, int(w * 2**60)) for edge, w in zip(edges, weights, strict=True)]

    def bare():
        solver = rustworkx.PyGraph()
        solver.extend_from_weighted_edge_list(scaled)
        return rustworkx.max_weight_matching(solver, weight_fn=int)

    return Contest(
        f"K{size} matching",
        cpe.make_space("matching", edges=edges),
        weights,
        "rustworkx",
        bare,
        lambda pairs: sum(graph.edges[pair]["weight"] for pair in pairs),
        nx.max_weight_matching,
    )


def race(run: Run, contest: Contest, repeats: int) -> list:
    space, weights = contest.space, contest.weights
    build = partial(weighted, space.arms, -weights if contest.networkx_minimises else weights)
    solve = partial(contest.networkx, build())
    total = weights[space.argmax(weights)].sum()
    theirs = weights[space.arms.mask(tuple(sorted(edge)) for edge in solve())].sum()
    if not np.allclose([contest.bare_total(contest.bare()), theirs], total, rtol=1e-9):
        raise AssertionError(f"the solvers disagree on the {contest.name}")
    argmax = partial(space.argmax, weights)
    # NetworkX empties the processor's caches, so the close race runs between its turns.
    turns = [
        median_seconds(argmax, contest.bare)
        + median_seconds(lambda: contest.networkx(build()), solve, repeats=1)
        for _ in range(repeats)
    ]
    own, bare, networkx, solving = np.median(turns, axis=0).tolist()
    run.check(networkx / own >= OVER_NETWORKX, f"the {contest.name} is far ahead of NetworkX")
    run.check(own / bare <= OVER_BARE, f"the {contest.name} costs little over the bare call")
    return [
        contest.name,
        1e3 * own,
        networkx / own,
        solving / own,
        contest.solver,
        own / bare,
    ]


def shortcuts(name: str, space: cpe.DecisionSpace, repeats: int) -> list:
    weights = uniform(len(space.arms))
    best = space.argmax(weights)
    forced = np.random.default_rng(1).random(len(best)) < FORCED_SHARE
    late = (weights, forced & best, forced & ~best)
    jobs = [
        partial(space.argmax, weights),
        partial(space.argmax_forced, *late),
        partial(space.flip_costs, weights),
        partial(space.flip_costs, *late),
    ]
    seconds = median_seconds(*jobs, repeats=repeats)
    return [name, len(best), *(1e6 * each for each in seconds), seconds[2] / seconds[0]]


def spaces() -> Iterator[tuple[str, cpe.DecisionSpace]]:
    make = cpe.make_space
    yield "best of 10", make("top_k", arms=range(10), k=1)
    yield "top 50 of 1,000", make("top_k", arms=range(1000), k=50)
    yield "10 bandits of 10", make("multi_bandit", groups=np.arange(100).reshape(10, 10))
    yield "120 listed decisions", make("enumerated", decisions=combinations(range(10), 3))
    yield "binary plans, depth 4", make("planning_tree", branching=2, depth=4)
    yield "10 actions, depth 5", make("planning_tree", branching=10, depth=5)
    for size in (4, 20, 50):
        yield f"{size}×{size} assignment", make("assignment", pairs=square(size))
    shared = make("assignment", pairs=product(range(100), "abcdefghij"), capacity=12)
    yield "100×10 assignment, capacity 12", shared
    yield "K20,20 matching", make("matching", edges=square(20))
    yield "spanning tree, K6", make("spanning_tree", edges=clique(6))
    yield "spanning tree, K100", make("spanning_tree", edges=clique(100))
    yield "spanning tree, 1,000 nodes", make("spanning_tree", edges=sparse_graph(1000, 5000))


def large(name: str, kind: str, **arguments) -> list:
    seconds, space = timed(partial(cpe.make_space, kind, **arguments))
    weights, none = uniform(len(space.arms)), np.zeros(len(space.arms), bool)
    jobs = [partial(space.argmax, weights)]
    if cpe.Oracle(space).bounds_in_bulk:
        jobs.append(partial(space.value_bounds, weights, none, none))
    solve, *bounds = median_seconds(*jobs, repeats=1)
    return [name, len(weights), seconds, solve, bounds[0] if bounds else ""]


def large_spaces(arms: int) -> Iterator[list]:
    edges = sparse_graph(arms // 5, arms)
    yield large("top k", "top_k", arms=range(arms), k=arms // 100)
    yield large("spanning tree", "spanning_tree", edges=edges)
    edges = sparse_graph(arms // 50, arms // 10)
    yield large("arborescence", "arborescence", edges=edges + [e[::-1] for e in edges], root=0)


def large_matching(run: Run, name: str, graph: nx.Graph) -> list:
    space, weights = cpe.make_space("matching", edges=graph), uniform(len(graph.edges))
    solver = rustworkx.PyGraph()
    solver.extend_from_weighted_edge_list(
        [(*edge, int(weight * 2**60)) for edge, weight in zip(space.arms, weights, strict=True)]
    )
    whole, pairs = timed(partial(rustworkx.max_weight_matching, solver, weight_fn=int))
    total = sum(solver.get_edge_data(*pair) for pair in pairs) / 2**60
    run.check(np.isclose(weights[space.argmax(weights)].sum(), total, rtol=1e-12), f"{name} agrees")
    (own,) = median_seconds(partial(space.argmax, weights), repeats=1)
    return [name, len(graph), len(weights), own, whole / own]


def sections(run: Run) -> Iterator[str]:
    repeats = 3 if run.quick else 31
    trees = [spanning_tree(edges) for edges in (clique(100), sparse_graph(1000, 5000))]
    yield table(
        "The best decision",
        [
            "problem",
            "cpe, ms",
            "times faster than NetworkX",
            "than its solve alone",
            "bare solver",
            "times the bare call",
        ],
        [race(run, contest, repeats) for contest in (assignment(50), *trees, matching(50))],
        "NetworkX's assignment is its `minimum_weight_full_matching`, which calls SciPy.",
    )
    yield table(
        "Forcing and flip costs",
        [
            "space",
            "arms",
            "argmax, µs",
            "forced argmax, µs",
            "flip costs, µs",
            "forced flip costs, µs",
            "flip costs, in argmax calls",
        ],
        [shortcuts(name, space, 3 * repeats) for name, space in spaces()],
        f"The forced queries fix {FORCED_SHARE:.0%} of the arms, as late in a learner's run. "
        "Without its shortcut, a space needs one call for each arm to find the flip costs.",
    )
    yield table(
        "Large spaces",
        ["space", "arms", "building, s", "argmax, s", "bounds on every arm, s"],
        [
            row
            for arms in ([1_000] if run.quick else [100_000, 1_000_000])
            for row in large_spaces(arms)
        ],
        "The graphs are rings with random chords.",
    )
    nodes = 100 if run.quick else 2_000
    graphs = {
        "random": nx.gnm_random_graph(nodes, 5 * nodes, seed=0),
        "random and sparse": nx.gnm_random_graph(5 * nodes // 2, 5 * nodes, seed=0),
        "near points in a square": nx.random_geometric_graph(nodes, (3.3 / nodes) ** 0.5, seed=0),
    }
    yield table(
        "Large matchings",
        ["graph", "nodes", "edges", "argmax, s", "times faster than rustworkx on the whole graph"],
        [large_matching(run, name, graph) for name, graph in graphs.items()],
        "A graph with many triangles leaves so much in doubt that it is solved whole after all.",
    )
