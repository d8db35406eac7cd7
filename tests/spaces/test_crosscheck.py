"""Wrong shortcuts are named, and right ones pass."""

import time

import numpy as np
import pytest

import cpe
from cpe.spaces.crosscheck import cross_check
from cpe_spaces import TopK
from tests.custom_spaces import AtMostTwo
from tests.plugins.families import KINDS, cases, hard_weights

MEANS = np.array([0.9, 0.8, 0.7, 0.2, 0.1])


def check(space, weights=MEANS, decision=None):
    oracle = cpe.Oracle(space).reduced()
    weights = weights[oracle.shown]
    cross_check(oracle, weights, oracle.argmax(weights) if decision is None else decision)


@pytest.mark.parametrize("kind", KINDS)
def test_the_built_in_spaces_pass_at_any_scale(kind):
    rng = np.random.default_rng(0)
    for case in cases(kind, 4):
        space = case.build()
        for weights in hard_weights(rng, len(space.arms)).values():
            check(space, weights)


def without_arm_2(self, weights, include, exclude):
    return TopK.argmax_forced(self, weights, include, exclude | (np.arange(5) == 2))


@pytest.mark.parametrize(
    ("shortcut", "wrong"),
    [
        ("argmax_forced", without_arm_2),
        ("flip_costs", lambda self, *query: 2 * TopK.flip_costs(self, *query)),
        ("flip_costs", lambda self, *query: TopK.flip_costs(self, *query) * 0.75),
        ("value_bounds", lambda self, *query: np.subtract(TopK.value_bounds(self, *query), 0.01)),
        ("contains", lambda self, mask: not mask[2]),
        ("varying", lambda self: np.arange(5) < 4),
        ("may_vary", lambda self: np.arange(5) < 4),
        ("decisions", lambda self: (mask for mask in TopK.decisions(self) if not mask[2])),
    ],
)
def test_a_wrong_shortcut_is_named(shortcut, wrong):
    needed = {"good_decision": TopK.argmax_forced} if shortcut == "may_vary" else {}
    space = type("Wrong", (TopK,), {shortcut: wrong, **needed})(range(5), 2)
    with pytest.raises(cpe.SpaceError, match=f"Wrong.{shortcut} contradicts argmax"):
        check(space)


def test_a_false_claim_to_the_same_decisions_is_caught():
    class NeverFirst(TopK, same_decisions=True):
        def argmax(self, weights):
            return TopK.argmax_forced(self, weights, np.zeros(5, bool), np.arange(5) == 0)

    with pytest.raises(cpe.SpaceError, match=r"\{0, 1\}, another of the space's answers"):
        check(NeverFirst(range(5), 2))


def test_an_answer_that_is_no_decision_is_caught():
    with pytest.raises(cpe.SpaceError, match=r"led to \{0, 1, 2\}, which is no decision"):
        check(TopK(range(5), 2), decision=np.arange(5) < 3)


def test_a_space_with_no_shortcut_is_not_asked():
    space = AtMostTwo(range(5))
    oracle = cpe.Oracle(space)
    space.argmax = lambda weights: pytest.fail("argmax was called")
    cross_check(oracle, MEANS, MEANS > 0.75)


class NoneWhenForced(cpe.DecisionSpace):
    """Any one arm but the last, with a shortcut that overlooks every forced decision."""

    def argmax(self, weights):
        return np.arange(len(weights)) == weights[:-1].argmax()

    def argmax_forced(self, weights, include, exclude):
        return None if (include | exclude).any() else self.argmax(weights)


def test_a_long_search_for_the_varying_arms_leaves_the_checks_whole():
    with pytest.raises(cpe.SpaceError, match="argmax_forced contradicts argmax"):
        check(NoneWhenForced(range(1000)), np.linspace(1, 2, 1000))


def test_the_answers_so_far_are_compared_when_the_time_runs_out():
    class Slow(NoneWhenForced):
        def argmax_forced(self, weights, include, exclude):
            if (include | exclude).any():
                time.sleep(0.5)
            return super().argmax_forced(weights, include, exclude)

    with pytest.raises(cpe.SpaceError, match="argmax_forced contradicts argmax"):
        cross_check(cpe.Oracle(Slow(range(50))), np.linspace(1, 1.01, 50), np.arange(50) == 0)
