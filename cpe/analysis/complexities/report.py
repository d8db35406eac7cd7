"""The complexity H of a problem, beside that of Chen et al."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, SupportsIndex

import numpy as np

from cpe.analysis.common.display import ArmReport, arm_frame
from cpe.analysis.common.inputs import read_means
from cpe.analysis.common.timing import or_refuse
from cpe.analysis.complexities.bracket import (
    SAME,
    Bracket,
    rounding_in,
    to_complexities,
    without_rounding,
)
from cpe.analysis.complexities.branch_and_bound import BranchAndBound
from cpe.analysis.complexities.ratios import nearest_steepest_rival
from cpe.analysis.complexities.search import Schedule
from cpe.core.arrays import Floats, Mask
from cpe.core.labels import ByArm, Decision, as_label
from cpe.core.objective import Objective
from cpe.core.reports import dump_json, format_cell
from cpe.deadlines import Deadline
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle

_INTERVAL = np.dtype([("low", float), ("high", float)])


@dataclass(frozen=True, eq=False, repr=False)
class Complexity(ArmReport):
    """How hard it is to identify the best decision, arm by arm and in total.

    An arm in every decision or in none has H_i = 0. An arm on which tied best decisions
    differ has H_i = inf. Unless `exact`, each H is a proven upper bound.

    Attributes:
        total: H, the sum of the H_i (Definition 6).
        h_bar: The largest rank times H_i, with the hardest arm first (Theorem 1).
        chen_total: Chen's H, or None if the width is unknown.
        width: The width of the space, or None if it is out of reach.
        exact: Whether every G_i and every gap is exact, up to rounding.
        bounds: Proven bounds (low, high) on H.
        simplicity: G_i by arm; a proven lower bound unless `exact`.
        per_arm: H_i = 1/G_i² by arm (Definition 5).
        chen_gaps: What the best decision loses when each arm must change sides; NaN if the
            time ran out before that arm.
        chen_per_arm: The squared width over each squared gap, or None if the width is unknown.
        width_bounds: Proven bounds (low, high) on the width.
        chen_bounds: The same for Chen's H.
        arm_bounds: The same for H_i, by arm.
        witness: By arm, the pair (U, its complement) that attains H_i, or None if H_i is 0. If
            H_i is not exact, the pair is at least as hard as its lower bound.
    """

    total: float
    h_bar: float
    chen_total: float | None
    width: int | None
    exact: bool
    bounds: tuple[float, float]
    simplicity: ByArm
    per_arm: ByArm
    chen_gaps: ByArm
    chen_per_arm: ByArm | None
    width_bounds: tuple[int, int]
    chen_bounds: tuple[float, float]
    arm_bounds: ByArm
    witness: Mapping[Any, tuple[Decision, Decision] | None]

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each arm."""
        names = ("simplicity", "per_arm", "chen_gaps", "chen_per_arm")
        columns = {name: getattr(self, name) for name in names}
        return arm_frame(self.per_arm.arms, columns | {"per_arm_low": self._lows()})

    def to_json(self) -> str:
        """Return the attributes but `witness` as JSON text."""
        names = (field.name for field in fields(self) if field.name != "witness")
        return dump_json({name: getattr(self, name) for name in names})

    def _lows(self) -> ByArm:
        return ByArm(self.arm_bounds.arms, self.arm_bounds.array["low"])

    def _summary(self) -> tuple[list[str], ByArm, Mapping[str, ByArm | None]]:
        ours = f"H = {format_cell(self.total)} (exact), H-bar = {format_cell(self.h_bar)}"
        columns: dict[str, ByArm | None] = {"H_i": self.per_arm}
        if not self.exact:
            ours = f"{_claim('H', self.bounds)} (out of time)"
            columns = {"H_i from": self._lows(), "to": self.per_arm}
        columns |= {
            "G_i": self.simplicity,
            "Chen's H_i": self.chen_per_arm,
            "Chen's gap": self.chen_gaps,
        }
        chen = _claim("Chen's H", self.chen_bounds)
        width = _claim("width", self.width_bounds)
        return [ours, f"{chen}, {width}"], self.per_arm, columns


def _claim(name: str, bounds: tuple[float, float]) -> str:
    low, high = map(format_cell, bounds)
    return f"{name} = {high}" if bounds[0] == bounds[1] else f"{name} is from {low} to {high}"


def complexity(
    space: DecisionSpace,
    means: Any,
    minimize: bool = False,
    time_limit: float | None = 10,
    *,
    weights: Any = None,
    offsets: Any = None,
) -> Complexity:
    """Return the complexities of Gabillon et al. (2016, Section 3) and of Chen et al. (2014).

    The space need not be small enough to list. Proven bounds come at once, and are refined
    until they meet or the time is up.

    Args:
        space: The space.
        means: A mapping by arm, or a sequence in the order of `space.arms`.
        minimize: Whether a smaller total is better.
        time_limit: The seconds to spend, or None for no limit.
        weights: What each mean counts for in a decision's value: a mapping by arm.
        offsets: A known amount that each arm adds to that value.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms="a b c".split(), k=1)
        >>> report = cpe.complexity(space, {"a": 1.0, "b": 0.5, "c": 0.0})
        >>> report.total, report.exact, report.per_arm
        (36.0, True, {'a': 16.0, 'b': 16.0, 'c': 4.0})
    """
    oracle, deadline = Oracle(space), Deadline(time_limit)
    scores = read_means(oracle, means, Objective.of(oracle.arms, weights, offsets, minimize))
    found = Schedule(oracle, scores, deadline)
    found.run()
    arms, bracket, gaps, width = oracle.arms, found.bracket, found.gaps, found.width
    # Each inexact G_i is raised to its floor from Theorem 3.
    narrowest, widest = (max(end, 1) for end in width)
    floors = without_rounding(np.fmax(gaps, 0) / widest, scores)
    inexact = bracket.undecided()
    simplicity = np.where(inexact, np.clip(floors, bracket.lower, bracket.upper), bracket.lower)
    gaps = np.where(bracket.upper == 0, 0.0, np.where(np.isinf(bracket.lower), np.inf, gaps))
    lows, per_arm = to_complexities(bracket.upper), to_complexities(simplicity)
    # Theorem 3 is often an equality, which rounding must not turn the wrong way. A gap that is
    # not known is at least G_i.
    unknown = np.isnan(gaps)
    chen = np.maximum(to_complexities(np.where(unknown, simplicity, gaps) / widest), per_arm)
    chen_lows = np.fmax(to_complexities(gaps / narrowest), lows)
    settled = width[0] == width[1]
    with np.errstate(over="ignore"):
        total, chen_total = float(per_arm.sum()), float(chen.sum())
        return Complexity(
            total=total,
            h_bar=float((np.sort(per_arm) * np.arange(len(arms), 0, -1)).max(initial=0.0)),
            chen_total=chen_total if settled else None,
            width=width[0] if settled else None,
            exact=not (inexact | unknown).any(),
            bounds=(float(lows.sum()), total),
            simplicity=ByArm(arms, simplicity),
            per_arm=ByArm(arms, per_arm),
            chen_gaps=ByArm(arms, gaps),
            chen_per_arm=ByArm(arms, chen) if settled else None,
            width_bounds=width,
            chen_bounds=(float(chen_lows.sum()), chen_total),
            arm_bounds=ByArm(arms, np.column_stack([lows, per_arm]).view(_INTERVAL)[:, 0]),
            witness=Witnesses(oracle, scores, bracket, time_limit),
        )


class Witnesses(Mapping[Any, tuple[Decision, Decision] | None]):
    """By arm, a decision U and its complement that differ on it, or None if no decisions do.

    A pair is worked out when it is looked up, within the report's time limit.
    """

    def __init__(
        self, oracle: Oracle, means: Floats, bracket: Bracket, time_limit: float | None
    ) -> None:
        self._oracle, self._means = oracle, means
        self._bracket, self._time_limit = bracket, time_limit

    def __getitem__(self, arm: Any) -> tuple[Decision, Decision] | None:
        arms = self._oracle.arms
        at = arms.positions[as_label(arm)]
        with or_refuse(Deadline(self._time_limit), f"the witness of {arm!r}"):
            decision = self._flipping(at)
            pair = None if decision is None else self._exposed(decision, at)
        return None if pair is None else (arms.labels(pair[0]), arms.labels(pair[1]))

    def __contains__(self, arm: object) -> bool:
        return as_label(arm) in self._oracle.arms.positions

    def __iter__(self) -> Iterator[Any]:
        return iter(self._oracle.arms)

    def __len__(self) -> int:
        return self._oracle.size

    def __repr__(self) -> str:
        return f"<witnesses of {len(self):,} arms>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Become None if the space cannot be pickled, so that its report still can."""
        try:
            pickle.dumps(self._oracle.space)
        except (pickle.PicklingError, AttributeError, TypeError):
            return type(None), ()
        return super().__reduce_ex__(protocol)

    def _flipping(self, arm: int) -> Mask | None:
        """Return a decision U that flips the arm, with g(U) at most the arm's upper bound."""
        known = self._bracket
        if arm not in known.decisions and np.isfinite(known.lower[arm]):
            fresh = Bracket(known.lower * (1 - SAME), np.full(len(self), np.inf))
            fresh.lower[arm] = 0
            level = known.upper[arm] * (1 + SAME) + rounding_in(self._means)
            BranchAndBound(self._oracle, None, self._means, fresh).attain(arm, level)
            known = fresh
        return known.decisions.get(arm)

    def _exposed(self, decision: Mask, arm: int) -> tuple[Mask, Mask]:
        """Follow complements until one undoes the flip. No step is steeper than the last."""
        oracle, means = self._oracle, self._means
        while (rival := nearest_steepest_rival(oracle, means, decision)) and rival.simplicity > 0:
            if rival.mask[arm] != decision[arm]:
                return decision, rival.mask
            decision = rival.mask
        tied = oracle.argmax_flipping(means, decision, arm)
        assert tied is not None, "the first best decision is on the other side"
        return decision, tied
