"""What a learner concludes at one moment, whatever the question."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cpe.core.arrays import Floats, Mask
from cpe.questions.base import Answer


@dataclass(frozen=True, eq=False)
class Conclusions:
    """The answer as things stand, and what is known of it. The two functions may need the oracle.

    Attributes:
        answer: The answer, or None while the values are too few for one.
        gap_bound: Returns a tolerance with which the answer is proven, or infinity.
        in_doubt: Returns the arms that enter a claim which is not proven.
        intervals: For each metric that the learner bounds as measured, the arms' low and high ends.
        difference: For a verdict, the first decision's value less the second's, and its ends.
    """

    answer: Answer | None
    gap_bound: Callable[[], float]
    in_doubt: Callable[[], Mask]
    intervals: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)
    difference: tuple[float, float, float] | None = None
