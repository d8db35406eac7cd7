"""What `compare` takes for the truth and the lower bound, under each kind of measurement."""

import numpy as np
import pytest

import cpe
from cpe.data import Scores
from cpe.studies.comparison.truth import Truth
from cpe.studies.settings import configure

SPACE = cpe.make_space("top_k", arms=range(3), k=1)
MEANS = [0.2, 0.5, 0.9]
NORMAL, NOISE = cpe.Simulator.gaussian(MEANS, 0.1), cpe.Gaussian(0.1)
TABLE = Scores.from_matrix([[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 1, 1]])
RUNS = {"runs": 2, "seed": 0}


class First(cpe.Learner):
    """Answers with the first arm, after one round."""

    feedbacks = ("arm", "cases", "decision", "total")

    def ask(self):
        if getattr(self, "asked", False):
            return None
        self.asked, ones = True, np.ones(3, int)
        whole = self.problem.feedback in ("decision", "total")
        return cpe.learners.Probes(np.eye(3, dtype=bool), ones) if whole else ones

    def best(self, seen):
        return np.array([True, False, False])


class Own:
    def __init__(self):
        self.means = dict(enumerate(MEANS))


def row_and_gap(source, learner=First, **settings):
    comparison = cpe.compare(SPACE, source, learner, **RUNS, **settings)
    assert not comparison.rows[0].failed, comparison.notes
    return comparison.rows[0], comparison.trials[0].gap


@pytest.mark.parametrize(("minimize", "gap"), [(False, 1.1), (True, 1.3)])
def test_answers_and_the_bound_are_in_the_objectives_units(minimize, gap):
    objective = {"weights": [2, 3, -1], "minimize": minimize, "offsets": [0.1, 0.1, 0.1]}
    row, found = row_and_gap(NORMAL, noise=NOISE, **objective)
    assert found == pytest.approx(gap) and row.errors == 2
    assert row.lower_bound == pytest.approx(
        cpe.lower_bound(SPACE, MEANS, 0.1, 0.05, **objective).pulls
    )
    assert row_and_gap(NORMAL, "verify", noise=NOISE, **objective)[1] == 0


def test_each_row_has_the_bound_of_its_own_tolerance_and_delta():
    rows = cpe.compare(
        SPACE, NORMAL, First, noise=NOISE, delta=[0.1, 0.01], tolerance=[0, 0.3], **RUNS
    ).rows
    floors = [
        cpe.lower_bound(SPACE, MEANS, 0.1, r.delta, tolerance=r.tolerance).pulls for r in rows
    ]
    assert [row.lower_bound for row in rows] == pytest.approx(floors)
    assert len(set(floors)) == 4


@pytest.mark.parametrize(
    ("cases", "gap"),
    [
        (lambda: None, 0.2),
        (lambda: iter([0, 1, 2]), 0),
        (lambda: [2, 3], 1),
        (lambda: cpe.Cases([2, 3], sample=True), 0.2),
    ],
)
def test_a_table_is_judged_on_the_cases_in_use_and_has_no_bound(cases, gap):
    row, found = row_and_gap(TABLE, noise=cpe.Bounded(0, 1), cases=cases())
    assert (found, row.lower_bound, row.ratio) == (pytest.approx(gap), None, None)


def test_the_default_learner_never_takes_more_than_a_table():
    row, _ = row_and_gap(TABLE, "verify", noise=cpe.Bounded(0, 1))
    assert row.errors == row.capped == 0 and row.pulls <= 15


def test_a_simulator_takes_seeds_but_no_fixed_list():
    coins, noise = cpe.Simulator.bernoulli(MEANS), cpe.Bounded(0, 1)
    assert row_and_gap(coins, noise=noise, cases=cpe.Cases.seeds())[1] == pytest.approx(0.7)
    with pytest.raises(cpe.InputError, match="no true average"):
        row_and_gap(coins, noise=noise, cases=range(9))


@pytest.mark.parametrize(
    ("feedback", "source", "noise", "bounded"),
    [
        ("decision", NORMAL, NOISE, True),
        ("total", NORMAL, NOISE, True),
        ("total", cpe.Simulator.gaussian(MEANS, [0.1, 0.1, 0.05]), NOISE, False),
        ("total", cpe.Simulator.bernoulli(MEANS), cpe.Bounded(0, 2), False),
        ("total", Own(), NOISE, True),
        ("decision", Own(), NOISE, False),
        ("decision", Own(), cpe.Gaussian(0.1, independent=True), True),
    ],
)
def test_whole_decisions_get_their_own_bound_or_none(feedback, source, noise, bounded):
    pairs = cpe.make_space("top_k", arms=range(3), k=2)
    truth = Truth(configure(pairs, noise=noise, feedback=feedback, algorithm=First), source)
    floor = cpe.lower_bound(pairs, MEANS, 0.1, 0.05, feedback=feedback).pulls
    assert truth.least_pulls(0.05, 0.0) == (pytest.approx(floor) if bounded else None)


@pytest.mark.parametrize("feedback", ["decision", "total"])
def test_whole_decisions_are_counted_by_the_call(feedback):
    row, gap = row_and_gap(NORMAL, budget=9, feedback=feedback)
    assert (row.pulls, gap) == (3, pytest.approx(0.7))


def test_a_capped_replay_is_judged_by_its_capped_means():
    log, pair = (
        cpe.Replay({"a": [1, 1, 1, 1000], "b": [50, 50]}),
        cpe.make_space("top_k", arms=["a", "b"], k=1),
    )
    truth = Truth(configure(pair, noise=cpe.Bounded(0, 100, clip=True)), log)
    assert (truth.best, truth.value({"a"}), truth.gap({"a"}), truth.notes) == (
        {"b"},
        25.75,
        24.25,
        [],
    )
