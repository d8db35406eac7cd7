"""A matroid that gives only `feasible`: the independent columns of a matrix."""

from itertools import combinations

import numpy as np
import pytest

import cpe
from cpe.testing import check_space
from tests import brute
from tests.plugins.families import random_forcing


class Columns(cpe.Matroid):
    def __init__(self, matrix):
        super().__init__(range(matrix.shape[1]))
        self.matrix = matrix

    def feasible(self, mask):
        return not mask.any() or np.linalg.matrix_rank(self.matrix[:, mask]) == mask.sum()


def with_bases(seed):
    rng = np.random.default_rng(seed)
    space = Columns(rng.integers(0, 2, (3, rng.integers(2, 7))))
    rank = np.linalg.matrix_rank(space.matrix)
    subsets = combinations(space.arms, rank)
    return space, [frozenset(s) for s in subsets if space.feasible(space.arms.mask(s))], rng


@pytest.mark.parametrize("seed", range(15))
def test_everything_follows_from_feasible(seed):
    space, family, rng = with_bases(seed)
    weights = rng.integers(-3, 4, len(space.arms)).astype(float)
    assert {s for s in brute.subsets(space.arms) if s in space} == set(space) == set(family)
    assert space.arms.labels(space.argmax(weights)) in brute.best(family, weights)
    assert space.width() == brute.width(family)
    simplicities = brute.simplicities(family, weights, space.arms)
    assert space.simplicities(weights).tolist() == list(simplicities.values())
    for _ in range(8):
        forcing = random_forcing(rng, space, family)
        left = brute.forced(family, *map(space.arms.pick, forcing))
        best = space.argmax_forced(weights, *forcing)
        assert space.arms.labels(best) in brute.best(left, weights) if left else best is None
        costs = brute.flip_costs(left, weights, space.arms)
        assert space.flip_costs(weights, *forcing).tolist() == list(costs.values())
    for first, second in combinations(family, 2):
        part = space.arms.labels(space.split(space.arms.mask(first), space.arms.mask(second)))
        assert len(part) == 2 and first ^ part in family and second ^ part in family


def test_check_space_accepts_a_matroid():
    check_space(with_bases(0)[0])


def test_feasible_is_required():
    with pytest.raises(TypeError, match="feasible"):
        cpe.Matroid(range(3))
