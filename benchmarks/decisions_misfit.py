"""The table has one timing for each of the 65,536 settings of 16 LLVM flags, collected by Tim
Menzies (moot, SS-W). Sums fit all of it with R² 0.989, but their best setting is truly 3.1% off.
Each pull gives a total, with normal noise added. Shares are of the best timing, and delta is 0.05.
A run is wrong if it ends without a concern, and its answer is beyond the tolerance."""

import warnings
from itertools import product
from unittest.mock import patch

import numpy as np

import cpe
from benchmarks.harness import rate, table
from benchmarks.problems import DELTA
from cpe.learners.models.decisions.totals import TotalProof

TITLE = "Totals that only nearly add up"
FLAGS = cpe.make_space("subsets", arms=range(16))
SETTINGS = np.arange(2**16)[:, None] >> np.arange(16) & 1


def sections(run):
    path = None if run.quick else run.reference("llvm_16_flags.csv.gz")
    if path is None:
        yield run.published("Real timings")
        sums = 1 + SETTINGS @ np.linspace(0.01, 0.2, 16)
        yield sound(run, sums) if run.quick else run.published("Totals that do add up")
        return
    import pandas as pd

    frame, times = pd.read_csv(path), np.empty(2**16)
    times[frame[frame.columns[:16]].to_numpy() @ 2 ** np.arange(16)] = frame["performance"]
    times /= times.min()
    yield real(run, times)
    rows = np.column_stack([SETTINGS, np.ones(len(times))])
    yield sound(run, rows @ np.linalg.lstsq(rows, times)[0])


def real(run, times):
    rows = []
    for sigma, tolerance in product([0.0, 0.02], [0.01, 0.02, 0.03, 0.05]):
        runs = 80 if (sigma, tolerance) == (0.02, 0.03) else 20 if sigma else 10
        outcomes = [tune(times, cpe.Estimated(), sigma, tolerance, seed) for seed in range(runs)]
        pulls, _, beyond, questioned = np.array(outcomes).T
        wrong = int((beyond > questioned).sum())
        run.check(wrong <= DELTA * runs, f"wrong runs at noise {sigma} and tolerance {tolerance}")
        cells = pulls.mean(), int(beyond.sum()), int(questioned.sum()), rate(wrong, runs)
        rows.append([f"{sigma:.0%}", f"{tolerance:.0%}", *cells])
    header = ["noise", "tolerance", "pulls", "beyond the tolerance", "in question", "wrong"]
    note = "The noise model is `cpe.Estimated()`. The brackets hold 95% intervals."
    return table("Real timings", header, rows, note)


def sound(run, sums):
    runs, rows = 1 if run.quick else 150, []
    for name, noise in ("`Estimated`", cpe.Estimated()), ("`Gaussian`", cpe.Gaussian(0.02)):
        outcomes = [tune(sums, noise, 0.02, 0.03, seed) for seed in range(runs)]
        pulls, ready, _, questioned = np.array(outcomes).sum(axis=0)
        run.check(pulls <= 1.03 * ready, f"the check adds at most 3% of the pulls under {name}")
        run.check(questioned < runs / 200, f"few sound runs end in question under {name}")
        added = f"{pulls / ready - 1:.1%}"
        rows.append([name, pulls / runs, added, rate(int(questioned), runs)])
    header = ["noise model", "pulls", "added by the check", "in question"]
    note = "The timings are replaced by the nearest sums. The noise is 2%, and the tolerance 3%."
    return table("Totals that do add up", header, rows, note)


def tune(times, noise, sigma, tolerance, seed):
    """Return the pulls, those before any check, and whether the answer is off or in question."""
    rng, checks, check = np.random.default_rng(seed), [], TotalProof.check

    def true_time(setting):
        return times[sum(2**flag for flag in setting)]

    def counted(proof):
        checks.append(proof.model.pulls)
        return check(proof)

    with warnings.catch_warnings(), patch.object(TotalProof, "check", counted):
        warnings.simplefilter("ignore", cpe.DataWarning)
        result = cpe.explore(
            FLAGS,
            lambda setting: rng.normal(true_time(setting), sigma),
            feedback="total",
            noise=noise,
            minimize=True,
            tolerance=tolerance,
            seed=seed,
            progress=False,
        )
    beyond = true_time(result.best) - times.min() > tolerance
    return result.pulls, min([*checks, result.pulls]), beyond, result.status == "in_question"
