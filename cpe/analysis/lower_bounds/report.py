"""The fewest pulls with which any learner can identify the best decision."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cpe.analysis.common.display import ArmReport, arm_frame
from cpe.analysis.common.inputs import read_means, read_sizes, read_tolerance
from cpe.analysis.lower_bounds.allocation import BoundProblem, TimeBound, divergence, least_pulls
from cpe.analysis.lower_bounds.designs import MOST_ARMS, DecisionPulls, ListedTotals
from cpe.core.arrays import Floats
from cpe.core.errors import InputError, TooLargeError
from cpe.core.labels import Arms, ByArm, Decision, as_number
from cpe.core.objective import Objective
from cpe.core.reports import dump_json, format_cell
from cpe.deadlines import Deadline
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle

SLIGHT = 1e-6
"""A decision with less than this part of the largest share is left out of the report."""


@dataclass(frozen=True, eq=False, repr=False)
class LowerBound(ArmReport):
    """A floor on the mean number of pulls of any learner that is right with probability 1 − δ.

    Attributes:
        pulls: The floor, T*·kl(δ, 1 − δ). Without a tolerance it is infinite if the best
            decision is tied, or so nearly tied that the floor overflows.
        characteristic_time: T*. It does not depend on δ, unless there is a tolerance.
        delta: δ.
        converged: False if the time ran out. `pulls` is a valid floor either way.
        allocation: How many of the pulls measure each arm.
        tight: Whether `pulls` is proven to be within 1% of the highest floor of this kind.
        decisions: The pulls of each decision, most first. It is None if a pull measures one
            arm, and for totals on a space that was not listed.
    """

    pulls: float
    characteristic_time: float
    delta: float
    converged: bool
    allocation: ByArm
    tight: bool
    decisions: Mapping[Decision, float] | None

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each arm."""
        return arm_frame(self.allocation.arms, {"allocation": self.allocation})

    def to_json(self) -> str:
        """Return the attributes as JSON text."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        pairs = None if self.decisions is None else list(self.decisions.items())
        return dump_json(values | {"decisions": pairs})

    def _summary(self) -> tuple[list[str], ByArm, Mapping[str, ByArm | None]]:
        claim = f"Any learner needs {format_cell(self.pulls)} pulls or more on average"
        if math.isinf(self.pulls):
            claim = "The best decision is tied, so no number of pulls identifies it"
        caveat = "" if self.tight else " (the floor may be higher)"
        if not self.converged:
            caveat = " (out of time: the floor may be higher)"
        line = f"{claim}, at delta = {self.delta:g}{caveat}"
        return [line], self.allocation, {"pulls": self.allocation}


def lower_bound(
    space: DecisionSpace,
    means: Any,
    sigma: Any,
    delta: float,
    minimize: bool = False,
    time_limit: float | None = 10,
    *,
    tolerance: float = 0.0,
    feedback: str = "arm",
    weights: Any = None,
    offsets: Any = None,
) -> LowerBound:
    """Return the information-theoretic floor on the pulls, for Gaussian noise.

    A learner that finds the best decision U* with probability 1 − δ on all such problems needs
    T*·kl(δ, 1 − δ) pulls on average. T* is the fewest pulls after which the estimate of each
    other decision's gap has a variance of at most half the squared gap. The value given is that
    of the dual problem, so it never exceeds the true one. The space need not be listed.

    Args:
        space: The space.
        means: A mapping by arm, or a sequence in the order of `space.arms`.
        sigma: The standard deviation of one value: a number, or one for each arm.
        delta: The error probability, between 0 and 1. From 1/2 up, the floor is 0.
        minimize: Whether a smaller total is better.
        time_limit: The seconds to spend, or None for no limit.
        tolerance: How far from the best an answer may be.
        feedback: What one pull gives: a value of one `"arm"`, an independent value of each arm
            of a `"decision"`, or a decision's `"total"`, whose noise is one number.
        weights: What each mean counts for in a decision's value: a mapping by arm.
        offsets: A known amount that each arm adds to that value.

    Raises:
        TooLargeError: The feedback is `"total"`, and there are more than 2,000 arms.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b"], k=1)
        >>> bound = cpe.lower_bound(space, [0.6, 0.5], sigma=0.5, delta=0.05)
        >>> round(bound.characteristic_time), round(bound.pulls)
        (200, 530)
    """
    oracle, deadline = Oracle(space), Deadline(time_limit)
    objective = Objective.of(oracle.arms, weights, offsets, minimize)
    scores, sigmas = read_means(oracle, means, objective), read_sizes(oracle, sigma, "sigma")
    level = as_number(delta)
    if not 0 < level < 1:
        raise InputError(f"delta must be above 0 and below 1, such as 0.05; got {delta!r}")
    if feedback not in ("arm", "decision", "total"):
        raise InputError(f"feedback must be 'arm', 'decision' or 'total'; got {feedback!r}")
    if feedback == "total":
        _check_totals(sigmas, objective)
    sigmas *= np.abs(objective.weights)
    task = BoundProblem(oracle, scores, sigmas, feedback, read_tolerance(tolerance), level)
    return _report(oracle.arms, least_pulls(task, deadline), level)


def _check_totals(sigmas: Floats, objective: Objective) -> None:
    if len(sigmas) > MOST_ARMS:
        raise TooLargeError(
            f"the floor for totals takes up to {MOST_ARMS:,} arms, and there are {len(sigmas):,}; "
            "leave out arms that cannot be in a good decision"
        )
    if len(np.unique(sigmas)) > 1:
        raise InputError("with feedback='total', sigma is the noise of a total; give one number")
    if (objective.weights != 1).any():
        raise InputError(
            "a total does not tell its arms apart, so they cannot have weights; "
            "measure the weighted total, or use feedback='decision'"
        )


def _report(arms: Arms, floor: TimeBound, delta: float) -> LowerBound:
    nats, design = float(divergence(1 - delta, delta)), floor.design
    pulls = floor.time * nats if nats > 0 else 0.0
    shares = np.zeros(len(arms)) if design is None else design.shares
    shares = shares if floor.tied is None else floor.tied.astype(float)
    decisions = None
    if isinstance(design, DecisionPulls | ListedTotals):
        used = np.argsort(-design.mixture)[: (design.mixture > SLIGHT * design.mixture.max()).sum()]
        counts = pulls * design.mixture[used] / design.mixture[used].sum()
        labels = (frozenset(arms[arm] for arm in design.members[at].tolist()) for at in used)
        decisions = dict(zip(labels, counts.tolist(), strict=True))
    allocation = ByArm(arms, np.where(shares > 0, pulls, 0.0) * shares)
    return LowerBound(pulls, floor.time, delta, floor.converged, allocation, floor.tight, decisions)
