"""Answering requests from a built-in source, in bulk and with no call of the user's code."""

from __future__ import annotations

from typing import Any

from cpe.data.sources import Source
from cpe.studies.settings import Settings


class Simulation:
    """A source, as a study of some settings draws from it.

    Attributes:
        stream: Its draws, by the pulls' numbers.
        overridden: Whether a subclass has its own `sample`, which must then be called.
        answers: Gives an answer for each of some requests.
    """

    def __init__(self, source: Source, settings: Settings) -> None:
        needed = settings.arms.pick(settings.oracle.shown | settings.oracle.always)
        self.stream = source.stream(settings.arms, needed, settings.seed)
        own = getattr(source.sample, "__func__", None) is not Source.sample
        self.overridden = own and settings.feedback.summable
        self.answers = settings.feedback.simulator(source, self.stream)

    @classmethod
    def of(cls, measure: Any, settings: Settings) -> Simulation | None:
        """Return the simulation of `measure`, if it is a built-in source."""
        return cls(measure, settings) if isinstance(measure, Source) else None
