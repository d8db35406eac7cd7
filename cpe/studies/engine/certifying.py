"""Giving a certificate, and all that can hold one back: checks, `precision` and other values."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import ROUNDING, Ints
from cpe.questions import Answer
from cpe.spaces.crosscheck import cross_check
from cpe.spaces.derived import lead
from cpe.studies.engine.adapter import Adapter, answer_of
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rounds import RoundPlan


def certify_by_bound(engine: Engine) -> None:
    """Certify the answer if its gap bound, which holds at all times, is small enough."""
    if engine.settings.goal != "confidence":
        return
    best, bound = current_bound(engine)
    if best is None or bound is None or not bound <= engine.settings.tolerance:
        return
    informed = engine.stand_in()  # The running learner may not have been told all the values.
    if is_overtaken(engine, informed, best) or engine.plan_check(certified=True).size:
        return
    if not _narrowing(engine, engine.adapter or informed, best).any():
        certify(engine, best)


def certify(engine: Engine, answer: Answer) -> None:
    """Check the space's shortcuts, and take the answer. Every certificate ends here."""
    settings, oracle = engine.settings, engine.settings.oracle
    means = settings.objective.scores(engine.totals().every.means)[oracle.shown]
    for best in answer.decisions[:1]:
        cross_check(oracle, means, best)
    engine.answer = answer_of(
        map(oracle.whole, answer.decisions), len(oracle.shown), answer.verdict
    )


def current_bound(engine: Engine) -> tuple[Answer | None, float | None]:
    """Return the learner's answer as things stand, and its gap bound, if there are any."""
    if engine.settings.noise is None or not engine.settings.oracle.size:
        return None, None
    return (engine.adapter or engine.stand_in()).bound(engine.totals().trusted)


def plan_ending(engine: Engine, adapter: Adapter, answer: Answer | None) -> RoundPlan:
    """Return the pulls that must come before the end: the checks', and then `precision`'s."""
    plan = engine.plan_check(certified=answer is not None)
    if plan.size or answer is None or not (pulls := _narrowing(engine, adapter, answer)).any():
        return plan
    return engine.logs.plan_more(engine.settings.oracle.whole(answer.decisions[0]), pulls)


def is_overtaken(engine: Engine, adapter: Adapter, answer: Answer) -> bool:
    """Whether the estimates contradict an answer, over the shown arms, by more than the tolerance.

    They include history that no learner has been served. Arms that share cases must also
    contradict it on the cases that they all have.
    """
    settings, totals = engine.settings, engine.totals()
    oracle, trusted = settings.oracle, totals.trusted
    if not (oracle.size and settings.feedback.can_answer(trusted.counts[oracle.shown])):
        return False
    if not settings.plain:
        return bool(totals.imported) and _is_wrong(engine, answer)
    scores, best = adapter.learner.estimates(adapter.view(trusted)), answer.decisions[0]
    rival = oracle.good_leader(scores)
    allowed = settings.tolerance + ROUNDING * np.abs(scores[rival != best]).sum()
    if lead(scores, rival, best) <= allowed:
        return False
    paired = engine.log.paired(oracle.whole(rival) != oracle.whole(best), trusted)
    return bool(lead(adapter.learner.estimates(adapter.view(paired)), rival, best) > allowed)


def _is_wrong(engine: Engine, answer: Answer) -> bool:
    """Judge the answer to any other question as if the estimates were the true means."""
    settings, oracle, plain, paired = engine.settings, engine.settings.oracle, {}, {}
    for metric in settings.deciding:
        log, open_round = engine.logs[metric]
        trusted = log.totals(open_round).trusted
        plain[metric] = trusted.means[oracle.shown]
        paired[metric] = log.paired(oracle.shown, trusted).means[oracle.shown]
    is_right = settings.inquiry.is_right
    return not any(is_right(oracle, answer, means, settings.tolerance) for means in (plain, paired))


def _narrowing(engine: Engine, adapter: Adapter, answer: Answer) -> Ints:
    """Return the pulls of each arm that `precision` wants next."""
    settings = engine.settings
    alarms = engine.log.alarms(engine.open_round).values() if settings.precision else ()
    if settings.precision is None or any(arms[settings.oracle.shown].any() for arms in alarms):
        return np.zeros(len(settings.arms), np.int64)
    estimates = engine.estimates(adapter)
    return estimates.narrowing(answer.decisions[0], settings.precision, settings.costs)
