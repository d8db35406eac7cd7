"""The base of the learners that serve every kind of feedback, and the list of the kinds."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Problem, StatefulLearner
from cpe.learners.feedback import FeedbackKind
from cpe.learners.models.arms import ArmModel, ArmProof
from cpe.learners.models.base import Model
from cpe.learners.models.cases.model import CaseModel
from cpe.learners.models.cases.proof import CaseProof
from cpe.learners.models.decisions.model import PartModel, TotalModel
from cpe.learners.models.decisions.proof import DecisionProof
from cpe.learners.models.decisions.totals import TotalProof
from cpe.learners.models.proof import Proof
from cpe.learners.models.quantiles import QuantileModel, QuantileProof
from cpe.learners.planning.rivals import Rivals

MODELS: dict[FeedbackKind, tuple[type[Model], type[Proof]]] = {
    "arm": (ArmModel, ArmProof),
    "cases": (CaseModel, CaseProof),
    "decision": (PartModel, DecisionProof),
    "total": (TotalModel, TotalProof),
}
"""For each kind of feedback, its estimates and its way of betting."""


def kinds_for(problem: Problem) -> tuple[type[Model], type[Proof]]:
    """Return the model and the proof that suit a problem's feedback and noise."""
    if problem.noise is not None and problem.noise.quantile is not None:
        if problem.feedback not in ("arm", "cases"):
            raise InputError(
                "cpe.Quantile measures one arm at a time, since a total's quantile is not the sum "
                "of its arms' quantiles. Leave feedback= out, or make each decision a candidate"
            )
        return QuantileModel, QuantileProof
    return MODELS[problem.feedback]


class ModelLearner(StatefulLearner):
    """A learner that reports what the model for its problem's kind of feedback says.

    Attributes:
        model: The measurements, and what follows from them.
        rivals: The leader, the settled arms and the known rivals.
    """

    feedbacks = tuple(MODELS)
    serves_quantiles = True
    allows_for_losses = True
    model: Saved[Model]
    rivals: Saved[Rivals]

    def start(self, problem: Problem) -> None:
        self.model = kinds_for(problem)[0](problem)
        self.rivals = Rivals.none(problem.oracle.size)
        super().start(problem)

    @property
    def stats(self) -> Stats:
        """Every measurement told or absorbed so far."""
        return self.model.stats

    @stats.setter
    def stats(self, stats: Stats) -> None:
        self.model.stats = stats

    def absorb(self, history: Stats) -> None:
        self.model.add(history)

    def best(self, seen: Stats) -> Mask:
        return self.rivals.best(self.problem.oracle, self.model.ranking(seen))

    def estimates(self, seen: Stats) -> Floats:
        return self.model.estimates(seen)

    def identified(self, seen: Stats) -> Mask:
        return self.model.identified(seen)

    def radii(self, seen: Stats) -> Floats:
        means, (low, high) = self.model.estimates(seen), self.intervals(seen)
        return np.maximum(means - low, high - means)

    def intervals(self, seen: Stats) -> tuple[Floats, Floats]:
        return self.model.intervals(seen)

    def value(self, decision: Mask, seen: Stats) -> float:
        return self.model.value(decision, seen)

    def value_interval(self, decision: Mask, seen: Stats) -> tuple[float, float]:
        return self.model.value_interval(decision, seen)

    def concerns(self) -> dict[str, str]:
        return self.model.concerns()

    def _best_case(self, decision: Mask, lost: Floats) -> Floats | None:
        return self.model.best_case(decision, lost)

    def _against(self, decision: Mask, seen: Stats) -> Floats | None:
        return self.model.against(decision, seen)
