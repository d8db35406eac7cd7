"""What the repeats of cells may be trusted for, beside failures, history and drops."""

import random

import pandas as pd
import pytest

import cpe

UNIT, SERVERS = cpe.Bounded(0, 1), ["fast", "steady"]
SECONDS = {"noise": cpe.Bounded(0, 2), "minimize": True, "seed": 0}


def test_frequent_hangs_are_not_forgiven_on_cells_that_only_seem_repeatable(tmp_path):
    tried = set()

    def seconds(server, case):
        hangs = server == "fast" and case % 10 < 3 and case not in tried
        tried.update([case] * hangs)
        return None if hangs else {"fast": 0.1, "steady": 0.3}[server]

    path = tmp_path / "s.cpe"
    cpe.Study(SERVERS, cases=range(100), path=path, **SECONDS).run(seconds, pulls=150)
    study = cpe.Study.open(path)
    result = study.run(seconds)
    assert result.status == "budget_spent"
    assert "in the way of a certificate" in str(result)
    study.set_failures("unrelated")
    result = study.run(seconds)
    assert (result.status, result.best, result.repeatable) == ("certified", {"fast"}, True)


def test_a_gap_in_history_that_is_measured_again_stays_a_lost_value(tmp_path):
    cases, path = cpe.Cases(range(200), sample=True), tmp_path / "s.cpe"

    def seconds(server, _):
        return {"fast": 0.1, "steady": 0.4}[server]

    history = {(arm, case): seconds(arm, case) for arm in SERVERS for case in range(200)}
    history |= {("fast", case): None for case in range(0, 200, 3)}
    cpe.Study(SERVERS, cases=cases, path=path, **SECONDS).add_history(history)
    study = cpe.Study.open(path)
    assert study.add_history(history) == 0
    result = study.run(seconds)
    assert (result.status, result.lost) == ("budget_spent", 67)
    study.set_failures("unrelated")
    result = study.run(seconds)
    assert (result.status, result.best) == ("certified", {"fast"})


def models():
    rng = random.Random(0)
    return lambda arm, case: {"a": case % 2, "b": case % 3 == 0, "new": rng.random() < 0.5}[arm]


def test_an_earlier_studys_repeats_do_not_vouch_for_a_new_arm():
    earlier = cpe.explore(["a", "b"], models(), cases=range(60), noise=UNIT, seed=0)
    study = cpe.Study(["a", "b", "new"], cases=range(60), noise=UNIT, seed=0)
    study.add_history(earlier.study)
    result = study.run(models())
    assert (earlier.repeatable, result.repeatable, result.status) == (True, False, "budget_spent")


def test_a_table_that_lends_its_cases_does_not_vouch_for_a_function():
    measure = models()
    rows = [(arm, case, 1 * measure(arm, case)) for arm in ("a", "new") for case in range(40)]
    frame = pd.DataFrame(rows, columns=["model", "question", "score"])
    table = cpe.read_table(frame, arms="model", value="score", case="question")
    study = cpe.Study(["a", "new"], cases=table, noise=UNIT, seed=0)
    study.add_history(table)
    result = study.run(measure)
    assert (result.repeatable, result.status) == (False, "budget_spent")


def test_a_popular_item_of_a_sample_keeps_its_weight():
    cases = cpe.Cases(["popular"] * 600 + list(range(200)), sample=True)

    def measure(arm, case):
        return (case == "popular") == (arm == "a")

    result = cpe.explore(["a", "b"], measure, cases=cases, noise=UNIT, seed=0)
    assert (result.status, result.best) == ("certified", {"a"})


def test_a_sample_that_may_be_draws_or_uneven_epochs_is_refused():
    with pytest.raises(cpe.InputError, match="not equally often"):
        cpe.Study(["a", "b"], cases=cpe.Cases([*range(30)] * 20 + [0], sample=True), noise=UNIT)


@pytest.mark.parametrize("promise", [None, True])
def test_the_printed_result_names_what_no_check_can_see(promise):
    study = cpe.Study(["a", "b"], cases=cpe.Cases(range(20), repeatable=promise), noise=UNIT)
    assert "history" not in str(study.run(models()))
    study = cpe.Study(["a", "b"], cases=cpe.Cases(range(20), repeatable=promise), noise=UNIT)
    study.add_history({("a", 1): 1})
    result = study.run(models())
    assert "history that was not filtered" in str(result)
    assert ("A cache" in str(result)) == (promise is None)
    assert any("were repeated" in each for each in result.assumptions) == (promise is None)
