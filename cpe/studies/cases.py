"""The cases on which arms are measured, and what an arm's mean is then taken over."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cpe.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Cases:
    """The questions, days or seeds on which the arms are measured, as `measure(arm, case)`.

    A plain list, or a mapping with a list for each arm, means the same as `Cases(that)`. Arms
    with equal lists answer the same cases, in an order that the study shuffles.

    Args:
        items: A sequence of any items, or a mapping with such a sequence for each arm. A table of
            scores stands for its own.
        sample: False if an arm's mean is its average over the list. True if the list is a random
            sample, and the answer is to be about the population behind it.
        repeatable: Whether an arm always gives the same value on the same case. With None, the
            study finds out by repeating up to 60 of them. With False, an arm is worth its expected
            score. True is a promise, and saves the repeats. Items that are all listed equally often
            are cases with several values, in a sample and, unless this is True, in a list.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=[2, 3], k=1)
        >>> divides = lambda arm, case: case % arm == 0
        >>> cpe.explore(space, divides, cases=range(60), noise=cpe.Bounded(0, 1), seed=0).best
        frozenset({2})
    """

    items: Any
    sample: bool = False
    repeatable: bool | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.sample, bool):
            raise InputError(f"sample must be True or False; got {self.sample!r}")
        if not (self.repeatable is None or isinstance(self.repeatable, bool)):
            raise InputError(f"repeatable must be True, False or None; got {self.repeatable!r}")

    @classmethod
    def seeds(cls) -> Cases:
        """Return the cases 0, 1, 2, … without end: common random numbers for a simulation."""
        return cls(SEEDS, sample=True)


SEEDS = range(2**40)
"""More seeds than any study can use."""
