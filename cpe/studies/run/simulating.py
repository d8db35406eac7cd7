"""Answering requests from a built-in source, in bulk and with no call of the user's code."""

from __future__ import annotations

from typing import Any

from cpe.data.joint import JointSource
from cpe.data.sources import Source
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback import Log
from cpe.studies.feedback.metrics import as_answers
from cpe.studies.settings import Settings


class Simulation:
    """A source, as a study of some settings draws from it.

    Attributes:
        stream: Its draws, by the pulls' numbers.
        overridden: Whether a subclass has its own `sample`, which must then be called.
    """

    def __init__(self, source: Source, settings: Settings) -> None:
        needed = settings.arms.pick(settings.oracle.shown | settings.oracle.always)
        metrics = [*settings.feedback.metrics]
        self._metrics = metrics if len(metrics) > 1 or isinstance(source, JointSource) else []
        self.stream = source.stream(settings.arms, needed, settings.seed, self._metrics)
        own = getattr(source.sample, "__func__", None) not in (Source.sample, JointSource.sample)
        self.overridden = own and settings.feedback.summable
        self._draw = settings.feedback.simulator(source, self.stream)

    def answers(self, log: Log, rows: Rows) -> Any:
        """Return an answer for each of some requests."""
        drawn = self._draw(log, rows)
        return as_answers(drawn, self._metrics) if self._metrics else drawn

    @classmethod
    def of(cls, measure: Any, settings: Settings) -> Simulation | None:
        """Return the simulation of `measure`, if it is a built-in source."""
        return cls(measure, settings) if isinstance(measure, Source) else None
