"""Every weighted query, by every method, against a list of the paths."""

import math

import numpy as np
import pytest

import cpe
from cpe.deadlines import Deadline, OutOfTimeError
from cpe.testing import check_space
from cpe_spaces.paths import Paths, frontier, relaxation, solvers
from tests import brute
from tests.plugins.paths.graphs import (
    KINDS,
    build,
    complete,
    grid,
    random_forcing,
    random_graph,
    random_weights,
)

METHODS = ["auto", "ortools", "wide"]


def cases(kind, method, monkeypatch, graphs):
    """Yield a space, a query, the weights by label, and the paths that respect the forcing."""
    rng = np.random.default_rng(KINDS.index(kind))
    for _ in range(graphs):
        arguments, family = random_graph(rng, kind)
        space = build(method, monkeypatch, *arguments)
        for trial in range(4):
            weights = random_weights(rng, len(space.arms))
            forcing = [side & (trial > 0) for side in random_forcing(rng, len(weights))]
            allowed = brute.forced(family, *map(space.arms.pick, forcing))
            yield space, (weights, *forcing), dict(zip(space.arms, weights, strict=True)), allowed


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", KINDS)
def test_best_paths_equal_brute_force(kind, method, monkeypatch):
    for space, query, means, allowed in cases(kind, method, monkeypatch, 40):
        answers = [space.argmax_forced(*query)]
        if not (query[1] | query[2]).any():
            answers.append(space.argmax(query[0]))
        for best in answers:
            assert (best is not None) == bool(allowed)
            assert best is None or space.arms.labels(best) in brute.best(allowed, means)


@pytest.mark.parametrize("method", ["auto", "wide"])
@pytest.mark.parametrize("kind", KINDS)
def test_flip_costs_equal_brute_force(kind, method, monkeypatch):
    graphs = 100 if method == "auto" else 4
    for space, query, means, allowed in cases(kind, method, monkeypatch, graphs):
        costs = brute.flip_costs(allowed, means, space.arms)
        assert space.flip_costs(*query).tolist() == list(costs.values())


@pytest.mark.parametrize("method", ["auto", "wide"])
@pytest.mark.parametrize("kind", KINDS)
def test_value_bounds_hold_and_are_exact_with_cheap_flip_costs(kind, method, monkeypatch):
    for space, query, means, allowed in cases(kind, method, monkeypatch, 40):
        for side, bounds in zip(("include", "exclude"), space.value_bounds(*query), strict=True):
            for arm, bound in zip(space.arms, bounds, strict=True):
                rest = brute.forced(allowed, **{side: [arm]})
                total = brute.best_value(rest, means) if rest else -math.inf
                assert bound == total if space.provides("flip_costs") else bound >= total


def test_the_relaxation_is_tight_when_a_few_edges_are_free_gains(monkeypatch):
    rng = np.random.default_rng(0)
    exact = Paths(*grid(6, 6))
    assert exact.provides("flip_costs")
    wide = build("wide", monkeypatch, *grid(6, 6))
    assert not wide.provides("flip_costs")
    nothing, excess = np.zeros(60, bool), []
    for _ in range(20):
        weights = rng.normal(-1.0, 0.8, 60)
        best = weights[exact.argmax(weights)].sum()
        excess.append(wide.value_bounds(weights, nothing, nothing)[0].max() - best)
    assert min(excess) >= 0
    assert np.median(excess) < 1e-6


@pytest.mark.parametrize(
    "arguments",
    [(*grid(8, 8), True), grid(5, 5), complete(7), (complete(5)[0] + [(3, 2), (4, 3)], 0, 4, True)],
    ids=["acyclic grid", "grid", "complete", "directed"],
)
def test_larger_spaces_pass_the_check(arguments):
    assert check_space(Paths(*arguments), trials=1, limit=40) is None


def test_a_really_wide_graph_gets_the_fallbacks():
    space = Paths(*complete(frontier.MAX_FRONTIER + 3))
    assert not space.provides("flip_costs")
    assert space.argmax(np.ones(len(space.arms))).sum() == frontier.MAX_FRONTIER + 2


def test_an_unproven_path_is_refused(monkeypatch):
    monkeypatch.setattr(solvers, "MAX_SECONDS", 0.0)
    with pytest.raises(cpe.TooLargeError, match=r"no best path among 60 edges.*no cycle is left"):
        Paths(*grid(6, 6), backend="ortools").argmax(np.ones(60))


def test_one_forced_edge_needs_no_solver_when_no_cost_is_negative(monkeypatch):
    monkeypatch.delattr(solvers, "best_circuit")
    rng = np.random.default_rng(0)
    for _ in range(15):
        arguments, family = random_graph(rng, "undirected", most_nodes=10)
        space = build("wide", monkeypatch, *arguments)
        weights = -rng.integers(0, 4, len(space.arms)).astype(float)
        costs = brute.flip_costs(family, dict(zip(space.arms, weights, strict=True)), space.arms)
        assert space.flip_costs(weights).tolist() == list(costs.values())


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("backend", ["auto", "ortools"])
def test_small_differences_count_in_a_large_grid(backend, directed):
    space = Paths(*grid(30, 30), directed, backend=backend)
    small = -np.random.default_rng(0).integers(1, 100, len(space.arms)) * 2.0**-16
    assert small[space.argmax(small - 1e9)].sum() == small[space.argmax(small - 1)].sum()


def test_the_methods_agree_on_a_real_network(monkeypatch):
    graph = cpe.read_graph(cpe.dataset_path("TataNld"), value="dist")
    arguments = graph.edges, "Trivandrum", "Amritsar"
    direct, solver = Paths(*arguments), Paths(*arguments, backend="ortools")
    lengths = direct.arms.vector(graph.values, "lengths")
    assert direct.provides("flip_costs")
    assert lengths[direct.argmax(-lengths)].sum() == pytest.approx(3418.09)
    assert direct.flip_costs(-lengths).min() == pytest.approx(2.25)
    rng = np.random.default_rng(0)
    for arm in rng.choice(np.flatnonzero(direct.varying()), 4):
        query = rng.normal(-lengths, 80), np.arange(len(lengths)) == arm, lengths < 0
        assert (direct.argmax_forced(*query) == solver.argmax_forced(*query)).all()


@pytest.mark.parametrize("exits", [0, 2, 16])
@pytest.mark.parametrize("kind", ["undirected", "directed"])
def test_a_good_path_is_allowed_and_the_bounds_hold_with_any_states(kind, exits, monkeypatch):
    monkeypatch.setattr(relaxation, "_MOST_EXITS", exits)
    monkeypatch.setattr("cpe_spaces.paths.space._SOLVER_EDGES", 0)
    best = []
    for space, query, means, allowed in cases(kind, "wide", monkeypatch, 40):
        found = space.good_decision(*query)
        assert found is not None or (query[1] | query[2]).any()
        assert found is None or space.arms.labels(found) in allowed
        if allowed:
            best.append(
                found is not None and space.arms.labels(found) in brute.best(allowed, means)
            )
            assert np.maximum(*space.value_bounds(*query)).min() >= brute.best_value(allowed, means)
    assert np.mean(best) > 0.7


def test_a_large_two_way_grid_needs_no_solver_to_name_the_edges_that_may_vary(monkeypatch):
    monkeypatch.delattr("cpe_spaces.paths.space.usable_edges")
    edges, *ends = grid(17, 17)
    space = Paths(edges + [edge[::-1] for edge in edges], *ends, directed=True)
    assert space.arms.pick(~space.may_vary()) == [
        edge for edge in space.arms if edge[1] == ends[0] or edge[0] == ends[1]
    ]


def test_a_deadline_cuts_the_solver():
    space = Paths(*grid(30, 30))
    with Deadline(0).in_force(), pytest.raises(OutOfTimeError):
        space.argmax(np.random.default_rng(0).normal(size=len(space.arms)))


@pytest.mark.parametrize("kind", KINDS)
def test_code_lengths_allow_for_every_path(kind):
    rng = np.random.default_rng(0)
    for _ in range(30):
        arguments, family = random_graph(rng, kind)
        space = Paths(*arguments)
        lengths = np.array([space.code_length(space.arms.mask(path)) for path in family])
        assert 0 < np.exp(-lengths).sum() <= 1 + 1e-9
