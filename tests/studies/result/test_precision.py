import json

import numpy as np
import pytest

import cpe
from cpe.cli.app import main

RATES = {"a": 0.8, "b": 0.7, "c": 0.3, "d": 0.2}
ONE, TWO = (cpe.make_space("top_k", arms=list(RATES), k=k) for k in (1, 2))
COINS = {"noise": cpe.Bounded(0, 1), "tolerance": 0.15, "seed": 0}
TABLE = {
    arm: np.random.default_rng(at).random(3000) < p for at, (arm, p) in enumerate(RATES.items())
}


def coins():
    return cpe.Simulator.bernoulli(RATES)


def cell(arm, case):
    return float(TABLE[arm][case])


def radius(result):
    return (result.interval[1] - result.interval[0]) / 2


def holds(result, truth):
    return result.interval[0] <= sum(truth[arm] for arm in result.best) <= result.interval[1]


NORMAL = {"noise": cpe.Gaussian(0.3)}
KINDS = {
    "arms": (coins, {}, RATES),
    "weights": (coins, {"weights": 2, "offsets": 1}, {a: 2 * p + 1 for a, p in RATES.items()}),
    "lowest": (coins, {"minimize": True, "costs": [1, 2, 3, 4]}, RATES),
    "estimated": (coins, {"noise": cpe.Estimated()}, RATES),
    "clucb": (coins, {"algorithm": "clucb"}, RATES),
    "list": (lambda: cell, {"cases": range(3000)}, {a: v.mean() for a, v in TABLE.items()}),
    "seeds": (coins, {"cases": cpe.Cases.seeds()}, RATES),
    "parts": (coins, {"feedback": "decision"}, RATES),
    "totals": (lambda: cpe.Simulator.gaussian(RATES, 0.3), NORMAL | {"feedback": "total"}, RATES),
    "median": (lambda: cpe.Simulator.gaussian(RATES, 0.3), {"noise": cpe.Quantile(0.5)}, RATES),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_answer_is_measured_until_its_total_is_known_that_well(kind):
    measure, settings, truth = KINDS[kind]
    rough = cpe.explore(TWO, measure(), **COINS | settings)
    wanted = radius(rough) / 3
    fine = cpe.explore(TWO, measure(), precision=wanted, **COINS | settings)
    assert (fine.status, fine.best) == (rough.status, rough.best)
    assert 0.8 * wanted < radius(fine) <= wanted
    assert holds(fine, truth)
    if kind != "totals":  # There the check that they add up may ask for other decisions.
        assert all(fine.counts[arm] == rough.counts[arm] for arm in set(RATES) - fine.best)


def test_a_budget_caps_it_and_a_stored_study_goes_on(tmp_path):
    path, settings = tmp_path / "s.db", COINS | {"precision": 0.02}
    with cpe.Study(ONE, path=path, budget=1500, **settings) as study:
        capped = study.run(coins())
    assert (capped.status, capped.pulls) == ("budget_spent", 1500)
    assert capped.gap_bound <= 0.15
    assert not capped.notes
    assert "0.02, but the choice is settled" in str(capped)
    with cpe.Study.open(path) as study:
        assert study.result().interval == capped.interval
        study.raise_budget(100_000)
        assert not study.done
        result = study.run(coins())
    assert result.status == "certified"
    assert radius(result) <= 0.02


def test_a_smaller_tolerance_unsettles_a_choice_that_is_being_measured():
    study = cpe.Study(ONE, budget=1500, precision=0.02, **COINS | {"tolerance": 0.4})
    study.run(cpe.Simulator.bernoulli(RATES | {"b": 0.8}))
    study.set_tolerance(0.001)
    assert study.result().gap_bound > 0.001


def test_precision_with_a_budget_asks_for_a_certificate():
    result = cpe.explore(ONE, coins(), noise=cpe.Bounded(0, 1), budget=10**5, precision=0.1, seed=0)
    assert (result.goal, result.status) == ("confidence", "certified")


def test_the_only_decision_and_arms_in_every_decision_are_measured_too():
    for decisions in ([["a", "b"]], [["a", "b"], ["a", "c"]]):
        space = cpe.make_space("enumerated", decisions=decisions)
        result = cpe.explore(space, coins(), precision=0.1, **COINS)
        assert result.status == "certified"
        assert radius(result) <= 0.1


def test_a_finite_list_gives_the_exact_total_at_last():
    result = cpe.explore(ONE, cell, cases=range(300), precision=1e-9, **COINS)
    assert result.status == "certified"
    assert result.interval == pytest.approx([TABLE[min(result.best)][:300].mean()] * 2)


def test_it_stops_when_a_sample_is_used_up():
    cases = cpe.Cases(range(400), sample=True)
    result = cpe.explore(ONE, cell, cases=cases, precision=0.001, **COINS)
    assert (result.status, result.exhausted) == ("budget_spent", True)
    assert "would not narrow" in str(result)


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
def test_it_stops_when_lost_values_could_hide_more():
    rng, study = np.random.default_rng(0), cpe.Study(ONE, precision=0.005, **COINS)
    while not study.done:
        for request in study.ask(1000):
            value = float(rng.random() < RATES[request.arm])
            if not value and rng.random() < 0.15:
                study.fail(request.id)
            else:
                study.tell(request.id, value)
    result = study.result()
    assert (result.status, result.exhausted) == ("budget_spent", True)
    assert holds(result, RATES)


@pytest.mark.parametrize("precision", [0, -1, np.inf, np.nan, "close"])
def test_a_bad_precision_is_refused(precision):
    with pytest.raises(cpe.InputError, match="precision is half the width"):
        cpe.Study(ONE, precision=precision, **COINS)


def test_other_questions_refuse_it():
    with pytest.raises(cpe.InputError, match="one best decision"):
        cpe.Study(ONE, precision=0.1, question=cpe.questions.Ranking(2), **COINS)


def test_compare_counts_its_pulls():
    rough, fine = (
        cpe.compare(ONE, coins(), ["verify"], runs=1, precision=precision, **COINS).trials
        for precision in (None, 0.03)
    )
    assert min(trial.pulls for trial in fine) > 2 * max(trial.pulls for trial in rough)


def test_the_command_line_takes_it(tmp_path, capsys):
    path = tmp_path / "log.csv"
    lines = [f"{arm},{int(value)}" for arm in RATES for value in TABLE[arm][:200]]
    path.write_text("\n".join(["arm,value", *lines]), encoding="utf-8")
    options = "--arms arm --value value --noise bounded:0:1 --tolerance 0.2 --precision 0.04"
    options += " --space top_k --k 1 --seed 0 --json"
    assert main(["replay", str(path), *options.split()]) == 0
    low, high = json.loads(capsys.readouterr().out)["interval"]
    assert high - low <= 0.08
