"""What a study has found, and what is guaranteed."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from cpe.labels import ByArm, Decision
from cpe.reports import dump_json, format_cell
from cpe.space import DecisionSpace

Status: TypeAlias = Literal["certified", "budget_spent", "running"]
Points: TypeAlias = tuple[tuple[int, float], ...]

_JSON = (
    "status best value gap_bound delta tolerance minimize approximate algorithm pulls imported "
    "spent budget rounds oracle_calls forecast in_doubt counts means trace notes "
    "concerns feedback scope table_size table_share"
)
_LONGEST_ANSWER = 400


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Where a study stands. It prints as a few plain lines.

    Attributes:
        best: The answer, as a frozenset of labels. None until each arm that matters has a value.
        value: Its estimated total. None while one of its arms has no value.
        status: "certified" if `best` is within `tolerance` of the best total with probability
            1 - `delta`; "budget_spent" if the study ended without that; otherwise "running".
        gap_bound: How far from the best total `best` can be, at level `delta`. It is infinite
            while nothing can be said, and None without a noise model.
        pulls: The measurements that were asked for and told.
        imported: The measurements that were imported as history.
        spent: The cost of the pulls, which is their number unless there are `costs`.
        budget: The most that may be spent, or None.
        counts: Each arm's number of values, imported ones included.
        means: Each arm's mean, or NaN if it has no value.
        rounds: The learner's rounds that have a value.
        oracle_calls: The learner's queries to the space.
        forecast: A rough guess at the pulls still needed, or None.
        approximate: Whether the noise model makes the guarantee approximate.
        notes: Caveats from the learner, and warnings about the data.
        algorithm: The learner's name.
        goal: "confidence" or "budget".
        study: The study, which can go on. A pickled result leaves it behind.
        concerns: A short code for each assumption that the data contradict.
        feedback: What a pull measured: "arm", "decision" or "total".
        scope: With cases, whether the means are those over the "list" or over its "population".
        table_size: With a finite list of cases, the number of all (arm, case) pairs.
    """

    space: DecisionSpace
    best: Decision | None
    value: float | None
    status: Status
    gap_bound: float | None
    pulls: int
    imported: int
    spent: float
    budget: float | None
    counts: ByArm
    means: ByArm
    rounds: int
    oracle_calls: int
    forecast: int | None
    approximate: bool
    notes: tuple[str, ...]
    algorithm: str
    goal: str
    delta: float
    tolerance: float
    minimize: bool
    study: Any
    _find_doubts: Callable[[], Decision | None] = field(repr=False)
    _find_trace: Callable[[], Points] = field(repr=False)
    concerns: tuple[str, ...] = ()
    feedback: str = "arm"
    scope: Literal["list", "population"] | None = None
    table_size: int | None = None

    @property
    def table_share(self) -> float | None:
        """The pulls as a share of `table_size`."""
        return self.pulls / self.table_size if self.table_size else None

    @cached_property
    def in_doubt(self) -> Decision | None:
        """The arms on which a decision that beats `best` by the tolerance may still differ.

        It is None without a noise model, and is computed on first use.
        """
        return self._find_doubts()

    @cached_property
    def trace(self) -> Points:
        """Pairs of pulls and a finite gap bound, at geometrically spaced rounds and at the end."""
        return self._find_trace()

    def to_frame(self) -> Any:
        """Return a pandas table with each arm's label, count and mean, and whether it is chosen."""
        import pandas

        arms = self.counts.arms
        return pandas.DataFrame(
            {
                "arm": pandas.Series(list(arms), dtype=object),
                "chosen": arms.mask(self.best or ()),
                "count": self.counts.array,
                "mean": self.means.array,
            }
        )

    def to_json(self) -> str:
        """Return JSON text with the attributes' names. A mapping by arm is a list of pairs."""
        return dump_json({name: getattr(self, name) for name in _JSON.split()})

    def __getstate__(self) -> dict[str, Any]:
        known = {"in_doubt": self.in_doubt, "trace": self.trace, "study": None}
        return {**vars(self), **known, "_find_doubts": None, "_find_trace": None}

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, advice: bool = True) -> str:
        """Return the printed lines, with or without those on how to go on from Python."""
        lines = [*self._finding(), self._guarantee(), self._effort(), *self.notes]
        return "\n".join([*lines, *(self._advice() if advice else ())])

    def _finding(self) -> list[str]:
        if self.best is None:
            return []
        answer = self.space.describe(self.best)
        if len(answer) > _LONGEST_ANSWER:
            answer = f"{answer[:_LONGEST_ANSWER].rpartition(' ')[0]} ... ({len(self.best):,} arms)"
        total = "unknown, since an arm has no value" if self.value is None else self.value
        return [f"Best: {answer}", f"Estimated total: {format_cell(total)}"]

    def _guarantee(self) -> str:
        if self.best is None:
            return "No answer yet: an arm that matters has no value."
        chance = f"{1 - self.delta:.10g}" if self.delta >= 1e-6 else f"1 - {self.delta:.3g}"
        chance = f"with probability {'about' if self.approximate else 'at least'} {chance}"
        if self.approximate:
            chance += " (approximate: the noise was estimated)"
        target = f"the {'lowest' if self.minimize else 'highest'} total"
        if self.status == "certified":
            within = f"within {self.tolerance:g} of " if self.tolerance else ""
            return f"Certified: {within}{target}, {chance}."
        state = "Still running" if self.status == "running" else "Not certified"
        if self.status == "budget_spent" and self.goal == "budget":
            state = "Budget spent"
        if self.gap_bound is None:
            return f"{state}: there is no guarantee without a noise model."
        if math.isinf(self.gap_bound):
            return f"{state}: too few values to bound the distance from {target}."
        within = f"within {_rounded_up(self.gap_bound, 3):g} of " if self.gap_bound else ""
        return f"{state}: {within}{target}, {chance}."

    def _effort(self) -> str:
        if self.imported and not self.pulls:
            return f"From {_some(self.imported, 'imported value')}."
        cost = "" if self.spent == self.pulls else f" costing {format_cell(float(self.spent))}"
        imported = f", and {_some(self.imported, 'imported value')}" if self.imported else ""
        rounds = f" in {_some(self.rounds, 'round')} of {self.algorithm}" if self.rounds else ""
        return f"From {_some(self.pulls, 'pull')}{cost}{rounds}{imported}."

    def _advice(self) -> list[str]:
        if self.status != "budget_spent" or self.goal == "budget" or self.study is None:
            return []
        step = "result.study.run(measure)"
        if self.budget is not None:
            step = f"result.study.raise_budget({2 * self.budget:.15g}), then {step}"
        more = f" It may take about {self.forecast:,} more pulls." if self.forecast else ""
        example = ""
        if self.gap_bound is not None and self.tolerance < self.gap_bound < math.inf:
            example = f", such as tolerance={_rounded_up(self.gap_bound, 2):g}"
        kind = "a larger tolerance" if self.tolerance else "a tolerance"
        return [
            f"To go on, call {step}.{more}",
            f"If the best decisions tie, or nearly, only {kind} will end the search{example}.",
        ]


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _rounded_up(bound: float, digits: int) -> float:
    """Round a positive bound to some significant digits, never down."""
    nearest = float(f"{bound:.{digits}g}")
    unit = 10.0 ** (np.floor(np.log10(bound)) - digits + 1)
    return nearest if nearest >= bound else float(nearest + unit)
