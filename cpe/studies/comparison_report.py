"""The outcome of a comparison: each run, and a row of statistics for each learner."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cpe.reports import dump_json, format_table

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
        status: "certified", "budget_spent" or "failed".
        notes: The result's notes, or the error that a failed run raised.
        gap: How far the answer's true total is from the best.
        wrong: Whether that is more than the tolerance.
        pulls: As in `Result`, like `spent`, `rounds` and `oracle_calls`.
        seconds: The run's wall time, the simulated measurements included.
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


@dataclass(frozen=True)
class Summary:
    """All runs of one learner at one setting.

    The statistics count capped runs, and leave out failed ones. They are NaN if all failed.

    Attributes:
        algorithm: The learner's label. `budget`, `delta` and `tolerance` are as in `Trial`.
        runs: The number of runs.
        capped: The fixed-confidence runs that ended without a certificate.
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
            None for a fixed budget, or if those are unknown.
        ratio: `pulls` over `lower_bound`, or None unless that is positive and finite.
        spent: The mean cost of the pulls.
        rounds: The mean number of rounds.
        oracle_calls: The mean number of queries to the space.
        seconds: The median time of a run, so that a worker's first imports do not count.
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


def summarise(trials: Sequence[Trial], lower_bound: float | None) -> Summary:
    """Return the statistics of the runs of one learner at one setting."""
    first, ended = trials[0], [trial for trial in trials if trial.status != "failed"]

    def values(name: str) -> Any:
        return np.array([getattr(trial, name) for trial in ended] or [math.nan], float)

    pulls, errors = values("pulls"), sum(bool(trial.wrong) for trial in ended)
    pulls_90, pulls_99 = np.quantile(pulls, [0.9, 0.99], method="inverted_cdf").tolist()
    low, high = error_interval(errors, len(ended))
    uncertified = sum(trial.status != "certified" for trial in ended)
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
        error_low=low,
        error_high=high,
        pulls=float(pulls.mean()),
        pulls_median=float(np.median(pulls)),
        pulls_90=pulls_90,
        pulls_99=pulls_99,
        lower_bound=lower_bound,
        ratio=float(pulls.mean() / lower_bound) if lower_bound and lower_bound < math.inf else None,
        spent=float(values("spent").mean()),
        rounds=float(values("rounds").mean()),
        oracle_calls=float(values("oracle_calls").mean()),
        seconds=float(np.median(values("seconds"))),
    )


def error_interval(errors: int, runs: int) -> tuple[float, float]:
    """Return the Clopper–Pearson interval of a rate."""
    from scipy.special import betaincinv

    tail = (1 - LEVEL) / 2
    low = betaincinv(errors, runs - errors + 1, tail) if errors else 0.0
    high = betaincinv(errors + 1, runs - errors, 1 - tail) if errors < runs else 1.0
    return float(low), float(high)


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `cpe.compare` found. It prints as a table.

    Attributes:
        rows: The statistics, by learner in the order given, and then by setting.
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

    def to_frame(self, trials: bool = False) -> Any:
        """Return `rows` as a pandas DataFrame, or with `trials=True` every run."""
        import pandas

        return pandas.DataFrame([vars(row) for row in (self.trials if trials else self.rows)])

    def to_json(self) -> str:
        """Return the attributes as JSON text."""
        return dump_json(asdict(self))

    def __repr__(self) -> str:
        cells = [
            {"algorithm": row.algorithm, **{name: getattr(row, name) for name in self.swept}}
            | _cells(row)
            for row in self.rows
        ]
        table = format_table(list(cells[0]), [list(row.values()) for row in cells])
        return "\n".join(
            [table, f"{self.rows[0].runs:,} runs each, seed {self.seed}.", *self.notes]
        )


def _cells(row: Summary) -> dict[str, Any]:
    """Return the printed columns. A fixed budget has no spread of pulls, bound or cap to show."""

    def whole(value: float) -> int | None:
        return None if math.isnan(value) else round(value)

    ended = row.failed < row.runs
    spread = {
        "median": whole(row.pulls_median),
        "99%": whole(row.pulls_99),
        "ratio": float(f"{row.ratio:.3g}") if ended and row.ratio is not None else None,
    }
    return {
        "error": f"{row.error_rate:.3f}" if ended else None,
        "95% interval": f"{row.error_low:.3f}-{row.error_high:.3f}" if ended else None,
        "pulls": whole(row.pulls),
        **({} if row.delta is None else spread),
        "rounds": whole(row.rounds),
        "calls": whole(row.oracle_calls),
        "seconds": float(f"{row.seconds:.2g}") if ended else None,
        **({} if row.delta is None else {"capped": row.capped}),
        "failed": row.failed,
    }
