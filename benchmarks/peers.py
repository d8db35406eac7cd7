"""The default learner beside two other ways to find the best single arm.

Noise is Gaussian with σ = ½, and δ = 0.05. An error is a run that names any arm but the best, and
each rate has its exact 95% interval. Times are the median wall time of a run, with its simulated
pulls and without imports.

The package `best-arm` needs an older SciPy, so the benchmark installs it in `.venv-peers` on
first use. It runs its top-two sampler (empirical leader, TCI challenger, β = ½), which decides
after every pull, with two of its stopping rules:

- `chernoff` at its default threshold, log((1 + log t)/δ). That is a heuristic, with no proof that
  the error rate stays below δ.
- `lil_stopping`, whose radii come from the law of the iterated logarithm.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtr

import cpe
from benchmarks.harness import Run, rate, table
from benchmarks.problems import DELTA, SIGMA, Case, fixed_cases

TITLE = "Other tools"

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parent / ".venv-peers"
PINS = ["best-arm==0.1.1", "numpy==1.26.4", "scipy==1.12.0"]
PEER_SECONDS = 600

MOST_PULLS = 5_000_000
NEAR_TIES = {
    "2 arms, 0.05 apart": [0.5, 0.55],
    "2 arms, 0.01 apart": [0.5, 0.51],
    "5 arms, one 0.01 ahead of the rest": [0.5, 0.5, 0.5, 0.5, 0.51],
    "5 arms, the best two 0.01 apart": [0.2, 0.3, 0.4, 0.5, 0.51],
}


class PeerError(Exception):
    """The peer could not be installed or run."""


@dataclass(frozen=True)
class Outcome:
    """All runs of one method: their mean pulls and median seconds."""

    runs: int
    errors: int
    pulls: float
    seconds: float
    capped: int = 0

    @property
    def error_rate(self) -> str:
        capped = f", {self.capped} capped" if self.capped else ""
        return rate(self.errors, self.runs) + capped

    def costs_beside(self, other: "Outcome") -> list[float]:
        """Return the pulls and the seconds, each followed by its ratio to the other's."""
        pulls, seconds = self.pulls / other.pulls, self.seconds / other.seconds
        return [float(self.pulls), pulls, self.seconds, seconds]


class RepeatedTTests(cpe.Learner):
    """Pull all arms alike, until Welch's two-sided test puts the leader above each other arm."""

    goals = ("confidence",)

    def ask(self) -> cpe.Ints | None:
        counts = self.stats.counts
        if counts.all() and self.p_values().max() < self.problem.delta:
            self.certified = True
            return None
        return np.maximum(counts // 20, 10)

    def p_values(self) -> cpe.Floats:
        means, count = self.stats.means, self.stats.counts[0]
        errors = self.stats.variances / count
        leader = means.argmax()
        others = np.arange(len(means)) != leader
        pooled = errors[leader] + errors[others]
        freedom = (count - 1) * pooled**2 / (errors[leader] ** 2 + errors[others] ** 2)
        return 2 * stdtr(freedom, (means[others] - means[leader]) / np.sqrt(pooled))


def call(step: str, command: Sequence[str | Path], given: str = "") -> str:
    """Return what a command prints, or raise a `PeerError` that names the step."""
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, text=True, timeout=PEER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PeerError(f"{step} failed with `{type(error).__name__}`") from error
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        last = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise PeerError(f"{step} failed with `{last}`")
    return done.stdout


def peer_python() -> Path:
    """Return the Python of the peer's environment, after installing the pins if need be."""
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp, pins = ENVIRONMENT / "installed", " ".join(PINS)
    if not (python.exists() and stamp.exists() and stamp.read_text() == pins):
        call("Creating its environment", [sys.executable, "-m", "venv", "--clear", ENVIRONMENT])
        call(f"Installing `{pins}`", [python, "-m", "pip", "install", "--only-binary=:all:", *PINS])
        stamp.write_text(pins)
    return python


def run_peer(means: list[float], stopping: str, runs: int) -> Outcome:
    job = {"means": means, "sigma": SIGMA, "delta": DELTA, "stopping": stopping, "runs": runs}
    command = [peer_python(), "-I", HERE / "best_arm_driver.py"]
    trials = json.loads(call("Running it", command, json.dumps(job)))
    return Outcome(
        runs=len(trials),
        errors=sum(means[trial["best"]] < max(means) for trial in trials),
        pulls=statistics.mean(trial["pulls"] for trial in trials),
        seconds=statistics.median(trial["seconds"] for trial in trials),
    )


def run_learner(means: list[float], learner: Any, runs: int, jobs: int = 1) -> Outcome:
    space = cpe.make_space("top_k", arms=range(len(means)), k=1)
    case = Case.of("best arm", space, means)
    (row,) = case.compare([learner], runs, jobs=jobs, delta=DELTA, budget=MOST_PULLS)
    return Outcome(row.runs, row.errors, row.pulls, row.seconds, row.capped)


def best_arm(run: Run) -> str:
    means = next(list(case.means.values()) for case in fixed_cases() if case.name == "best of 10")
    means = [5 * mean for mean in means] if run.quick else means
    many, few = (2, 1) if run.quick else (30, 3)
    ours = run_learner(means, "verify", many)
    methods = {"cpe, default": ours, "cpe, CLUCB": run_learner(means, "clucb", few)}
    try:
        peers = {
            "best-arm, unproven default": run_peer(means, "chernoff", many),
            "best-arm, iterated logarithm": run_peer(means, "lil_stopping", few),
        }
    except PeerError as error:
        peers, finding = {}, f"**best-arm was not measured.** {error}."
    else:
        faster = all(ours.seconds < peer.seconds for peer in peers.values())
        run.check(faster, "the default takes less time a run than either rule of best-arm")
        theirs = peers["best-arm, unproven default"]
        change = theirs.pulls / ours.pulls - 1
        finding = (
            f"With its unproven default, best-arm takes {abs(change):.0%} "
            f"{'more' if change > 0 else 'fewer'} pulls than cpe, and "
            f"{theirs.seconds / ours.seconds:.1f} times as long to choose them."
        )
    rows = [[name, it.error_rate, *it.costs_beside(ours)] for name, it in (methods | peers).items()]
    header = ["method", "errors", "mean pulls", "ratio", "s per run", "ratio"]
    note = (
        f"The means are evenly spaced from {min(means)} to {max(means)}. Ratios are to cpe's "
        f"default, so a method below 1 does better. The peer's pins are `{' '.join(PINS)}`."
    )
    return f"{table('best-arm on the best of 10', header, rows, note)}\n\n{finding}"


def t_tests(quick: bool) -> str:
    runs, rows = 2 if quick else 120, []
    for name, means in list(NEAR_TIES.items())[: 1 if quick else None]:
        theirs, ours = (run_learner(means, it, runs, -1) for it in (RepeatedTTests, "verify"))
        pulls = [theirs.pulls, ours.pulls, theirs.pulls / ours.pulls]
        rows.append([name, theirs.error_rate, ours.error_rate, *pulls])
    header = ["problem", "t-tests' errors", "cpe's", "t-tests' mean pulls", "cpe's", "ratio"]
    note = (
        "Each round pulls every arm 10 times, or 5% of its pulls so far if that is more. The "
        f"t-tests stop once the leader beats each other arm at p < {DELTA}, by Welch's two-sided "
        "test. Every look is another chance of a false result, so the p-value does not bound the "
        "error rate. An error on a near tie loses little; where that is acceptable, give cpe a "
        f"`tolerance`. Here it has none. A "
        f"capped run is one that reached {MOST_PULLS:,} pulls; it counts with its answer then."
    )
    return table("Repeated t-tests on near ties", header, rows, note)


def sections(run: Run) -> Iterator[str]:
    yield best_arm(run)
    yield t_tests(run.quick)
