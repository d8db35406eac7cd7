"""The questions' learner for values that are all there will be."""

from __future__ import annotations

from cpe.learners.questions.learner import Inquirer


class IdleInquirer(Inquirer):
    """Asks for nothing, and certifies what the values that it absorbs are enough for."""

    def ask(self) -> None:
        if self.problem.goal == "confidence" and self.stats.counts[self._arms].all():
            answer, evidence = self._review(self._evidence(), 0)
            self._judge(answer, evidence)

    def _share_delta(self) -> None:
        """With no bet to make, the metrics' intervals get all that is left."""
        for model in self.models.values():
            model.share = (1 - self.problem.delta_spent) / len(self.models)
        for _, score in self.scores.values():
            score.bets = None
