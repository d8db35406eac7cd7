import math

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
        if min(hardness.values(), default=math.inf) == math.inf:
            with pytest.raises(cpe.InputError, match=r"has no \*-complement"):
                cpe.complement(space, means, decision, star=True)
            continue
        assert hardness[cpe.complement(space, means, decision, star=True)] == min(hardness.values())


@given(problems())
def test_random_families(problem):
    size, family, means = problem
    check_definition_8(Family(size, family), family, means, floats(means))


@pytest.mark.parametrize("with_a_tie", [False, True])
def test_a_decision_may_have_no_star_complement(with_a_tie):
    """The empty set reaches {0, 1, 2, 3} by halves, which split, but not by single arms."""
    family = [frozenset(arms) for arms in [(), [0], [1], [2], [3], (0, 1), (2, 3), range(4)]]
    means = dict.fromkeys(range(5), 1) | {4: 0}
    if with_a_tie:  # arm 4 is then a valid and independent step, which gains nothing
        family = [family[-1] | {4}, frozenset({4}), *family]
    space = cpe.make_space("enumerated", decisions=family)
    with pytest.raises(cpe.InputError, match=r"has no \*-complement"):
        cpe.complement(space, [means[arm] for arm in space.arms], [], star=True)
    check_definition_8(space, family, means, [means[arm] for arm in space.arms])


@pytest.mark.parametrize("name", ["trees", "assignment 4x4", "undirected grid", "matchings"])
def test_built_in_spaces(name):
    space = BUILT_IN[name]()
    exact, means = decimal_means(space, 1)
    check_definition_8(space, list(space), exact, floats(means.values()))
