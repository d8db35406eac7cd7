"""`compare`: its statistics, its failures, and the same outcome on any workers."""

import copy
import json
import math
import os
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, sem

import cpe
from cpe.studies.comparison.running import compare
from tests.custom_spaces import AtMostTwo, Family

SPACE = Family(3, [{0}, {1}, {2}])
MEANS = [0.0, 0.5, 1.0]
SOURCE = cpe.Simulator.gaussian(MEANS, 1.0)
QUIET = cpe.Simulator.gaussian(MEANS, 0.1)
NOISE = cpe.Gaussian(0.1)


class Fragile(cpe.Learner):
    """Pulls each arm once, and raises if the first one's value is positive."""

    def ask(self):
        if not self.stats.pulls:
            return np.ones(3, int)
        if self.stats.means[0] > 0:
            raise ZeroDivisionError("too high")
        return None


class OwnSource:
    def __init__(self):
        self.means = dict(enumerate(MEANS))
        self.rng = np.random.default_rng(0)

    def __call__(self, arm):
        return self.rng.normal(MEANS[arm], 0.1)


class Reseedable(OwnSource):
    def reseeded(self, seed):
        twin = copy.copy(self)
        twin.rng = np.random.default_rng(seed)
        return twin


def timeless(comparison):
    parts = [replace(part, seconds=None) for part in comparison.rows + comparison.trials]
    return repr(parts), comparison.notes


@pytest.mark.parametrize("minimize", [False, True])
def test_the_error_rate_and_its_interval_are_those_of_the_same_runs_by_hand(minimize):
    settings = {"budget": 9, "minimize": minimize}
    comparison = compare(SPACE, SOURCE, "uniform", runs=40, seed=1, **settings)
    answers = [
        cpe.explore(SPACE, SOURCE, algorithm="uniform", seed=trial.seed, **settings).best
        for trial in comparison.trials
    ]
    best = 0 if minimize else 2
    errors, (row,) = sum(answer != {best} for answer in answers), comparison.rows
    assert 0 < errors < 40
    assert row.error_se == pytest.approx(sem([answer != {best} for answer in answers]))
    assert (row.errors, row.error_rate, row.capped, row.ratio) == (errors, errors / 40, 0, None)
    assert (row.error_low, row.error_high) == pytest.approx(binomtest(errors, 40).proportion_ci())
    assert [trial.gap for trial in comparison.trials] == [abs(a - best) / 2 for (a,) in answers]


def test_the_pulls_and_the_ratio_are_those_of_the_same_runs_by_hand():
    settings = {"noise": NOISE, "delta": 0.01}
    comparison = compare(SPACE, QUIET, ["clucb"], runs=20, seed=0, **settings)
    results = [
        cpe.explore(SPACE, QUIET, algorithm="clucb", seed=trial.seed, **settings)
        for trial in comparison.trials
    ]
    (row,), pulls = comparison.rows, sorted(result.pulls for result in results)
    assert (row.pulls_median, row.pulls_90, row.pulls_99) == (
        np.median(pulls),
        pulls[17],
        pulls[19],
    )
    assert row.ratio == pytest.approx(
        np.mean(pulls) / cpe.lower_bound(SPACE, MEANS, 0.1, 0.01).pulls
    )
    for name in ("pulls", "spent", "rounds", "oracle_calls"):
        assert getattr(row, name) == np.mean([getattr(result, name) for result in results])
    assert row.seconds > 0
    assert row.pulls_se == row.spent_se == pytest.approx(sem(pulls))
    assert row.ratio_se == pytest.approx(sem(pulls) / row.lower_bound)


def test_a_tie_or_an_answer_within_the_tolerance_is_no_error():
    space, source = Family(3, [{0, 1}, {2}]), cpe.Simulator.gaussian([0.1, 0.2, 0.3], 1)
    assert compare(space, source, "uniform", runs=20, seed=0, budget=3).rows[0].errors == 0
    capped = compare(
        SPACE, SOURCE, "uniform", runs=30, seed=0, noise=cpe.Gaussian(1), budget=3, tolerance=0.5
    )
    verdicts = {(trial.gap, trial.wrong) for trial in capped.trials}
    assert verdicts == {(0, False), (0.5, False), (1, True)}
    assert capped.rows[0].capped == 30


def test_failed_runs_are_counted_and_named_and_the_rest_go_on():
    comparison = compare(SPACE, QUIET, [Fragile, "uniform"], runs=20, seed=0, budget=3)
    fragile, uniform = comparison.rows
    assert 0 < fragile.failed < 20
    assert (fragile.pulls, uniform.failed) == (3, 0)
    assert fragile.error_high == pytest.approx(binomtest(0, 20 - fragile.failed).proportion_ci()[1])
    assert f"Fragile: {fragile.failed} runs failed" in str(comparison)
    assert "ZeroDivisionError: too high" in str(comparison)


def test_a_learner_whose_runs_all_fail_still_prints_and_exports():
    comparison = compare(SPACE, SOURCE, "clucb", runs=2, seed=0, noise=cpe.Bounded(5, 6))
    assert math.isnan(comparison.rows[0].error_rate)
    assert "MeasurementError" in str(comparison)
    assert json.loads(comparison.to_json())["rows"][0]["pulls"] is None


@pytest.mark.filterwarnings("error")
def test_warnings_about_the_data_become_notes():
    comparison = compare(SPACE, SOURCE, "uniform", runs=3, seed=0, budget=300, noise=NOISE)
    assert comparison.rows[0].failed == 0
    assert "uniform: 3 runs had a note" in comparison.notes[0]


def test_a_sweep_has_a_row_for_each_learner_and_setting():
    learners = ["gabillon", cpe.GabillonBudget(accept_reject=True)]
    comparison = compare(SPACE, SOURCE, learners, runs=2, seed=0, budget=np.array([10, 20]))
    frame = comparison.to_frame()
    assert list(frame.algorithm) == ["gabillon"] * 2 + ["gabillon(accept_reject=True)"] * 2
    assert list(frame.budget) == [10, 20, 10, 20]
    assert list(comparison.to_frame(trials=True).budget) == [10, 10, 20, 20] * 2
    assert list(json.loads(comparison.to_json())["rows"][0]) == list(frame)
    assert str(comparison).split()[:3] == ["algorithm", "budget", "error"]


def test_the_recorded_seed_repeats_the_runs_and_more_runs_extend_them():
    first = compare(SPACE, SOURCE, {"mine": "csar"}, runs=3, budget=9)
    longer = compare(SPACE, SOURCE, {"mine": "csar"}, runs=5, budget=9, seed=first.seed)
    assert [(t.seed, t.gap) for t in first.trials] == [(t.seed, t.gap) for t in longer.trials[:3]]
    assert len({trial.seed for trial in longer.trials}) == 5


def test_a_replay_is_judged_by_the_values_that_the_learner_sees():
    log = cpe.Replay({"unused": [0], 0: [0, 0, 0, 100], 1: [1], 2: [0]})
    settings = {"runs": 2, "seed": 0, "noise": cpe.Bounded(0, 1, clip=True)}
    (row,) = compare(SPACE, log, "clucb", **settings).rows
    floor = cpe.lower_bound(SPACE, [0.25, 1, 0], [math.sqrt(3 / 16), 0, 0], 0.05)
    assert (row.errors, row.lower_bound) == (0, pytest.approx(floor.pulls))
    assert "uncapped means" in compare(SPACE, QUIET, "clucb", **settings).notes[0]


def test_a_users_source_gives_fresh_values_in_every_run():
    for source in (OwnSource(), Reseedable()):
        comparison = compare(SPACE, source, "clucb", runs=10, seed=0, noise=NOISE)
        assert len({trial.pulls for trial in comparison.trials}) > 1
        assert comparison.rows[0].ratio > 1


def test_a_single_decision_and_tied_best_ones_have_no_ratio():
    settings = {"runs": 2, "seed": 0, "noise": NOISE}
    (single,) = compare(Family(3, [{0, 1}]), QUIET, "gabillon", **settings).rows
    assert (single.errors, single.capped, single.ratio) == (0, 0, None)
    tie = cpe.Simulator.gaussian([0.5, 0.5, 0.1], 0.1)
    (tied,) = compare(SPACE, tie, "gabillon", delta=0.05, budget=50, **settings).rows
    assert (tied.errors, tied.capped, tied.lower_bound, tied.ratio) == (0, 2, math.inf, None)


def test_the_bar_shows_only_when_wanted(capsys):
    compare(SPACE, SOURCE, "uniform", runs=2, budget=3)
    assert capsys.readouterr().err == ""
    compare(SPACE, SOURCE, ["uniform", "csar"], runs=2, budget=9, progress=True)
    assert "0/4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"runs": 0}, "runs must be .* at least 1"),
        ({"jobs": 0}, "jobs must be"),
        ({"seed": -1}, "seed must be"),
        ({"budgets": [9]}, "no setting 'budgets'"),
        ({"budget": []}, "budget must be a number or a list"),
        ({"budget": [9, None]}, "budget must be a number or a list"),
        ({"budget": [9, 3]}, "CSAR needs a budget of at least 4"),
        ({"algorithms": []}, "algorithms is empty"),
        ({"algorithms": ["csra"]}, "did you mean 'csar'"),
        ({"algorithms": ["csar", cpe.CSAR()]}, "two algorithms are named 'csar'"),
        ({"algorithms": ["clucb"]}, "serves fixed confidence"),
        ({"algorithms": ["clucb"], "budget": None}, "needs noise="),
        ({"source": lambda arm: 0.0}, "must know its true means"),
        ({"source": cpe.Simulator.bernoulli([0.1, 0.2])}, "no mean for 2"),
        ({"source": OwnSource(), "jobs": 2}, "repeat the same draws"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(change, message):
    with pytest.raises(cpe.InputError, match=message):
        compare(**{"space": SPACE, "source": SOURCE, "algorithms": ["csar"], "budget": 9, **change})


def on_workers(**arguments):
    """Return a comparison's outcome, and the processes that made it."""

    class Reporter(Fragile):
        def notes(self):
            return [str(os.getpid())]

    settings = {"runs": 6, "seed": 0, "budget": [9, 30], **arguments}
    learners = ["gabillon", "csar", Fragile]
    outcome = [
        timeless(compare(AtMostTwo(range(3)), source, learners, **settings))
        for source in (SOURCE, Reseedable())
    ]
    trials = compare(SPACE, SOURCE, Reporter, **settings).trials
    return outcome, {int(trial.notes[0]) for trial in trials if trial.status != "failed"}


@pytest.mark.parametrize(("backend", "jobs"), [("loky", 2), ("threading", 3)])
def test_joblib_workers_give_the_same_outcome(backend, jobs):
    joblib = pytest.importorskip("joblib")
    with joblib.parallel_config(backend):
        outcome, processes = on_workers(jobs=jobs)
    assert outcome == on_workers(jobs=1)[0]
    assert processes and (os.getpid() in processes) == (backend == "threading")


def test_a_back_end_that_cannot_stream_gives_the_same_outcome():
    joblib, settings = pytest.importorskip("joblib"), {"runs": 4, "seed": 0, "budget": 9}
    with joblib.parallel_config("multiprocessing"):
        outcome = timeless(compare(SPACE, SOURCE, "csar", jobs=2, **settings))
    assert outcome == timeless(compare(SPACE, SOURCE, "csar", **settings))


def test_a_dask_cluster_gives_the_same_outcome():
    joblib, distributed = pytest.importorskip("joblib"), pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config("dask"):
        outcome, processes = on_workers()
        assert processes and processes <= set(client.run(os.getpid).values())
    assert outcome == on_workers(jobs=1)[0]
