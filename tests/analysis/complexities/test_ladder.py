import pytest

import cpe
from cpe.analysis.complexities.bracket import Bracket, to_complexities
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.complexities.ladder import Ladder
from cpe.deadlines import Deadline
from cpe.problems import random_assignment, random_grid_path, random_matching
from tests.custom_spaces import ArgmaxOnly


def climbed(space, means):
    oracle, bracket = cpe.Oracle(space), Bracket.open(len(means))
    ladder = Ladder(SpaceFacts(oracle), means, bracket)
    ladder.begin()
    ladder.run()
    return bracket


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        lambda seed: random_matching(17, 20, seed=seed),
        lambda seed: random_matching(18, 18, seed=seed, between=(0.9, 1)),
        lambda seed: random_assignment(5, seed=seed),
        lambda seed: random_grid_path(6, seed=seed),
    ],
)
def test_the_bounds_hold_of_every_arm(make, seed):
    space, means = (problem := make(seed)).space, problem.means.array
    exact = SpaceFacts(cpe.Oracle(space)).listing(Deadline(None))
    truth = exact.bracket(means, Deadline(None)).lower
    for shown in (space, ArgmaxOnly(space)):
        bracket = climbed(shown, means)
        assert (bracket.lower > 0).all()
        assert (bracket.lower <= truth * (1 + 1e-9)).all()
        assert (truth <= bracket.upper).all()


def test_constraints_keep_far_exchanges_from_helping_each_other():
    space, means = (problem := random_matching(81, 90)).space, problem.means.array
    fenced, blind = (climbed(shown, means) for shown in (space, ArgmaxOnly(space)))
    high = to_complexities(fenced.lower).sum()
    assert high < to_complexities(blind.lower).sum()
    assert high < 2 * to_complexities(fenced.upper).sum()
