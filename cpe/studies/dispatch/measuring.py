"""Calling the user's measurement code for a batch of requests."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cpe.arguments import listed
from cpe.arrays import Ints
from cpe.errors import InputError, MeasurementError
from cpe.labels import as_number
from cpe.studies.dispatch.admitting import named
from cpe.studies.dispatch.labelled import subjects
from cpe.studies.dispatch.session import Session
from cpe.studies.dispatch.simulating import Simulation, groups
from cpe.studies.engine.rows import Rows


class Job(NamedTuple):
    """One call of the user's code: its requests' places in a batch, and the arguments of `call`."""

    batch: Rows
    places: list[int] | Ints
    arguments: tuple[Any, ...]
    seed: tuple[int, int] | None

    @property
    def rows(self) -> Rows:
        """The requests."""
        return self.batch.only(self.places)


class Measurer:
    """A function, a sampler or a simulation, behind one interface.

    Attributes:
        measure: What the user gave.
        samples: Whether one call gives many values.
        simulation: The draws of a built-in source, which need no call at all.
    """

    def __init__(self, measure: Any, session: Session) -> None:
        self.measure, self._session, settings = measure, session, session.settings
        self.simulation = Simulation.of(measure, settings)
        sampler = callable(getattr(measure, "sample", None)) and not hasattr(measure, "iloc")
        self.samples = sampler and (settings.lists is None or self.simulation is not None)
        if isinstance(measure, type) if self.samples else not callable(measure):
            raise InputError(
                "measure must be a function of an arm, or an object with sample(arm, n) such as "
                f"cpe.Replay({{arm: values}}); got {type(measure).__name__}"
            )
        self._seed = self.simulation.stream.seed if self.simulation else None
        if self.simulation and self.simulation.overridden:
            self.simulation = None
        self._ranges: dict[int, tuple[float, float]] = {}

    def jobs(self, batch: Rows) -> Iterator[Job]:
        """Cut requests into calls: one for each request, or for a sampler one for each arm."""
        engine = self._session.store.engine
        labels, lists = subjects(engine, batch), engine.settings.lists
        for places in groups(batch.targets) if self.samples else ([at] for at in range(batch.size)):
            at = places[0]
            arguments: tuple[Any, ...] = (labels[at],)
            if self.samples:
                arguments += (len(places),)
            elif lists:
                arguments += (lists.case(int(batch.targets[at]), int(batch.cases[at])),)
            seed = None if self._seed is None else (self._seed, int(batch.pulls[at]))
            yield Job(batch, places, arguments, seed)

    def is_plain(self, job: Job, answer: Any) -> bool:
        """Whether a function's answer is surely acceptable. It is a shortcut past `admit`."""
        settings = self._session.settings
        if self.samples or settings.feedback == "decision":
            return False
        arm = 0 if settings.whole else int(job.batch.targets[job.places[0]])
        if arm not in self._ranges:
            self._ranges[arm] = settings.plain_range(arm)
        low, high = self._ranges[arm]
        return low <= as_number(answer) <= high

    def answers(self, job: Job, answer: Any) -> Any:
        """Return what a call gave as a sequence with one entry for each request."""
        if not self.samples:
            return [dict(answer) if isinstance(answer, Mapping) else answer]
        subject, count = job.arguments
        if np.iterable(answer) and not isinstance(answer, str | bytes | Mapping):
            answer = listed(subject, answer)
            if len(answer) == count:
                return answer
            got = f"{len(answer):,} values"
        else:
            got = repr(answer)
        message = f"sample({subject!r}, {count}) gave {got}; expected {count:,}"
        raise MeasurementError(message, subject)

    def failure(self, job: Job, cause: BaseException) -> MeasurementError:
        """Return the error for a call that raised."""
        subject, words = named(self._session.store.engine, job.rows)
        error = MeasurementError(
            f"measuring {words} raised {type(cause).__name__}: {cause}", subject
        )
        error.__cause__ = cause
        error.add_note("If an arm can never be measured, study.drop([arm]) goes on without it.")
        return error


def call(
    measure: Any, samples: bool, arguments: tuple[Any, ...], seed: Any, token: str = ""
) -> Any:
    """Take a job's measurements. `token` keeps Dask from merging calls that look the same."""
    if seed is not None:
        measure = measure.reseeded(seed)
    return (measure.sample if samples else measure)(*arguments)
