"""Random graphs, and their paths straight from the definition."""

import itertools

import numpy as np

from cpe_spaces.paths import Paths, frontier

KINDS = ["undirected", "directed", "acyclic"]


def simple_paths(edges, source, target, directed, seen=()):
    if source == target:
        return [frozenset()]
    found = []
    for edge in edges:
        for tail, head in [edge[:2]] if directed else [edge[:2], edge[1::-1]]:
            if tail == source and head not in (*seen, source):
                rests = simple_paths(edges, head, target, directed, (*seen, source))
                found += [rest | {edge} for rest in rests]
    return found


def random_graph(rng, kind, most_nodes=8):
    """Arguments of `Paths` and their paths, with parallel links, self-loops and dead ends."""
    while True:
        nodes = int(rng.integers(2, most_nodes + 1))
        ends = rng.integers(nodes, size=(rng.integers(nodes, 2 * nodes + 5), 2))
        if kind == "acyclic":
            ends.sort(axis=1)
        names = rng.permutation(nodes)
        edges = [(*pair, key) for key, pair in enumerate(names[ends].tolist())]
        arguments = edges, int(names[0]), int(names[-1]), kind != "undirected"
        if family := simple_paths(*arguments):
            return arguments, family


def random_weights(rng, size):
    """Weights whose sums are exact in floats, of any sign and scale."""
    low, high = [(-9, 9), (-9, 2), (-9, 0), (-1, 1), (0, 0)][rng.integers(5)]
    offset = rng.choice([0, 0, 0, 1e9, -1e9])
    return (rng.integers(low, high + 1, size) + offset) * rng.choice([1, 2.0**-40, 2.0**40])


def random_forcing(rng, size):
    marks = rng.choice(3, size, p=np.array([size, 1, 1.5]) / (size + 2.5))
    return marks == 1, marks == 2


def grid(rows, columns):
    nodes = list(itertools.product(range(rows), range(columns)))
    steps = [((r, c), step) for r, c in nodes for step in ((r + 1, c), (r, c + 1))]
    return (
        [edge for edge in steps if edge[1][0] < rows and edge[1][1] < columns],
        nodes[0],
        nodes[-1],
    )


def complete(nodes):
    return list(itertools.combinations(range(nodes), 2)), 0, 1


def build(method, monkeypatch, *arguments):
    """A space on a back end, or one whose diagram is taken to be too large."""
    if method == "wide":
        monkeypatch.setattr(frontier, "MAX_STATES", 0)
    return Paths(*arguments, backend="ortools" if method == "ortools" else "auto")
