"""The decision whose worst arm is best."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.questions.base import Answer, Claim, Estimates, Lead, OneDecision, to_within
from cpe.spaces.oracle import Oracle

_NEAREST = 1e-3
"""In the choice among equally good decisions, no arm counts as nearer to the bottleneck than this
part of the means' spread."""

_MOST_CUTS = 16
"""At most so many of the answer's arms get a cut of their own, which takes oracle calls."""


@dataclass(frozen=True)
class Bottleneck(OneDecision):
    """The decision whose worst arm is best, such as the route whose slowest link is quickest.

    Its proof is a *cut* for each arm of the answer: arms of which every decision holds one, and
    none of which beats that arm by more than the tolerance.
    """

    def listed(self, oracle: Oracle) -> Mask:
        return np.zeros((0, oracle.size), bool)

    def answer(self, estimates: Estimates) -> Answer:
        oracle, means = estimates.oracle, estimates.means[0]
        level = _best_level(oracle, means)
        # Of the decisions that reach the level, prefer one whose arms are clear of it.
        spread = float(np.ptp(means)) or 1.0
        effort = (np.maximum(means - level, 0) / spread + _NEAREST) ** -2
        best = oracle.argmax_forced(-effort, np.zeros(oracle.size, bool), means < level)
        assert best is not None, "some decision reaches the level"
        if not best.any():
            return Answer(best[None], ())
        poor = np.flatnonzero(means <= level)
        poor = poor[np.argsort(-means[poor], kind="stable")]
        shared = _trimmed(oracle, means <= level, poor)
        arms = _alone(best)[np.argsort(means[best], kind="stable")]
        cuts = [_alone(shared)] * len(arms)
        # Two arms of the answer may tie, so neither is in the other's cut if that can be avoided.
        for at, arm in enumerate(arms[:_MOST_CUTS]):
            own = arm | (means <= level) & ~best
            if not (arm & shared).any() and _blocks(oracle, own):
                cuts[at] = _alone(_trimmed(oracle, own, poor))
        claims = (Claim((Lead(arm),), cut) for arm, cut in zip(arms, cuts, strict=True))
        return Answer(best[None], tuple(claims))

    def value(self, scores: Floats) -> float:
        return float(scores.min(initial=np.inf))

    def is_right(self, answer: Answer, truth: Estimates) -> bool:
        means, (best,) = truth.means[0], answer.decisions
        return self.value(means[best]) + truth.bar(Lead(best)) >= _best_level(truth.oracle, means)

    def promise(self, tolerance: Any) -> str:
        return f"No decision has a better worst arm{to_within(tolerance)}."


def _blocks(oracle: Oracle, arms: Mask) -> bool:
    """Whether every decision holds one of `arms`."""
    return bool((oracle.argmax(-arms.astype(float)) & arms).any())


def _best_level(oracle: Oracle, means: Floats) -> float:
    """Return the highest worst mean of any decision. It is infinite for the empty one."""
    levels = np.append(np.unique(means), np.inf)
    at = bisect_left(levels[:-1], True, key=lambda level: _blocks(oracle, means <= level))
    return float(levels[at])


def _trimmed(oracle: Oracle, cut: Mask, arms: Ints) -> Mask:
    """Return `cut` without those of `arms` that it does not need, tried in their order."""
    smaller = cut.copy()
    smaller[arms] = False
    if _blocks(oracle, smaller):
        return smaller
    if len(arms) == 1:
        return cut
    first, second = np.array_split(arms, 2)
    return _trimmed(oracle, _trimmed(oracle, cut, first), second)


def _alone(arms: Mask) -> Mask:
    """Return a row for each of `arms`, which holds just that arm."""
    return np.asarray(np.flatnonzero(arms)[:, None] == np.arange(len(arms)))
