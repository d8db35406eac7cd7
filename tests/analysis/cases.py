"""Small spaces with their decisions, and means that tie often."""

import json
from fractions import Fraction
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import cpe
from tests.custom_spaces import Family

INSTANCES = json.loads((Path(__file__).parents[2] / "benchmarks" / "instances.json").read_text())


def assignment(rows, columns, **arguments):
    pairs = list(product(range(rows), range(columns)))
    return cpe.make_space("assignment", pairs=pairs, **arguments)


def grid_edges(side):
    across = [(node, node + 1) for node in range(side**2) if (node + 1) % side]
    return across + [(node, node + side) for node in range(side * (side - 1))]


def grid(side, directed):
    edges = grid_edges(side)
    return cpe.make_space("path", edges=edges, source=0, target=side**2 - 1, directed=directed)


def complete(name, nodes, **arguments):
    return cpe.make_space(name, edges=list(combinations(range(nodes), 2)), **arguments)


def knapsack():
    """Linear constraints of every kind, with room to spare and negated arms."""

    def constrain(model, chosen):
        model.add(sum((arm + 1) * chosen[arm] for arm in range(5)) <= 8)
        model.add(chosen[0] + chosen[1] - chosen[2] >= 0)
        model.add_at_most_one([chosen[3], ~chosen[0]])
        model.add_bool_or([chosen[1], chosen[4], ~chosen[2]])

    return cpe.make_space("cp_sat", arms=range(5), constrain=constrain)


class Modelled(Family):
    """Another space's decisions and CP-SAT model, with a quick `argmax` and no other shortcut."""

    def __init__(self, inner):
        self.inner = inner
        super().__init__(len(inner.arms), [set(np.flatnonzero(row)) for row in inner.decisions()])

    def formulate(self, model, chosen):
        self.inner.formulate(model, dict(zip(self.inner.arms, chosen.values(), strict=True)))


BUILT_IN = {
    "top 2 of 5": lambda: cpe.make_space("top_k", arms=range(5), k=2),
    "multi-bandit": lambda: cpe.make_space("multi_bandit", groups=[[0, 1, 2], [3, 4], [5]]),
    "trees": lambda: cpe.make_space(
        "spanning_tree", edges=[*combinations(range(4), 2), (3, 4), (4, 4)]
    ),
    "assignment 4x4": lambda: assignment(4, 4),
    "assignment 3x4": lambda: assignment(3, 4),
    "assignment with room": lambda: assignment(3, 3, capacity=2),
    "sparse assignment": lambda: cpe.make_space(
        "assignment", pairs=[*permutations(range(4), 2), (4, 4), (0, 4)]
    ),
    "matchings": lambda: complete("matching", 5),
    "perfect matchings": lambda: complete("matching", 6, perfect=True),
    "directed grid": lambda: grid(4, directed=True),
    "undirected grid": lambda: grid(3, directed=False),
    "paths of K5": lambda: complete("path", 5, source=0, target=4),
    "planning": lambda: cpe.make_space("planning_tree", branching=2, depth=3),
    "knapsack": lambda: Modelled(knapsack()),
}


def decimal_means(space, seed):
    """Return exact means in tenths or thousandths, and the floats that a user would type."""
    generator = np.random.default_rng(seed)
    unit = (10, 1000)[seed % 2]
    exact = {arm: Fraction(int(generator.integers(-unit // 2, unit)), unit) for arm in space.arms}
    return exact, {arm: float(mean) for arm, mean in exact.items()}


@st.composite
def families(draw):
    """A number of arms, and some sets of them."""
    size = draw(st.integers(1, 6))
    sets = st.frozensets(st.integers(0, size - 1))
    return size, draw(st.lists(sets, min_size=1, max_size=14, unique=True))


@st.composite
def problems(draw):
    """A number of arms, a family, and exact means in tenths."""
    size, family = draw(families())
    tenths = st.integers(-3, 6).map(lambda count: Fraction(count, 10))
    return size, family, draw(st.lists(tenths, min_size=size, max_size=size))


def floats(means):
    return np.array([float(mean) for mean in means])
