"""Checking an answer against all the values, with the history that no learner has been served."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import ROUNDING
from cpe.questions import Answer
from cpe.spaces.derived import lead
from cpe.studies.engine.adapter import Adapter
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.logs import MetricLogs
from cpe.studies.settings import Settings


def is_overtaken(engine: Engine, answer: Answer, adapter: Adapter | None = None) -> bool:
    """Whether the estimates contradict an answer, over the shown arms, by more than the tolerance.

    Arms that share cases must also do so on the cases that they all have.
    """
    settings, logs, adapter = engine.settings, engine.logs, adapter or engine.stand_in()
    oracle, trusted = settings.oracle, logs.totals().trusted
    if not (oracle.size and settings.feedback.can_answer(trusted.counts[oracle.shown])):
        return False
    if not settings.plain:
        return bool(logs.totals().imported) and _is_wrong(answer, settings, logs)
    scores, best = adapter.learner.estimates(adapter.view(trusted)), answer.decisions[0]
    rival = oracle.good_leader(scores)
    allowed = settings.tolerance + ROUNDING * np.abs(scores[rival != best]).sum()
    if lead(scores, rival, best) <= allowed:
        return False
    paired = logs.each[0].paired(oracle.whole(rival) != oracle.whole(best), trusted)
    return bool(lead(adapter.learner.estimates(adapter.view(paired)), rival, best) > allowed)


def _is_wrong(answer: Answer, settings: Settings, logs: MetricLogs) -> bool:
    """Judge the answer to any other question as if the estimates were the true means."""
    oracle, plain, paired = settings.oracle, {}, {}
    for metric in settings.deciding:
        log, open_round = logs[metric]
        trusted = log.totals(open_round).trusted
        plain[metric] = trusted.means[oracle.shown]
        paired[metric] = log.paired(oracle.shown, trusted).means[oracle.shown]
    is_right = settings.inquiry.is_right
    return not any(is_right(oracle, answer, means, settings.tolerance) for means in (plain, paired))
