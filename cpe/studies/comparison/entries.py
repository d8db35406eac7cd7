"""The rows that a comparison will have: each problem, learner and setting, checked in advance."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from cpe.core.errors import Error, InputError
from cpe.core.labels import name_some
from cpe.data.sources import Simulator, Source
from cpe.learners.base import Learner
from cpe.noise import Gaussian
from cpe.problems import Instance
from cpe.spaces.base import DecisionSpace
from cpe.studies.comparison.report import SWEPT
from cpe.studies.comparison.truth import Truth
from cpe.studies.feedback import cases_of
from cpe.studies.settings import SETTINGS, Settings, choose_learner, configure, learner_name
from cpe.studies.study import Study

_SETTINGS = [
    name
    for name, each in SETTINGS.items()
    if each.scope != "study" and name not in ("algorithm", "seed")
]


@dataclass(frozen=True, eq=False)
class Entry:
    """What one row of a comparison runs.

    Attributes:
        space: The space, with `source` and `arguments` for `cpe.explore`.
        names: The attributes that the row and its trials share.
        settings: The arguments, checked.
        truth: What judges the answers.
    """

    space: Any
    source: Any
    arguments: dict[str, Any]
    names: dict[str, Any]
    settings: Settings
    truth: Truth


def plan(problems: Any, source: Any, algorithms: Any, settings: dict[str, Any]) -> list[Entry]:
    """Return the entries for `compare`'s arguments, and raise now what every run of one would."""
    several = _holds_problems(problems) or (isinstance(problems, Mapping) and algorithms is None)
    if several and not isinstance(problems, Mapping):
        raise InputError("give several problems as a mapping by name, as in {'small': problem}")
    if algorithms is None and (several or isinstance(problems, Instance)):
        source, algorithms = None, source
    if algorithms is None:
        raise InputError("give the algorithms to compare, as in ['verify', 'clucb']")
    algorithms, settings = _reusable(algorithms), {k: _reusable(v) for k, v in settings.items()}
    if not several:
        return list(_entries(None, algorithms, _arguments({"space": problems}, source, settings)))
    named = {str(name): problem for name, problem in problems.items()}
    if not named or len(named) < len(problems):
        raise InputError(f"give problems with distinct names; got {list(problems)!r}")
    entries: list[Entry] = []
    for name, problem in named.items():
        try:
            entries += _entries(name, algorithms, _arguments(problem, source, settings))
        except Error as error:
            error.args = (f"problem {name!r}: {error}",)
            raise
    return entries


def _holds_problems(given: Any) -> bool:
    """Whether the first argument is a collection of problems, and not one space or candidates."""
    if not isinstance(given, Mapping | list | tuple):
        return False
    return not given or any(
        isinstance(each, DecisionSpace | Instance)
        or (isinstance(each, Mapping) and "space" in each)
        for each in (given.values() if isinstance(given, Mapping) else given)
    )


def _reusable(argument: Any) -> Any:
    """Return an argument in a form that every problem and run can read again."""
    return list(argument) if isinstance(argument, Iterator) else argument


def _arguments(problem: Any, source: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Return one problem's space, source and settings."""
    own = dict(problem) if isinstance(problem, Mapping) else {"space": problem}
    arguments = {"space": None, "source": source, **settings, **own}
    if isinstance(instance := arguments["space"], Instance):
        if arguments.setdefault("minimize", instance.minimize) != instance.minimize:
            raise InputError(
                f"this problem has minimize={instance.minimize}; leave that setting out"
            )
        source = _simulated(instance, arguments["source"], arguments.get("noise"))
        arguments |= {"space": instance.space, "source": source}
    return arguments


def _simulated(instance: Instance, make: Any, noise: Any) -> Any:
    if make is None and isinstance(noise, Gaussian):
        return Simulator.gaussian(instance.means, noise.sigma)
    if isinstance(make, Source) or not callable(make):
        raise InputError(
            "a problem with means needs noise=cpe.Gaussian(sigma), or as its source a function "
            "from the means to a source, such as cpe.Simulator.bernoulli; got "
            f"noise={noise!r} and source={make!r}"
        )
    return make(instance.means)


def _entries(problem: str | None, algorithms: Any, arguments: dict[str, Any]) -> Iterator[Entry]:
    space, source = arguments.pop("space"), arguments.pop("source")
    cases = cases_of(arguments.get("cases"), arguments.get("feedback", "arm"), source)
    points = _sweep({**arguments, "cases": cases})
    checked = [configure(space, **point) for point in points]
    learners = _labelled(algorithms, checked[0])
    truth = Truth(checked[0], source)
    for (label, learner), (point, settings) in product(
        learners.items(), zip(points, checked, strict=True)
    ):
        Study(space, algorithm=learner, **point)
        names = {
            "problem": problem,
            "algorithm": label,
            "budget": settings.budget,
            "delta": settings.delta if settings.goal == "confidence" else None,
            "tolerance": settings.tolerance,
        }
        given = {**point, "algorithm": learner}
        yield Entry(space, source, given, names, settings, truth)


def _sweep(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the settings for each combination of the listed values."""
    if unknown := [name for name in settings if name not in _SETTINGS]:
        raise InputError(f"compare has no setting {name_some(unknown)}; use {', '.join(_SETTINGS)}")
    axes = {}
    for name in SWEPT:
        given: Any = settings.get(name)
        several = np.iterable(given) and not isinstance(given, str | Mapping)
        axes[name] = list(given) if several else [given]
        if not axes[name] or (len(axes[name]) > 1 and any(value is None for value in axes[name])):
            raise InputError(f"{name} must be a number or a list of numbers; got {given!r}")
    return [{**settings, **dict(zip(axes, at, strict=True))} for at in product(*axes.values())]


def _labelled(algorithms: Any, settings: Settings) -> dict[str, Learner]:
    """Build the learners here, since a worker may not know a name that was registered by hand."""
    choose = partial(choose_learner, goal=settings.goal, feedback=settings.feedback.name)
    if isinstance(algorithms, Mapping):
        learners = {str(label): choose(each) for label, each in algorithms.items()}
    else:
        several = isinstance(algorithms, Iterable) and not isinstance(algorithms, str)
        learners = {}
        for algorithm in algorithms if several else [algorithms]:
            learner = choose(algorithm)
            label = algorithm if isinstance(algorithm, str) else _label(learner)
            if label in learners:
                raise InputError(
                    f"two algorithms are named {label!r}; label them, as in "
                    "{'first': ..., 'second': ...}"
                )
            learners[label] = learner
    if not learners:
        raise InputError("algorithms is empty; give at least one, as in ['verify', 'clucb']")
    return learners


def _label(learner: Learner) -> str:
    """Return a learner's name, with the options that are not at their defaults."""
    parameters = inspect.signature(type(learner)).parameters
    changed = [
        f"{name}={value!r}"
        for name, value in learner.options().items()
        if not np.array_equal(value, parameters[name].default)
    ]
    return learner_name(learner) + (f"({', '.join(changed)})" if changed else "")
