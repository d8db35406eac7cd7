"""The complexity H of a problem, beside that of Chen et al."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cpe.analysis.common.display import arm_frame, arm_table
from cpe.analysis.common.inputs import read_means
from cpe.analysis.simplicity.bracket import Bracket, to_complexities, without_rounding
from cpe.analysis.simplicity.search import chen_gaps, closed_form, from_gaps, refine
from cpe.analysis.simplicity.survey import Survey
from cpe.analysis.widths import bound_width
from cpe.arrays import Floats
from cpe.deadlines import Deadline
from cpe.labels import Arms, ByArm
from cpe.objective import Objective
from cpe.oracle import Oracle
from cpe.reports import dump_json, format_cell
from cpe.space import DecisionSpace

WIDTH_SHARE = 0.1
"""The part of the time limit that the width may take; twice that if no search follows."""

WIDTH_SECONDS = 30.0
"""The most that the width may take, however long the time limit."""


@dataclass(frozen=True, eq=False, repr=False)
class Complexity:
    """How hard it is to identify the best decision, arm by arm and in total.

    An arm in every decision or in none has H_i = 0. An arm on which tied best decisions
    differ has H_i = inf. Unless `exact`, each H is a proven upper bound.

    Attributes:
        total: H, the sum of the H_i (Definition 6).
        h_bar: The largest rank times H_i, with the hardest arm first (Theorem 1).
        chen_total: Chen's H, or None if the width is.
        width: The width of the space, or None if it is out of reach.
        exact: Whether every G_i and every gap is exact, up to rounding.
        bounds: Proven bounds (low, high) on H.
        simplicity: G_i by arm; a proven lower bound unless `exact`.
        per_arm: H_i = 1/G_i² by arm (Definition 5).
        chen_gaps: What the best decision loses when each arm must change sides; NaN if the
            time ran out before that arm.
        chen_per_arm: The squared width over each squared gap, or None if the width is.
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

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each arm."""
        names = ("simplicity", "per_arm", "chen_gaps", "chen_per_arm")
        return arm_frame(self.per_arm.arms, {name: getattr(self, name) for name in names})

    def to_json(self) -> str:
        """Return the attributes as JSON text."""
        return dump_json({field.name: getattr(self, field.name) for field in fields(self)})

    def __repr__(self) -> str:
        low, high, h_bar = map(format_cell, (*self.bounds, self.h_bar))
        ours = f"H = {high} (exact), H-bar = {h_bar}"
        if not self.exact:
            ours = f"H is from {low} to {high} (out of time: each H below is an upper bound)"
        chen = f"Chen's H = {format_cell(self.chen_total)}, width = {self.width}"
        if self.width is None:
            chen = "Chen's H is unknown, since the width is out of reach"
        columns = {
            "H_i": self.per_arm,
            "G_i": self.simplicity,
            "Chen's H_i": self.chen_per_arm,
            "Chen's gap": self.chen_gaps,
        }
        return "\n".join([ours, chen, arm_table(self.per_arm, columns)])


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
    scores, survey = (
        read_means(oracle, means, Objective.of(oracle.arms, weights, offsets, minimize)),
        Survey(oracle),
    )
    bracket = closed_form(oracle, scores)
    listing = None if bracket else survey.listing_if_better(deadline)
    gaps = listing.gaps(scores) if listing else chen_gaps(oracle, scores, deadline)
    share = 2 * WIDTH_SHARE if bracket or listing else WIDTH_SHARE
    for_width = Deadline(min(deadline.left * share, WIDTH_SECONDS))
    low, high = bound_width(survey, for_width, sample=False)
    if listing:
        bracket = listing.bracket(scores, deadline)
    if bracket is None:
        bracket = from_gaps(scores, gaps, high)
        refine(survey, scores, bracket, deadline)
    floors = without_rounding(np.fmax(gaps, 0) / max(high, 1), scores)
    return _report(oracle.arms, bracket, floors, gaps, low if low == high else None)


def _report(
    arms: Arms, bracket: Bracket, floors: Floats, gaps: Floats, width: int | None
) -> Complexity:
    """Assemble the report, with each inexact G_i raised to its floor from Theorem 3."""
    inexact = bracket.undecided()
    simplicity = np.where(inexact, np.clip(floors, bracket.lower, bracket.upper), bracket.lower)
    gaps = np.where(bracket.upper == 0, 0.0, gaps)
    per_arm = to_complexities(simplicity)
    chen = None
    if width is not None:
        # Theorem 3 is often an equality, which rounding must not turn the wrong way.
        chen = np.maximum(to_complexities(np.fmax(gaps, 0) / max(width, 1)), per_arm)
    with np.errstate(over="ignore"):
        total = float(per_arm.sum())
        return Complexity(
            total=total,
            h_bar=float((np.sort(per_arm) * np.arange(len(arms), 0, -1)).max(initial=0.0)),
            chen_total=None if chen is None else float(chen.sum()),
            width=width,
            exact=not (inexact | np.isnan(gaps)).any(),
            bounds=(float(to_complexities(bracket.upper).sum()), total),
            simplicity=ByArm(arms, simplicity),
            per_arm=ByArm(arms, per_arm),
            chen_gaps=ByArm(arms, gaps),
            chen_per_arm=None if chen is None else ByArm(arms, chen),
        )
