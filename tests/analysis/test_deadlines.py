"""A solve that outlasts the time limit is cut, and no analysis takes that for an answer."""

import math

import numpy as np
import pytest

import cpe
from cpe.analysis import nearest_alternative
from cpe.deadlines import Deadline, OutOfTimeError, check_time, time_left
from tests.analysis.cases import assignment
from tests.custom_spaces import ArgmaxOnly

MEANS = np.random.default_rng(0).uniform(size=16)
FIRST, SECOND = ({(row, (row + by) % 4) for row in range(4)} for by in (0, 1))

pytestmark = pytest.mark.usefixtures("ticking", "unlisted")


class Stalling(ArgmaxOnly):
    """After some calls, each solve takes for ever unless a deadline cuts it."""

    def __init__(self, quick_calls):
        super().__init__(assignment(4, 4))
        self.quick_calls = quick_calls

    def argmax(self, weights):
        assert time_left() < math.inf, "this solve has no deadline"
        self.quick_calls -= 1
        while self.quick_calls < 0:
            check_time()
        return super().argmax(weights)


@pytest.mark.parametrize("calls", [0, 1, 3, 10, 30, 100])
def test_what_has_bounds_gives_bounds(calls):
    whole = assignment(4, 4)
    report = cpe.complexity(Stalling(calls), MEANS, time_limit=2000)
    assert not report.exact
    assert report.bounds[0] <= cpe.complexity(whole, MEANS, time_limit=None).total <= report.total
    low, high = cpe.width_bounds(Stalling(calls), time_limit=2000)
    assert low <= 8 <= high
    floor = cpe.lower_bound(Stalling(calls), MEANS, 1, 0.05, time_limit=2000)
    assert floor.pulls <= 1.001 * cpe.lower_bound(whole, MEANS, 1, 0.05, time_limit=None).pulls
    assert calls > 30 or not floor.converged


def test_a_cut_search_for_an_alternative_is_not_exact():
    found = nearest_alternative(Stalling(3), MEANS, 1, time_limit=100)
    assert (found.exact, found.rival is None) == (False, False)


@pytest.mark.parametrize(
    "ask",
    [
        lambda space: cpe.complement(space, MEANS, FIRST),
        lambda space: cpe.complement(space, MEANS, FIRST, star=True),
        lambda space: cpe.independent(space, FIRST, SECOND),
        lambda space: nearest_alternative(space, MEANS, 1),
        cpe.width,
        cpe.exchange_class,
    ],
)
def test_what_has_none_is_refused(ask):
    with pytest.raises(cpe.TooLargeError) as caught:
        ask(Stalling(0))
    assert caught.type is cpe.TooLargeError


def test_a_callers_deadline_reaches_the_caller():
    with Deadline(50).in_force(), pytest.raises(OutOfTimeError):
        cpe.complexity(Stalling(3), MEANS, time_limit=None)
