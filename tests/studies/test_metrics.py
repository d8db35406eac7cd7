"""Studies with several metrics, limits and questions, from end to end."""

import json
import pickle
from itertools import combinations, count

import numpy as np
import pytest

import cpe
from cpe.data import JointSource, Scores
from cpe.questions import AllGood, Best, Bottleneck, Front, NoWorse, Ranking
from tests.studies.helpers import finish, reopened

SCORE = {"a": 0.95, "b": 0.7, "c": 0.4, "d": 0.1}
USD = {"a": 0.9, "b": 0.3, "c": 0.05, "d": 0.6}
ARMS = list(SCORE)
NOISE = {"score": cpe.Bounded(0, 1), "usd": cpe.Bounded(0, 1)}
CHEAP = {"objective": "score", "limits": {"usd": cpe.Limit(at_most=0.5)}}
A, B, C, D = ({arm} for arm in ARMS)
ASKED = {
    "recorded": ({"objective": "score"}, A),
    "limit": (CHEAP, B),
    "none": ({"objective": "usd", "limits": {"score": cpe.Limit(at_least=1.5)}}, None),
    "prices": (
        {"objective": USD, "minimize": True, "limits": {"score": cpe.Limit(at_least=0.55)}},
        B,
    ),
    "ranking": ({"objective": "usd", "minimize": True, "question": Ranking(2)}, (C, B)),
    "worse": ({"objective": "score", "question": NoWorse("c", than="a", margin=0.1)}, False),
    "no worse": ({"objective": "score", "question": NoWorse("b", than="a", margin=0.5)}, True),
    "good": ({"objective": "score", "question": AllGood(0.4)}, (A, B)),
    "worst arm": ({"objective": "usd", "question": Bottleneck()}, A),
    "front": ({"question": Front(score="max", usd="min")}, (A, B, C)),
}


def simulator():
    means = {"score": SCORE, "usd": USD}
    return JointSource({name: cpe.Simulator.bernoulli(each) for name, each in means.items()}, 0)


def table(cases=300):
    rng, means = np.random.default_rng(0), {"score": SCORE, "usd": USD}
    grids = {name: rng.random((cases, 4)) < [*each.values()] for name, each in means.items()}
    return JointSource({name: Scores.from_matrix(grid, ARMS) for name, grid in grids.items()})


def answer_to(request):
    draws = np.random.default_rng(request.id).random(2)
    return {"usd": draws[0] < USD[request.arm], "score": draws[1] < SCORE[request.arm]}


@pytest.mark.parametrize("source", [simulator, table])
@pytest.mark.parametrize("budget", [None, 400])
@pytest.mark.parametrize(("asked", "expected"), ASKED.values(), ids=ASKED)
def test_each_question_is_answered(asked, expected, budget, source):
    result = cpe.explore(ARMS, source(), noise=NOISE, budget=budget, seed=0, **asked)
    assert result.answer == expected
    assert result.status == "certified" or result.pulls <= budget
    assert json.loads(result.to_json())["question"]["name"] == type(result.question).__name__
    assert len(result.to_frame("decision")) == len(result.totals)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.parametrize(("asked", "expected"), ASKED.values(), ids=ASKED)
def test_history_alone_answers_each_question(asked, expected):
    source = simulator()
    history = {arm: source.sample(arm, 1000) for arm in ARMS}
    for result in (
        cpe.assess(ARMS, history, noise=NOISE, **asked),
        cpe.assess(ARMS, table(), **asked),
    ):
        assert (result.status, result.answer, result.pulls) == ("certified", expected, 0)


def test_history_seldom_certifies_a_decision_just_past_a_limit():
    rng, noise = np.random.default_rng(0), {"ms": cpe.Gaussian(1)}
    asked = {"objective": [1, 0], "limits": {"ms": cpe.Limit(at_most=0)}, "delta": 0.5}

    def certified(mean):
        history = {"a": rng.normal(mean, 1, 30), "b": rng.normal(-3, 1, 30)}
        result = cpe.assess(["a", "b"], history, noise=noise, **asked)
        return result.status == "certified" and result.best == A

    assert sum(certified(1e-6) for _ in range(30)) <= 3
    assert sum(certified(-1) for _ in range(5)) >= 4


def test_little_history_certifies_nothing():
    source = simulator()
    result = cpe.assess(ARMS, {arm: source.sample(arm, 3) for arm in ARMS}, noise=NOISE, **CHEAP)
    assert result.status == "budget_spent"
    assert "not proven" in str(result)


@pytest.mark.parametrize("cases", [None, range(200)])
def test_a_metric_with_no_role_changes_no_pull(cases):
    def run(noise, answer, **more):
        rng, clock = np.random.default_rng(1), count()

        def measure(arm, *case):
            draw = np.random.default_rng(case).random() if case else rng.random()
            return answer(draw < SCORE[arm], next(clock))

        return cpe.explore(ARMS, measure, noise=noise, cases=cases, tolerance=0.01, seed=0, **more)

    alone = run(cpe.Bounded(0, 1), lambda score, _: score)
    noise = {"at": cpe.Gaussian(1) if cases is None else None, "score": cpe.Bounded(0, 1)}
    both = run(noise, lambda score, at: {"score": score, "at": at, "id": "x"}, objective="score")
    assert (both.status, both.counts, both.interval) == ("certified", alone.counts, alone.interval)
    assert both.metrics["score"].means == alone.means
    assert both.metrics["at"].value > 0
    assert both.metrics["at"].interval is None
    assert cases is not None or "at contradict an assumption" in str(both)


def test_a_limit_is_on_the_weighted_total_and_counts_an_arm_of_every_decision():
    pair = cpe.make_space("top_k", arms=["a", "b", "c"], k=2)
    space = cpe.product(pair, cpe.make_space("top_k", arms=["d"], k=1))
    weights, limit = {"a": 1, "b": 2, "c": 1, "d": 3}, cpe.Limit(at_most=3)
    asked = {"objective": "score", "limits": {"usd": limit}, "weights": weights}
    result = cpe.explore(space, simulator(), noise=NOISE, seed=0, offsets=10, **asked)

    def total(means, arms):
        return sum(weights[arm] * means[arm] for arm in arms)

    feasible = [{*two, "d"} for two in combinations("abc", 2) if total(USD, {*two, "d"}) <= 3]
    assert result.best == max(feasible, key=lambda arms: total(SCORE, arms)) == {"b", "c", "d"}
    usd = result.metrics["usd"]
    assert usd.value == pytest.approx(total(usd.means, result.best))
    assert usd.interval[0] < total(USD, result.best) < usd.interval[1]
    assert result.value == pytest.approx(result.metrics["score"].value + 30)
    assert f"Limit: usd at most 3; the answer's is {usd.value:.2f} (" in str(result)


def test_the_printed_answer_fits_the_question():
    def printed(name):
        result = cpe.explore(ARMS, simulator(), noise=NOISE, seed=0, **ASKED[name][0])
        return result, str(result).splitlines()

    result, lines = printed("ranking")
    assert [line[:9] for line in lines[:2]] == ["1. c: usd", "2. b: usd"]
    assert "<td>2. b</td>" in result._repr_html_()
    assert (
        result.to_frame().set_index("arm")["score_mean"].to_dict() == result.metrics["score"].means
    )
    result, lines = printed("worse")
    assert (lines[0], result.best) == ("c is worse than a by more than 0.1.", A)
    low, high = result.difference.interval
    assert low < SCORE["c"] - SCORE["a"] < high < -0.1
    result, lines = printed("worst arm")
    assert lines[1].startswith("Estimated value: ")
    assert not any("sum" in sentence for sentence in result.assumptions)
    result, lines = printed("none")
    assert (result.best, result.metrics["usd"].value) == (None, None)
    assert lines[0] == "No decision meets the limits."


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"score": 1, "USD": 0}, "arm 'a' gave no 'usd'; its answer has 'score', 'USD'"),
        ({"score": 1, "usd": 7}, "for 'usd', arm 'a' gave 7; expected"),
        ({"score": "1", "usd": 0}, "for 'score', arm 'a' gave '1'; expected a finite number"),
        (0.5, "gave 0.5; expected a dict with the metrics 'score', 'usd'"),
    ],
)
def test_a_bad_answer_is_named_and_loses_no_other(new_study, bad, message):
    study, good = new_study(ARMS, noise=NOISE, **CHEAP), {"score": 1, "usd": 0}

    @cpe.batched
    def measure(requests):
        return [bad if request.arm == "a" else good for request in requests]

    with pytest.raises(cpe.MeasurementError, match=message):
        study.run(measure)
    assert reopened(study).result().counts == {"a": 0, "b": 1, "c": 1, "d": 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "give objective=: the metric to optimise, such as 'score'"),
        ({"objective": "scor"}, "'scor' is not a metric; noise= has 'score', 'usd'"),
        ({"noise": {"case": NOISE["usd"]}}, "'case' is a column of every export"),
        ({"objective": 3}, "objective must be a metric's name"),
        ({"objective": USD}, "nothing needs measuring"),
        ({"objective": "score", "limits": {"usd": 0.3}}, "limits must give a cpe.Limit"),
        ({"objective": "score", "question": "ranking"}, "question must be one from"),
        ({"objective": "score", "tolerance": {"score": 1}}, "the tolerance of Best is one number"),
        ({"objective": "score", **ASKED["front"][0]}, "leave objective= out"),
        ({**CHEAP, "algorithm": "clucb"}, "CLUCB only finds the best total"),
        ({**CHEAP, "feedback": "total"}, "need single arms or cases"),
        ({**CHEAP, "noise": NOISE | {"usd": None}}, "for the metric 'usd', a guarantee needs"),
        ({**CHEAP, "noise": NOISE | {"usd": 1}}, "for the metric 'usd', noise must be"),
        ({"noise": NOISE["usd"], "feedback": "decision", "question": Ranking(2)}, "single arms"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.Study(ARMS, **{"noise": NOISE} | settings)


def test_an_answer_with_no_arm_is_only_refused_for_the_plain_question():
    space = cpe.make_space("matching", edges=[("x", "y"), ("y", "z")])
    with pytest.raises(cpe.InputError, match="the one with no arm"):
        cpe.Study(space, noise=NOISE, objective="usd", minimize=True)
    limits = {"score": cpe.Limit(at_least=0.5)}
    assert cpe.Study(space, noise=NOISE, objective="usd", minimize=True, limits=limits).ask()


@pytest.mark.parametrize(
    ("name", "cases"), [("front", None), ("worse", None), ("prices", cpe.Cases.seeds())]
)
def test_a_stored_study_reopens_exactly(path, name, cases):
    asked, expected = ASKED[name]
    settings = {"noise": NOISE, "seed": 0, "cases": cases, **asked}
    whole = finish(cpe.Study(ARMS, **settings), answer_to)
    study = cpe.Study(ARMS, path=path, **settings)
    for _ in range(12):
        requests = study.ask(3)
        study.tell_many([request.id for request in requests], map(answer_to, requests))
        study = cpe.Study.open(path)
    backward = {"noise": dict(reversed(NOISE.items()))}
    finish(cpe.Study(ARMS, path=path, resume=True, **settings | backward), answer_to)
    study = cpe.Study.open(path)
    assert (str(study.result()), study.changes(), whole.answer) == (str(whole), (), expected)
    assert all(one.value == answer_to(one) for one in study.measurements())
    with pytest.raises(cpe.InputError, match="the stored study has"):
        cpe.Study(ARMS, path=path, resume=True, noise=NOISE, seed=0, cases=cases, **CHEAP)


def test_a_question_of_ones_own_is_passed_again(path):
    class Leader(Best):
        pass

    cpe.Study(ARMS, noise=NOISE, objective="score", question=Leader(), path=path).close()
    with pytest.raises(cpe.InputError, match="pass question= again"):
        cpe.Study.open(path)
    assert finish(cpe.Study.open(path, question=Leader()), answer_to).answer == A


def test_edits_keep_all_metrics(new_study):
    study = new_study(
        ARMS, noise=NOISE, objective="score", question=Ranking(2), limits=CHEAP["limits"]
    )
    before = finish(study, answer_to)
    first = answer_to(cpe.Request(1, "a"))
    with pytest.raises(cpe.InputError, match="already has the value"):
        study.tell(1, first | {"usd": 0.5})
    study.correct(1, first | {"usd": 0.5})
    after = reopened(study).result()
    moved = (after.metrics["usd"].means["a"] - before.metrics["usd"].means["a"]) * after.counts["a"]
    assert (moved, after.means) == (pytest.approx(0.5 - first["usd"]), before.means)
    assert finish(study, answer_to).answer == (B, C)
    study.drop("d")
    assert (reopened(study).result().answer, study.done) == ((B, C), True)
    study.drop("b")
    assert finish(reopened(study), answer_to).answer == (C,)


def test_the_arms_of_a_verdict_cannot_be_dropped(new_study):
    study = new_study(ARMS, noise=NOISE, **ASKED["worse"][0])
    with pytest.raises(cpe.InputError, match="not a decision"):
        study.drop("a")
    result = finish(study, answer_to)
    assert (result.answer, result.counts["b"]) == (False, 0)


def test_a_front_takes_new_tolerances(new_study):
    study = new_study(ARMS, noise=NOISE, tolerance={"score": 0, "usd": 0.01}, **ASKED["front"][0])
    study.run(simulator(), pulls=120)
    with pytest.raises(cpe.InputError, match="one for each of 'score', 'usd'"):
        study.set_tolerance({"score": 1})
    study.set_tolerance({"score": 1, "usd": 1})
    assert reopened(study).result().status == "certified"
    study.set_tolerance({"score": 1, "usd": 0.01})
    assert reopened(study).result().status == "running"
    assert finish(reopened(study), answer_to).tolerance == {"score": 1, "usd": 0.01}


@pytest.mark.parametrize("source", [simulator, table])
def test_stored_values_serve_a_new_question(path, source):
    cases = cpe.Cases(range(300), repeatable=True) if source is table else None
    old = cpe.Study(ARMS, noise=NOISE, cases=cases, path=path, seed=0, **ASKED["front"][0])
    paid = old.run(source()).pulls
    asked = {"noise": NOISE, "cases": cases, "seed": 1, **ASKED["prices"][0]}
    new = cpe.Study(ARMS, **asked)
    assert new.add_history(old) == paid
    assert new.result().metrics["usd"].means.keys() == USD.keys()
    result = new.run(source())
    assert result.answer == B
    assert result.pulls < cpe.explore(ARMS, source(), **asked).pulls
    other = cpe.Study(ARMS, noise={"ms": cpe.Bounded(0, 1)}, cases=cases)
    with pytest.raises(cpe.InputError, match="measured 'score', 'usd', and this one measures 'ms'"):
        other.add_history(old)


def test_an_export_has_a_column_for_each_metric(path, tmp_path):
    study = cpe.Study(ARMS, noise=NOISE, path=path, **CHEAP)
    result = finish(study, answer_to)
    study.export(tmp_path / "values.csv")
    again = cpe.Study(ARMS, noise=NOISE, **CHEAP)
    again.add_history(cpe.read_table(tmp_path / "values.csv", "arm", ["usd", "score"]))
    assert again.result().metrics["usd"].means == pytest.approx(dict(result.metrics["usd"].means))
    assert (again.result().status, again.result().pulls) == ("certified", 0)


def test_workers_keep_each_metric_with_its_arm():
    def measure(arm, case):
        return {"usd": USD[arm], "score": SCORE[arm]}

    result = cpe.explore(ARMS, measure, noise=NOISE, cases=range(100), concurrency=3, **CHEAP)
    assert (result.status, result.answer) == ("certified", B)
    assert dict(result.metrics["usd"].means) == pytest.approx(USD)
    assert dict(result.means) == pytest.approx(SCORE)


def test_a_limited_metric_is_checked_like_the_objective():
    source = JointSource(
        {"score": simulator().metrics["score"], "usd": cpe.Simulator.gaussian(USD, 1)}
    )
    with pytest.warns(cpe.DataWarning, match="The values of usd for .* spread far more"):
        result = cpe.explore(
            ARMS, source, noise=NOISE | {"usd": cpe.Gaussian(0.01)}, seed=0, **CHEAP
        )
    assert (result.status, result.gap_bound) == ("in_question", None)
    result = cpe.explore(ARMS, source, noise=NOISE | {"usd": cpe.Estimated()}, seed=0, **CHEAP)
    assert (result.status, result.answer) == ("approximate", B)


def test_cells_are_random_if_a_limited_metric_is():
    rng = np.random.default_rng(0)

    def measure(arm, case):
        return {"score": SCORE[arm], "usd": rng.random() < USD[arm]}

    result = cpe.explore(ARMS, measure, noise=NOISE, cases=range(400), seed=0, **CHEAP)
    assert (result.answer, result.repeatable) == (B, False)
    result = cpe.explore(ARMS, measure, noise=NOISE, cases=range(20), seed=0, objective="score")
    low, high = result.metrics["usd"].interval
    assert result.repeatable
    assert low < USD["a"] < high


def test_a_limit_on_a_quantile():
    rng = np.random.default_rng(0)

    def measure(arm):
        return {"score": rng.random() < SCORE[arm], "ms": USD[arm] * rng.lognormal(sigma=0.3)}

    noise = {"score": cpe.Bounded(0, 1), "ms": cpe.Quantile(0.9)}
    limits = {"ms": cpe.Limit(at_most=0.33)}  # b's mean is below that, and its quantile above.
    result = cpe.explore(ARMS, measure, noise=noise, objective="score", limits=limits)
    assert (result.status, result.answer) == ("certified", C)


def test_compare_judges_by_the_question():
    rows = cpe.compare(ARMS, simulator(), ["design"], runs=4, seed=0, budget=[4, 200], **CHEAP).rows
    assert [(row.failed, row.errors > 0) for row in rows] == [(0, True), (0, False)]
    asked = {"noise": NOISE, "tolerance": {"score": 0.1, "usd": 0.1}, **ASKED["front"][0]}
    (row,) = cpe.compare(ARMS, table(), ["verify"], runs=1, seed=0, **asked).rows
    assert (row.failed, row.capped, row.errors, row.lower_bound) == (0, 0, 0, None)


@pytest.mark.parametrize("cases", [None, cpe.Cases(range(300), repeatable=True)])
def test_lost_values_may_hide_a_broken_limit(cases):
    rng = np.random.default_rng(0)

    def measure(arm, *case):
        usd = (np.random.default_rng(case) if case else rng).random() < min(USD[arm], 0.65)
        return {"score": SCORE[arm], "usd": None if usd and arm == "a" else usd, "ms": rng.random()}

    study = cpe.Study(
        ARMS, noise=NOISE | {"ms": None}, cases=cases, seed=0, budget=2000, delta=0.05, **CHEAP
    )
    result = study.run(measure)
    assert result.lost
    assert (result.status, result.metrics["usd"].means["a"]) == ("budget_spent", 0)
    study.set_failures("worst")
    study.raise_budget(5000)
    result = study.run(measure)
    assert (result.status, result.answer) == ("certified", B)
    assert study.worst_value("a") == {"score": 0, "usd": 1}


def test_a_metric_that_repeats_stays_exact_beside_an_estimated_one():
    rng = np.random.default_rng(0)

    def scored(jitter):
        def measure(arm, case):
            score = (case % 2 + (arm == "a") * 0.001 + jitter * rng.random()) / 2
            return {"score": score, "usd": rng.normal(0, 0.01)}

        noise = NOISE | {"usd": cpe.Estimated()}
        return cpe.explore(["a", "b"], measure, noise=noise, cases=range(30), seed=0, **CHEAP)

    fixed = scored(0)
    assert (fixed.status, fixed.answer) == ("approximate", A)
    assert fixed.interval == pytest.approx((0.2505, 0.2505))
    assert scored(0.5).status == "budget_spent"
