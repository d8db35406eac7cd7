import numpy as np
import pytest
from hypothesis import assume, given, strategies as st

import cpe
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.complexities.search import simplest_arm
from tests import brute
from tests.analysis.cases import BUILT_IN, assignment, decimal_means, floats, problems
from tests.custom_spaces import Family


def check_every_phase(space, exact, facts_are_shared):
    """Removing the simplest arm, again and again, follows the brute-force order."""
    expected = brute.simplicities(list(space), exact, space.arms)
    oracle = cpe.Oracle(space).reduced()
    facts = SpaceFacts(oracle) if facts_are_shared else None
    means, active = floats(exact[arm] for arm in oracle.arms), np.ones(oracle.size, bool)
    for arm in sorted(range(oracle.size), key=lambda at: -expected[oracle.arms[at]]):
        assert simplest_arm(oracle, means, active, None, facts) == (arm, True)
        active[arm] = False


@pytest.mark.usefixtures("method")
class TestAgainstBruteForce:
    @given(problems(), st.booleans())
    def test_random_families(self, problem, facts_are_shared):
        size, family, means = problem
        assume(len(family) > 1)
        check_every_phase(Family(size, family), means, facts_are_shared)

    @pytest.mark.parametrize("name", BUILT_IN)
    @pytest.mark.parametrize("seed", [0, 1])
    def test_built_in_spaces(self, name, seed):
        space = BUILT_IN[name]()
        check_every_phase(space, decimal_means(space, seed)[0], facts_are_shared=True)


def test_without_time_the_arm_is_active_but_not_proven():
    means, active = np.random.default_rng(0).uniform(size=100), np.arange(100) % 2 == 1
    arm, proven = simplest_arm(cpe.Oracle(assignment(10, 10)), means, active, time_limit=0)
    assert active[arm]
    assert not proven


def test_shared_facts_list_the_space_once():
    oracle = cpe.Oracle(Family(3, [{0}, {1}, {2}]))
    facts, active = SpaceFacts(oracle), np.ones(3, bool)
    assert simplest_arm(oracle, np.array([3.0, 2, 0]), active, None, facts) == (2, True)
    calls = oracle.calls
    assert simplest_arm(oracle, np.array([0.0, 2, 3]), active, None, facts) == (0, True)
    assert oracle.calls == calls
