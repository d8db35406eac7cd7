"""What the guarantee of one study rests on, in words for someone who did not set it up."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.reports import format_cell
from cpe.core.stats import Stats
from cpe.noise import Bounded, Gaussian
from cpe.studies.settings import Settings

_STEADY = "What is measured does not change over time."
_FAILURES = "A measurement that failed or was left out says nothing about its value."
_SAMPLING = {
    "arm": ("All measurements are independent, also those of different arms.", _STEADY),
    "decision": (
        "Different pulls are independent. An arm has the same mean in every decision that has it.",
        _STEADY,
    ),
    "total": (
        "Different pulls are independent. A total is a constant plus a term for each of its arms, "
        "and the arms do not interact.",
        _STEADY,
    ),
    "list": (
        "An arm's mean is its average over the listed cases. Nothing is claimed of other cases.",
        "An arm's value on a case does not depend on when it is measured.",
    ),
    "population": (
        "The cases are an independent random sample of the population that the answer is about.",
        _STEADY,
    ),
}


def assumptions(settings: Settings) -> tuple[str, ...]:
    """Return a sentence for each assumption, and none if there is no guarantee."""
    if settings.noise is None:
        return ()
    lists = settings.lists
    kind = settings.feedback if lists is None else "population" if lists.sample else "list"
    found = [_noise(settings), *_SAMPLING[kind]]
    if kind == "decision" and settings.arm_noise.independent:
        found.append("The values that one pull gives for its arms are independent.")
    if kind != "total" or not settings.objective.plain:
        term = "mean" if settings.objective.plain else "weight times its mean, plus its offset"
        found.append(f"A decision's total is the sum, over its arms, of each one's {term}.")
    return (*found, _FAILURES)


def _noise(settings: Settings) -> str:
    noise, model = settings.noise, settings.arm_noise
    subject, size = ("total", 1) if settings.feedback == "total" else ("value", len(settings.arms))
    if isinstance(noise, Bounded):
        low, high = (model.confine(np.full(size, end)) for end in (-np.inf, np.inf))
        verb = "is capped to lie" if noise.clip else "lies"
        return f"Every {subject} {verb} between {_span(low)} and {_span(high)}."
    if model.approximate:
        return "The spread seen so far is the true one: there are no rare, huge values."
    if isinstance(noise, Gaussian):
        sigmas = _span(model.sigmas(Stats.empty(size)))
        return f"A {subject}'s noise is normal, or has lighter tails, with a deviation of {sigmas}."
    return f"The noise model {type(noise).__name__} is true."


def _span(values: Floats) -> str:
    least, most = (format_cell(end) for end in (values.min(), values.max()))
    return least if least == most else f"{least} to {most} (by arm)"
