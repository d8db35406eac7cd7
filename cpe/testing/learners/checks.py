"""A check for the authors of learners: one call that says what is wrong."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any, get_args

from cpe.core.arguments import checked_count, checked_seed
from cpe.core.errors import InputError
from cpe.learners.base import Goal, Learner
from cpe.learners.feedback import FeedbackKind
from cpe.spaces.registry import registry
from cpe.testing.learners.runs import RefusedError, Run
from cpe.testing.learners.worlds import World, easy_worlds, near_tie
from cpe.testing.probe import CheckError

_TIE_DELTA = 0.05
_TIE_ROUNDS = 100
_TIE_PULLS = 5_000
_FALSE_ALARM = 1e-6  # the most chance that the near tie fails a learner that keeps to delta


def check_learner(learner: Any, *, runs: int = 100, seed: int = 0) -> None:
    """Run a learner on small problems, and raise at the first fault.

    It is tried for each of its `goals` and `feedbacks`. It must ask for valid rounds, keep to a
    budget, end with the right answer, report bounds that hold, take history, repeat itself from
    the same seed, and go on unchanged from its `state()`. Unless it is `approximate`, it must
    not certify the worse of two nearly tied arms more often than delta allows. Its `start` may
    refuse some of the problems, with `cpe.InputError`. Passing is evidence, not proof.

    Args:
        learner: A `Learner`, its class, or a registered name.
        runs: How often to run the near tie. More runs find a smaller excess of errors.
        seed: The seed of the measurements.

    Raises:
        CheckError: What is wrong, and on which problem.

    Examples:
        >>> check_learner("csar")
    """
    runs = checked_count("runs", runs, 1)
    seed = checked_seed(seed) or 0
    found = registry().find("learner", learner) if isinstance(learner, str) else learner
    for offer in found if isinstance(found, tuple) and found else [found]:
        template = _built(offer)
        _declarations(template)
        for goal, feedback in product(template.goals, template.feedbacks):
            _solves_some(template, easy_worlds(goal, feedback, seed))
            if goal == "confidence":
                with suppress(RefusedError):
                    _tightens(template, near_tie(feedback, seed))
                    if not template.approximate:
                        _keeps_to_delta(template, feedback, range(seed, seed + runs))


def _built(offer: Any) -> Learner:
    try:
        learner = offer() if callable(offer) else offer
    except TypeError as error:
        raise CheckError(f"{offer!r} cannot be built without arguments: {error}") from error
    if not isinstance(learner, Learner):
        raise InputError(f"learner must be a cpe.Learner, its class or its name; got {offer!r}")
    return learner


def _declarations(learner: Learner) -> None:
    name = type(learner).__name__
    for attribute, known in (("goals", get_args(Goal)), ("feedbacks", get_args(FeedbackKind))):
        given = getattr(learner, attribute)
        if not (isinstance(given, tuple | list) and given and all(one in known for one in given)):
            raise CheckError(f"{name}.{attribute} is {given!r}, not a tuple of some of {known}")
    options = learner.options()
    for option in inspect.signature(type(learner)).parameters.values():
        named = option.kind not in (option.VAR_POSITIONAL, option.VAR_KEYWORD)
        if named and option.name not in options:
            raise CheckError(f"{name}.__init__ must keep {option.name} as self.{option.name}")
    try:
        copy.deepcopy(learner)
    except Exception as error:
        raise CheckError(f"{name} cannot be copied, as each study does: {error}") from error


def _solves_some(learner: Learner, worlds: list[World]) -> None:
    refusals = []
    for world in worlds:
        try:
            _solves(learner, world)
        except RefusedError as refusal:
            refusals.append(f"{world.title}: {refusal}")
    if len(refusals) == len(worlds):
        raise CheckError(f"{type(learner).__name__}.start refused every problem, as {refusals[0]}")


def _solves(learner: Learner, world: World) -> None:
    plain = Run(learner, world)
    plain.finish()
    if not _repeats(plain, learner, Run.report, Run.reopen):
        if not _repeats(plain, learner):
            raise plain.fault("ask", "does not repeat itself; draw randomness from problem.seed")
        if not _repeats(plain, learner, Run.report):
            raise plain.fault("ask", "changes when a result is read, which must change nothing")
        raise plain.fault("restore", "does not go on as before; state() must hold all it needs")
    if world.has_history:
        informed = Run(learner, world.changed("with history"))
        informed.absorb_history()
        informed.finish()


def _repeats(plain: Run, learner: Learner, *steps: Callable[[Run], None]) -> bool:
    """Whether a rerun is like `plain`, with `steps` after round 0, 1, 2, 4... and the last."""

    def after_ask(run: Run) -> None:
        if len(run.rounds).bit_count() <= 1 or len(run.rounds) == len(plain.rounds):
            for step in steps:
                step(run)

    again = Run(learner, plain.world)
    ended = again.play(after_ask, most_rounds=len(plain.rounds) + 1)
    return ended and again.rounds == plain.rounds and bool((again.best() == plain.best()).all())


def _tightens(learner: Learner, tie: World) -> None:
    """A learner that takes a smaller tolerance must not keep the certificate of a larger one."""
    run = Run(learner, tie.changed("with a falling tolerance", tolerance=1.0))
    run.finish()
    if not run.retarget(0.1):
        return
    run.finish()
    if run.retarget(0.0) and run.play(most_rounds=len(run.rounds) + 1) and run.learner.certified:
        raise run.fault("retarget", "returned True, but kept the certificate of the old tolerance")


def _keeps_to_delta(learner: Learner, feedback: FeedbackKind, seeds: range) -> None:
    from scipy.special import bdtrc

    wrong = 0
    for seed in seeds:
        tie = near_tie(feedback, seed).changed(f"delta = {_TIE_DELTA}", delta=_TIE_DELTA)
        run = Run(learner, tie)
        ended = run.play(most_rounds=_TIE_ROUNDS, most_pulls=_TIE_PULLS)
        wrong += ended and run.learner.certified and run.wrong()
    if wrong and bdtrc(wrong - 1, len(seeds), _TIE_DELTA) < _FALSE_ALARM:
        raise run.fault(
            "ask",
            f"certified the worse arm in {wrong} of {len(seeds)} runs. Stop by a rule that holds "
            "at all times, such as gap_bound, or set approximate = True",
        )
