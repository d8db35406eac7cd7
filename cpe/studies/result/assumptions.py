"""What the guarantee of one study rests on, in words for someone who did not set it up."""

from __future__ import annotations

from cpe.core.arrays import Floats
from cpe.core.reports import format_cell
from cpe.core.stats import Stats
from cpe.noise import Bounded, Gaussian
from cpe.noise.base import range_ends
from cpe.studies.engine.concerns import assumed_of_losses
from cpe.studies.settings import Settings


def assumptions(settings: Settings, lost: int) -> tuple[str, ...]:
    """Return a sentence for each assumption, and none if there is no guarantee.

    A run that has lost no value is the same whatever is assumed of one, so that is left out.
    """
    if settings.noise is None:
        return ()
    models = [
        f"{name}: " * bool(settings.feedback.metrics) + _noise(settings.by_metric[name])
        for name in settings.deciding
        if settings.by_metric[name].noise
    ]
    own = settings.feedback.assumptions()
    if not settings.question.sums:
        own.remove(settings.feedback.sum_assumption())
    of_losses = [f"A lost value {assumed_of_losses(settings)}."] if lost else []
    return (*models, *own, *of_losses)


def statistic(settings: Settings) -> str:
    """Return the words for what an arm is worth, such as "mean" or "0.95 quantile"."""
    level = settings.arm_noise.quantile
    return "mean" if level is None else f"{level:g} quantile"


def _noise(settings: Settings) -> str:
    noise, model = settings.noise, settings.arm_noise
    subject, size = settings.feedback.value_word, len(settings.feedback.range.arms)
    if isinstance(noise, Bounded):
        low, high = range_ends(model, size)
        verb = "is capped to lie" if noise.clip else "lies"
        return f"Every {subject} {verb} between {_span(low)} and {_span(high)}."
    if model.quantile is not None:
        return f"An arm is worth the {statistic(settings)} of its values."
    if model.approximate:
        return "The spread seen so far is the true one: there are no rare, huge values."
    if isinstance(noise, Gaussian):
        sigmas = _span(model.sigmas(Stats.empty(size)))
        return f"A {subject}'s noise is normal, or has lighter tails, with a deviation of {sigmas}."
    return f"The noise model {type(noise).__name__} is true."


def _span(values: Floats) -> str:
    least, most = (format_cell(end) for end in (values.min(), values.max()))
    return least if least == most else f"{least} to {most} (by arm)"
