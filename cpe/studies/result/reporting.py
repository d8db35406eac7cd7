"""Turning an engine's state into a `Result`, in the user's labels and units."""

from __future__ import annotations

import copy
import math
from typing import Any, Literal

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.labels import ByArm, Decision
from cpe.deadlines import OutOfTimeError
from cpe.learners.verify import Verify
from cpe.spaces.derived import lead
from cpe.studies.engine.adapter import Adapter, Idle, gap_bound
from cpe.studies.engine.concerns import remarks
from cpe.studies.engine.engine import Engine
from cpe.studies.feedback.estimates import Standing
from cpe.studies.result.assumptions import assumptions
from cpe.studies.result.findings import Points, Status
from cpe.studies.result.intervals import Intervals, around
from cpe.studies.result.outlook import outlook
from cpe.studies.result.result import Result
from cpe.studies.result.runner_up import RunnerUp, nearest_other
from cpe.studies.settings import Settings, learner_name

_CUT_SHORT = (
    "The time ran out during a solve, so this result says less than the values allow. "
    "study.result() takes the time that it needs."
)


def report(engine: Engine, study: Any, concerns: dict[str, str]) -> Result:
    """Describe an engine. If a round is due, or a deadline cuts a solve, say what is known."""
    settings, feedback, now = engine.settings, engine.feedback, _Report(engine)
    totals, decision = now.totals, now.decision
    status: Status = "certified" if now.certified else "budget_spent"
    if engine.due or not engine.done:
        status = "running"
    stopped = status == "budget_spent" and settings.goal == "confidence" and study is not None
    means, value = now.estimates.means(), now.value(decision)
    ends = None if settings.noise is None else now.estimates.arm_intervals()
    ahead = outlook(engine, totals, now.forecast)
    approximations = _approximations(settings)
    notes = (*now.learner.notes(), *remarks(engine, totals.every), *concerns.values())
    return Result(
        space=settings.space,
        best=None if decision is None else now.labels(decision),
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
        tolerance=settings.tolerance,
        minimize=settings.minimize,
        study=study,
        _find_doubts=now.doubts,
        _find_trace=now.points,
        concerns=tuple(concerns),
        feedback=feedback.argument,
        scope=feedback.scope,
        repeatable=totals.repeatable,
        table_size=int(feedback.table_size) if feedback.table_size < math.inf else None,
        interval=None if ends is None else now.interval(ends, value),
        intervals=None if ends is None else Intervals(settings.arms, around(ends, means)),
        forecast_range=ahead.range,
        advised_budget=ahead.budget if stopped else None,
        approximations=approximations,
        assumptions=assumptions(settings),
        exhausted=stopped and engine.finished,
        _find_runner_up=now.runner_up,
    )


class _Report:
    """A learner and its values as they are now, so that the lazy parts can be computed later.

    Attributes:
        estimates: The means and intervals. Its learner is None if no bound can be had.
        decision: The answer, over the arms that the learner sees.
        cut_short: Whether a deadline cut a solve.
    """

    def __init__(self, engine: Engine) -> None:
        self.settings = settings = engine.settings
        self.totals, self.earlier = engine.totals(), engine.trace.points
        self.certified = engine.answer is not None
        self.decision = None if engine.answer is None else engine.answer[settings.oracle.shown]
        self.gap_bound = None if settings.noise is None else math.inf
        self.forecast: int | None = None
        self.cut_short = False
        try:
            adapter = engine.adapter or engine.stand_in()
        except OutOfTimeError:
            adapter, self.cut_short = Adapter(settings, Idle(), None, 0.0), True
        self.seen, self.trusted = map(adapter.view, (self.totals.every, self.totals.trusted))
        self.learner = copy.copy(adapter.learner)
        standing = Standing(
            oracle=settings.oracle,
            objective=settings.objective,
            noise=engine.feedback.range.noise,
            centred=settings.losses.centred,
            delta=settings.delta,
            totals=self.totals,
            planned=engine.open_round.plan.counts,
            learner=None if self.cut_short or not settings.oracle.size else self.learner,
            idle=isinstance(self.learner, Idle),
            seen=self.seen,
            trusted=self.trusted,
        )
        self.estimates = engine.feedback.estimates(standing)
        try:
            self._solve(asks=engine.adapter is not None and not engine.finished)
        except OutOfTimeError:
            self.cut_short = True
            if self.decision is None and isinstance(self.learner, Verify):
                leader = self.learner.rivals.leader
                self.decision = leader if leader.any() else None
        if engine.checking and self.gap_bound is not None:
            self.gap_bound, self.forecast = math.inf, None
        if self.certified and self.gap_bound is not None:
            self.gap_bound = min(self.gap_bound, settings.tolerance)

    def labels(self, decision: Mask) -> Decision:
        return self.settings.arms.labels(self.settings.oracle.whole(decision))

    def value(self, decision: Mask | None) -> float | None:
        return None if decision is None else self.estimates.value(decision)

    def interval(self, ends: Floats, value: float | None) -> tuple[float, float] | None:
        """Return ends for the answer's true value, given those of the arms' means."""
        if self.decision is None:
            return None
        low, high = self.estimates.value_interval(self.decision, ends)
        return (low, high) if value is None else (min(low, value), max(high, value))

    def doubts(self) -> Decision | None:
        arms = self.settings.oracle.arms
        if self.certified or self.gap_bound is None:
            return frozenset() if self.certified else None
        if self.decision is None or self.estimates.learner is None:
            return frozenset(arms)
        return arms.labels(self.estimates.learner.in_doubt(self.decision, self.trusted))

    def points(self) -> Points:
        pulls = self.totals.pulls
        before = [point for point in self.earlier if point[0] < pulls]
        last = [] if self.gap_bound is None else [(pulls, self.gap_bound)]
        return tuple(point for point in before + last if math.isfinite(point[1]))

    def runner_up(self) -> RunnerUp | None:
        oracle, decision, seen = self.settings.oracle, self.decision, self.seen
        if decision is None or not oracle.size or self.cut_short:
            return None
        weights = self.learner.estimates(seen)
        rival, exact = nearest_other(oracle, weights, decision)
        if rival is None or not self.estimates.can_compare(decision, rival):
            return None
        return RunnerUp(
            decision=self.labels(rival),
            removed=oracle.arms.labels(decision & ~rival),
            added=oracle.arms.labels(rival & ~decision),
            gap=lead(weights, decision, rival),
            value=self.value(rival),
            exact=exact,
        )

    def _solve(self, asks: bool) -> None:
        """Find what may need the oracle: the answer, its gap bound and the forecast."""
        settings, learner, counts = self.settings, self.learner, self.seen.counts
        if not settings.oracle.size:
            self.decision, self.gap_bound = np.zeros(0, bool), 0.0
            return
        if self.decision is None and settings.feedback.can_answer(counts):
            best = learner.best(self.seen)
            self.decision = best if self.estimates.supports(best) else None
        if self.decision is not None and settings.noise is not None and self.estimates.learner:
            self.gap_bound = gap_bound(learner, self.decision, self.trusted)
        if asks and not self.certified:
            self.forecast = learner.forecast()


def _approximations(settings: Settings) -> tuple[Literal["noise", "learner"], ...]:
    if not settings.oracle.size:
        return ()
    estimated = settings.noise is not None and settings.noise.approximate
    noise: tuple[Literal["noise"], ...] = ("noise",) if estimated else ()
    return (*noise, "learner") if settings.learner.approximate else noise
