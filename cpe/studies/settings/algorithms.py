"""Choosing the learner that a user has named, for a goal and a kind of feedback."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from operator import eq
from typing import Any

import numpy as np

from cpe.core import codec
from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.learners.base import Goal, Learner
from cpe.learners.feedback import FeedbackKind
from cpe.spaces.registry import registry
from cpe.studies.feedback import KINDS
from cpe.studies.settings.declaring import differs, must_be_equal

DEFAULT_ALGORITHMS = {"confidence": "verify", "budget": "design"}

_GOALS = {
    "confidence": "fixed confidence (delta= or tolerance=, with noise=)",
    "budget": "a fixed budget (budget= without delta= or tolerance=)",
}


def choose_learner(algorithm: Any, goal: Goal, feedback: FeedbackKind = "arm") -> Learner:
    """Return a learner for `goal` and `feedback`, from a name, a class or an instance."""
    if algorithm is None:
        algorithm = DEFAULT_ALGORITHMS[goal]
    found = registry().find("learner", algorithm) if isinstance(algorithm, str) else algorithm
    offers = [
        copy.deepcopy(offer) if isinstance(offer, Learner) else _built(offer)
        for offer in _each(found)
    ]
    name = algorithm if isinstance(algorithm, str) else learner_name(offers[-1])
    fitting = [learner for learner in offers if goal in learner.goals]
    if not fitting:
        other = "budget" if goal == "confidence" else "confidence"
        raise InputError(f"algorithm {name!r} serves {_GOALS[other]}, not {_GOALS[goal]}")
    for learner in fitting:
        if feedback in learner.feedbacks:
            return learner
    takes = " or ".join(KINDS[kind].gives for kind in fitting[0].feedbacks)
    raise InputError(
        f"algorithm {name!r} takes {takes}, not {KINDS[feedback].gives}; leave algorithm= out, "
        f"for {DEFAULT_ALGORITHMS[goal]!r}"
    )


def learner_name(learner: Learner) -> str:
    """Return the name under which a learner's class is registered, or else the class's own."""
    for name in registry().names("learner"):
        if type(learner) in _each(registry().find("learner", name)):
            return name
    return type(learner).__name__


def store(learner: Learner, _: Arms) -> dict[str, Any]:
    """Return a learner's name, a goal that tells it from others of that name, and its options."""
    options = codec.if_plain(learner.options())
    return {"name": learner_name(learner), "goal": learner.goals[0], "options": options}


def restore(stored: Mapping[str, Any], _: Arms) -> Learner:
    """Return the learner that `store` was given."""
    name, options = stored["name"], stored["options"]
    if options is None or name not in registry().names("learner"):
        raise InputError(f"this study's learner is your own {name}; pass it as algorithm=")
    learner = choose_learner(name, stored["goal"])
    # An option that a later release has dropped must not lock the measurements away.
    known = learner.options()
    return type(learner)(**{key: value for key, value in options.items() if key in known})


def agree(name: str, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Raise if two stored learners differ in name, or in an option that both have."""
    must_be_equal(name, stored["name"], given["name"])
    ours, theirs = stored["options"] or {}, given["options"] or {}
    for key in ours.keys() & theirs.keys():
        same = np.array_equal if isinstance(ours[key], np.ndarray) else eq
        if not same(ours[key], theirs[key]):
            raise differs(f"the learner's {key}", ours[key], theirs[key])


def _each(found: Any) -> tuple[Any, ...]:
    return found if isinstance(found, tuple) and found else (found,)


def _built(factory: Any) -> Learner:
    try:
        learner = factory()
    except TypeError as error:
        learner = error
    if not isinstance(learner, Learner):
        cause = f" ({learner})" if callable(factory) and isinstance(learner, TypeError) else ""
        raise InputError(
            f"algorithm must be one of {', '.join(registry().names('learner'))}, or a cpe.Learner; "
            f"got {factory!r}{cause}"
        )
    return learner
