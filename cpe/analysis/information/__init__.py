"""The fewest pulls with which any learner can identify the best decision."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cpe.analysis.common.display import arm_frame, arm_table
from cpe.analysis.common.inputs import read_means, read_sizes
from cpe.analysis.information.allocation import least_pulls
from cpe.deadlines import Deadline
from cpe.errors import InputError
from cpe.labels import ByArm, as_number
from cpe.objective import Objective
from cpe.oracle import Oracle
from cpe.reports import dump_json, format_cell
from cpe.space import DecisionSpace


@dataclass(frozen=True, eq=False, repr=False)
class LowerBound:
    """A floor on the mean number of pulls of any learner that is right with probability 1 − δ.

    Attributes:
        pulls: The floor, T*·kl(δ, 1 − δ). It is infinite if the best decision is tied,
            or so nearly tied that the floor overflows.
        characteristic_time: T*, the part that does not depend on δ.
        delta: δ.
        converged: False if the time ran out. `pulls` is a valid floor either way.
        allocation: The pulls of each arm that attain the floor. They sum to `pulls`.
    """

    pulls: float
    characteristic_time: float
    delta: float
    converged: bool
    allocation: ByArm

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each arm."""
        return arm_frame(self.allocation.arms, {"allocation": self.allocation})

    def to_json(self) -> str:
        """Return the attributes as JSON text."""
        return dump_json({field.name: getattr(self, field.name) for field in fields(self)})

    def __repr__(self) -> str:
        claim = f"Any learner needs {format_cell(self.pulls)} pulls or more on average"
        if math.isinf(self.pulls):
            claim = "The best decision is tied, so no number of pulls identifies it"
        cut_short = "" if self.converged else " (out of time: the floor may be higher)"
        table = arm_table(self.allocation, {"pulls": self.allocation})
        return f"{claim}, at delta = {self.delta:g}{cut_short}\n{table}"


def lower_bound(
    space: DecisionSpace,
    means: Any,
    sigma: Any,
    delta: float,
    minimize: bool = False,
    time_limit: float | None = 10,
    *,
    weights: Any = None,
    offsets: Any = None,
) -> LowerBound:
    """Return the information-theoretic floor on the pulls, for Gaussian noise.

    A learner that finds the best decision U* with probability 1 − δ on all such problems needs
    T*·kl(δ, 1 − δ) pulls on average. T* is the least Σn_i such that every other decision V has
    (μ* − μ_V)² ≥ 2 Σ σ_i²/n_i, summed over U*⊕V. The value given is that of the dual problem,
    so it never exceeds the true one.

    Args:
        space: The space.
        means: A mapping by arm, or a sequence in the order of `space.arms`.
        sigma: The standard deviation of one pull: a number, or one for each arm.
        delta: The error probability, between 0 and 1. From 1/2 up, the floor is 0.
        minimize: Whether a smaller total is better.
        time_limit: The seconds to spend, or None for no limit.
        weights: What each mean counts for in a decision's value: a mapping by arm.
        offsets: A known amount that each arm adds to that value.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b"], k=1)
        >>> bound = cpe.lower_bound(space, [0.6, 0.5], sigma=0.5, delta=0.05)
        >>> round(bound.characteristic_time), round(bound.pulls)
        (200, 530)
    """
    oracle, deadline = Oracle(space), Deadline(time_limit)
    objective = Objective.of(oracle.arms, weights, offsets, minimize)
    scores = read_means(oracle, means, objective)
    sigmas = read_sizes(oracle, sigma, "sigma") * np.abs(objective.weights)
    level = as_number(delta)
    if not 0 < level < 1:
        raise InputError(f"delta must be above 0 and below 1, such as 0.05; got {delta!r}")
    counts, converged = least_pulls(oracle, scores, sigmas, deadline)
    divergence = max(1 - 2 * level, 0.0) * (math.log1p(-level) - math.log(level))
    allocation = counts * divergence if divergence > 0 else np.zeros(oracle.size)
    return LowerBound(
        pulls=float(allocation.sum()),
        characteristic_time=float(counts.sum()),
        delta=level,
        converged=converged,
        allocation=ByArm(oracle.arms, allocation),
    )
