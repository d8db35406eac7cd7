"""A limit on a decision's total of a measured metric."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cpe.core.errors import InputError
from cpe.core.labels import as_number
from cpe.questions.base import checked_margin


@dataclass(frozen=True, kw_only=True)
class Limit:
    """What a decision's true total of a metric must be, under the study's weights.

    The answer is compared with all decisions that meet the limit. It may itself miss it by
    `slack`. Without a slack, a total that lies on the limit can take for ever to place.

    Args:
        at_most: The highest total that is allowed.
        at_least: The lowest.
        slack: How far the answer's total may be beyond either.

    Examples:
        >>> print(Limit(at_most=0.35, slack=0.01))
        at most 0.35, with a slack of 0.01
    """

    at_most: float | None = None
    at_least: float | None = None
    slack: float = 0.0

    def __post_init__(self) -> None:
        if self.at_most is None and self.at_least is None:
            raise InputError("a Limit needs at_most, at_least or both, as in Limit(at_most=0.35)")
        for name in "at_most", "at_least":
            if (end := getattr(self, name)) is not None:
                if not math.isfinite(as_number(end)):
                    raise InputError(f"{name} must be a finite number; got {end!r}")
                object.__setattr__(self, name, float(end))
        object.__setattr__(self, "slack", checked_margin(self.slack, "slack"))
        if self.at_most is not None and self.at_least is not None and self.at_least > self.at_most:
            raise InputError(
                f"at_least={self.at_least:g} is above at_most={self.at_most:g}; swap them"
            )

    @property
    def allowed(self) -> tuple[float, float]:
        """The lowest and highest total that an answer may have, with the slack."""
        low = -math.inf if self.at_least is None else self.at_least - self.slack
        return low, math.inf if self.at_most is None else self.at_most + self.slack

    def __str__(self) -> str:
        ends = ("at least", self.at_least), ("at most", self.at_most)
        text = " and ".join(f"{words} {end:g}" for words, end in ends if end is not None)
        return f"{text}, with a slack of {self.slack:g}" if self.slack else text
