"""What every kind of feedback shares: its saved state, and the one way in for history."""

import numpy as np
import pytest

import cpe
from cpe.core.state import saved_fields
from cpe.core.stats import Stats
from cpe.noise.serial import Level, Series
from cpe.studies.engine.edits import Edits
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback.arms.log import ArmLog, UnusedHistory
from cpe.studies.feedback.cases.log import CaseLog
from cpe.studies.feedback.cases.orders import CaseOrdering
from cpe.studies.feedback.cases.repeats import Reading
from cpe.studies.feedback.decisions.log import DecisionLog

PAIR = cpe.make_space("top_k", arms=["a", "b"], k=1)
SAVED = {
    Engine: "edits asked finished charged allotted rounds oracle_calls",
    Edits: "count tolerance failures dropped left_out late restart changes",
    ArmLog: "closed spare imported unused served lost",
    UnusedHistory: "values ends left lost",
    CaseLog: "table spare orders dealt asked refund lost",
    CaseOrdering: "shuffle reading at_random starts spent_pulls spent_imports reused holes",
    Reading: "repeatable drawn calls jitter repeats flaky",
    Series: "size levels recent shared",
    Level: "counts origins last sums squares products scatter pending",
    DecisionLog: "closed spare asked searched lost",
}


@pytest.mark.parametrize("kind", SAVED)
def test_the_saved_names_are_those_of_the_file_format(kind):
    assert set(saved_fields(kind)) == set(SAVED[kind].split())


def test_a_summary_counts_as_its_values():
    values = np.array([1.0, 4.0, 4.5, 9.0])
    summary = Rows.summary(1, 3, values[:3].sum(), values[:3].var() * 3)
    single = Rows.history(np.array([1]), np.array([-1]), values[3:])
    pooled, right = Rows.joined([summary, single]).stats(2), Stats.of(2, np.ones(4, int), values)
    for name in ("counts", "sums", "squares"):
        assert getattr(pooled, name) == pytest.approx(getattr(right, name))


def test_an_export_is_known_as_the_study_s_own_beside_a_summary(path):
    study = cpe.Study(PAIR, noise=cpe.Bounded(0, 1), path=path)
    assert study.add_history({"a": {"successes": 3, "trials": 10}, "b": [0.5, 0.25]}) == 12
    study.run(lambda arm: 0.75, pulls=4)
    study.export(path.with_suffix(".csv"))
    with pytest.warns(cpe.DataWarning, match="skipped"):
        assert (
            cpe.Study.open(path).add_history(
                cpe.read_table(path.with_suffix(".csv"), "arm", "value")
            )
            == 0
        )


@pytest.mark.parametrize(
    ("promises", "bets"),
    [([True], True), ([False], False), ([True, False], False), ([False, True], False)],
)
def test_decisions_are_offered_for_bets_only_if_every_log_is_random(promises, bets):
    study, rng = cpe.Study(PAIR, noise=cpe.Gaussian(1), feedback="total"), np.random.default_rng(0)
    for random in promises:
        study.add_history([([arm], rng.normal()) for arm in "ab" * 5], random=random)
    assert study._session.state.engine.log.preview(None).absorbed.random == bets


def test_a_search_s_log_restarts_a_learner_that_has_a_random_one():
    study, rng = cpe.Study(PAIR, noise=cpe.Gaussian(1), feedback="total"), np.random.default_rng(0)
    study.add_history([([arm], rng.normal()) for arm in "ab" * 20], random=True)
    study.ask()
    study.add_history([(["a"], 0.5)])
    engine = study._session.state.engine
    assert engine.adapter is None and engine.delta_spent > 0
