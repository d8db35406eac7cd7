"""Turning an engine's state into a `Result`, in the user's labels and units."""

from __future__ import annotations

import copy
import math
from typing import Any, Literal

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.labels import ByArm, Decision
from cpe.deadlines import OutOfTimeError
from cpe.learners.questions import Conclusions
from cpe.learners.verify import Verify
from cpe.questions import Answer
from cpe.spaces.derived import lead
from cpe.studies.engine.adapter import Adapter, Idle, answer_of
from cpe.studies.engine.concerns import metric_concerns, remarks
from cpe.studies.engine.engine import Engine
from cpe.studies.feedback.estimates import ArmEstimates
from cpe.studies.result.assumptions import assumptions, statistic
from cpe.studies.result.findings import Points, Status
from cpe.studies.result.metrics import Intervals, Metric, Total
from cpe.studies.result.outlook import outlook
from cpe.studies.result.result import Result
from cpe.studies.result.runner_up import RunnerUp, nearest_other
from cpe.studies.settings import Settings, learner_name

_CUT_SHORT = (
    "The time ran out during a solve, so this result says less than the values allow. "
    "study.result() takes the time that it needs."
)
_NO_INTERVALS = (
    "The values of {} contradict an assumption ({}), so that metric has no intervals. The answer "
    "does not rest on it."
)


def report(
    engine: Engine, study: Any, concerns: dict[str, str], capped: dict[str, float]
) -> Result:
    """Describe an engine. If a round is due, or a deadline cuts a solve, say what is known."""
    settings, feedback, now = engine.settings, engine.feedback, _Report(engine)
    totals, decision = now.totals, now.decision
    means, ends = now.by_arm(next(iter(settings.by_metric)), now.estimates)
    best, answer = None if decision is None else now.labels(decision), now.answer
    each_total = now.answer_totals(answer, ends) if answer else None
    value, interval = each_total[best] if each_total and best is not None else Total()
    precise = interval is None or interval[1] - interval[0] <= 2 * (settings.precision or math.inf)
    status: Status = "certified" if engine.answer is not None and precise else "budget_spent"
    if engine.due or not engine.done:
        status = "running"
    stopped = status == "budget_spent" and settings.goal == "confidence" and study is not None
    ahead = outlook(engine, totals, now.forecast)
    approximations = _approximations(settings)
    bounded = now.gap_bound is not None and now.gap_bound < math.inf
    metrics = _metrics(engine, now, best, [*(each_total or ())] if bounded else [])
    notes = (
        *now.learner.notes(),
        *remarks(engine, totals.every, capped),
        *now.notes,
        *concerns.values(),
    )
    return Result(
        space=settings.space,
        best=best,
        value=value,
        status=status,
        gap_bound=now.gap_bound,
        pulls=totals.pulls,
        imported=totals.imported,
        lost=engine.log.lost,
        failures=settings.failures,
        spent=totals.spent if settings.priced else totals.pulls,
        budget=engine.budget,
        counts=ByArm(settings.arms, totals.every.counts),
        means=ByArm(settings.arms, means),
        rounds=engine.rounds + (engine.asked and engine.open_round.told > 0),
        oracle_calls=engine.oracle_calls,
        forecast=ahead.pulls,
        approximate=bool(approximations),
        notes=(*notes, _CUT_SHORT) if now.cut_short else notes,
        algorithm=learner_name(settings.learner),
        goal=settings.goal,
        delta=settings.delta,
        tolerance=settings.tolerances,
        precision=settings.precision,
        minimize=settings.minimize,
        study=study,
        _find_doubts=now.doubts,
        _find_trace=now.points,
        concerns=tuple(concerns),
        feedback=feedback.argument,
        scope=feedback.scope,
        repeatable=totals.repeatable,
        table_size=int(feedback.table_size) if feedback.table_size < math.inf else None,
        interval=interval,
        intervals=_intervals(settings, means, ends),
        forecast_range=ahead.range,
        advised_budget=ahead.budget if stopped else None,
        approximations=approximations,
        assumptions=assumptions(settings, engine.log.lost),
        statistic=statistic(settings),
        _unchecked=stopped and bounded and engine.plan_check(certified=True).size > 0,
        exhausted=stopped and engine.finished,
        question=settings.question,
        answer=answer and settings.question.labelled(answer, settings.arms),
        totals=each_total,
        difference=now.difference,
        objective=settings.optimised or None if isinstance(settings.optimised, str) else None,
        metrics=metrics,
        plain=settings.plain,
        _claimed=now.found.answer if now.found else None,
        capped_share=next(iter(capped.values())),
        _find_runner_up=now.runner_up,
    )


def _metrics(
    engine: Engine, now: _Report, best: Decision | None, proven: list[Decision]
) -> dict[str, Metric]:
    """Describe each named metric. One that no learner sees gets intervals that need none."""
    settings, estimates = engine.settings, now.estimates
    found: dict[str, Metric] = {}
    for name in settings.feedback.metrics:
        own, (log, open_round) = settings.by_metric[name], engine.logs[name]
        if found:
            standing, totals = now.estimates.standing, log.totals(open_round)
            standing = standing._replace(
                noise=own.arm_noise, totals=totals, learner=None, log=log, open_round=open_round
            )
            estimates = own.feedback.estimates(standing)
        means, ends = now.by_arm(name, estimates)
        if name not in settings.deciding and (codes := metric_concerns(engine, name)):
            ends = None
            now.notes.append(_NO_INTERVALS.format(name, ", ".join(codes)))
        intervals = _intervals(settings, means, ends)
        weights, limit = settings.objective.weights, settings.limits.get(name)
        found[name] = Metric(ByArm(settings.arms, means), intervals, limit, weights, best, proven)
    return found


def _intervals(settings: Settings, means: Floats, ends: Floats | None) -> Intervals | None:
    """Widen intervals to hold their estimates, which also count values that no bound may use."""
    if ends is None:
        return None
    low, high = np.fmin(ends[:, 0], means), np.fmax(ends[:, 1], means)
    return Intervals(settings.arms, np.column_stack([low, high]))


class _Report:
    """A learner and its values as they are now, so that the lazy parts can be computed later.

    Attributes:
        estimates: The means and intervals. Its learner is None if no bound can be had.
        answer: The answer, over all arms.
        decision: Its best decision, over the arms that the learner sees.
        difference: That behind a verdict.
        found: What the learner concludes, unless a deadline came first.
        cut_short: Whether a deadline cut a solve.
    """

    def __init__(self, engine: Engine) -> None:
        self.settings = settings = engine.settings
        self.earlier = engine.trace.points
        self.certified = engine.answer is not None or engine.only_imprecise
        self.answer = engine.answer
        self.found: Conclusions | None = None
        self.difference: Total | None = None
        self.gap_bound = None if settings.noise is None else math.inf
        self.forecast: int | None = None
        self.cut_short = False
        self.notes: list[str] = []
        try:
            adapter = engine.adapter or engine.stand_in()
        except OutOfTimeError:
            adapter, self.cut_short = Adapter(settings, Idle(), None, 0.0), True
        self.estimates = engine.estimates(adapter, bounds=not self.cut_short)
        standing = self.estimates.standing
        self.totals, self.seen = standing.totals, standing.seen
        adapter = copy.copy(adapter)
        self.learner = adapter.learner = standing.learner or copy.copy(adapter.learner)
        try:
            self._conclude(adapter)
            if engine.adapter and not (engine.finished or self.certified):
                self.forecast = self.learner.forecast()
        except OutOfTimeError:
            self.cut_short = True
            if self.decision is None and isinstance(self.learner, Verify):
                leader = self.learner.rivals.leader
                self._answer_with(Answer(leader[None], ()) if leader.any() else None)
        if engine.checking and not self.certified and self.gap_bound is not None:
            self.gap_bound, self.forecast = math.inf, None
        if self.certified and self.gap_bound is not None:
            self.gap_bound = min(self.gap_bound, max(map(settings.tolerance_of, settings.deciding)))

    @property
    def decision(self) -> Mask | None:
        if self.answer is None or not len(self.answer.decisions):
            return None
        best: Mask = self.answer.decisions[int(self.answer.verdict is False)]
        return best[self.settings.oracle.shown]

    def labels(self, decision: Mask) -> Decision:
        return self.settings.arms.labels(self.settings.oracle.whole(decision))

    def by_arm(self, metric: str, estimates: ArmEstimates) -> tuple[Floats, Floats | None]:
        """Return each arm's mean of a metric, and its ends if there is a noise model."""
        if self.settings.by_metric[metric].noise is None:
            return estimates.means(), None
        ends = estimates.arm_intervals()
        if self.found and metric in self.found.intervals:
            ends[self.settings.oracle.shown] = np.column_stack(self.found.intervals[metric])
        return estimates.means(), ends

    def total(self, decision: Mask, ends: Floats | None) -> Total:
        """Return a decision's value and its interval, given the ends of the arms' means."""
        settings, estimates = self.settings, self.estimates
        if settings.plain:  # Its interval has a delta of its own.
            interval = None if ends is None else estimates.total_interval(decision)
            return Total(estimates.value(decision), interval)
        means, inquiry = estimates.means()[settings.oracle.shown], settings.inquiry
        known = np.array([means, means]) if ends is None else ends[settings.oracle.shown].T
        value, low, high = inquiry.total(decision, means, known)
        bounded = ends is not None or inquiry.scores[0].metric is None
        return Total() if math.isnan(value) else Total(value, (low, high) if bounded else None)

    def answer_totals(self, answer: Answer, ends: Floats | None) -> dict[Decision, Total]:
        rows = answer.decisions[:, self.settings.oracle.shown]
        return {self.labels(row): self.total(row, ends) for row in rows}

    def doubts(self) -> Decision | None:
        arms = self.settings.oracle.arms
        if self.certified or self.gap_bound is None:
            return frozenset() if self.certified else None
        return arms.labels(self.found.in_doubt()) if self.found else frozenset(arms)

    def points(self) -> Points:
        pulls = self.totals.pulls
        before = [point for point in self.earlier if point[0] < pulls]
        last = [] if self.gap_bound is None else [(pulls, self.gap_bound)]
        return tuple(point for point in before + last if math.isfinite(point[1]))

    def runner_up(self) -> RunnerUp | None:
        oracle, decision, seen = self.settings.oracle, self.decision, self.seen
        if decision is None or not (oracle.size and self.settings.plain) or self.cut_short:
            return None
        weights = self.learner.estimates(seen)
        rival, exact = nearest_other(oracle, weights, decision)
        if rival is None or not self.estimates.can_compare(decision, rival):
            return None
        return RunnerUp(
            decision=self.labels(rival),
            removed=oracle.arms.labels(decision & ~rival),
            added=oracle.arms.labels(rival & ~decision),
            gap=(gap := lead(weights, decision, rival)),
            interval=self._gap_interval(decision, rival, gap),
            value=self.estimates.value(rival),
            exact=exact,
        )

    def _gap_interval(self, decision: Mask, rival: Mask, gap: float) -> tuple[float, float] | None:
        if self.gap_bound is None:
            return None
        low, high = self.estimates.lead_interval(decision, rival)
        return min(max(low, 0.0 - self.gap_bound), gap), max(high, gap)

    def _answer_with(self, answer: Answer | None) -> None:
        """Take an answer over the arms that the learner sees."""
        if answer is not None:
            rows = map(self.settings.oracle.whole, answer.decisions)
            self.answer = answer_of(rows, len(self.settings.arms), answer.verdict)

    def _conclude(self, adapter: Adapter) -> None:
        """Find the answer and its gap bound, which may need the oracle."""
        if not self.settings.oracle.size:
            self._answer_with(Answer(np.zeros((1, 0), bool), ()))
            self.gap_bound = 0.0
            return
        certified = self.answer is not None
        found = adapter.conclusions(self.totals.every, self.totals.trusted, self.decision)
        if self.answer is None and found.answer:
            if not all(map(self.estimates.supports, found.answer.decisions)):
                return
            self._answer_with(found.answer)
        if self.cut_short:
            return
        self.found = found
        if found.difference:
            value, low, high = found.difference
            self.difference = Total(value, (low, high) if self.settings.noise else None)
        # A question's learner may have moved on from an answer that a bound has certified.
        if self.gap_bound is not None and (self.settings.plain or not certified):
            self.gap_bound = found.gap_bound()


def _approximations(settings: Settings) -> tuple[Literal["noise", "learner"], ...]:
    if not settings.oracle.size:
        return ()
    models = (settings.by_metric[name].noise for name in settings.deciding)
    estimated = any(model and model.approximate for model in models)
    noise: tuple[Literal["noise"], ...] = ("noise",) if estimated else ()
    return (*noise, "learner") if settings.learner.approximate else noise
