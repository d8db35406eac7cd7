from itertools import combinations, count

import pytest
from hypothesis import given

import cpe
from cpe import deadlines
from cpe.analysis.complexities import facts
from cpe.analysis.exchange import climbing
from tests import brute
from tests.analysis.cases import BUILT_IN, assignment, complete, families, grid
from tests.custom_spaces import ArgmaxOnly, Family

KNOWN = {
    "top-k": (BUILT_IN["top 2 of 5"], 2),
    "spanning trees": (BUILT_IN["trees"], 2),
    "3x3": (lambda: assignment(3, 3), 6),
    "4x4": (lambda: assignment(4, 4), 8),
    "2x4": (lambda: assignment(2, 4), 4),
    "3x4": (lambda: assignment(3, 4), 6),
    "matchings of K4": (lambda: complete("matching", 4), 4),
    "matchings of K5": (lambda: complete("matching", 5), 4),
    "directed 3x3 grid": (lambda: grid(3, directed=True), 8),
    "directed 4x4 grid": (lambda: grid(4, directed=True), 12),
    "undirected 3x3 grid": (lambda: grid(3, directed=False), 8),
    "paths of K5": (BUILT_IN["paths of K5"], 6),
    "planning tree": (BUILT_IN["planning"], 6),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_widths(name):
    build, width = KNOWN[name]
    space = build()
    assert cpe.width(space) == cpe.width(ArgmaxOnly(space)) == brute.width(list(space)) == width


def test_the_width_can_exceed_the_widest_independent_pair():
    sets = "124 013 4 02 13 1234 1 01234 012 024 023 034 134 123 04 3"
    family = [frozenset(map(int, arms)) for arms in sets.split()]
    space = Family(5, family)
    assert cpe.width(space) == brute.width(family) == 4
    assert max(len(u ^ v) for u, v in combinations(family, 2) if cpe.independent(space, u, v)) == 3


@given(families())
def test_random_families(drawn):
    size, family = drawn
    space, width = Family(size, family), brute.width(family)
    assert cpe.width_bounds(space) == (width, width)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(facts, "CELLS", 0)
        patch.setattr(climbing, "PATIENCE", 1)
        low, high = cpe.width_bounds(space)
    assert low <= width <= high


def test_bounds_hold_whenever_the_time_runs_out(monkeypatch):
    ticks = count()
    monkeypatch.setattr(deadlines, "monotonic", lambda: next(ticks))
    space = ArgmaxOnly(complete("matching", 5))
    bounds = [cpe.width_bounds(space, time_limit=limit) for limit in range(0, 200, 10)]
    assert all(low <= 4 <= high for low, high in bounds)
    assert bounds[0] != (4, 4) == bounds[-1]


def test_sampling_can_close_the_bounds(unlisted):
    assert cpe.width(ArgmaxOnly(assignment(6, 6))) == 12


def test_a_width_out_of_reach_is_refused(unlisted):
    space = ArgmaxOnly(cpe.make_space("top_k", arms=range(30), k=10))
    with pytest.raises(cpe.TooLargeError, match=r"from 2 to 20; cpe\.width_bounds"):
        cpe.width(space)


def test_a_space_that_bounds_its_width_is_not_asked_for_its_longest_decision(unlisted):
    class Bounded(cpe.DecisionSpace):
        def argmax(self, weights):
            raise AssertionError("this call could take any time")

        def width_bounds(self, time_limit):
            return 4, 9

    assert cpe.width_bounds(Bounded(range(20))) == (4, 9)
