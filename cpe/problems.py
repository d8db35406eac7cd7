"""The papers' examples, and seeded generators of problems.

The first four are those of Sections 5 and 6 of Gabillon et al. (2016). Each `random_` function
takes a `seed`, which is a whole number or a `numpy.random.Generator`, and draws every mean
uniformly from `between`.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from cpe.core.arguments import as_numbers, checked_count, checked_seed
from cpe.core.errors import InputError, TooLargeError
from cpe.core.labels import ByArm
from cpe.spaces.base import DecisionSpace
from cpe.spaces.registry import make_space

__all__ = [
    "Instance",
    "example_1",
    "example_2",
    "multi_bandit",
    "planning_tree",
    "random_arborescence",
    "random_assignment",
    "random_enumerated",
    "random_grid_path",
    "random_knapsack",
    "random_matching",
    "random_multi_bandit",
    "random_path",
    "random_planning_tree",
    "random_spanning_tree",
    "random_subsets",
    "random_top_k",
]

Seed: TypeAlias = int | np.random.Generator
Range: TypeAlias = tuple[float, float]

_UNIT = (0.0, 1.0)
_LARGEST = 2_000_000
"""The most arms of a problem, or entries of a list of decisions."""
_HEAVIEST_ITEM = 20


@dataclass(frozen=True, eq=False)
class Instance:
    """A decision space with true means.

    Attributes:
        space: The feasible decisions.
        means: Each arm's true mean, by label. It may be given as a list in the arms' order.
        minimize: Whether the lowest total is sought.
    """

    space: DecisionSpace
    means: Any
    minimize: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.space, DecisionSpace):
            raise InputError(f"space must be a cpe.DecisionSpace; got {self.space!r}")
        arms = self.space.arms
        object.__setattr__(self, "means", ByArm(arms, arms.vector(self.means, "means")))


def example_1(m: int, copies: int | None = None) -> Instance:
    """Return Example 1, where an arm is best judged against a decision other than the best.

    The decisions are {a}, {b, 1..m}, and {i, 1..m} for each of the copies of arm i, of which there
    are m³ by default. The means are 1 for a, ½ for b, and 0 for the rest.

    Examples:
        >>> example_1(m=2, copies=1).means
        {'a': 1.0, 'b': 0.5, 1: 0.0, 2: 0.0, ('i', 0): 0.0}
    """
    m = _count(m, "m")
    copies = _count(m**3 if copies is None else copies, "copies")
    _limit((copies + 1) * (m + 1))
    firsts = ["b", *(("i", copy) for copy in range(copies))]
    decisions = [["a"], *([first, *range(1, m + 1)] for first in firsts)]
    space = make_space("enumerated", decisions=decisions)
    return Instance(space, dict.fromkeys(space.arms, 0.0) | {"a": 1.0, "b": 0.5})


def example_2(m: int) -> Instance:
    """Return Example 2, where the space is wide but the hard pair of decisions is close.

    A path takes a or i, and then the top chain 1..m/2 or the bottom chain of the other m/2 arms.
    The means are 1 for a and on the top, 1 − 1/m for i, and 0 on the bottom.
    """
    m = _count(m, "m", least=2)
    if m % 2:
        raise InputError(f"m must be even, since each of two chains has m/2 arms; got {m}")
    top, bottom = range(1, m // 2 + 1), range(m // 2 + 1, m + 1)
    decisions = [[first, *chain] for first, chain in product("ai", (top, bottom))]
    space = make_space("enumerated", decisions=decisions)
    means = {arm: float(arm == "a" or arm in top) for arm in space.arms}
    return Instance(space, means | {"i": 1 - 1 / m})


def multi_bandit(m: int) -> Instance:
    """Return m bandits, each with means 1, 0.6 and 0.2. An arm is (bandit, number)."""
    return Instance(_bandits(_count(m, "m"), 3), np.tile([1.0, 0.6, 0.2], m))


def planning_tree(m: int) -> Instance:
    """Return a binary tree of depth m. Means are 0.9, but 0 on odd leaves and 1 on the first."""
    space = make_space("planning_tree", branching=2, depth=_count(m, "m"))
    means = {arm: 0.0 if len(arm) == m and arm[-1] else 0.9 for arm in space.arms}
    return Instance(space, means | {(0,) * m: 1.0})


def random_top_k(arms: int, k: int, *, seed: Seed = 0, between: Range = _UNIT) -> Instance:
    """Return the choice of `k` among the arms 0, 1, 2 and on."""
    return _drawn(make_space("top_k", arms=range(_count(arms, "arms")), k=k), seed, between)


def random_subsets(arms: int, *, seed: Seed = 0, between: Range = (-0.5, 0.5)) -> Instance:
    """Return the choice of any arms. The best decision has those with a mean above 0."""
    return _drawn(make_space("subsets", arms=range(_count(arms, "arms"))), seed, between)


def random_multi_bandit(
    bandits: int, arms: int, *, seed: Seed = 0, between: Range = _UNIT
) -> Instance:
    """Return the choice of one of `arms` in each bandit. An arm is (bandit, number)."""
    return _drawn(_bandits(_count(bandits, "bandits"), _count(arms, "arms")), seed, between)


def random_planning_tree(
    branching: int, depth: int, *, seed: Seed = 0, between: Range = _UNIT
) -> Instance:
    """Return the choice of a sequence of `depth` actions."""
    return _drawn(make_space("planning_tree", branching=branching, depth=depth), seed, between)


def random_assignment(
    rows: int, columns: int | None = None, *, seed: Seed = 0, between: Range = _UNIT
) -> Instance:
    """Return the assignments of a full table, square by default. An arm is (row, column).

    Examples:
        >>> problem = random_assignment(2, 3, seed=1)
        >>> len(problem.space.arms), round(problem.means[0, 1], 2), problem.minimize
        (6, 0.95, False)
    """
    rows = _count(rows, "rows")
    columns = rows if columns is None else _count(columns, "columns")
    _limit(rows * columns)
    pairs = list(product(range(rows), range(columns)))
    return _drawn(make_space("assignment", pairs=pairs), seed, between)


def random_matching(
    nodes: int, edges: int | None = None, *, seed: Seed = 0, between: Range = _UNIT
) -> Instance:
    """Return the matchings of a ring with random chords, by default of the complete graph."""
    rng = _generator(seed)
    return _drawn(make_space("matching", edges=_ring(nodes, edges, rng)), rng, between)


def random_spanning_tree(
    nodes: int, edges: int | None = None, *, seed: Seed = 0, between: Range = _UNIT
) -> Instance:
    """Return the spanning trees of a graph like that of `random_matching`. The heaviest is best."""
    rng = _generator(seed)
    return _drawn(make_space("spanning_tree", edges=_ring(nodes, edges, rng)), rng, between)


def random_arborescence(
    nodes: int, edges: int | None = None, *, seed: Seed = 0, between: Range = _UNIT
) -> Instance:
    """Return the trees out of node 0 of a graph like that of `random_matching`.

    Each edge gives an arm in each direction. The heaviest tree is best.
    """
    rng = _generator(seed)
    links = [link for u, v in _ring(nodes, edges, rng) for link in [(u, v), (v, u)]]
    return _drawn(make_space("arborescence", edges=links, root=0), rng, between)


def random_path(
    nodes: int, edges: int | None = None, *, seed: Seed = 0, between: Range = _UNIT
) -> Instance:
    """Return the paths across a graph like that of `random_matching`. The shortest is best."""
    rng = _generator(seed)
    space = make_space("path", edges=_ring(nodes, edges, rng), source=0, target=nodes // 2)
    return _drawn(space, rng, between, minimize=True)


def random_grid_path(side: int, *, seed: Seed = 0, between: Range = _UNIT) -> Instance:
    """Return the paths down and right across a grid of side × side nodes. The shortest is best."""
    _limit(2 * _count(side, "side", least=2) ** 2)
    nodes = list(product(range(side), repeat=2))
    edges = [(u, v) for u in nodes for v in [(u[0] + 1, u[1]), (u[0], u[1] + 1)] if max(v) < side]
    space = make_space("path", edges=edges, source=nodes[0], target=nodes[-1], directed=True)
    return _drawn(space, seed, between, minimize=True)


def random_enumerated(
    arms: int, decisions: int, *, seed: Seed = 0, between: Range = _UNIT
) -> Instance:
    """Return a list of decisions that each hold a random half of the arms.

    A decision that is drawn twice counts once, and an arm that is never drawn is left out.
    """
    _limit(_count(arms, "arms", least=2) * _count(decisions, "decisions"))
    rng = _generator(seed)
    halves = [sorted(rng.permutation(arms)[: arms // 2].tolist()) for _ in range(decisions)]
    return _drawn(make_space("enumerated", decisions=halves), rng, between)


def random_knapsack(arms: int, *, seed: Seed = 0, between: Range = _UNIT) -> Instance:
    """Return a `cp_sat` space: items of random sizes from 1 to 20, and room for half their sum."""
    rng = _generator(seed)
    sizes = rng.integers(1, _HEAVIEST_ITEM + 1, _count(arms, "arms")).tolist()
    space = make_space("cp_sat", arms=range(arms), constrain=partial(_fit_in_half, sizes))
    return _drawn(space, rng, between)


def _fit_in_half(sizes: list[int], model: Any, chosen: Any) -> None:
    model.add(sum(size * chosen[arm] for arm, size in enumerate(sizes)) <= sum(sizes) // 2)


def _bandits(bandits: int, arms: int) -> DecisionSpace:
    _limit(bandits * arms)
    groups = [[(bandit, arm) for arm in range(arms)] for bandit in range(bandits)]
    return make_space("multi_bandit", groups=groups)


def _ring(nodes: int, edges: int | None, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Return a ring with random chords, without listing the chords that it leaves out."""
    nodes = _count(nodes, "nodes", least=3)
    complete = nodes * (nodes - 1) // 2
    edges = complete if edges is None else _count(edges, "edges")
    if not nodes <= edges <= complete:
        raise InputError(
            f"{nodes:,} nodes take from {nodes:,} to {complete:,} edges; got {edges:,}"
        )
    _limit(edges)
    # Link number k joins node k mod n to the one k div n + 1 further round: the ring is first.
    chords = nodes + np.sort(rng.choice(complete - nodes, edges - nodes, replace=False))
    steps, tails = np.divmod(np.append(np.arange(nodes), chords), nodes)
    lows, highs = np.sort([tails, (tails + steps + 1) % nodes], axis=0).tolist()
    return list(zip(lows, highs, strict=True))


def _drawn(space: DecisionSpace, seed: Seed, between: Range, minimize: bool = False) -> Instance:
    ends = as_numbers(between if np.iterable(between) else [])
    if not (len(ends) == 2 and np.isfinite(ends).all() and ends[0] <= ends[1]):
        raise InputError(f"between must be (low, high), such as (0.1, 0.9); got {between!r}")
    return Instance(space, _generator(seed).uniform(ends[0], ends[1], len(space.arms)), minimize)


def _generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(checked_seed(seed))


def _count(value: Any, what: str, least: int = 1) -> int:
    count = checked_count(what, value, least)
    _limit(count)
    return count


def _limit(size: int | np.integer) -> None:
    if size > _LARGEST:
        raise TooLargeError(
            f"this problem needs {size:,} arms or entries, and the limit is {_LARGEST:,}; "
            "ask for a smaller one"
        )
