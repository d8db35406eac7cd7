"""One learner for every question. docs/explanation/proof-questions.md has its proof."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import Any, Self

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.state import Saved, restore, snapshot
from cpe.core.stats import Stats
from cpe.learners.base import Learner, Problem, StatefulLearner
from cpe.learners.betting import shares
from cpe.learners.design import Design
from cpe.learners.lost import lasting_share
from cpe.learners.models.base import Model, require_budget
from cpe.learners.models.learner import kinds_for
from cpe.learners.planning.pacing import Pacing
from cpe.learners.planning.tuning import EVEN_SHARE, GROWTH
from cpe.learners.questions.bets import BOLDNESS, ClaimBets, ValueBets
from cpe.learners.questions.conclusions import Conclusions
from cpe.learners.questions.evidence import Evidence, OpenRivals
from cpe.learners.questions.joint import apart
from cpe.learners.questions.planning import DoubtPlanner
from cpe.learners.questions.scores import MeasuredScore, ScoreBounds
from cpe.learners.verify import Verify
from cpe.questions.base import Answer, within

# No guarantee depends on the constants below.
_HOLD, _LET_GO = 2.0, 0.5
"""Hold an answer whose gaps all have so many standard errors. Let it go once its smallest is under
this part of a fresh answer's."""

_DRAWS, _DRAWN_ERRORS, _CALLS_A_SEARCH, _CALLS_A_PROOF = 4, 1.5, 24, 200
"""On a space that is not listed, a round seeks rivals under some plausible means."""

_MOST_DECISIONS = 600


def answering(learner: Learner) -> Inquirer:
    """Return the learner that answers a question in place of `Verify` or `Design`."""
    if type(learner) not in (Verify, Design):
        raise InputError(
            f"{type(learner).__name__} only finds the best total of one measured metric; for a "
            "limit or another question, leave algorithm= out"
        )
    return Inquirer(**learner.options())


class Inquirer(StatefulLearner):
    """Measure where an answer's claims are in doubt, until all are proven or the budget is spent.

    It is told several metrics at once, as `joined` statistics, and reports by `conclusions`.

    Args:
        growth: As for `Verify`, like `min_round`.
        idle: Whether to ask for nothing, and certify what the absorbed values are enough for.

    Attributes:
        inquiry: What is asked.
        models: The estimates and intervals of each metric.
        scores: The bounds of each score that is measured, by its row.
        listed: All decisions that matter, or None if they are too many.
        met: The decisions that were met lately, if they are not listed.
        trial: The answer that is held, with the bets on it.
        trials: How many answers have been held.
        proven: The answer, once it is certified.
        most_calls: The oracle calls that the proof of one claim may take.
        left: What remains of a fixed budget.
    """

    feedbacks = ("arm", "cases")
    serves_history = allows_for_losses = True
    met: Saved[Mask]
    trial: Saved[ClaimBets | None]
    trials: Saved[int]
    proven: Saved[Answer | None]
    most_calls: Saved[int]
    left: Saved[float]

    def __init__(self, growth: float = GROWTH, min_round: int = 0, idle: bool = False) -> None:
        self.growth, self.min_round, self.idle = growth, min_round, idle

    def start(self, problem: Problem) -> None:
        assert problem.inquiry is not None, "a plain question has learners of its own"
        self.inquiry = problem.inquiry
        self.models: dict[str, Model] = {}
        for at, (metric, noise) in enumerate(self.inquiry.noises.items()):
            own = replace(problem, noise=noise, cases=problem.cases and problem.cases.of_metric(at))
            self.models[metric] = kinds_for(own)[0](own)
        super().start(problem)
        self.scores = {
            row: MeasuredScore(score.metric, self.models[score.metric], score.scoring)
            for row, score in enumerate(self.inquiry.scores)
            if score.metric is not None
        }
        self.listed = self.inquiry.question.listed(problem.oracle)
        self.met = np.zeros((0, problem.oracle.size), bool)
        self._arms: Mask = np.asarray(self._decisions.any(axis=0) | (not len(self._decisions)))
        self.trial, self.trials, self.proven = None, 0, None
        self.most_calls, self.left = _CALLS_A_PROOF, float(problem.budget or 0)
        self._share_delta()

    @property
    def stats(self) -> Stats:
        """The values of the first metric."""
        return self._first.stats

    @stats.setter
    def stats(self, stats: Stats) -> None:
        self._first.stats = stats

    def ask(self) -> Ints | None:
        if self.idle and self.problem.goal == "confidence" and self.stats.counts[self._arms].all():
            self._judge(*self._review(self._evidence(), 0))
        if self.certified or self.idle:
            return None
        if (pulls := self._warm_up()) is not None:
            return pulls
        evidence = self._evidence()
        if self.problem.goal == "budget":
            answer, evidence = self._review(evidence, _DRAWS)
            return self._planner().to_spend(evidence.doubts(answer, all_rivals=True), self.left)
        hopeful = replace(evidence.estimates, variances=evidence.variances)
        answer, evidence = self._review(replace(evidence, estimates=hopeful), _DRAWS)
        doubts = self._judge(answer, evidence)
        while not (self.certified or len(doubts.gaps)) and self._keep(evidence):
            answer, evidence = self._review(evidence, 0)
            doubts = self._judge(answer, evidence)
        if self.trial and not self.certified:
            held = self._judge(self.trial.answer, replace(evidence, trial=self.trial))
            self._keep(evidence)
            if not self.certified and _LET_GO * doubts.clearness <= held.clearness < np.inf:
                return self._bet(self.trial, held, evidence)
        if self.certified:
            return None
        self.trial = None
        if self._trials_level and _HOLD <= doubts.clearness < np.inf:
            self.trials += 1
            level = self._trials_level / (self.trials * (self.trials + 1))
            trial = ClaimBets.open(answer, level, *evidence.variances.shape)
            return self._bet(trial, doubts, evidence)
        return self._planner().to_prove(doubts)

    def tell(self, batch: Stats) -> None:
        batches = self._by_metric(batch)
        if trial := self.trial:
            bets = list(trial.bets)
            for row, score in self.scores.items():
                stakes = BOLDNESS * trial.stakes[row], trial.joining[row]
                bets[row] = score.bet(bets[row], batches[score.metric], *stakes)
            totals, spent = trial.totals + trial.stakes, 0 * trial.stakes
            self.trial = replace(trial, bets=tuple(bets), totals=totals, stakes=spent)
        for score in self.scores.values():
            score.add(batches[score.metric])
        self.left -= self._first.price(apart(batch)[0])
        self.absorb(batch)

    def absorb(self, history: Stats) -> None:
        for metric, values in self._by_metric(history).items():
            self.models[metric].add(values)

    def refund(self, amount: float) -> None:
        self.left += amount

    def retarget(self, tolerance: float) -> bool:
        if tolerance < self.problem.tolerance:
            self.certified, self.proven = False, None
        self.problem = replace(self.problem, tolerance=tolerance)
        return True

    def conclusions(self, trusted: Stats) -> Conclusions:
        """Return the answer and what is known. `trusted` is as `seen` for `gap_bound`."""
        intervals = self._intervals(self._by_metric(trusted))
        if not self.stats.counts[self._arms].all():
            return Conclusions(None, lambda: np.inf, lambda: self._arms, intervals)
        evidence = replace(self._evidence(), trial=self.trial)
        answer = self.proven or (self.trial.answer if self.trial else None)
        if answer is None:
            answer, evidence = copy.copy(self)._review(evidence, 0)
        difference = None
        if answer.verdict is not None:
            (first, second), sign = answer.decisions[:2], self.inquiry.scoring.sign
            value = sign * float(evidence.estimates.means[0] @ (1.0 * first - second))
            ends = value, sign * evidence.lead(first, second), -sign * evidence.lead(second, first)
            difference = value, min(ends), max(ends)

        def gap_bound() -> float:
            if self.certified:
                return max([self.problem.tolerance, *self.inquiry.tolerances.values()])
            return evidence.gap_bound(answer, self.most_calls)

        def in_doubt() -> Mask:
            return np.isin(np.arange(len(self._arms)), evidence.doubts(answer).arms)

        return Conclusions(answer, gap_bound, in_doubt, intervals, difference)

    def is_blocked(self) -> bool:
        if self.stats.lost is None or self.problem.goal == "budget" or self._warm_up() is not None:
            return False
        answer, evidence = copy.copy(self)._review(self._evidence(), 0)
        doubts, hidden = evidence.doubts(answer), np.zeros_like(evidence.variances)
        for row, score in self.scores.items():
            hidden[row] = np.abs(score.scoring.weights) * score.model.hidden()
        conceded = doubts.sums(hidden * (lasting_share(self.stats.lost) + 0.5))
        return bool((doubts.gaps + doubts.widths / 2 < conceded).any())

    def concerns(self) -> dict[str, str]:
        return {code: text for m in self.models.values() for code, text in m.concerns().items()}

    def state(self) -> dict[str, Any]:
        models = tuple((snapshot(model.stats), snapshot(model)) for model in self.models.values())
        scores = tuple(map(snapshot, self.scores.values()))
        return super().state() | {"models": models, "scores": scores}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        for model, (stats, saved) in zip(self.models.values(), state["models"], strict=True):
            restore(model, saved).stats = restore(model.stats, stats)
        for score, saved in zip(self.scores.values(), state["scores"], strict=True):
            restore(score, saved)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.models = {metric: copy.copy(model) for metric, model in self.models.items()}
        twin.scores = {row: copy.copy(score) for row, score in self.scores.items()}
        for score in twin.scores.values():
            score.model = twin.models[score.metric]
        return twin

    @property
    def _first(self) -> Model:
        """The first metric's model. All have the same counts, costs and lists of cases."""
        return next(iter(self.models.values()))

    def _by_metric(self, stats: Stats) -> dict[str, Stats]:
        """Return `joined` statistics by metric. A round with no pull may come as one for all."""
        return dict(zip(self.models, cycle(apart(stats))))

    @property
    def _decisions(self) -> Mask:
        return self.met if self.listed is None else self.listed

    def _share_delta(self) -> None:
        """Split a part of the delta that is left among the models, the scores and the trials."""
        problem, arms = self.problem, max(int(self._arms.sum()), 1)
        if self.idle:  # With no bet to make, the models' intervals get all that is left.
            for model in self.models.values():
                model.share = (1 - problem.delta_spent) / len(self.models)
            for score in self.scores.values():
                score.bets = None
            return
        certifying = problem.goal == "confidence"
        part = shares.ONLY_LEDGER if certifying and not problem.delta_spent else shares.LATER_LEDGER
        share = max((1 - shares.RADII_SHARE - problem.delta_spent) * part, 1e-250)
        self.delta_spent += share
        for model in self.models.values():
            model.share = share * shares.METRIC_INTERVALS / len(self.models)
        share *= 1 - shares.METRIC_INTERVALS
        fresh_values = all(isinstance(score.bets, ValueBets) for score in self.scores.values())
        on_trials = shares.TRIALS * share * (certifying and fresh_values)
        self._trials_level = on_trials * problem.delta
        share = (share - on_trials) / len(self.scores)

        witnesses, sizes = self.inquiry.question.witnesses(), self._decisions.sum(axis=1)
        witnessed = min(witnesses * max(sizes.max(), 1), arms) if witnesses and len(sizes) else arms
        partners = 0
        if problem.cases:
            partners = int(np.bincount(problem.cases.of_arm[self._arms], minlength=1).max()) - 1
        limited = {floor.score for floor in self.inquiry.floors}
        for row, score in self.scores.items():
            paired = max(partners, 0) * (row not in limited)
            unused = score.share_out(share * problem.delta, arms, witnessed, paired)
            score.model.share += unused / problem.delta

    def _room(self) -> Floats:
        """Return how many more values each arm that matters can give."""
        return np.where(self._arms, self._first.room(), 0.0)

    def _warm_up(self) -> Ints | None:
        """Return the pulls that must come before any answer, if there are some."""
        problem, counts = self.problem, self.stats.counts
        given = problem.cases.given[problem.cases.of_arm] if problem.cases else 0 * counts
        wanted = np.maximum(given, 1) - counts
        if problem.goal == "confidence":
            for score in self.scores.values():
                wanted = np.maximum(wanted, score.model.noise.warm_up(score.model.stats))
        elif (unseen := self._arms & (counts + given == 0)).any():
            price = float(problem.costs[unseen].sum())
            require_budget(self.left, price, "measure each arm that matters once")
            wanted = np.where(unseen, max(int(EVEN_SHARE * self.left / price), 1), wanted)
        pulls = np.clip(wanted, 0, self._room()).astype(np.int64)
        return pulls if pulls.any() else None

    def _evidence(self) -> Evidence:
        problem, counts = self.problem, np.maximum(self.stats.counts, 1)
        means = {metric: model.means for metric, model in self.models.items()}
        estimates = self.inquiry.estimates(
            problem.oracle, self._decisions, means, problem.tolerance
        )
        intervals = self._intervals({metric: model.stats for metric, model in self.models.items()})
        bounds = [ScoreBounds(row, row) for row in estimates.means]
        for row, score in self.scores.items():
            bounds[row] = score.bounds(intervals[score.metric])
        variances = self._variances() / counts * self._first.unseen
        return Evidence(estimates, self.listed is not None, variances, bounds, self._first.layout)

    def _intervals(self, seen: Mapping[str, Stats]) -> dict[str, tuple[Floats, Floats]]:
        far = np.full(self.problem.oracle.size, np.inf)
        return {
            metric: model.intervals(seen[metric]) if model.problem.noise else (-far, far)
            for metric, model in self.models.items()
        }

    def _variances(self) -> Floats:
        """Return the variance of one value, by score and arm."""
        variances = np.zeros((len(self.inquiry.scores), self.problem.oracle.size))
        for row, score in self.scores.items():
            variances[row] = score.variances()
        return variances

    def _review(self, evidence: Evidence, draws: int) -> tuple[Answer, Evidence]:
        """Return the likeliest answer, after a search for the decisions that bear on it."""
        question, means = self.inquiry.question, evidence.estimates.means
        rng = np.random.default_rng([self.problem.seed, self.stats.pulls])
        answer = None
        while True:
            estimates = replace(evidence.estimates, decisions=self._decisions)
            evidence = replace(evidence, estimates=estimates)
            earlier, answer = answer, question.answer(estimates)
            if evidence.listed or (earlier and np.array_equal(earlier.decisions, answer.decisions)):
                return answer, evidence
            evidence.look_for_rivals(answer, means, _CALLS_A_PROOF)
            for _ in range(0 if earlier else draws):
                noise = _DRAWN_ERRORS * np.sqrt(evidence.variances) * rng.normal(size=means.shape)
                ends = zip(*(each[:2] for each in evidence.bounds), strict=True)
                evidence.look_for_rivals(answer, np.clip(means + noise, *ends), _CALLS_A_SEARCH)
            self._keep(evidence, answer)

    def _keep(self, evidence: Evidence, answer: Answer | None = None) -> bool:
        """Add the decisions that were met, and say whether any is new."""
        if not evidence.met:
            return False
        met = np.array(list({row.tobytes(): row for row in evidence.met}.values()))
        evidence.met.clear()
        new = not within(met, self.met).all()
        if answer is not None:
            met = np.vstack([answer.decisions, met[~within(met, answer.decisions)]])
        most = max(_MOST_DECISIONS, len(met)) if answer is not None else None
        self.met = np.vstack([met, self.met[~within(self.met, met)]])[:most]
        return new

    def _judge(self, answer: Answer, evidence: Evidence) -> OpenRivals:
        """Return an answer's doubts, and certify it if it has none."""
        doubts = evidence.doubts(answer)
        if doubts.proven:
            most_calls = self.most_calls if self._room().any() else np.inf
            if evidence.rules_out_others(answer, most_calls):
                self.certified, self.proven = True, answer
                self.trial = evidence.trial
            elif len(evidence.met) >= most_calls / 2:
                self.most_calls *= 2
        return doubts

    def _planner(self) -> DoubtPlanner:
        pacing, listed = Pacing(self.growth, self.min_round, self.slots), self.listed is not None
        return DoubtPlanner(self._first, pacing, self._room(), self._variances(), listed)

    def _bet(self, trial: ClaimBets, doubts: OpenRivals, evidence: Evidence) -> Ints:
        """Return a round for the held answer, and fix its stakes."""
        planner = self._planner()
        pulls, stakes = planner.to_bet(doubts)
        # An arm sits out if its noise would cost more than its interval does.
        losses = stakes[:, None] * planner.variances / np.maximum(pulls, 1)
        joining = losses < np.array([each.high - each.low for each in evidence.bounds])
        self.trial = replace(trial, stakes=stakes, joining=joining)
        return pulls
