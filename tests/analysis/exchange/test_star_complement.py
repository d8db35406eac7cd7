import pytest
from hypothesis import given

import cpe
from tests import brute
from tests.analysis.cases import BUILT_IN, decimal_means, floats, problems
from tests.custom_spaces import Family


def check_definition_8(space, family, exact, means):
    best = space.arms.labels(space.argmax(means))
    for decision in family[:12]:
        if decision in brute.best(family, exact):
            with pytest.raises(cpe.InputError, match="is a best decision"):
                cpe.complement(space, means, decision, star=True)
            continue
        steps = brute.valid_exchanges(family, decision, best)
        ends = [decision - remove | add for add, remove in steps]
        allowed = [end for end in ends if brute.independent(family, decision, end)]
        hardness = {end: brute.pair_complexity(exact, decision, end) for end in allowed}
        assert hardness[cpe.complement(space, means, decision, star=True)] == min(hardness.values())


@given(problems())
def test_random_families(problem):
    size, family, means = problem
    check_definition_8(Family(size, family), family, means, floats(means))


@pytest.mark.parametrize("name", ["trees", "assignment 4x4", "undirected grid", "matchings"])
def test_built_in_spaces(name):
    space = BUILT_IN[name]()
    exact, means = decimal_means(space, 1)
    check_definition_8(space, list(space), exact, floats(means.values()))
