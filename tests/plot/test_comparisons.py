"""The plots of a comparison draw its numbers."""

from dataclasses import replace

import pytest

import cpe
from cpe.plot.comparisons import error_against_budget, pulls_against_delta
from cpe.studies.comparison.running import compare
from tests.custom_spaces import Family

SPACE = Family(3, [{0}, {1}, {2}])
SOURCE = cpe.Simulator.gaussian([0.0, 0.5, 1.0], 0.3)


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


def lines(ax):
    return {line.get_label(): line.get_xydata().tolist() for line in ax.lines}


def test_error_against_budget(ax):
    comparison = compare(SPACE, SOURCE, ["csar", "uniform"], runs=10, seed=0, budget=[30, 4])
    assert error_against_budget(comparison, ax=ax) is ax
    points = [[row.budget, row.error_rate] for row in comparison.rows]
    assert lines(ax) == {"csar": points[1::-1], "uniform": points[:1:-1]}
    with pytest.raises(cpe.InputError, match="has no delta"):
        pulls_against_delta(comparison, ax=ax)


def test_pulls_against_delta_marks_capped_runs_and_splits_other_settings(ax):
    settings = {"noise": cpe.Gaussian(0.3), "delta": [1e-4, 0.1], "budget": [5, 999]}
    comparison = compare(SPACE, SOURCE, "clucb", runs=2, seed=0, **settings)
    assert pulls_against_delta(comparison, ax=ax) is ax
    capped, free = comparison.rows[:2], comparison.rows[2:]
    assert lines(ax) == {
        "clucb, budget 5": [[1e-4, 5], [0.1, 5]],
        "clucb, budget 999": [[row.delta, row.pulls] for row in free],
        "lower bound": [[row.delta, row.lower_bound] for row in free],
        "some runs hit the cap": [[row.delta, row.pulls] for row in capped],
    }


def test_each_tolerance_has_its_own_lower_bound(ax):
    settings = {"noise": cpe.Gaussian(0.3), "delta": [0.01, 0.1], "tolerance": [0, 0.2]}
    comparison = compare(SPACE, SOURCE, "clucb", runs=1, seed=0, **settings)
    drawn = lines(pulls_against_delta(comparison, ax=ax))
    for tolerance in settings["tolerance"]:
        rows = [row for row in comparison.rows if row.tolerance == tolerance]
        floors = [[row.delta, row.lower_bound] for row in rows]
        assert drawn[f"lower bound, tolerance {tolerance:g}"] == floors


def test_several_problems_are_refused(ax):
    one = compare(SPACE, SOURCE, "uniform", runs=1, seed=0, budget=[6, 30])
    both = replace(one, rows=tuple(replace(row, problem=name) for name in "ab" for row in one.rows))
    with pytest.raises(cpe.InputError, match=r"comparison\.only\('a'\)"):
        error_against_budget(both, ax=ax)
    assert list(lines(error_against_budget(both.only("b"), ax=ax))) == ["uniform"]


def test_any_name_gets_into_the_legend():
    comparison = compare(SPACE, SOURCE, {"_x": "uniform", "\udc80": "csar"}, runs=2, budget=[9, 30])
    legend = error_against_budget(comparison).get_legend()
    assert [text.get_text().strip() for text in legend.get_texts()] == ["_x", "?"]
