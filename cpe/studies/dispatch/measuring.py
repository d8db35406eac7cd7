"""Calling the user's measurement code, and checking what it returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cpe.arguments import as_numbers, listed
from cpe.arrays import Floats, Ints
from cpe.data.sources import Source, Stream
from cpe.errors import InputError, MeasurementError
from cpe.labels import as_number
from cpe.studies.dispatch.requests import Batch
from cpe.studies.settings import Settings


class Job(NamedTuple):
    """One call of the user's code: requests of one arm, and the number of the first one's pull."""

    ids: list[int] | Ints
    arm: int
    pull: int


class Measurer:
    """A function, a sampler or a simulation, behind one interface.

    Attributes:
        samples: Whether one call gives many values.
        stream: The draws of a built-in source, which need no call at all.
    """

    def __init__(self, measure: Any, settings: Settings) -> None:
        self.samples = callable(getattr(measure, "sample", None)) and not hasattr(measure, "iloc")
        if isinstance(measure, type) if self.samples else not callable(measure):
            raise InputError(
                "measure must be a function of an arm, or an object with sample(arm, n) such as "
                f"cpe.Replay({{arm: values}}); got {type(measure).__name__}"
            )
        self._measure = measure
        self._settings = settings
        self._arms = settings.arms
        self._ranges: dict[int, tuple[float, float]] = {}
        self._seed: int | None = None
        self.stream: Stream | None = None
        if isinstance(measure, Source):
            needed = self._arms.pick(settings.oracle.shown | settings.oracle.always)
            stream = measure.stream(self._arms, needed, settings.seed)
            self._seed = stream.seed
            if getattr(measure.sample, "__func__", None) is Source.sample:
                self.stream = stream

    def jobs(self, batch: Batch) -> Iterator[Job]:
        """Cut requests into calls: one for each request, or for a sampler one for each arm."""
        if not self.samples:
            for request, pull, arm in zip(*(part.tolist() for part in batch), strict=True):
                yield Job([request], arm, pull)
        elif len(batch.ids):
            order = np.argsort(batch.arms, kind="stable")
            for part in np.split(order, np.flatnonzero(np.diff(batch.arms[order])) + 1):
                yield Job(batch.ids[part], int(batch.arms[part[0]]), int(batch.pulls[part[0]]))

    def arguments(self, job: Job) -> tuple[Any, Any, int | None, tuple[int, int] | None]:
        """Return the arguments of `call` for a job."""
        count = len(job.ids) if self.samples else None
        seed = None if self._seed is None else (self._seed, job.pull)
        return self._measure, self._arms[job.arm], count, seed

    def draw(self, batch: Batch, stream: Stream) -> Floats:
        """Return the stream's values for any requests."""
        runs = np.split(np.arange(len(batch.ids)), np.flatnonzero(np.diff(batch.pulls) != 1) + 1)
        return np.concatenate([stream.draw(int(batch.pulls[at[0]]), batch.arms[at]) for at in runs])

    def is_plain(self, arm: int, answer: Any) -> bool:
        """Whether a function's answer is surely acceptable. It is a shortcut past `checked`."""
        if arm not in self._ranges:
            self._ranges[arm] = self._settings.plain_range(arm)
        low, high = self._ranges[arm]
        return not self.samples and low <= as_number(answer) <= high

    def checked(self, arms: Ints, answers: Any) -> tuple[Floats, MeasurementError | None]:
        """Return values with NaN for the refused ones, and the error for the first of those."""
        values = self._settings.admit(arms, as_numbers(answers))
        for at in np.flatnonzero(np.isnan(values))[:1].tolist():
            message = self._settings.refusal(int(arms[at]), answers[at])
            return values, MeasurementError(message, self._arms[arms[at]])
        return values, None

    def answers(self, job: Job, answer: Any) -> Any:
        """Return what a call gave as a sequence with one entry for each request."""
        if not self.samples:
            return [answer]
        if np.iterable(answer) and not isinstance(answer, str | bytes | Mapping):
            answer = listed(self._arms[job.arm], answer)
            if len(answer) == len(job.ids):
                return answer
            got = f"{len(answer):,} values"
        else:
            got = repr(answer)
        arm, count = self._arms[job.arm], len(job.ids)
        raise MeasurementError(f"sample({arm!r}, {count}) gave {got}; expected {count:,}", arm)

    def failure(self, job: Job, cause: BaseException) -> MeasurementError:
        """Return the error for a call that raised."""
        arm = self._arms[job.arm]
        error = MeasurementError(
            f"measuring arm {arm!r} raised {type(cause).__name__}: {cause}", arm
        )
        error.__cause__ = cause
        return error


def call(
    measure: Any, arm: Any, count: int | None, seed: tuple[int, int] | None, token: str = ""
) -> Any:
    """Take a job's measurements. `token` keeps Dask from merging calls that look the same."""
    if seed is not None:
        measure = measure.reseeded(seed)
    return measure(arm) if count is None else measure.sample(arm, count)
