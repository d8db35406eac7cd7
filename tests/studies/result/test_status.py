"""Only a proven answer whose data contradict nothing is called certified."""

import json
from dataclasses import replace

import pytest

import cpe
from cpe.cli import main

MEANS = {"a": 0.0, "b": 0.3, "c": 1.0}
ONE = cpe.make_space("top_k", arms=list(MEANS), k=1)
LINKS = [("a", "b"), ("b", "c"), ("c", "d")]
pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")


def search(sigma, **settings):
    return cpe.explore(ONE, cpe.Simulator.gaussian(MEANS, sigma), seed=0, **settings)


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"noise": cpe.Gaussian(1)}, "certified"),
        ({"noise": cpe.Estimated()}, "approximate"),
        ({"noise": cpe.Gaussian(1), "algorithm": "top_two"}, "approximate"),
        ({"noise": cpe.Estimated(), "budget": 100}, "budget_spent"),
    ],
)
def test_the_status_says_what_is_proven(settings, status):
    result = search(1, **settings)
    assert (result.status, result.best, result.study.done) == (status, {"c"}, True)
    assert ("Certified" in str(result)) == (status == "certified")


@pytest.mark.parametrize(
    "settings", [{"delta": 1e-99}, {"budget": 300}, {"budget": 20, "delta": 1e-99}]
)
def test_a_sigma_that_is_far_too_small_ends_in_question(settings):
    result = search(1, noise=cpe.Gaussian(0.2), **settings)
    assert (result.status, result.gap_bound, result.study.done) == ("in_question", None, True)
    assert result.best and not result.trace
    assert "only a guess" in str(result) and "true total" not in str(result)
    assert json.loads(result.to_json())["status"] == "in_question"
    assert replace(result, status="certified").status == "in_question"
    assert "In question" in cpe.plot.page(result)


def test_the_command_line_exits_with_7_when_a_study_ends_in_question(path, capsys):
    with cpe.Study(ONE, noise=cpe.Gaussian(0.2), delta=1e-99, seed=0, path=path) as study:
        study.run(cpe.Simulator.gaussian(MEANS, 1))
    assert main(["study", "status", str(path)]) == 0
    assert main(["study", "status", str(path), "--check"]) == 7
    assert main(["study", "run", str(path), "--", "echo", "1"]) == 7
    assert "Certified" not in capsys.readouterr().out


def test_a_limit_on_prices_is_printed_beside_the_answers_total():
    space = ONE.subject_to({"a": 1, "b": 2, "c": 9}, at_most=5)
    result = cpe.explore(space, MEANS.get, noise=cpe.Gaussian(0))
    assert "Limit: a price of at most 5; the answer's is 2." in str(result)
    assert "the highest total within the limits" in str(result)


def test_a_matching_of_costs_that_cannot_be_negative_is_refused():
    space = cpe.make_space("matching", edges=LINKS)
    with pytest.raises(cpe.InputError, match="largest=True or perfect=True"):
        cpe.explore(space, lambda _: 1.0, noise=cpe.Bounded(0, 2), minimize=True)
    offset = cpe.explore(space, lambda _: 1.0, noise=cpe.Bounded(0, 2), minimize=True, offsets=-1.5)
    assert offset.best == {LINKS[0], LINKS[2]}


def test_an_answer_with_no_arm_gets_a_note_where_the_range_cannot_show_it():
    space = cpe.make_space("matching", edges=LINKS)
    text = str(cpe.explore(space, lambda _: 1.0, noise=cpe.Gaussian(0), minimize=True))
    assert "largest=True" in text and "-0" not in text


def test_a_held_answer_that_another_decision_leads_says_that_either_would_do():
    level = cpe.Simulator.gaussian(dict.fromkeys(MEANS, 0.0), 1)
    runs = (cpe.explore(ONE, level, noise=cpe.Gaussian(1), tolerance=1, seed=n) for n in range(50))
    led = next(result for result in runs if result.runner_up.gap < 0)
    assert "Either would probably do, but the guarantee covers only the answer" in str(led)
