"""Sentences about a study's data: assumptions that they contradict, and settings that cost."""

from __future__ import annotations

import numpy as np

from cpe.arrays import Floats, Mask
from cpe.labels import name_some
from cpe.noise import Bounded
from cpe.stats import Stats
from cpe.studies.engine.machine import Engine
from cpe.studies.settings import Settings

_NOT_IID = "The guarantee assumes independent values from a fixed distribution, and may not hold."
_CONCERNS = (
    "The values of {} spread far more than sigma allows, so the guarantee does not hold. "
    "Raise sigma, or use cpe.Bounded or cpe.Estimated.",
    f"The values of {{}} drift over time. {_NOT_IID}",
    f"Successive values of {{}} are strongly correlated. {_NOT_IID} Space the measurements out.",
    "A value of {} was refused for lying outside the range. If it was real, leaving it out biases "
    "the mean, and the guarantee does not hold. Start a new study with a wider range or clip=True.",
    "Every value of {} is at an end of the range, or was capped to it. Check the range's units.",
)
_ENOUGH_TO_JUDGE = 1000
_WIDE = 50
"""A range of more standard deviations than this sets the number of pulls, and not the noise."""


def concerns(engine: Engine) -> dict[int, str]:
    """Return a sentence for each kind of assumption that the data contradict."""
    settings = engine.settings
    seen = engine.totals + engine.extra.stats + engine.inbox.summary()[0]
    alarms = (
        settings.gate.contradicted(seen),
        *engine.monitor.alarms(*engine.inbox.unsummed()),
        np.isin(np.arange(len(seen.counts)), engine.refused),
        _all_capped(settings, seen),
    )
    return {
        kind: _CONCERNS[kind].format(name_some(settings.arms.pick(arms & settings.oracle.shown), 3))
        for kind, arms in enumerate(alarms)
        if (arms & settings.oracle.shown).any()
    }


def remarks(settings: Settings, seen: Stats, certified: bool) -> list[str]:
    """Return what a result should say about the range of `Bounded`. Neither is a warning."""
    if not isinstance(settings.noise, Bounded):
        return []
    found = []
    if settings.noise.clip:
        found.append("Values outside the range are capped, and the answer is about capped values.")
    if settings.goal == "confidence" and not certified and seen.pulls >= _ENOUGH_TO_JUDGE:
        low, high = _ends(settings)
        if (high - low > _WIDE * np.sqrt(seen.variances))[settings.oracle.shown].all():
            found.append(
                "The values fill little of their range, and pulls grow with its width. A new study "
                "with a tighter range, and clip=True if need be, would end sooner."
            )
    return found


def _ends(settings: Settings) -> tuple[Floats, Floats]:
    far = np.full(len(settings.arms), np.inf)
    return settings.gate.confine(-far), settings.gate.confine(far)


def _all_capped(settings: Settings, seen: Stats) -> Mask:
    """Return the arms that lie on one end of a clipping range, if they are most of the arms."""
    if not (isinstance(settings.noise, Bounded) and settings.noise.clip):
        return np.zeros(len(seen.counts), bool)
    low, high = _ends(settings)
    from_an_end = np.minimum(seen.means - low, high - seen.means)
    stuck = (seen.counts >= 50) & (from_an_end <= 1e-9 * (high - low))
    return np.asarray(stuck & (2 * stuck.sum() > settings.oracle.size))
