"""Grouping requests into calls of the user's code, and checking what those return."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arguments import listed
from cpe.core.arrays import Ints
from cpe.core.errors import InputError, MeasurementError
from cpe.core.labels import as_number
from cpe.data.joint import JointSource
from cpe.data.sources import Source, Stream
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback.metrics import as_answers
from cpe.studies.run.batching import Batched
from cpe.studies.run.calls import Call
from cpe.studies.session import Session

_AFTER_A_FAILURE = (
    'To go on past such failures, give retries=, or say what they hide: failures="unrelated" or '
    '"worst", also by study.set_failures. If an arm can never be measured, study.drop([arm]) goes '
    "on without it."
)


class Job(NamedTuple):
    """One call, its requests' places in a batch, and how often it has raised."""

    batch: Rows
    places: Sequence[int] | Ints
    call: Call
    failures: int = 0

    @property
    def rows(self) -> Rows:
        """The requests."""
        return self.batch.only(np.asarray(self.places))


class Measurer:
    """A function, a batched function, a sampler or a simulation, behind one interface.

    Attributes:
        samples: Whether one call gives all of an arm's values.
        batched: Whether one call takes a list of requests.
        size: The most requests in one call, unless it `samples`.
        stream: The draws of a built-in source, by the pulls' numbers. They need no call at all.
    """

    def __init__(self, measure: Any, session: Session) -> None:
        self._measure, self._session, settings = measure, session, session.settings
        self.stream: Stream | None = None
        self._seed: int | None = None
        if built_in := isinstance(measure, Source):
            self._start_simulation(measure)
        sampler = callable(getattr(measure, "sample", None)) and not hasattr(measure, "iloc")
        self.samples = sampler and (settings.feedback.fresh_draws or built_in)
        if isinstance(measure, type) if self.samples else not callable(measure):
            raise InputError(
                "measure must be a function of an arm, or an object with sample(arm, n) such as "
                f"cpe.Replay({{arm: values}}); got {type(measure).__name__}"
            )
        self.batched = isinstance(measure, Batched)
        self._many = self.samples or self.batched
        self.size: int = measure.size if self.batched else 1
        self._function = (
            measure.sample if self.samples else measure.function if self.batched else measure
        )
        self._ranges: dict[int, tuple[float, float]] = {}
        by_name = isinstance(measure, Source | Batched) or hasattr(measure, "takes_names")
        self._candidates = None if by_name else settings.candidates
        if self._candidates == {}:
            raise InputError(
                "a file holds only the names of this study's candidates; pass the same dict to "
                "Study.open, as space="
            )

    @property
    def awaits(self) -> bool:
        """Whether the user's code is a coroutine function."""
        function = self._function
        return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))

    def jobs(self, batch: Rows) -> Iterator[Job]:
        """Cut requests into calls: one for each request or batch, or a sampler's for each arm."""
        engine, function = self._session.state.engine, self._function
        if self.batched:
            batch = batch.only(np.argsort(batch.targets, kind="stable"))
            requests = engine.feedback.requests(engine.log, batch)
            for start in range(0, batch.size, self.size):
                some = _InOrder(requests[start : start + self.size])
                yield Job(batch, range(start, start + len(some)), Call(function, (some,), True))
            return
        labels, *others = engine.feedback.arguments(engine.log, batch)
        if self._candidates:
            labels = [self._candidates[label] for label in labels]
        if self.samples:
            for places in batch.groups():
                if self._seed is not None:
                    seed = self._seed, int(batch.pulls[places[0]])
                    function = partial(_reseeded_sample, self._measure, seed)
                yield Job(batch, places, Call(function, (labels[places[0]], len(places)), True))
            return
        for at, arguments in enumerate(zip(labels, *others, strict=True)):
            yield Job(batch, (at,), Call(function, arguments, False))

    def simulated(self, batch: Rows) -> Any:
        """Return an answer for each of some requests, from the `stream`."""
        drawn = self._draw(self._session.state.engine.log, batch)
        return as_answers(drawn, self._metrics) if self._metrics else drawn

    def plain_number(self, job: Job, answer: Any) -> float | None:
        """Return a function's answer if it is surely acceptable. It is a shortcut past `admit`."""
        if self._many:
            return None
        target = job.batch.targets.item(job.places[0])
        if target not in self._ranges:
            self._ranges[target] = self._session.settings.feedback.plain_range(target)
        low, high = self._ranges[target]
        number = answer if type(answer) is float else as_number(answer)
        return number if low <= number <= high else None

    def answers(self, job: Job, answer: Any) -> Any:
        """Return what a call gave as a sequence with one entry for each request."""
        if not self._many:
            return [answer]
        subject, count = self._named(job)[0], len(job.places)
        if np.iterable(answer) and not isinstance(answer, str | bytes | Mapping | Set):
            answer = listed(subject, answer)
            if len(answer) == count:
                return answer
            got = f"{len(answer):,} values"
        else:
            got = f"{answer!r:.80}"
        if self.samples:
            message = f"sample({subject!r}, {count}) gave {got}; expected {count:,}"
        else:
            message = f"a batch of {count:,} requests gave {got}; return a value for each, in order"
        raise MeasurementError(message, subject)

    def failure(self, job: Job, cause: BaseException) -> MeasurementError:
        """Return the error for a call that raised."""
        subject, words = self._named(job)
        if self.batched and len(job.places) > 1:
            words = f"a batch of {len(job.places):,} requests, the first for {words},"
        tries = f" (tried {job.failures + 1} times)" if job.failures else ""
        how = "failed" if type(cause) is MeasurementError else f"raised {type(cause).__name__}"
        error = MeasurementError(f"measuring {words} {how}: {cause}{tries}", subject)
        error.__cause__ = cause
        error.add_note(_AFTER_A_FAILURE)
        return error

    def _start_simulation(self, source: Source) -> None:
        settings = self._session.settings
        needed = settings.arms.pick(settings.oracle.shown | settings.oracle.always)
        metrics = [*settings.feedback.metrics]
        self._metrics = metrics if len(metrics) > 1 or isinstance(source, JointSource) else []
        stream = source.stream(settings.arms, needed, settings.seed, self._metrics)
        self._draw, self._seed = settings.feedback.simulator(source, stream), stream.seed
        # A subclass's own `sample` must be called.
        own = getattr(source.sample, "__func__", None) not in (Source.sample, JointSource.sample)
        self.stream = None if own and settings.feedback.summable else stream

    def _named(self, job: Job) -> tuple[Any, str]:
        engine = self._session.state.engine
        return engine.feedback.named(engine.log, job.rows)


class _InOrder(list[Any]):
    """A batch. Sorted in place, it would have its values silently put to the wrong requests."""

    def sort(self, *_: Any, **__: Any) -> None:
        raise TypeError("the values must come in the order of the requests, so sort a copy")

    reverse = sort


def _reseeded_sample(source: Any, seed: tuple[int, int], subject: Any, count: int) -> Any:
    return source.reseeded(seed).sample(subject, count)
