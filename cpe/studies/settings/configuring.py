"""Checking a user's arguments, alone and together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.core.objective import Objective
from cpe.learners.base import Goal
from cpe.learners.questions import answering
from cpe.noise.base import range_ends
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.studies.feedback import Feedback, feedback_for
from cpe.studies.feedback.metrics import UNNAMED
from cpe.studies.settings import metrics
from cpe.studies.settings.algorithms import choose_learner
from cpe.studies.settings.candidates import as_space
from cpe.studies.settings.checked import SETTINGS, Settings

NOISE_NEEDED = (
    "a guarantee needs noise=. Pass cpe.Bounded(low, high) if the values have a known range, "
    "cpe.Gaussian(sigma) if their spread is known, or cpe.Estimated() if neither is (the guarantee "
    "is then approximate). For the best answer with no guarantee, pass budget= alone"
)


def settings_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a function's arguments that are settings."""
    return {name: value for name, value in arguments.items() if name in SETTINGS}


def goal_of(given: Mapping[str, Any]) -> Goal:
    """Return what some settings ask for: a budget alone is a fixed budget."""
    guarantee = any(given.get(name) is not None for name in ("delta", "tolerance", "precision"))
    return "confidence" if guarantee or given.get("budget") is None else "budget"


def configure(
    space: Any, *, goal: Goal | None = None, exactly: bool = False, **given: Any
) -> Settings:
    """Check the settings that `Study` documents, and fill in their defaults.

    Args:
        space: A space, or candidates.
        goal: The goal of a stored study. By default it follows from the settings.
        exactly: Spare no effort to find the arms on which decisions differ.
        **given: The settings.
    """
    assert given.keys() <= SETTINGS.keys()
    space, candidates = as_space(space)
    if space.states_costs and given.get("minimize") is None:
        raise InputError(
            "this space's model minimises, and a study looks for the highest total by default. "
            "Pass minimize=True (--minimize) if you measure costs, or else minimize=False "
            "(--no-minimize)"
        )
    is_new = goal is None
    oracle, goal = Oracle(space), goal or goal_of(given)
    arms = oracle.arms
    checked = {
        each.attribute: each.check(given.get(name, each.default), arms)
        for name, each in SETTINGS.items()
    }
    objective = Objective.of(arms, checked["weights"], checked["offsets"], checked["minimize"])
    if checked["optimised"] is None:
        asked = checked["models"], checked["question"], checked["limits"]
        checked["optimised"] = metrics.optimised_by_default(*asked)
    feedback = checked["feedback"] = _feedback(checked, space, objective)
    checked["minimize"] = objective.minimize
    checked["learner"] = choose_learner(checked["learner"], goal, feedback.name)
    settings = Settings(
        space=space,
        candidates=candidates,
        oracle=oracle,
        goal=goal,
        objective=objective,
        **checked,
    )
    if settings.plain:
        settings = replace(settings, oracle=oracle.reduced(exactly))
    else:
        settings = replace(settings, oracle=oracle.usable())
        answering(settings.learner)
    check_inquiry(settings)
    if candidates is not None and not feedback.takes_candidates:
        raise InputError("a dict of candidates is measured one at a time; leave feedback= out")
    if is_new and settings.plain:
        _refuse_an_empty_answer(settings)
    if settings.budget is None:
        return settings
    return replace(settings, budget=settings.checked_budget(settings.budget))


def _refuse_an_empty_answer(settings: Settings) -> None:
    """Refuse a search in which the range of the values shows that to choose nothing is best."""
    oracle = settings.oracle
    if not settings.feedback.reveals_arms or not oracle.size or oracle.always.any():
        return
    ends = np.array(range_ends(settings.arm_noise, len(settings.arms)))
    with np.errstate(invalid="ignore"):
        may_gain = settings.objective.scores(ends)[:, oracle.shown] > 0
    if not may_gain.any() and oracle.contains(np.zeros(oracle.size, bool)):
        raise InputError(
            "by the range of the values no arm can improve the total, so the best decision is the "
            "one with no arm. Use a space that requires some, such as a matching with largest=True "
            "or perfect=True"
        )


def check_inquiry(settings: Settings) -> None:
    """Raise an error that says why the question cannot be answered, if it cannot."""
    if settings.precision is not None and not settings.plain:
        raise InputError(
            "precision= narrows the measured total of the one best decision, so it does not go "
            "with question=, limits= or an objective that is known. Leave it out, and use a "
            "smaller tolerance for a closer answer"
        )
    if settings.plain and not isinstance(settings.tolerances, Mapping):
        return
    if settings.question.scores() and settings.optimised is not None:
        raise InputError(f"{settings.question!r} names its own metrics; leave objective= out")
    if not (settings.plain or settings.oracle.size):
        raise InputError("the space's only decision has no arm, so there is nothing to measure")
    settings.feedback.check_question(settings.question)
    settings.inquiry.check(settings.oracle)


def require_noise(settings: Settings, message: str = NOISE_NEEDED) -> None:
    """Raise unless each metric that the answer depends on has a noise model."""
    for name in settings.deciding:
        if settings.by_metric[name].noise is None:
            whose = f"for the metric {name!r}, " if settings.feedback.metrics else ""
            raise InputError(whose + message)


def _feedback(checked: Mapping[str, Any], space: DecisionSpace, objective: Objective) -> Feedback:
    """Return the study's feedback, which holds one for each metric if they have names."""
    roles = checked["optimised"], checked["question"], checked["limits"]
    deciding = metrics.deciding(*roles)
    models, each = metrics.noises_by_metric(checked["models"], deciding), {}
    named = isinstance(checked["models"], Mapping) or list(models) != [UNNAMED]
    for name, noise in models.items():
        scoring = metrics.scoring_of(name, objective, *roles)
        try:
            each[name] = feedback_for(checked["feedback"], checked["lists"], space, noise, scoring)
        except InputError as error:
            raise InputError(f"for the metric {name!r}, {error}") if named else error from None
    first = next(iter(each.values()))
    return first.of_metrics(each, len(deciding)) if named else first
