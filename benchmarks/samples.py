"""How many measurements the default learners take, and how long they think.

Unless said otherwise, the noise is Gaussian with σ = ½, δ is 0.05, and every figure is a mean
over seeded runs of `cpe.compare`. The lower bound is `cpe.lower_bound`: no learner can do with
fewer pulls on average. The papers' learners pull in their default batches of 1%.
"""

import tracemalloc
from collections import defaultdict
from statistics import geometric_mean, mean

import numpy as np

import cpe
from benchmarks import problems
from benchmarks.harness import median_seconds, table, timed, verdict
from benchmarks.problems import DELTA, Case

TITLE = "Pulls and engine time"

FRESH_SEED = 20261225
"""Not one of the seeds on which the learners' constants were chosen."""


def fixed_confidence(run):
    cases = problems.fixed_cases()[: 2 if run.quick else None]
    runs, slow_runs = (2, 1) if run.quick else (200, 4)
    rows = []
    for case in cases:
        (ours,) = case.compare("verify", runs)
        paper, clucb = case.compare(["gabillon", "clucb"], slow_runs)
        sizes = [case.name, round(ours.lower_bound), round(ours.pulls), round(ours.rounds)]
        rows.append([*sizes, ours.ratio, paper.ratio, clucb.ratio])
    ours, paper, clucb = (geometric_mean(row[at] for row in rows) for at in (4, 5, 6))
    worst = max(row[4] for row in rows)
    rows.append(["geometric mean", "", "", "", ours, paper, clucb])
    header = ["problem", "lower bound", "pulls", "rounds", "verify", "Figure 2", "CLUCB"]
    note = (
        f"The problems of `benchmarks/instances.json`. The last three columns are pulls over the "
        f"lower bound, from {runs} runs of `verify` and {slow_runs} of each paper's learner. "
        f"CLUCB takes {clucb / ours:.1f} times the pulls of `verify`. Target, a geometric mean of "
        f"at most 4 and none above 5.5: {verdict(ours <= 4 and worst <= 5.5)}."
    )
    yield table("Fixed confidence", header, rows, note)


def fresh_confidence(run):
    each, runs = (1, 1) if run.quick else (8, 50)
    ratios = defaultdict(list)
    for case in problems.fresh_cases(each, FRESH_SEED):
        ratios[case.name].append(case.compare("verify", runs)[0].ratio)
    ratios["all"] = [ratio for some in ratios.values() for ratio in some]
    ratios["all kinds, with a σ for each arm from 0.02 to 4"] = [
        case.compare("verify", runs)[0].ratio
        for case in problems.fresh_cases(1 if run.quick else 2, FRESH_SEED, unequal=True)
    ]
    rows = [[name, len(some), geometric_mean(some), max(some)] for name, some in ratios.items()]
    note = (
        f"Pulls of `verify` over the lower bound, from {runs} runs a problem. The means are "
        "uniform on [0, 1], redrawn until the lower bound is from 300 to 30,000 pulls. No "
        "constant was fitted to these problems."
    )
    yield table("Fresh problems", ["kind", "problems", "geometric mean", "worst"], rows, note)


def with_a_tolerance(run):
    runs, slow_runs, side = (2, 1, 4) if run.quick else (50, 4, 20)
    space, log = problems.flights()
    settings = {"noise": cpe.Bounded(0, 1), "tolerance": 0.5 if run.quick else 0.1}
    (ours,) = problems.compare(space, log, "verify", runs, **settings)
    (clucb,) = problems.compare(space, log, "clucb", slow_runs, **settings)
    target = f"at most 50,000: {verdict(ours.pulls <= 50_000)}"
    rows = [pulls_row("`flights_4x11`, tolerance 0.1", [(ours, clucb)], target)]

    pairs = []
    for seed in range(1 if run.quick else 4):
        case = large_assignment(side, seed)
        (ours,) = case.compare("verify", runs // 2, tolerance=0.2)
        pairs.append((ours, case.compare("clucb", 1, tolerance=0.2)[0]))
    times = geometric_mean(clucb.pulls / ours.pulls for ours, clucb in pairs)
    target = f"25 times: {verdict(times >= 25)}"
    rows.append(pulls_row(f"{side}×{side} assignment, tolerance 0.2", pairs, target))
    header = ["problem", "verify", "rounds", "CLUCB", "times fewer", "target"]
    note = (
        f"The flights are replayed under `Bounded(0, 1)`, in {runs} runs of `verify` and "
        f"{slow_runs} of CLUCB. The assignments are {len(pairs)} draws of means uniform on "
        f"[0.1, 0.9], each with {runs // 2} runs of `verify` and one of CLUCB, and their row has "
        "geometric means."
    )
    yield table("With a tolerance", header, rows, note)


def large_assignment(side, seed):
    means = np.random.default_rng([FRESH_SEED, seed]).uniform(0.1, 0.9, side * side)
    return Case.of(f"{side}×{side} assignment", problems.assignment(side), means)


def pulls_row(name, pairs, target):
    ours, clucb = (geometric_mean(row.pulls for row in rows) for rows in zip(*pairs, strict=True))
    rounds = round(mean(row.rounds for row, _ in pairs))
    return [name, round(ours), rounds, round(clucb), clucb / ours, target]


def click_rates(run):
    rng, space = np.random.default_rng(FRESH_SEED), problems.assignment(4)
    draws, runs = (1, 1) if run.quick else (5, 200)
    rows = []
    while len(rows) < draws:
        rates = rng.uniform(0.005, 0.05, 16)
        wide = cpe.lower_bound(space, rates, 0.5, DELTA).pulls
        if wide > 2e6:
            continue
        source = cpe.Simulator.bernoulli(dict(zip(space.arms, rates, strict=True)))
        bounded, gaussian = (
            problems.compare(space, source, "verify", runs, noise=noise)[0]
            for noise in (cpe.Bounded(0, 1), cpe.Gaussian(0.5))
        )
        gain, ideal = gaussian.pulls / bounded.pulls, wide / bounded.lower_bound
        pulls = [round(gaussian.pulls), round(bounded.pulls)]
        rows.append(
            [len(rows) + 1, *pulls, gain, ideal, gain / ideal, verdict(gain >= 0.8 * ideal)]
        )
    header = ["draw", "`Gaussian(0.5)`", "`Bounded(0, 1)`", "ratio", "of the bounds", "share"]
    note = (
        f"A 4×4 assignment of click rates from 0.5% to 5%, in {runs} runs a draw; a draw whose "
        "lower bound exceeds two million pulls is skipped. The two lower bounds are for σ = ½ and "
        "for each arm's real standard deviation."
    )
    yield table("Adapting to the variance", [*header, "target: 0.8"], rows, note)


def fixed_budget(run):
    names = ["design", "gabillon", "csar", "uniform"]
    runs = 4 if run.quick else 1000

    def errors(case, runs):
        budget = round(2 * case.floor().characteristic_time)
        return budget, case.compare(names, runs, budget=budget, noise=None)

    rows, worse = [], False
    for case in problems.fixed_cases()[: 1 if run.quick else 7]:
        budget, found = errors(case, runs)
        worse |= found[0].error_low > found[-1].error_high
        rows.append([case.name, budget, *(row.error_rate for row in found)])
    means = np.mean([row[2:] for row in rows], axis=0).tolist()
    rows.append(["mean", "", *means])
    if not run.quick:
        fresh = [errors(case, 100)[1] for case in problems.fresh_cases(3, FRESH_SEED)]
        rates = np.mean([[row.error_rate for row in found] for found in fresh], axis=0)
        rows.append([f"mean of {len(fresh)} fresh problems, 100 runs each", "", *rates.tolist()])
    share = means[0] / max(means[2], 1e-9)
    note = (
        f"Error rates in {runs:,} runs, at twice the characteristic time T*, with no noise model. "
        f"`design` has {share:.2f} of CSAR's errors. Target, near half (at most 0.55): "
        f"{verdict(share <= 0.55)}. Target, no 95% interval wholly above that of uniform "
        f"sampling: {verdict(not worse)}."
    )
    header = ["problem", "budget", "design", "Figure 1", "CSAR", "uniform"]
    yield table("Fixed budget", header, rows, note)


def engine_time(run):
    rng = np.random.default_rng(FRESH_SEED)
    side, nodes, edges = (8, 20, 60) if run.quick else (50, 500, 5000)
    trees = cpe.make_space("spanning_tree", edges=problems.connected_edges(nodes, edges, rng))
    tata = cpe.read_graph(cpe.dataset_path("TataNld"), "dist")
    paths = cpe.make_space("path", edges=tata.edges, source="Amritsar", target="Trivandrum")
    rows = [
        engine_row(large_assignment(5 if run.quick else 20, 0), tolerance=0.2),
        engine_row(large_assignment(side, 0)),
        engine_row(Case.of("spanning trees", trees, rng.uniform(0.1, 0.9, edges))),
        engine_row(Case("`TataNld` paths, σ = 50 km", paths, dict(tata.values), 50), True),
    ]
    rows[0].append(f"50,000 calls: {verdict(rows[0][5] <= 50_000)}")
    for row in rows[1:]:
        row.append(f"60 s, 1 GB: {verdict(row[4] <= 60 and row[6] <= 1000)}")
    header = ["problem", "arms", "pulls", "rounds", "s", "argmax calls' worth", "MB", "target"]
    note = (
        "One certified run each, the simulated measurements included. The first has a tolerance "
        "of 0.2, and the others 1% of the optimum. MB is the peak that Python and NumPy allocate, "
        "traced in a repeat of the run."
    )
    yield table("Engine time", header, rows, note)


def engine_row(case, minimize=False, tolerance=None):
    weights = np.array([case.means[arm] for arm in case.space.arms]) * (-1 if minimize else 1)
    tolerance = tolerance or 0.01 * abs(weights[case.space.argmax(weights)].sum())
    settings = {"noise": cpe.Gaussian(case.sigma), "minimize": minimize, "tolerance": tolerance}

    def job():
        return cpe.explore(case.space, case.source, seed=0, progress=False, **settings)

    megabytes = traced_peak(job)
    seconds, result = timed(job)
    if result.status != "certified":
        raise RuntimeError(f"{case.name}: {result}")
    (call,) = median_seconds(lambda: case.space.argmax(weights), repeats=99)
    sizes = [case.name, len(weights), result.pulls, result.rounds]
    return [*sizes, seconds, round(seconds / call), megabytes]


def traced_peak(job):
    """Return the most MB that `job` holds at once."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def memory(run):
    case = Case.of("tie", problems.assignment(4), np.zeros(16))
    noise, caps = cpe.Gaussian(case.sigma), [10**5, 10**6] if run.quick else [10**6, 10**7, 10**8]
    rows = []
    for cap in [caps[0], *caps]:
        settings = {"noise": noise, "delta": DELTA, "budget": cap, "seed": 0, "progress": False}
        rows.append(
            [cap, traced_peak(lambda s=settings: cpe.explore(case.space, case.source, **s))]
        )
    flat = rows[-1][1] <= 1.5 * rows[-2][1]
    note = f"A tied 4×4 assignment, run to its cap. Target, no growth: {verdict(flat)}."
    yield table("Memory against pulls", ["pulls", "peak MB"], rows[1:], note)


def sections(run):
    confidence = (fixed_confidence, fresh_confidence, with_a_tolerance, click_rates)
    for section in (*confidence, fixed_budget, engine_time, memory):
        yield from section(run)
