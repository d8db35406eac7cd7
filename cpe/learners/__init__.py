"""The learners, one algorithm a file, behind one batched ask/tell interface."""

from cpe.learners.base import Learner, Problem
from cpe.learners.design import Design
from cpe.learners.feedback import CaseLists, CaseValues, Probes, Readings
from cpe.learners.papers.clucb import CLUCB
from cpe.learners.papers.csar import CSAR
from cpe.learners.papers.gabillon_budget import GabillonBudget
from cpe.learners.papers.gabillon_confidence import GabillonConfidence
from cpe.learners.papers.race import PairRace
from cpe.learners.papers.theorems import budget_for_error, error_bound, pull_bound
from cpe.learners.papers.top_two import TopTwo
from cpe.learners.papers.track_and_stop import TrackAndStop
from cpe.learners.papers.uniform import Uniform
from cpe.learners.plugin import cpe_learners
from cpe.learners.verify import Verify

__all__ = [
    "CLUCB",
    "CSAR",
    "CaseLists",
    "CaseValues",
    "Design",
    "GabillonBudget",
    "GabillonConfidence",
    "Learner",
    "PairRace",
    "Probes",
    "Problem",
    "Readings",
    "TopTwo",
    "TrackAndStop",
    "Uniform",
    "Verify",
    "budget_for_error",
    "cpe_learners",
    "error_bound",
    "pull_bound",
]
