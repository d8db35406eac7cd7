"""The default learner for a certificate. docs/explanation/proof-arms.md has its proof."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cpe.core.arguments import checked_count
from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import as_number
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.feedback import Probes
from cpe.learners.models.learner import ModelLearner, kinds_for
from cpe.learners.models.proof import Proof
from cpe.learners.planning.pacing import Pacing
from cpe.learners.planning.tuning import GROWTH, HOLDING
from cpe.spaces.derived import lead


class Verify(ModelLearner):
    """Certify the best decision by betting against all its rivals at once.

    Each round bets that its leader beats every other decision. A decision that has lost
    enough is refuted, and an arm is settled, and left alone, once all that flip it are.
    Only the bets against the true best decision have to be fair, so there is no union
    over arms, decisions or time. With a tolerance, a leader that looks good enough is
    held, and the tolerance counts in its favour.

    It serves every kind of feedback. Single arms' pulls must be independent. On cases, the bets
    are on each case's difference, so the arms may be correlated in any way. A round of whole
    decisions measures every difference that is still open, and is fitted by itself.

    Args:
        growth: The most that a round adds to the cost so far, as a share of it, unless that is
            too little to measure each open arm twice. A larger value gives fewer rounds and more
            pulls. On over 200 open single arms, a round that is far from the end adds up to six
            times as much.
        min_round: About the fewest pulls in a round. By default a run sizes its rounds to fill its
            workers and batches. With 1, the pulls are the same however they are measured.
    """

    goals = ("confidence",)
    serves_history = True
    state_version = 3
    proof: Saved[Proof]

    def __init__(self, growth: float = GROWTH, min_round: int = 0) -> None:
        if not 0 < as_number(growth) <= 10:
            raise InputError(f"growth must be above 0 and at most 10; got {growth!r}")
        self.growth = growth
        self.min_round = checked_count("min_round", min_round, 0, 10**9)

    def start(self, problem: Problem) -> None:
        super().start(problem)
        pacing = Pacing(self.growth, self.min_round)
        self.proof = kinds_for(problem)[1](self.model, self.rivals, pacing)
        self.delta_spent = self.proof.delta_spent

    def ask(self) -> Ints | Probes | None:
        self.proof.pacing = Pacing(self.growth, self.min_round, self.slots)
        while (pulls := self._next_round()) is None and self.certified and self.proof.needs_check():
            self.certified = False
            if (pulls := self.proof.check()) is not None:
                break
        return pulls

    def tell(self, batch: Stats) -> None:
        self.proof.tell(batch)
        self.certified = bool(self.rivals.settled.all())

    def absorb(self, history: Stats) -> None:
        self.proof.absorb(history)

    def retarget(self, tolerance: float) -> bool:
        if self.proof.held_at and tolerance < self.problem.tolerance:
            self.proof.let_go()
        self.problem = self.model.problem = replace(self.problem, tolerance=tolerance)
        self.certified = bool(self.rivals.settled.all())
        return True

    def best(self, seen: Stats) -> Mask:
        return self.rivals.leader if self.proof.held_at or self.certified else super().best(seen)

    def gap_bound(self, decision: Mask, seen: Stats) -> float:
        bound = super().gap_bound(decision, seen)
        if (decision != self.rivals.leader).any():
            return bound
        bound = min(bound, self.proof.gap_bound(seen))
        # The bets may have been given only a part of the tolerance, to leave a margin.
        tolerance = self.problem.tolerance
        if margin := tolerance - self.proof.problem.tolerance:
            return min(bound + margin, tolerance) if self.certified else bound + margin
        return bound

    def in_doubt(self, decision: Mask, seen: Stats) -> Mask:
        return ~self.rivals.settled & (not self.certified)

    def forecast(self) -> int | None:
        return 0 if self.certified else self.proof.forecast()

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.proof.delta_spent = self.delta_spent

    def _against(self, decision: Mask, seen: Stats) -> Floats | None:
        return self.proof.against(decision, seen)

    def _next_round(self) -> Ints | Probes | None:
        proof, pulls = self.proof, None
        while pulls is None and not self.certified:
            if (pulls := proof.warm_up()) is not None:
                break
            self._review()
            # The arms that a new leader reopens may have to catch up first.
            if self.certified or proof.exhausted or (pulls := proof.warm_up()) is not None:
                break
            pulls = proof.next_round()
            self.delta_spent = proof.delta_spent
            self.certified = bool(self.rivals.settled.all())
        return pulls

    def _review(self) -> None:
        """Choose the leader, and certify it if the means are known well enough without a bet."""
        if not self.proof.settle_if_exact():
            self._choose_leader()
        self.certified = bool(self.rivals.settled.all() or self.proof.intervals_suffice())

    def _choose_leader(self) -> None:
        """Follow the empirical best, unless a held leader still has a fair chance."""
        proof, oracle, means = self.proof, self.problem.oracle, self.model.means
        best = self.rivals.best(oracle, means)
        if proof.held_at:
            margin = HOLDING.let_go * proof.problem.tolerance
            behind = lead(means, best, self.rivals.leader) > margin
            if not behind and self.model.pulls < HOLDING.patience * proof.held_at:
                return
            proof.let_go()
            best = self.rivals.best(oracle, means)
        proof.follow(best)
