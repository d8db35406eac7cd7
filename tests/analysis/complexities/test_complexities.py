import json
import math
import pickle
from fractions import Fraction
from functools import cache
from itertools import count

import numpy as np
import pytest
from hypothesis import example, given, strategies as st

import cpe
from cpe import deadlines
from tests import brute
from tests.analysis.cases import BUILT_IN, assignment, decimal_means, floats, problems
from tests.custom_spaces import ArgmaxOnly, AtMostTwo, Family

KNOWN_WIDTHS = {"assignment 4x4": 8, "undirected grid": 8, "matchings": 4}


def close(expected):
    return pytest.approx({arm: float(value) for arm, value in expected.items()}, rel=1e-9, abs=0)


def check_witnesses(report, family, means):
    for arm, pair in report.witness.items():
        assert (pair is None) == (arm not in brute.varying(family))
        if pair:
            decision, other = pair
            assert arm in decision ^ other
            assert other in (
                brute.complements(family, means, decision) or brute.best(family, means)
            )
            hardness = float(brute.pair_complexity(means, decision, other))
            assert hardness == pytest.approx(report.per_arm[arm])


@cache
def solved(name, seed):
    space = BUILT_IN[name]()
    exact, means = decimal_means(space, seed)
    return space, means, brute.simplicities(list(space), exact, space.arms)


@pytest.mark.usefixtures("method")
class TestAgainstBruteForce:
    @given(problems(), st.booleans())
    @example((4, list(map(frozenset, [{0, 1}, {3}, (), {1, 2, 3}, {0}])), [3, 4, 0, 4]), False)
    def test_random_families(self, problem, minimize):
        size, family, means = problem
        given_means = -floats(means) if minimize else floats(means)
        report = cpe.complexity(Family(size, family), given_means, minimize=minimize)
        per_arm = brute.complexities(family, means, range(size))
        assert report.exact
        assert dict(report.simplicity) == close(brute.simplicities(family, means, range(size)))
        assert dict(report.per_arm) == close(per_arm)
        assert dict(report.chen_gaps) == close(brute.chen_gaps(family, means, range(size)))
        assert report.total == pytest.approx(float(sum(per_arm.values())))
        assert report.bounds == (report.total, report.total)
        check_witnesses(report, family, means)
        assert report.h_bar == pytest.approx(float(brute.h_bar(per_arm.values())))

    @pytest.mark.parametrize("name", BUILT_IN)
    def test_built_in_spaces(self, name):
        for seed in range(4):
            space, means, expected = solved(name, seed)
            for shown in (space, ArgmaxOnly(space))[: 2 if seed < 2 else 1]:
                report = cpe.complexity(shown, means)
                assert report.exact
                assert dict(report.simplicity) == close(expected)
                if seed == 1 and shown is space:
                    check_witnesses(report, list(space), decimal_means(space, seed)[0])

    @pytest.mark.parametrize("name", ["assignment 4x4", "directed grid", "planning", "trees"])
    @pytest.mark.parametrize("scale", [1e-100, 1e-12, 1e12, 1e100])
    def test_scales(self, name, scale):
        for seed in range(2):
            space, means, expected = solved(name, seed)
            report = cpe.complexity(space, {arm: scale * mean for arm, mean in means.items()})
            assert dict(report.simplicity) == close({a: scale * g for a, g in expected.items()})

    @pytest.mark.parametrize("name", ["assignment 4x4", "directed grid", "planning", "trees"])
    def test_small_differences_on_a_large_offset(self, name):
        for seed in range(2):
            space, means, expected = solved(name, seed)
            report = cpe.complexity(space, {arm: 1e9 + mean for arm, mean in means.items()})
            assert dict(report.simplicity) == pytest.approx(close(expected).expected, abs=2e-6)
            assert (report.total == math.inf) == (0 in expected.values())

    def test_decimals_that_tie_on_paper_tie(self):
        report = cpe.complexity(Family(4, [{0, 1}, {2}, {3}]), [0.1, 0.2, 0.3, 0.1])
        assert report.per_arm.array[:3].tolist() == [math.inf] * 3
        assert report.chen_gaps.array[:3].tolist() == [0, 0, 0]
        assert report.per_arm[3] == pytest.approx(100)
        assert report.exact

    def test_one_huge_mean_makes_no_false_tie(self):
        for space in (Family(3, [{0}, {1}, {2}]), cpe.make_space("top_k", arms=range(3), k=1)):
            report = cpe.complexity(space, [0.50001, 0.5, -1e12])
            assert report.simplicity[0] == pytest.approx(5e-6)

    def test_huge_means_of_several_scales_make_no_false_tie(self):
        space = cpe.make_space("top_k", arms=range(5), k=1)
        assert cpe.complexity(space, [0.6, 0.5, -1e14, -1e28, -1e42]).total == pytest.approx(800)

    @pytest.mark.parametrize("name", ["assignment 4x4", "undirected grid", "matchings"])
    def test_the_least_floats_end_with_every_arm_too_hard(self, name):
        space = BUILT_IN[name]()
        for seed in range(4):
            means = 5e-324 * np.random.default_rng(seed).integers(0, 30, len(space.arms))
            report = cpe.complexity(space, means, time_limit=None)
            assert report.exact
            assert set(report.per_arm.values()) == {math.inf}

    @pytest.mark.parametrize("name", ["undirected grid", "paths of K5", "perfect matchings"])
    def test_rounding_never_reverses_theorem_3(self, name):
        space = BUILT_IN[name]()
        for seed in range(6):
            means = 1e6 + np.random.default_rng(seed).integers(0, 50, len(space.arms)) / 100
            report = cpe.complexity(space, means)
            assert (report.per_arm.array <= report.chen_per_arm.array).all()

    @pytest.mark.parametrize("name", KNOWN_WIDTHS)
    def test_bounds_hold_whenever_the_time_runs_out(self, name, ticking):
        space, means, expected = solved(name, 1)
        total = float(sum(map(brute.to_complexity, expected.values())))
        width = KNOWN_WIDTHS[name]
        gaps = brute.chen_gaps(list(space), means, space.arms).values()
        chen = float(sum(brute.to_complexity(gap / width) for gap in gaps))
        reports = [cpe.complexity(space, means, time_limit=t) for t in (0, 20, 60, 130, 200, 400)]
        assert not reports[0].exact
        for report in reports:
            assert report.bounds[0] * (1 - 1e-9) <= total <= report.total * (1 + 1e-9)
            assert report.bounds[0] == report.bounds[1] or not report.exact
            assert report.chen_bounds[0] * (1 - 1e-9) <= chen <= report.chen_bounds[1] * (1 + 1e-9)
            assert report.width_bounds[0] <= width <= report.width_bounds[1]
            for arm, (low, high) in report.arm_bounds.items():
                assert low * (1 - 1e-9) <= brute.to_complexity(expected[arm]) <= high * (1 + 1e-9)
            assert report.chen_total is None or report.total <= report.chen_total


@given(problems())
def test_chen_complexities_and_theorem_3(problem):
    size, family, means = problem
    report = cpe.complexity(Family(size, family), floats(means))
    assert report.width == brute.width(family)
    assert dict(report.chen_per_arm) == close(brute.chen_complexities(family, means, range(size)))
    assert (report.per_arm.array <= report.chen_per_arm.array).all()


@pytest.mark.parametrize("shape", [(6, 6), (4, 8)])
def test_search_agrees_with_listing_beyond_brute_force(shape, request):
    space = assignment(*shape)
    generator = np.random.default_rng(0)
    draws = [generator.uniform(size=len(space.arms)), generator.integers(0, 8, len(space.arms))]
    listed = [cpe.complexity(space, means) for means in draws]
    request.getfixturevalue("unlisted")
    for means, expected in zip(draws, listed, strict=True):
        assert dict(cpe.complexity(space, means).simplicity) == close(expected.simplicity)


@pytest.mark.parametrize(("m", "p"), [(3, 1), (4, 5), (10, 40)])
def test_example_1(m, p):
    chain = list(range(m))
    decisions = [["a"], ["b", *chain], *([("i", copy), *chain] for copy in range(p))]
    space = cpe.make_space("enumerated", decisions=decisions)
    report = cpe.complexity(space, dict.fromkeys(space.arms, 0) | {"a": 1, "b": 0.5})
    assert report.total == pytest.approx(4 * (m + 2) ** 3 + 16 * p)
    assert report.chen_total == pytest.approx(4 * (m + 2) ** 3 + p * (m + 2) ** 2)


@pytest.mark.parametrize("m", [2, 4, 20])
def test_example_2(m):
    top, bottom = range(m // 2), range(m // 2, m)
    decisions = [[first, *chain] for first in "ai" for chain in (top, bottom)]
    means = {"a": 1, "i": 1 - Fraction(1, m)} | dict.fromkeys(top, 1) | dict.fromkeys(bottom, 0)
    report = cpe.complexity(cpe.make_space("enumerated", decisions=decisions), means)
    assert report.total == pytest.approx(8 * m**2 + 4 * m)
    assert report.chen_total == pytest.approx(2 * m**4 + 4 * m)


def test_a_space_of_one_decision():
    report = cpe.complexity(Family(2, [{0}]), [1, 2])
    assert (report.total, report.chen_total, report.width, report.exact) == (0, 0, 0, True)


def test_a_width_out_of_reach_leaves_only_chens_complexities_unknown(unlisted):
    report = cpe.complexity(AtMostTwo(range(5)), [5, 4, 3, 2, -1])
    assert (report.width, report.chen_total, report.chen_per_arm) == (None, None, None)
    assert report.exact
    assert report.chen_gaps[2] == 1
    assert report.width_bounds == (2, 4)
    assert report.chen_bounds == pytest.approx((10.16, 40.64))
    assert "Chen's H is from 10.16 to 40.64, width is from 2 to 4" in str(report)
    assert report.to_frame()["chen_per_arm"].isna().all()


def test_the_report_prints_and_exports():
    report = cpe.complexity(cpe.make_space("top_k", arms=["a", (1, 2), 3], k=1), [1, 1, 0])
    assert str(report).splitlines()[0] == "H = inf (exact), H-bar = inf"
    assert json.loads(report.to_json())["per_arm"] == [["a", "inf"], [[1, 2], "inf"], [3, 4]]
    assert report.to_frame()["arm"].tolist() == ["a", (1, 2), 3]
    many = cpe.complexity(cpe.make_space("top_k", arms=range(50), k=3), range(50))
    assert "and 42 more" in str(many)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"means": {0: 1, 1: 2}}, "no value for 2"),
        ({"means": {0: 1, 1: 2, 2: 3, "x": 4}}, "'x'"),
        ({"means": [1, math.nan, 3]}, "nan for arm 1"),
        ({"means": [1, 2, 1e308]}, "arm 2; rescale"),
        ({"means": [1, 2]}, "2 values"),
        ({"means": [1, 2, 3], "minimize": "False"}, "minimize must be True or False"),
        ({"means": [1, 2, 3], "time_limit": -1}, "time_limit must be"),
        ({"means": [1, 2, 3], "time_limit": math.nan}, "time_limit must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.complexity(AtMostTwo(range(3)), **arguments)


def test_ctrl_c_propagates_from_a_search(unlisted):
    class Interrupted(AtMostTwo):
        calls = count()

        def argmax(self, weights):
            if next(self.calls) == 40:
                raise KeyboardInterrupt
            return super().argmax(weights)

    with pytest.raises(KeyboardInterrupt):
        cpe.complexity(Interrupted(range(12)), range(12))


def test_a_few_calls_bound_every_arm_though_the_gaps_are_unknown(monkeypatch):
    ticks = count()
    monkeypatch.setattr(deadlines, "monotonic", lambda: next(ticks) / 30)
    report = cpe.complexity(AtMostTwo(range(60)), range(60), time_limit=0)
    assert (report.exact, report.per_arm[0]) == (False, pytest.approx(4, rel=1e-5))
    assert json.loads(report.to_json())["chen_gaps"][20] == [20, None]
    assert report.witness[20] == ({20, 59}, {58, 59})
    assert "H_i from" in str(report)


def test_weights_and_offsets_make_the_scores():
    space, means = assignment(3, 3), np.random.default_rng(0).uniform(size=9)
    weights, offsets = np.linspace(-1, 3, 9), np.cos(np.arange(9))
    report = cpe.complexity(space, means, minimize=True, weights=weights, offsets=offsets)
    assert report.per_arm == cpe.complexity(space, -(weights * means + offsets)).per_arm


def test_a_report_pickles_whether_or_not_its_space_does():
    class Local(AtMostTwo):
        pass

    kept, bare = (
        pickle.loads(pickle.dumps(cpe.complexity(kind(range(3)), [3, 2, 1])))
        for kind in (AtMostTwo, Local)
    )
    assert (kept.witness[2], bare.witness) == (({0, 2}, {0, 1}), None)
    assert kept.total == bare.total


def test_a_notebook_shows_labels_as_text():
    space = cpe.make_space("top_k", arms=["<b>&", *range(9)], k=1)
    for report in (
        cpe.complexity(space, range(10, 0, -1)),
        cpe.lower_bound(space, range(10, 0, -1), 1, 0.1),
    ):
        page = report._repr_html_()
        assert "<td>&lt;b&gt;&amp;</td>" in page
        assert "and 2 more" in page


def test_a_large_assignment_is_exact_and_the_same_when_transposed():
    means = np.random.default_rng(0).uniform(size=(9, 9))
    one, other = (
        cpe.complexity(assignment(9, 9), m.ravel(), time_limit=None) for m in (means, means.T)
    )
    assert (one.exact, other.exact) == (True, True)
    assert one.per_arm.array.reshape(9, 9) == pytest.approx(other.per_arm.array.reshape(9, 9).T)


def test_a_closed_form_is_not_called_exact_while_a_gap_is_unknown(monkeypatch):
    class Closed(ArgmaxOnly):
        def simplicities(self, weights):
            return self.inner.simplicities(weights)

    ticks = count()
    monkeypatch.setattr(deadlines, "monotonic", lambda: next(ticks) / 10)
    space = Closed(cpe.make_space("top_k", arms=range(30), k=1))
    report = cpe.complexity(space, range(30), time_limit=0)
    assert math.isnan(report.chen_gaps[0])
    assert (report.exact, report.per_arm[29]) == (False, 4)
