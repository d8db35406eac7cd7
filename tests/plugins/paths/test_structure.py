"""Listing, membership, swaps and width, against the definitions."""

import itertools

import numpy as np
import pytest

from cpe_spaces.paths import Paths, usable, widths
from tests import brute
from tests.plugins.paths.graphs import KINDS, build, complete, grid, random_graph, simple_paths


def spaces(kind, count, most_paths=10**6, method="auto", monkeypatch=None):
    rng = np.random.default_rng(10 + KINDS.index(kind))
    for _ in range(count):
        arguments, family = random_graph(rng, kind, most_nodes=9)
        if len(family) <= most_paths:
            yield build(method, monkeypatch, *arguments), family


@pytest.mark.parametrize("method", ["auto", "wide"])
@pytest.mark.parametrize("kind", KINDS)
def test_listing_membership_and_varying_equal_brute_force(kind, method, monkeypatch):
    for space, family in spaces(kind, 80, method=method, monkeypatch=monkeypatch):
        assert sorted(map(sorted, space)) == sorted(map(sorted, family))
        assert space.arms.labels(space.varying()) == brute.varying(family)
        near = [family[0] ^ {arm} for arm in space.arms] + [family[0] ^ u for u in family[:9]]
        for edges in [*family[:9], *near, family[0] | family[-1]]:
            assert (edges in space) == (edges in family)


def test_two_way_streets_are_settled_without_a_solver(monkeypatch):
    edges, source, target = grid(5, 5)
    arguments = [*edges, *(edge[::-1] for edge in edges)], source, target, True
    varying = Paths(*arguments).varying()
    assert (~varying).sum() == 16  # the ways back along the rim
    monkeypatch.delattr(usable, "best_circuit")
    assert (build("wide", monkeypatch, *arguments).varying() == varying).all()


@pytest.mark.parametrize("seed", range(40))
def test_the_search_for_a_path_through_an_edge_agrees_with_a_listing(seed, monkeypatch):
    monkeypatch.delattr(usable, "best_circuit")
    monkeypatch.setattr(usable, "_must_cross", lambda *_: False)
    monkeypatch.setattr(usable, "_BEFORE_DETOURS", seed % 2 * 999)
    rng = np.random.default_rng(seed)
    edges = [(u, v) for u in range(9) for v in range(9) if v == u + 1 or rng.random() < 0.17]
    network = Paths(edges, 0, 8, directed=True)._network
    paths = {path.tobytes(): path for path in network.paths(False)}
    for edge, used in enumerate(np.any([*paths.values()], axis=0)):
        path = usable.path_through(network, edge)
        assert (
            (path is not None and path[edge] and path.tobytes() in paths) if used else path is None
        )


def test_a_path_with_a_separate_cycle_is_no_decision():
    space = Paths(*complete(5))
    assert [(0, 1), (2, 3), (3, 4), (2, 4)] not in space


@pytest.mark.parametrize(("side", "count"), [(3, 12), (4, 184), (5, 8512)])
def test_grids_have_the_known_number_of_paths(side, count):
    assert len({mask.tobytes() for mask in Paths(*grid(side, side)).decisions()}) == count


@pytest.mark.parametrize("arguments", [(*grid(40, 40), True), grid(3, 80), complete(30)])
def test_listing_is_lazy(arguments):
    space = Paths(*arguments)
    first = list(itertools.islice(space.decisions(), 600))
    assert len({mask.tobytes() for mask in first}) == 600
    assert all(map(space.contains, first[::20]))


@pytest.mark.parametrize("kind", KINDS)
def test_split_finds_a_swap_unless_the_paths_are_independent(kind):
    for space, family in spaces(kind, 100):
        for u, v in itertools.permutations(family[:: 1 + len(family) // 6], 2):
            part = space.arms.labels(space.split(space.arms.mask(u), space.arms.mask(v)))
            assert (part & v, part & u) in brute.valid_exchanges(family, u, v)
            assert (part == u ^ v) == brute.independent(family, u, v)


@pytest.mark.parametrize("kind", KINDS)
def test_width_equals_brute_force(kind, monkeypatch):
    for space, family in spaces(kind, 120, most_paths=30):
        width = brute.width(family)
        assert space.width_bounds(60) == (width, width)
        assert space.width() == width or (kind != "acyclic" and space.width() is None)
        with monkeypatch.context() as patch:
            patch.setattr(widths, "MAX_LISTED", 0)
            patch.setattr(widths, "_PATIENCE", 5)
            low, high = space.width_bounds(60)
        assert low <= width <= high


@pytest.mark.parametrize(
    ("arguments", "width"),
    [
        ((*grid(3, 3), True), 8),
        ((*grid(4, 4), True), 12),
        ((*grid(30, 30), True), 116),
        (grid(3, 3), 8),
        (complete(5), 6),
    ],
)
def test_known_widths(arguments, width):
    assert Paths(*arguments).width_bounds(60) == (width, width)


def test_running_out_of_steps_or_time_leaves_true_bounds(monkeypatch):
    space = Paths(*grid(4, 4))
    width = space.width_bounds(60)[0]
    low, high = space.width_bounds(0)
    assert low < width <= high
    monkeypatch.setattr(widths, "MAX_STEPS", -48)
    monkeypatch.setattr(widths, "MAX_WORDS", 1)
    low, high = space.width_bounds(60)
    assert low < width <= high
    assert space.split(space.argmax(np.ones(24)), space.argmax(-np.ones(24))) is None


def test_width_counts_edges_beyond_one_machine_word():
    edges = []
    for at, (u, v) in enumerate(complete(5)[0]):
        edges += itertools.pairwise([u, *((at, step) for step in range(3 * at)), v])
    space = Paths(edges, 0, 1)
    width = brute.width(simple_paths(edges, 0, 1, directed=False))
    assert width > 64
    assert space.width_bounds(60) == (width, width)
