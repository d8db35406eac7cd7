"""The hook that gives cpe the built-in learners."""

from typing import Any

from cpe.learners.design import Design
from cpe.learners.papers.clucb import CLUCB
from cpe.learners.papers.csar import CSAR
from cpe.learners.papers.gabillon_budget import GabillonBudget
from cpe.learners.papers.gabillon_confidence import GabillonConfidence
from cpe.learners.papers.race import PairRace
from cpe.learners.papers.top_two import TopTwo
from cpe.learners.papers.track_and_stop import TrackAndStop
from cpe.learners.papers.uniform import Uniform
from cpe.learners.verify import Verify
from cpe.spaces.registry import hookimpl


@hookimpl
def cpe_learners() -> dict[str, Any]:
    """Register the built-in learners."""
    return {
        "clucb": CLUCB,
        "csar": CSAR,
        "design": Design,
        "gabillon": (GabillonBudget, GabillonConfidence),
        "race": PairRace,
        "top_two": TopTwo,
        "track_and_stop": TrackAndStop,
        "uniform": Uniform,
        "verify": Verify,
    }
