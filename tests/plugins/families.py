"""Small random spaces, each beside its decisions as listed straight from the definition."""

import random
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np

import cpe
from tests import brute

SIGNS = {"at_least": -1, "at_most": 1}


@dataclass(frozen=True)
class Case:
    name: str
    arguments: dict
    family: list

    def build(self, backend="auto"):
        if self.name == "product":
            parts = [(name, {**own, "backend": backend}) for name, own in self.arguments["spaces"]]
            return cpe.make_space("product", spaces=dict(enumerate(parts)))
        return cpe.make_space(self.name, **self.arguments, backend=backend)


def random_edges(rng, nodes, count, bipartite=False):
    """Edges with keys, so that there can be parallel links, and self-loops too."""
    if bipartite:
        ends = [(rng.randrange(0, nodes, 2), rng.randrange(1, nodes, 2)) for _ in range(count)]
        ends = [rng.sample(pair, 2) for pair in ends] + [(0, 0)] * (rng.random() < 0.2)
    else:
        ends = [
            rng.sample(range(nodes), 2) if rng.random() < 0.92 else (0, 0) for _ in range(count)
        ]
    return [(*pair, key) for key, pair in enumerate(ends)]


def enumerated(rng):
    decisions = [rng.sample("abcdef", rng.randint(0, 5)) for _ in range(rng.randint(1, 12))]
    return Case("enumerated", {"decisions": decisions}, list(set(map(frozenset, decisions))))


def top_k(rng):
    size = rng.randint(1, 6)
    k = rng.randint(0, size)
    family = [chosen for chosen in brute.subsets(range(size)) if len(chosen) == k]
    return Case("top_k", {"arms": range(size), "k": k}, family)


def multi_bandit(rng):
    groups = [[(at, arm) for arm in range(rng.randint(1, 3))] for at in range(rng.randint(1, 3))]
    return Case("multi_bandit", {"groups": groups}, list(map(frozenset, product(*groups))))


def assignments(pairs, capacity):
    rows = dict.fromkeys(row for row, _ in pairs)
    options = [[pair for pair in pairs if pair[0] == row] for row in rows]
    family = [
        frozenset(chosen)
        for chosen in product(*options)
        if all(load <= capacity[at] for at, load in Counter(at for _, at in chosen).items())
    ]
    return Case("assignment", {"pairs": pairs, "capacity": capacity}, family)


def assignment(rng, capacities=(1,)):
    height, width, density = rng.randint(1, 4), rng.randint(2, 4), rng.choice([0.6, 0.8, 1])
    pairs = [pair for pair in product(range(height), range(width)) if rng.random() < density]
    pairs = rng.sample(pairs, len(pairs)) or [(0, 0)]
    return assignments(pairs, {column: rng.choice(capacities) for _, column in pairs})


def capacities(rng):
    return assignment(rng, (0, 1, 1, 2, 2, 3))


def matchings(edges, perfect):
    nodes = {node for edge in edges for node in edge[:2]}
    sizes = [len(nodes) / 2] if perfect else range(len(nodes) // 2 + 1)
    family = [
        frozenset(chosen)
        for size in sizes
        if size == int(size)
        for chosen in combinations(edges, int(size))
        if len({node for edge in chosen for node in edge[:2]}) == 2 * size
    ]
    return Case("matching", {"edges": edges, "perfect": perfect}, family)


def matching(rng, bipartite=False):
    perfect = rng.random() < 0.5
    edges = random_edges(rng, rng.randint(2, 7), rng.randint(1, 12 if perfect else 8), bipartite)
    return matchings(edges, perfect)


def bipartite(rng):
    return matching(rng, bipartite=True)


def spanning_tree(rng):
    edges = random_edges(rng, rng.randint(2, 5), rng.randint(1, 8))
    nodes = {node for edge in edges for node in edge[:2]}

    def connects(chosen):
        graph = nx.empty_graph(nodes)
        graph.add_edges_from(edge[:2] for edge in chosen)
        return nx.is_connected(graph)

    family = [frozenset(c) for c in combinations(edges, len(nodes) - 1) if connects(c)]
    return Case("spanning_tree", {"edges": edges}, family)


def largest_of(case, family):
    most = max(map(len, family))
    family = [chosen for chosen in family if len(chosen) == most]
    return Case(case.name, {**case.arguments, "largest": True}, family)


def largest_matching(rng):
    edges = random_edges(rng, rng.randint(2, 7), rng.randint(1, 9), rng.random() < 0.5)
    case = matchings(edges, False)
    return largest_of(case, case.family)


def largest_assignment(rng):
    case = assignment(rng, rng.choice([(1,), (0, 1, 1, 2)]))
    pairs, capacity = case.arguments["pairs"], case.arguments["capacity"]
    family = [
        frozenset(chosen)
        for size in range(5)
        for chosen in combinations(pairs, size)
        if len(dict(chosen)) == size
        and all(load <= capacity[at] for at, load in Counter(at for _, at in chosen).items())
    ]
    return case if case.family and rng.random() < 0.1 else largest_of(case, family)


def forest(rng):
    size = rng.randint(2, 8)
    edges = random_edges(rng, size, rng.randint(1, 4))
    edges += [(u + size, v + size, key) for u, v, key in random_edges(rng, 3, rng.randint(0, 4))]
    family = [
        chosen
        for chosen in brute.subsets(edges)
        if not chosen or nx.is_forest(nx.MultiGraph(list(chosen)))
    ]
    arguments = {"edges": edges, "nodes": range(size + 3), "forest": True}
    return Case("spanning_tree", arguments, largest_of(Case("", {}, []), family).family)


def within(case, prices, **ends):
    """Limit a case. Prices are read as they print."""
    by_arm = dict(zip(case.build().arms, (Fraction(str(price)) for price in prices), strict=True))
    low, high = (Fraction(str(ends.get(end, 10**400 * sign))) for end, sign in SIGNS.items())
    family = [chosen for chosen in case.family if low <= sum(map(by_arm.get, chosen)) <= high]
    arguments = {"space": (case.name, case.arguments), "prices": prices, **ends}
    return Case("subject_to", arguments, family)


def limited(rng):
    kind = rng.choice([top_k, assignment, matching, spanning_tree, arborescence, subsets])
    case = kind(rng)
    for _ in range(rng.choice([1, 1, 2])):
        if not case.family:
            break
        arms, some = case.build().arms, rng.choice(case.family)
        draw = rng.choice(
            [
                lambda: rng.randint(-2, 5),
                lambda: rng.randint(1, 5) / 10,
                lambda: rng.random(),
                lambda: rng.choice([1e30, 1, 1 + 2**-52, 1e-20]),
            ]
        )
        prices = [draw() for _ in arms]
        total = float(sum(Fraction(str(prices[arms.position(arm)])) for arm in some))
        ends = rng.choice([["at_most"], ["at_most"], ["at_least"], list(SIGNS)])
        case = within(case, prices, **dict.fromkeys(ends, total))
    return case


def joined(rng):
    parts = [rng.choice([top_k, bipartite, subsets, arborescence])(rng) for _ in range(2)]
    family = [
        frozenset((str(at), arm) for at, chosen in enumerate(both) for arm in chosen)
        for both in product(*(part.family for part in parts))
    ]
    spaces = [(part.name, part.arguments) for part in parts]
    return Case("product", {"spaces": spaces}, family if len(family) <= 24 else [])


def arborescence(rng):
    size = rng.randint(2, 5)
    edges = random_edges(rng, size, rng.randint(2, 12))
    if rng.random() < 0.15:
        edges = list(permutations(range(min(size, 4)), 2))
    nodes, root = {node for edge in edges for node in edge[:2]}, edges[0][0]

    def reaches(chosen):
        graph = nx.empty_graph(nodes, nx.DiGraph)
        graph.add_edges_from(edge[:2] for edge in chosen)
        return nx.descendants(graph, root) == nodes - {root}

    entering = [[edge for edge in edges if edge[1] == node] for node in nodes - {root}]
    family = [frozenset(chosen) for chosen in product(*entering) if reaches(chosen)]
    return Case("arborescence", {"edges": edges, "root": root}, family)


def subsets(rng):
    arms = range(rng.randint(1, 4))
    return Case("subsets", {"arms": arms}, list(brute.subsets(arms)))


def planning_tree(rng):
    branching, depth = rng.randint(1, 3), rng.randint(1, 3)
    plans = product(range(branching), repeat=depth)
    family = [frozenset(plan[: step + 1] for step in range(depth)) for plan in plans]
    return Case("planning_tree", {"branching": branching, "depth": depth}, family)


@dataclass(frozen=True)
class Between:
    """The sizes add up to a number in a range. The spare variable repeats each solution."""

    sizes: tuple
    low: int
    high: int

    def __call__(self, model, chosen):
        total = sum(size * chosen[arm] for arm, size in enumerate(self.sizes))
        model.add(total >= model.new_int_var(self.low, self.high, "spare"))
        model.add(total <= self.high)


def cp_sat(rng):
    sizes = tuple(rng.randint(1, 5) for _ in range(rng.randint(1, 5)))
    low, high = sorted(rng.sample(range(10), 2))
    arms = range(len(sizes))
    family = [c for c in brute.subsets(arms) if low <= sum(sizes[arm] for arm in c) <= high]
    return Case("cp_sat", {"arms": arms, "constrain": Between(sizes, low, high)}, family)


KINDS = [
    enumerated,
    top_k,
    multi_bandit,
    assignment,
    capacities,
    matching,
    bipartite,
    spanning_tree,
    largest_matching,
    largest_assignment,
    forest,
    limited,
    joined,
    arborescence,
    subsets,
    planning_tree,
    cp_sat,
]


@cache
def cases(kind, count):
    """The first `count` cases that have a decision. The slow kinds have fewer."""
    rng = random.Random(kind.__name__)
    found = []
    while len(found) < max(count // {cp_sat: 6, limited: 2, joined: 3}.get(kind, 1), 2):
        if (case := kind(rng)).family:
            found.append(case)
    return found


def hard_weights(rng, size):
    """Weights of every sign and scale, by name."""
    normal, small = rng.normal(size=size), rng.integers(-2, 3, size).astype(float)
    outliers = rng.random(size) < 0.25
    return {
        "normal": normal,
        "ties": small,
        "zero": np.zeros(size),
        "negative": -np.abs(normal),
        "1e-12": normal * 1e-12,
        "1e12": normal * 1e12,
        "1e-300": normal * 1e-300,
        "1e300": normal * 1e300,
        "1e9 and a little": 1e9 + small * 1e-6,
        "-1e9 and a little": -1e9 + small * 1e-6,
        "forbidden arms": np.where(outliers, -1e12, small * 1e-2),
    }


def random_forcing(rng, space, family):
    """Mostly a forcing that some decision respects, and sometimes any."""
    size = len(space.arms)
    if rng.random() < 0.3:
        return rng.random(size) < 0.2, rng.random(size) < 0.2
    decision = space.arms.mask(family[rng.integers(len(family))])
    forced = rng.random(size) < rng.choice([0, 0.2, 0.6])
    return forced & decision, forced & ~decision
