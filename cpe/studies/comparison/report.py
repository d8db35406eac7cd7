"""The outcome of a comparison: each run, and a row of statistics for each learner."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.core.reports import dump_json, format_table, html_table, printable

SWEPT = ("budget", "delta", "tolerance")
"""The settings of which a comparison may take several values."""

LEVEL = 0.95
"""The confidence of an error rate's interval."""


@dataclass(frozen=True)
class Trial:
    """One run of one learner. The measured attributes are None if it failed.

    Attributes:
        algorithm: The learner's label.
        budget: The fixed budget, the cap, or None.
        delta: The error probability, or None for a fixed budget.
        tolerance: How far from the best total an answer may be.
        seed: The seed with which `cpe.explore` repeats this run.
        status: That of the run's `Result`, or "failed" if it raised an error.
        notes: The result's notes, or the error that a failed run raised.
        gap: How far the answer's true value is from the best. None with limits or a question.
        wrong: Whether that is more than the tolerance, or the question's promise is broken.
        pulls: As in `Result`, like `spent`, `rounds` and `oracle_calls`.
        seconds: The run's wall time, the simulated measurements included.
        problem: The problem's name in a named set, or None.
    """

    algorithm: str
    budget: float | None
    delta: float | None
    tolerance: float
    seed: int
    status: str
    notes: tuple[str, ...]
    gap: float | None = None
    wrong: bool | None = None
    pulls: int | None = None
    spent: float | None = None
    rounds: int | None = None
    oracle_calls: int | None = None
    seconds: float | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Summary:
    """All runs of one learner at one setting.

    The statistics count capped runs, and leave out failed ones. They are NaN if all failed.

    Attributes:
        algorithm: The learner's label. `budget`, `delta` and `tolerance` are as in `Trial`.
        runs: The number of runs.
        capped: The fixed-confidence runs that ended at their cap, or in question.
        failed: The runs that raised an error.
        errors: The runs with a wrong answer.
        error_rate: Their share.
        error_low: The lower end of its exact 95% interval (Clopper and Pearson).
        error_high: The upper end.
        pulls: The mean of the pulls.
        pulls_median: Their median.
        pulls_90: The least number that 90% of the runs stayed within.
        pulls_99: The same for 99%.
        lower_bound: `cpe.lower_bound` for Gaussian noise with the source's standard deviations.
            None for a fixed budget, with cases, or if those are unknown.
        ratio: `pulls` over `lower_bound`, or None unless that is positive and finite.
        spent: The mean cost of the pulls.
        rounds: The mean number of rounds.
        oracle_calls: The mean number of queries to the space.
        seconds: The median time of a run, so that a worker's first imports do not count.
        problem: As in `Trial`.
        pulls_se: The standard error of `pulls`, like `error_se`, `spent_se` and `ratio_se` of
            theirs. They are NaN with fewer than two runs, and the last is None with `ratio`.
    """

    algorithm: str
    budget: float | None
    delta: float | None
    tolerance: float
    runs: int
    capped: int
    failed: int
    errors: int
    error_rate: float
    error_low: float
    error_high: float
    pulls: float
    pulls_median: float
    pulls_90: float
    pulls_99: float
    lower_bound: float | None
    ratio: float | None
    spent: float
    rounds: float
    oracle_calls: float
    seconds: float
    problem: str | None = None
    pulls_se: float = math.nan
    error_se: float = math.nan
    spent_se: float = math.nan
    ratio_se: float | None = None


def summarise(trials: Sequence[Trial], lower_bound: float | None) -> Summary:
    """Return the statistics of the runs of one learner at one setting."""
    from scipy.stats import binomtest

    first, ended = trials[0], [trial for trial in trials if trial.status != "failed"]

    def values(name: str) -> Any:
        return np.array([getattr(trial, name) for trial in ended] or [math.nan], float)

    def standard_error(name: str) -> float:
        return float(values(name).std(ddof=1) / len(ended) ** 0.5) if len(ended) > 1 else math.nan

    floor = lower_bound if lower_bound and lower_bound < math.inf else None
    pulls, errors = values("pulls"), sum(bool(trial.wrong) for trial in ended)
    pulls_90, pulls_99 = np.quantile(pulls, [0.9, 0.99], method="inverted_cdf").tolist()
    low, high = binomtest(errors, len(ended)).proportion_ci(LEVEL) if ended else (0, 1)
    uncertified = sum(trial.status not in ("certified", "approximate") for trial in ended)
    return Summary(
        algorithm=first.algorithm,
        budget=first.budget,
        delta=first.delta,
        tolerance=first.tolerance,
        runs=len(trials),
        capped=0 if first.delta is None else uncertified,
        failed=len(trials) - len(ended),
        errors=errors,
        error_rate=float(values("wrong").mean()),
        error_low=float(low),
        error_high=float(high),
        pulls=float(pulls.mean()),
        pulls_median=float(np.median(pulls)),
        pulls_90=pulls_90,
        pulls_99=pulls_99,
        lower_bound=lower_bound,
        ratio=floor and float(pulls.mean() / floor),
        spent=float(values("spent").mean()),
        rounds=float(values("rounds").mean()),
        oracle_calls=float(values("oracle_calls").mean()),
        seconds=float(np.median(values("seconds"))),
        problem=first.problem,
        pulls_se=standard_error("pulls"),
        error_se=standard_error("wrong"),
        spent_se=standard_error("spent"),
        ratio_se=floor and standard_error("pulls") / floor,
    )


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `cpe.compare` found. It prints as a table.

    Attributes:
        rows: The statistics, by problem and learner in the order given, and then by setting.
        trials: Every run, in the same order.
        seed: The seed that repeats the comparison, also if none was given.
        notes: Caveats, and an example of each learner's errors and notes.
    """

    rows: tuple[Summary, ...]
    trials: tuple[Trial, ...]
    seed: int
    notes: tuple[str, ...]

    @property
    def swept(self) -> tuple[str, ...]:
        """The names of the settings that differ between the rows."""
        return tuple(name for name in SWEPT if len({getattr(row, name) for row in self.rows}) > 1)

    @property
    def problems(self) -> tuple[str, ...]:
        """The names of the problems, if they were a named set."""
        return tuple(dict.fromkeys(row.problem for row in self.rows if row.problem is not None))

    def only(self, problem: str) -> Comparison:
        """Return the rows and trials of one named problem, as for a plot. All notes are kept."""
        if problem not in self.problems:
            known = name_some(self.problems) or "no named problems"
            raise InputError(f"no problem is named {problem!r}; this comparison has {known}")
        rows = tuple(row for row in self.rows if row.problem == problem)
        trials = tuple(trial for trial in self.trials if trial.problem == problem)
        return replace(self, rows=rows, trials=trials)

    def to_frame(self, trials: bool = False) -> Any:
        """Return `rows` as a pandas DataFrame, or with `trials=True` every run."""
        import pandas

        return pandas.DataFrame([vars(row) for row in (self.trials if trials else self.rows)])

    def to_json(self) -> str:
        """Return the attributes as JSON text."""
        return dump_json(asdict(self))

    def __repr__(self) -> str:
        return printable("\n".join([format_table(*self._table()), *self._footer()]))

    def _repr_html_(self) -> str:
        return html_table(*self._table()) + html_table([], [[line] for line in self._footer()])

    def _table(self) -> tuple[list[str], list[list[Any]]]:
        names = [*(["problem"] if self.problems else []), "algorithm", *self.swept]
        certifying = any(row.delta is not None for row in self.rows)
        cells = [
            {name: getattr(row, name) for name in names} | _cells(row, certifying)
            for row in self.rows
        ]
        return list(cells[0]), [list(row.values()) for row in cells]

    def _footer(self) -> list[str]:
        return [f"{self.rows[0].runs:,} runs each, seed {self.seed}.", *self.notes]


def _cells(row: Summary, certifying: bool) -> dict[str, Any]:
    """Return the printed columns. A fixed budget has no spread of pulls, bound or cap to show."""

    def whole(value: float) -> int | None:
        return None if math.isnan(value) else round(value)

    ended = row.failed < row.runs
    spread = {
        "s.e.": None if math.isnan(row.pulls_se) else float(f"{row.pulls_se:.2g}"),
        "median": whole(row.pulls_median),
        "99%": whole(row.pulls_99),
        "ratio": float(f"{row.ratio:.3g}") if ended and row.ratio is not None else None,
    }
    return {
        "error": f"{row.error_rate:.3f}" if ended else None,
        "95% interval": f"{row.error_low:.3f}-{row.error_high:.3f}" if ended else None,
        "pulls": whole(row.pulls),
        **(spread if certifying else {}),
        "rounds": whole(row.rounds),
        "calls": whole(row.oracle_calls),
        "seconds": float(f"{row.seconds:.2g}") if ended else None,
        **({"capped": row.capped} if certifying else {}),
        "failed": row.failed,
    }
