"""The papers' examples against their closed forms, and the generators' promises."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
import cpe_spaces
from cpe import problems

GENERATED = {
    "random_arborescence": ("arborescence", (4, 5), 10),
    "random_assignment": ("assignment", (3, 4), 12),
    "random_enumerated": ("enumerated", (6, 20), 6),
    "random_grid_path": ("path", (3,), 12),
    "random_knapsack": ("cp_sat", (4,), 4),
    "random_matching": ("matching", (5,), 10),
    "random_multi_bandit": ("multi_bandit", (2, 3), 6),
    "random_path": ("path", (6, 8), 8),
    "random_planning_tree": ("planning_tree", (2, 2), 6),
    "random_spanning_tree": ("spanning_tree", (5, 7), 7),
    "random_subsets": ("subsets", (4,), 4),
    "random_top_k": ("top_k", (5, 2), 5),
}


@pytest.mark.parametrize(
    ("problem", "total", "chen_total"),
    [
        (lambda: problems.example_1(3), 4 * 5**3 + 16 * 27, 4 * 5**3 + 27 * 25),
        (lambda: problems.example_2(m=10), 840, 20_040),
        (lambda: problems.multi_bandit(4), 225, 225),
        (lambda: problems.planning_tree(1), 8, 8),
    ],
)
def test_the_examples_have_their_closed_forms(problem, total, chen_total):
    made = problem()
    report = cpe.complexity(made.space, made.means, minimize=made.minimize)
    assert (report.total, report.chen_total) == pytest.approx((total, chen_total))


def test_the_planning_tree_rewards_its_first_leaf():
    means = problems.planning_tree(2).means
    assert dict(means) == {(0,): 0.9, (1,): 0.9, (0, 0): 1, (0, 1): 0, (1, 0): 0.9, (1, 1): 0}


def test_every_space_has_a_tested_generator():
    assert set(GENERATED) == {name for name in problems.__all__ if name.startswith("random_")}
    from_a_file = {"mip"}
    assert {kind for kind, _, _ in GENERATED.values()} == {*cpe_spaces.cpe_spaces()} - from_a_file


@pytest.mark.parametrize("name", GENERATED)
def test_a_generator_repeats_with_its_seed_and_can_travel(name):
    kind, sizes, arms = GENERATED[name]
    first, again, other = (
        getattr(problems, name)(*sizes, seed=seed, between=(2, 3))
        for seed in (1, np.random.default_rng(1), 2)
    )
    assert isinstance(first.space, cpe.spaces.registry.space_factory(kind))
    assert len(first.space.arms) == arms
    assert dict(first.means) == dict(again.means) != dict(other.means)
    assert all(2 <= mean <= 3 for mean in first.means.values())
    assert first.minimize == (kind == "path")
    assert dict(pickle.loads(pickle.dumps(first)).means) == dict(first.means)


@given(st.integers(3, 9), st.data())
def test_a_random_graph_is_a_ring_with_distinct_chords(nodes, data):
    pairs = set(combinations(range(nodes), 2))
    edges = data.draw(st.integers(nodes, len(pairs)))
    arms = set(problems.random_spanning_tree(nodes, edges, seed=edges).space.arms)
    ring = {(node, node + 1) for node in range(nodes - 1)} | {(0, nodes - 1)}
    assert len(arms) == edges and ring <= arms <= pairs


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: problems.example_2(5), "m must be even"),
        (lambda: problems.multi_bandit(2.5), "m must be a whole number"),
        (lambda: problems.random_matching(4, 7), "from 4 to 6 edges"),
        (lambda: problems.random_top_k(3, 1, seed=-1), "seed must be"),
        (lambda: problems.random_top_k(3, 1, between=(1, 0)), "between must be"),
        (lambda: problems.random_top_k(3, 1, between=1), "between must be"),
        (lambda: problems.Instance("top_k", [1]), "space must be"),
        (lambda: problems.example_1(100), "the limit is"),
        (lambda: problems.random_assignment(10**5), "the limit is"),
        (lambda: problems.random_spanning_tree(10**5), "the limit is"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(cpe.Error, match=message):
        make()
