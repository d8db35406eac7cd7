"""Sentences about a study's data: assumptions that they contradict, and settings that cost."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Mask
from cpe.core.labels import name_some
from cpe.core.stats import Stats
from cpe.learners.lost import SIGMAS, SPREADS
from cpe.learners.questions.joint import apart
from cpe.noise import Bounded, Quantile
from cpe.noise.base import range_ends
from cpe.studies.engine.engine import Engine
from cpe.studies.feedback.lost import ASSUMED
from cpe.studies.settings import Settings
from cpe.studies.state import State

_NOT_IID = "The guarantee assumes independent values from a fixed distribution, and may not hold."
_USE_ESTIMATED = " cpe.Estimated() allows for that; a new study with it can import these values."
_SPACE_OUT = " Space the measurements out."
_CHECKING = (
    "The answer is not certified yet, because a check of the data wants more measurements first."
)
_CONCERNS = {
    "spread": "The values of {} spread far more than sigma allows, so the guarantee does not hold. "
    "Raise sigma, or use cpe.Bounded or cpe.Estimated.",
    "drift": f"The values of {{}} drift over time. {_NOT_IID}",
    "correlated": f"Successive values of {{}} are strongly correlated. {_NOT_IID}",
    "shared_noise": "The values of {} rise and fall together, and the guarantee assumes that they "
    'are independent. algorithm="clucb" does not.',
    "refused": "A value of {} was refused for lying outside the range. If it was real, leaving it "
    "out biases the mean, and the guarantee does not hold. Start a new study with a wider range or "
    "clip=True.",
    "capped": "Every value of {} is at an end of the range, or was capped to it. Check the range's "
    "units.",
    "constant": "Each arm's values are all the same, as for {}. If the measurement is cached or "
    "has a fixed seed, its repeats are not fresh, and the guarantee does not hold. If it has no "
    "noise, start a study with cpe.Gaussian(0). If other values are only rare, use cpe.Bounded "
    "with a tolerance.",
}
_LATE_AT_A_BUDGET = (
    "A value turned up after its reissue had been used, so quick values may be over-represented, "
    "and the gap bound may not hold. Wait longer before a request is failed or expires."
)
_CHANGES = {
    "late": "A value turned up after its reissue had been used, so the evidence until then was set "
    "aside. Requests now last longer, and run leaves those from ask alone: tell or fail them.",
    "restart": "The stored learner could not be restored. A fresh one knows all the values, but "
    "needs more pulls.",
}
_WITH_NO_RANGE = (
    f"is taken to be no further from the others than {SIGMAS:g} sigmas, or {SPREADS:g} times the "
    "spread of the means"
)
_IN_THE_WAY = (
    "The lost values of {} {} in the way of a certificate. If failures have nothing to do with the "
    'values, say failures="unrelated". If a failure is as bad as the worst value, say '
    'failures="worst". A study keeps its measurements when told so by study.set_failures(KIND), '
    "or by cpe study failures STUDY KIND."
)
_CLIPS = "Values outside the range are capped, and the answer is about capped values."
_AT_THE_CAP = " {:.3g}% of the values lie at an end of the range."
_LATEST = 1 << 16
_ENOUGH_TO_JUDGE, _ENOUGH_CAPPED, _ENOUGH_REPEATS = 1000, 50, 4
_WIDE = 50
"""A range of more standard deviations than this sets the number of pulls, and not the noise."""


def concerns(engine: Engine) -> dict[str, str]:
    """Return a short code and a sentence for each assumption that the data contradict."""
    settings = engine.settings
    found = dict(engine.adapter.learner.concerns()) if engine.adapter else {}
    if settings.goal == "budget" and engine.edits.late:
        found["late"] = _LATE_AT_A_BUDGET
    for metric in settings.deciding:
        for code, sentence in metric_concerns(engine, metric).items():
            found.setdefault(code, sentence)
    return found


def metric_concerns(engine: Engine, metric: str) -> dict[str, str]:
    """Return the concerns about one metric's values."""
    settings, (log, open_round) = engine.settings.by_metric[metric], engine.logs[metric]
    alarms, by_arm, found = log.alarms(open_round), engine.feedback.reveals_arms, {}
    if by_arm:
        seen = log.totals(open_round).every
        alarms["refused"] = settings.mask(engine.refused)
        alarms |= {"capped": _all_capped(settings, seen), "constant": _never_varied(settings, seen)}
    elif engine.refused:
        found["refused"] = _CONCERNS["refused"].format("a total")
    for code, arms in alarms.items():
        if labels := settings.arms.pick(arms & settings.oracle.shown):
            subject = name_some(labels, 3) if by_arm else "a decision"
            subject = f"{metric} for {subject}" if metric and code != "refused" else subject
            found[code] = _CONCERNS[code].format(subject) + _cure(settings, code)
    return found


def _cure(settings: Settings, code: str) -> str:
    """Return what to do about values that depend on each other, or nothing for another concern."""
    if code not in ("correlated", "drift", "shared_noise"):
        return ""
    estimates = settings.feedback.summable and settings.arm_noise.quantile is None
    return _USE_ESTIMATED if estimates else _SPACE_OUT


def capped_shares(state: State) -> dict[str, float]:
    """Return the part of each metric's latest values that lie at an end of a range that caps."""
    engine, count = state.engine, state.store.count()
    kinds = {metric: own.feedback for metric, own in engine.settings.by_metric.items()}
    shares = dict.fromkeys(kinds, 0.0)
    if any(feedback.range.clips for feedback in kinds.values()):
        rows = state.rows(max(count - _LATEST, 0), count).singles()
        for (metric, feedback), own in zip(kinds.items(), rows.by_metric(), strict=False):
            _, arms, values = feedback.entries(engine.log, own)
            if feedback.range.clips and len(values):
                shares[metric] = float(feedback.range.at_ends(arms, values).mean())
    return shares


def remarks(engine: Engine, seen: Stats, capped: dict[str, float]) -> list[str]:
    """Return what a result should say about restarts and about the range. None is a warning."""
    settings, kinds = engine.settings, {change.kind for change in engine.edits.changes}
    found = [_CHANGES[kind] for kind in _CHANGES if kind in kinds]
    if settings.goal == "budget" and "late" in kinds:
        found.remove(_CHANGES["late"])
    if settings.dropped:
        dropped = name_some(settings.arms.pick(settings.mask(settings.dropped)))
        found.append(f"The answer is among the decisions without {dropped}.")
    found += [_CHECKING] * (engine.checking and not engine.only_imprecise)
    found += _about_losses(engine, seen)
    found += engine.log.remarks(seen)
    for (metric, own), stats in zip(settings.by_metric.items(), apart(seen), strict=False):
        whose = metric and f"{metric}: "
        found += [whose + remark for remark in _on_the_range(engine, own, stats, capped[metric])]
    return found


def _on_the_range(engine: Engine, settings: Settings, seen: Stats, capped: float) -> list[str]:
    if not isinstance(settings.noise, Bounded):
        return []
    found = []
    if settings.noise.clip:
        found.append(_CLIPS + (_AT_THE_CAP.format(100 * capped) if capped else ""))
    searching = settings.goal == "confidence" and engine.answer is None
    if searching and engine.feedback.reveals_arms and seen.pulls >= _ENOUGH_TO_JUDGE:
        low, high = range_ends(settings.arm_noise, len(settings.arms))
        if (high - low > _WIDE * np.sqrt(seen.variances))[settings.oracle.shown].all():
            found.append(
                "The values fill little of their range, and pulls grow with its width. A new study "
                "with a tighter range, and clip=True if need be, would end sooner."
            )
    return found


def assumed_of_losses(settings: Settings) -> str:
    """Return what is assumed of a lost value, to follow those words."""
    losses = settings.losses
    if settings.failures != "unknown" or losses.noise.quantile:
        return ASSUMED[settings.failures]
    return f"{ASSUMED['unknown']} in its range" if losses.middle is not None else _WITH_NO_RANGE


def _about_losses(engine: Engine, seen: Stats) -> list[str]:
    """Say how many values were lost, what was assumed, and how to go on if they are in the way."""
    settings, lost = engine.settings, engine.log.lost
    if not lost:
        return []
    count = "1 value was lost." if lost == 1 else f"{lost:,} values were lost."
    if settings.failures == "unknown" and seen.lost is None:
        return [f"{count} Another try gave each that was needed."]
    if settings.noise is None:
        return [count]
    found = [f"{count} Each {assumed_of_losses(settings)}."]
    searching = settings.goal == "confidence" and engine.answer is None
    if seen.lost is not None and searching and settings.failures == "unknown":
        worst = np.argsort(-seen.lost / np.maximum(seen.counts, 1), kind="stable")
        arms = name_some((settings.arms[arm] for arm in worst[seen.lost[worst] > 0].tolist()), 3)
        found.append(_IN_THE_WAY.format(arms, "stand" if engine.finished else "may stand"))
    return found


def _all_capped(settings: Settings, seen: Stats) -> Mask:
    """Return the arms that lie on one end of a clipping range, if they are most of the arms."""
    if not (isinstance(settings.noise, Bounded) and settings.noise.clip):
        return np.zeros(len(seen.counts), bool)
    low, high = range_ends(settings.arm_noise, len(settings.arms))
    from_an_end = np.minimum(seen.means - low, high - seen.means)
    stuck = (seen.counts >= _ENOUGH_CAPPED) & (from_an_end <= 1e-9 * (high - low))
    return np.asarray(stuck & (2 * stuck.sum() > settings.oracle.size))


def _never_varied(settings: Settings, seen: Stats) -> Mask:
    """Return the repeated arms that should be noisy, if none of them has ever varied.

    A range or a quantile allows for constant values, and a list of cases is fixed anyway.
    """
    noise = settings.noise
    if noise is None or isinstance(noise, Bounded | Quantile) or not settings.feedback.fresh_draws:
        return np.zeros(len(seen.counts), bool)
    repeated = (seen.counts > 1) & (noise.approximate | (settings.arm_noise.sigmas(seen) > 0))
    enough = (seen.counts[repeated] - 1).sum() >= _ENOUGH_REPEATS
    return np.asarray(repeated & (enough and seen.silent[repeated].all()))
