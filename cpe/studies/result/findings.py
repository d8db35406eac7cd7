"""The contents of a result, apart from how it is shown. `Result` describes each attribute."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

from cpe.core.labels import ByArm, Decision
from cpe.questions import Answer, Question
from cpe.spaces.base import DecisionSpace
from cpe.studies.result.metrics import Intervals, Metric, Total
from cpe.studies.result.runner_up import RunnerUp

Status: TypeAlias = Literal["certified", "approximate", "in_question", "budget_spent", "running"]
Points: TypeAlias = tuple[tuple[int, float], ...]

_LAZY = {"in_doubt": "_find_doubts", "trace": "_find_trace", "runner_up": "_find_runner_up"}


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """A study's state at one moment, in the user's labels and units."""

    space: DecisionSpace
    best: Decision | None
    value: float | None
    status: Status
    gap_bound: float | None
    pulls: int
    imported: int
    lost: int
    failures: str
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
    tolerance: Any
    precision: float | None
    minimize: bool
    study: Any
    concerns: tuple[str, ...]
    feedback: str
    scope: Literal["list", "population"] | None
    repeatable: bool | None
    table_size: int | None
    interval: tuple[float, float] | None
    intervals: Intervals | None
    forecast_range: tuple[int, int] | None
    advised_budget: float | None
    approximations: tuple[Literal["noise", "learner"], ...]
    assumptions: tuple[str, ...]
    statistic: str
    exhausted: bool
    _unchecked: bool
    question: Question
    answer: Any
    totals: Mapping[Decision, Total] | None
    difference: Total | None
    objective: str | None
    metrics: Mapping[str, Metric]
    plain: bool
    _claimed: Answer | None
    capped_share: float
    _find_doubts: Callable[[], Decision | None]
    _find_trace: Callable[[], Points]
    _find_runner_up: Callable[[], RunnerUp | None]

    def __post_init__(self) -> None:
        """Withdraw what is not proven, so that no result can claim more than its data allow."""
        if self.concerns:
            object.__setattr__(self, "gap_bound", None)
            if self.status != "running":
                object.__setattr__(self, "status", "in_question")
        elif self.approximate and self.status == "certified":
            object.__setattr__(self, "status", "approximate")

    @property
    def reached_tolerance(self) -> bool:
        """Whether the search met its tolerance, by a proven rule or an approximate one."""
        return self.status in ("certified", "approximate")

    @property
    def chosen(self) -> Decision:
        """The arms that are in a decision of the answer."""
        return frozenset().union(*(self.totals or ()))

    @property
    def table_share(self) -> float | None:
        """The pulls as a share of `table_size`."""
        return self.pulls / self.table_size if self.table_size else None

    @cached_property
    def in_doubt(self) -> Decision | None:
        """The arms on which a decision that beats `best` by the tolerance may still differ.

        It is None if there is no `gap_bound`, and is computed on first use.
        """
        return None if self.concerns else self._find_doubts()

    @cached_property
    def trace(self) -> Points:
        """Pairs of pulls and a finite gap bound, at geometrically spaced rounds and at the end."""
        return () if self.concerns else self._find_trace()

    @cached_property
    def runner_up(self) -> RunnerUp | None:
        """The best other decision by the estimates, or None. It is computed on first use."""
        return self._find_runner_up()

    def __getstate__(self) -> dict[str, Any]:
        known = {name: getattr(self, name) for name in _LAZY}
        return {**vars(self), **known, **dict.fromkeys(_LAZY.values()), "study": None}
