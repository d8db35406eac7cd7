"""`compare` on a named set of problems."""

from dataclasses import replace

import pytest

import cpe
from cpe import problems

PATH, BANDIT = problems.random_grid_path(3, seed=1), problems.multi_bandit(2)
NOISE = cpe.Gaussian(0.1)
RUNS = {"runs": 3, "seed": 0}


def figures(comparison):
    return [replace(row, seconds=0, problem=None) for row in comparison.rows]


def alone(problem, algorithms, source=None, **settings):
    source = source or cpe.Simulator.gaussian(problem.means, 0.1)
    return cpe.compare(
        problem.space, source, algorithms, minimize=problem.minimize, **RUNS, **settings
    )


def test_each_named_problem_gets_the_rows_that_it_would_alone():
    named, learners = {"path": PATH, "bandit": BANDIT}, ["verify", "top_two"]
    together = cpe.compare(named, iter(learners), noise=NOISE, **RUNS)
    assert together.problems == ("path", "bandit")
    for name, problem in named.items():
        assert figures(together.only(name)) == figures(alone(problem, learners, noise=NOISE))
        assert {trial.problem for trial in together.only(name).trials} == {name}
    assert sum("top_two is approximate" in note for note in together.notes) == 1
    with pytest.raises(cpe.InputError, match="has 'path', 'bandit'"):
        together.only("tree")


def test_one_problem_needs_no_name_and_takes_a_maker_of_sources():
    given = cpe.compare(PATH, cpe.Simulator.bernoulli, "csar", budget=50, **RUNS)
    coins = cpe.Simulator.bernoulli(PATH.means)
    assert figures(given) == figures(alone(PATH, "csar", coins, budget=50))
    assert given.problems == () and "problem" not in str(given)


def test_a_problem_may_bring_its_own_source_and_settings():
    log = cpe.Replay({arm: [mean] for arm, mean in BANDIT.means.items()})
    named = {"log": {"space": BANDIT.space, "source": log, "budget": 30}, "simulated": BANDIT}
    comparison = cpe.compare(named, algorithms=["uniform"], noise=NOISE, **RUNS)
    assert [(row.budget, row.delta) for row in comparison.rows] == [(30, None), (None, 0.05)]
    assert str(comparison).split()[:2] == ["problem", "algorithm"]


def test_a_note_that_problems_share_is_given_once():
    noise = cpe.Bounded(0, 1, clip=True)
    named = {"a": BANDIT, "b": BANDIT}
    note, *others = cpe.compare(
        named, cpe.Simulator.bernoulli, "csar", noise=noise, budget=20, **RUNS
    ).notes
    assert note.startswith("'a', 'b': Values were capped")
    assert not any("uncapped" in other for other in others)


def test_a_notebook_shows_labels_as_text():
    comparison = cpe.compare({"<i>": BANDIT}, {"<b>": "top_two"}, noise=NOISE, runs=1, seed=0)
    page = comparison._repr_html_()
    assert "<td>&lt;i&gt;</td><td>&lt;b&gt;</td>" in page and "&lt;b&gt; is approximate" in page
    assert "<i>" not in page and "<b>" not in page


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (({}, "csar"), {}, "distinct names"),
        (({1: PATH, "1": PATH}, "csar"), {}, "distinct names"),
        (({"a": PATH},), {}, "give the algorithms"),
        (({"a": PATH}, "csar"), {"noise": None}, "problem 'a': .* needs noise=cpe.Gaussian"),
        (({"a": PATH}, cpe.Simulator.bernoulli([1]), "csar"), {}, "function from the means"),
        (({"a": PATH}, "csar"), {"minimize": False}, "has minimize=True"),
        (({"a": BANDIT, "b": PATH}, "csar"), {"budget": 9}, "problem 'b': budget must"),
        (({"a": 3}, "csar"), {}, "problem 'a': space must be"),
    ],
)
def test_a_bad_set_is_refused_and_the_problem_is_named(arguments, settings, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.compare(*arguments, **{"noise": NOISE, "budget": 99, **settings})
