"""How many measurements the default learners take, and how long they think.

Unless said otherwise, the noise is Gaussian with σ = ½, δ is 0.05, and every figure is a mean
over seeded runs of `cpe.compare`; ± gives its standard error. The lower bound is
`cpe.lower_bound`: no learner that keeps errors below δ on every problem can do with fewer pulls on
average. A figure of 2.5 "times the bound" means two and a half times that many pulls.

The *fixed problems* are those of `benchmarks/instances.json`. The *fresh problems* come from
`cpe.problems`, with means uniform on [0, 1], redrawn until the lower bound is from 300 to 30,000
pulls. No constant of a learner was fitted to them.
"""

import tracemalloc
from collections import defaultdict
from functools import cache
from itertools import islice
from math import hypot
from statistics import geometric_mean, mean

import numpy as np

import cpe
from benchmarks import problems
from benchmarks.harness import figure, median_seconds, table, timed
from benchmarks.problems import BATCH, DELTA, Case

TITLE = "Pulls and engine time"

FRESH_SEED = 20261225
"""Not one of the seeds on which the learners' constants were chosen."""


def with_error(value, error):
    digits = 1 if error >= 0.05 else 2
    return f"{value:.{digits}f} ± {error:.{digits}f}"


def pooled_ratio(rows):
    """Return the geometric mean of the rows' ratios, with its standard error."""
    ratio = geometric_mean(row.ratio for row in rows)
    return with_error(ratio, ratio * hypot(*(row.ratio_se / row.ratio for row in rows)) / len(rows))


@cache
def default_rows(quick):
    """Return each fixed problem with the row of `verify`, which several sections show."""
    cases, runs = (problems.fixed_cases()[:1], 2) if quick else (problems.fixed_cases(), 150)
    return [(case, *case.compare("verify", runs)) for case in cases]


def fixed_confidence(run):
    slow_runs, rows, ours, others = 1 if run.quick else 4, [], [], []
    for case, row in default_rows(run.quick):
        slow = case.compare([cpe.GabillonConfidence(batch=BATCH), cpe.CLUCB(BATCH)], slow_runs)
        ours.append(row)
        others.append([each.ratio for each in slow])
        sizes = [case.name, round(row.lower_bound), row.pulls, round(row.rounds)]
        rows.append([*sizes, with_error(row.ratio, row.ratio_se), *others[-1]])
    typical = geometric_mean(row.ratio for row in ours)
    paper, clucb = map(geometric_mean, zip(*others, strict=True))
    rows.append(["geometric mean", "", "", "", pooled_ratio(ours), paper, clucb])
    run.check(typical <= 4, "verify takes at most 4 times the lower bound on the fixed problems")
    run.check(max(row.ratio for row in ours) <= 5.5, "and at most 5.5 times on each")
    header = ["problem", "lower bound", "pulls", "rounds", "verify", "Figure 2", "CLUCB"]
    note = (
        f"On the fixed problems, the default learner, `verify`, takes {typical:.1f} times the "
        f"fewest pulls possible, and {1 - typical / clucb:.0%} fewer than CLUCB, the standard "
        f"method. The last three columns are times the bound, from {ours[0].runs} runs of `verify` "
        f"and {slow_runs} of each paper's learner, in batches of {BATCH:.0%}."
    )
    yield table("Fixed confidence", header, rows, note)


def wrong_answers(rows):
    return f"{sum(row.errors for row in rows)} of {sum(row.runs for row in rows):,}"


def beside_the_baselines(run):
    learners = {"verify": "verify", **problems.baselines()}
    runs, fresh_runs, large_runs = 2 if run.quick else 40, 6, 4
    fresh = [] if run.quick else list(problems.fresh_cases(2, FRESH_SEED))
    found, rows = [], []
    for case, default in default_rows(run.quick):
        found.append([default, *case.compare(problems.baselines(), runs)])
        rows.append([case.name, *(with_error(row.ratio, row.ratio_se) for row in found[-1])])
    columns = list(zip(*found, strict=True))
    rows.append(["geometric mean", *map(pooled_ratio, columns)])
    if fresh:
        more = zip(*(case.compare(learners, fresh_runs) for case in fresh), strict=True)
        rows.append([f"the same for {len(fresh)} fresh problems", *map(pooled_ratio, more)])
    rows += [
        ["wrong answers, fixed problems", *map(wrong_answers, columns)],
        ["mean rounds, fixed problems", *(mean(r.rounds for r in each) for each in columns)],
    ]
    if not run.quick:
        large = large_assignment(10, 0).compare(learners, large_runs, tolerance=0.2)
        cells = (f"{figure(row.pulls)} ± {figure(row.pulls_se)}" for row in large)
        rows.append([f"pulls of a 10×10 assignment, tolerance 0.2, {large_runs} runs", *cells])
    ours, *theirs = (geometric_mean(row.ratio for row in each) for each in columns)
    changes = " and ".join(
        f"{name} takes {abs(ratio / ours - 1):.0%} {'more' if ratio > ours else 'fewer'} pulls"
        for name, ratio in zip(problems.baselines(), theirs, strict=True)
    )
    note = (
        f"On the fixed problems, {changes} than `verify`. Those two stop by a threshold that is "
        "not proven; [their error rates](validity.md#the-approximate-learners) are measured "
        f"apart. The upper rows are times the bound. Each baseline has {runs} runs of a fixed "
        f"problem, in batches of {BATCH:.0%}, and each learner has {fresh_runs} of a fresh one."
    )
    yield table("Track-and-Stop and top two", ["problem", *learners], rows, note)


def fresh_confidence(run):
    each, runs = (1, 1) if run.quick else (5, 14)
    ratios = defaultdict(list)
    for case in islice(problems.fresh_cases(each, FRESH_SEED), 1 if run.quick else None):
        ratios[case.name].append(case.compare("verify", runs)[0].ratio)
    ratios["all"] = [ratio for some in ratios.values() for ratio in some]
    unequal = islice(problems.fresh_cases(2, FRESH_SEED, unequal=True), 1 if run.quick else None)
    ratios["all kinds, with a σ for each arm from 0.02 to 4"] = [
        case.compare("verify", runs)[0].ratio for case in unequal
    ]
    rows = [[name, len(some), geometric_mean(some), max(some)] for name, some in ratios.items()]
    run.check(
        all(row[2] <= 4 for row in rows), "verify takes at most 4 times the bound on fresh ones"
    )
    note = f"The pulls of `verify`, in times the bound, from {runs} runs a problem."
    yield table("Fresh problems", ["kind", "problems", "geometric mean", "worst"], rows, note)


def with_a_tolerance(run):
    runs, slow_runs, side, draws = (1, 1, 3, 1) if run.quick else (24, 4, 20, 2)
    space, log = problems.flights()
    settings = {"noise": cpe.Bounded(0, 1), "tolerance": 3.0 if run.quick else 0.1}
    (ours,) = problems.compare(space, log, "verify", runs, **settings)
    (clucb,) = problems.compare(space, log, cpe.CLUCB(BATCH), slow_runs, **settings)
    run.check(ours.pulls <= 50_000, "the flights take at most 50,000 pulls")
    rows = [pulls_row("`flights_4x11`, tolerance 0.1", [(ours, clucb)])]

    pairs = []
    for case in (large_assignment(side, seed) for seed in range(draws)):
        (ours,) = case.compare("verify", max(runs // 4, 1), tolerance=0.2)
        pairs.append((ours, case.compare(cpe.CLUCB(BATCH), 1, tolerance=0.2)[0]))
    rows.append(pulls_row(f"{side}×{side} assignment, tolerance 0.2", pairs))
    run.check(rows[-1][-1] >= 25, "CLUCB takes 25 times the pulls on the large assignments")
    header = ["problem", "verify's pulls", "its rounds", "CLUCB's pulls", "times as many"]
    note = (
        f"The flights are replayed under `Bounded(0, 1)`, in {runs} runs of `verify` and "
        f"{slow_runs} of CLUCB. The assignments are {draws} draws of means uniform on "
        f"[0.1, 0.9], each with {runs // 4} runs of `verify` and one of CLUCB, and their row has "
        f"geometric means. CLUCB pulls in batches of {BATCH:.0%}."
    )
    yield table("With a tolerance", header, rows, note)


def large_assignment(side, seed):
    rng = np.random.default_rng([FRESH_SEED, seed])
    problem = cpe.problems.random_assignment(side, seed=rng, between=(0.1, 0.9))
    return Case.named(f"{side}×{side} assignment", problem)


def pulls_row(name, pairs):
    ours, clucb = (geometric_mean(row.pulls for row in rows) for rows in zip(*pairs, strict=True))
    rounds = round(mean(row.rounds for row, _ in pairs))
    return [name, ours, rounds, clucb, clucb / ours]


def click_rates(run):
    rng, rows = np.random.default_rng(FRESH_SEED), []
    side, draws, runs = (2, 1, 1) if run.quick else (4, 5, 20)
    while len(rows) < draws:
        problem = cpe.problems.random_assignment(side, seed=rng, between=(0.005, 0.05))
        wide = cpe.lower_bound(problem.space, problem.means, 0.5, DELTA).pulls
        if wide > 2e6:
            continue
        bounded, gaussian = (
            problems.compare(problem, cpe.Simulator.bernoulli, "verify", runs, noise=noise)[0]
            for noise in (cpe.Bounded(0, 1), cpe.Gaussian(0.5))
        )
        pulls = [gaussian.pulls, bounded.pulls]
        rows.append([len(rows) + 1, *pulls, pulls[0] / pulls[1], wide / bounded.lower_bound])
    gain, ideal = (geometric_mean(row[at] for row in rows) for at in (3, 4))
    run.check(gain >= 0.8 * ideal, "Bounded gains 80% of what the real variances allow")
    header = ["draw", "pulls, `Gaussian(0.5)`", "`Bounded(0, 1)`", "ratio", "ratio of the bounds"]
    note = (
        f"`Bounded` learns that rare clicks vary little, and takes {1 - 1 / gain:.0%} fewer pulls "
        f"than a model that assumes the worst; the lower bounds differ by {1 - 1 / ideal:.0%}. "
        f"Each draw is a 4×4 assignment of click rates from 0.5% to 5%, in {runs} runs; one whose "
        "lower bound exceeds two million pulls is skipped. The two bounds are for σ = ½ and for "
        "each arm's real standard deviation."
    )
    yield table("Adapting to the variance", header, rows, note)


def engine_time(run):
    side, nodes, edges = (4, 8, 20) if run.quick else (50, 500, 5000)
    trees = cpe.problems.random_spanning_tree(nodes, edges, seed=FRESH_SEED, between=(0.1, 0.9))
    tata = cpe.read_graph(cpe.dataset_path("TataNld"), "dist")
    paths = cpe.make_space("path", edges=tata.edges, source="Amritsar", target="Trivandrum")
    rows = [engine_row(large_assignment(3 if run.quick else 20, 0), tolerance=0.2)]
    cases = [
        large_assignment(side, 0),
        Case.named("spanning trees", trees),
        Case("`TataNld` paths, σ = 50 km", paths, dict(tata.values), 50, minimize=True),
    ]
    rows += map(engine_row, cases[: 1 if run.quick else None])
    run.check(rows[0][5] <= 50_000, "the 20×20 assignment takes the time of 50,000 calls at most")
    for name, *_, seconds, _, megabytes in rows:
        run.check(seconds <= 60 and megabytes <= 1000, f"{name} takes at most 60 s and 1 GB")
    header = ["problem", "arms", "pulls", "rounds", "seconds", "in calls of `argmax`", "MB"]
    note = (
        "One certified run each, the simulated measurements included. The first has a tolerance "
        "of 0.2, and the others 1% of the optimum. The time is also given as the number of times "
        "that the problem could be solved with known means. MB is the peak that Python and NumPy "
        "allocate, traced in a repeat of the run."
    )
    yield table("Engine time", header, rows, note)


def engine_row(case, tolerance=None):
    minimize = case.minimize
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
    return [*sizes, seconds, seconds / call, megabytes]


def traced_peak(job):
    """Return the most MB that `job` holds at once."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def memory(run):
    case = Case.named("tie", cpe.problems.random_assignment(4, between=(0, 0)))
    noise, caps = cpe.Gaussian(case.sigma), [10**3, 10**4] if run.quick else [10**6, 10**7, 10**8]
    rows = []
    for cap in [caps[0], *caps]:
        settings = {"noise": noise, "delta": DELTA, "budget": cap, "seed": 0, "progress": False}
        rows.append(
            [cap, traced_peak(lambda s=settings: cpe.explore(case.space, case.source, **s))]
        )
    run.check(rows[-1][1] <= 1.5 * rows[-2][1], "memory does not grow with the pulls")
    note = "A tied 4×4 assignment, run to its cap."
    yield table("Memory against pulls", ["pulls", "peak MB"], rows[1:], note)


def sections(run):
    confidence = (fixed_confidence, beside_the_baselines, fresh_confidence, with_a_tolerance)
    for section in (*confidence, click_rates, engine_time, memory):
        yield from section(run)
