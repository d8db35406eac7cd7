"""The names in the built-in learners' state are part of the file format.

If this fails, raise the learner's `state_version`, and convert the old state in a migration.
"""

import pytest

import cpe
from cpe.core.state import saved_fields
from cpe.learners import TrackAndStop
from cpe.learners.betting.ledger import Ledger
from cpe.learners.budget.cases import CaseSpender
from cpe.learners.models.cases.duels import Duels
from cpe.learners.models.cases.races import Races
from cpe.learners.models.cases.tally import CaseTally
from cpe.learners.models.decisions.backlog import Backlog
from cpe.learners.models.decisions.planner import ProbePool
from cpe.learners.models.decisions.records import Record
from cpe.learners.models.decisions.tally import DecisionTally
from cpe.learners.models.learner import MODELS
from cpe.learners.planning.rivals import Rivals

PROOF = "ledger ledgers proven held_at regret usable stakes bettors"
NAMES = {
    cpe.Verify: "model rivals proof",
    cpe.Design: "model rivals left temperature spender",
    CaseSpender: "values",
    cpe.Uniform: "answer spent",
    cpe.CLUCB: "answer",
    cpe.CSAR: "pulled active accepted",
    cpe.GabillonBudget: "pulled active accepted seconds unproven",
    TrackAndStop: "answer rivals",
    cpe.Stats: "counts sums squares inflation sample lost",
    Rivals: "leader settled arms lengths weights",
    Ledger: "edges priors bases slopes turnover streaks threshold arms centre forms debts",
    MODELS["arm"][0]: "",
    MODELS["arm"][1]: PROOF,
    MODELS["cases"][0]: "tally",
    MODELS["cases"][1]: f"{PROOF} races duels",
    CaseTally: "given_sums weights pooled recent",
    Races: "capitals backing leader threshold",
    Duels: "arms origins weights pooled moments threshold",
    MODELS["decision"][0]: "record backlog pool",
    MODELS["decision"][1]: f"{PROOF} serving essentials",
    MODELS["total"][0]: "record backlog pool",
    MODELS["total"][1]: f"{PROOF} serving essentials reserved",
    Record: "tally stats",
    DecisionTally: "decisions totals",
    Backlog: "decisions rows values missing",
    ProbePool: "decisions shares",
}


@pytest.mark.parametrize("kind", NAMES, ids=lambda kind: kind.__name__)
def test_the_stored_names_stay(kind):
    assert set(saved_fields(kind)) == set(NAMES[kind].split())
