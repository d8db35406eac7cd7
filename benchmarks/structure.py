"""The paper's quantities on spaces that are too large to list.

Means are uniform on [0, 1] and seeded. Times are wall-clock seconds, after the solvers have
been imported. Each section runs in a fresh process, and gives that process's peak resident
memory. The baseline follows Definition 5 over all pairs of decisions, in blocks of matrix
products; it is given the listing for free.
"""

import statistics
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import cpe
from benchmarks.harness import median_seconds, peak_megabytes, table, timed, verdict
from benchmarks.problems import assignment, connected_edges

TITLE = "Structure and complexity"

MEMORY_LIMIT = 1000
BASELINE_LIMIT = 8


def uniform_means(space, seed=0):
    return np.random.default_rng(seed).uniform(size=len(space.arms))


def all_pairs_total(rows, means):
    """Return H by Definition 5, for means without ties."""
    values, signs = rows @ means, np.where(rows, 1, -1).astype(np.float32)
    simplicities = np.full(rows.shape[1], np.inf)
    for block in np.array_split(np.arange(len(rows)), len(rows) // 64 + 1):
        distances = np.maximum((rows.shape[1] - signs[block] @ signs.T) / 2, 1)
        gains = (values - values[block, None]) / distances
        exchanged = rows[block] != rows[gains.argmax(axis=1)]
        found = np.where(exchanged, gains.max(axis=1)[:, None], np.inf)
        simplicities = np.minimum(simplicities, found.min(axis=0))
    return (simplicities**-2).sum()


def exact_row(side, seeds, time_limit):
    space = assignment(side)
    draws = [uniform_means(space, seed) for seed in range(seeds)]
    runs = [timed(lambda m=m: cpe.complexity(space, m, time_limit=time_limit)) for m in draws]
    times, reports = zip(*runs, strict=True)
    seconds, exact, baseline = statistics.median(times), sum(r.exact for r in reports), None
    if side <= BASELINE_LIMIT:
        rows = np.array(list(space.decisions()))
        baseline, total = timed(lambda: all_pairs_total(rows, draws[0]))
        if not np.isclose(total, reports[0].total):
            raise AssertionError(f"H is {reports[0].total}, but the baseline has {total}")
    target = "-"
    if side == 7:
        target = f"faster than the baseline: {verdict(exact == seeds and seconds < baseline)}"
    if side == 10:
        target = f"10 s: {verdict(exact == seeds and seconds <= 10)}"
    apart = max(report.bounds[1] / report.bounds[0] for report in reports)
    return [f"{side}×{side}", f"{exact} of {seeds}", seconds, max(times), apart, baseline, target]


def exact_assignments(quick):
    sizes = [(7, 3), (10, 1)] if quick else [(7, 5), (8, 5), (10, 5), (12, 3), (13, 1), (14, 1)]
    header = ["size", "exact", "median s", "slowest s", "high/low", "baseline s", "target"]
    rows = [exact_row(side, seeds, time_limit=50) for side, seeds in sizes]
    return "Exact H of an assignment", header, rows, "The time limit is 50 s."


def bounded_assignments(quick):
    rows = []
    for side, seconds, seeds in [(50, 1, 1)] if quick else [(20, 1, 5), (50, 3, 9), (100, 3, 3)]:
        space = assignment(side)
        draws = (uniform_means(space, seed) for seed in range(seeds))
        bounds = [cpe.complexity(space, means, time_limit=seconds).bounds for means in draws]
        apart = [high / low for low, high in bounds]
        median = statistics.median(apart)
        target = f"1.5: {verdict(median <= 1.5)}" if side == 50 else "-"
        rows.append([f"{side}×{side}", seconds, seeds, median, max(apart), target])
    header = ["size", "time limit s", "problems", "median high/low", "worst", "target"]
    return "Bounds on H of an assignment", header, rows, "Both bounds are proven."


def closed_forms(quick):
    edges = connected_edges(500, 5000, np.random.default_rng(0))
    groups = [range(start, start + 10) for start in range(0, 100_000, 10)]
    spaces = {
        "spanning trees, 500 nodes": cpe.make_space("spanning_tree", edges=edges),
        "planning tree, 10 actions": cpe.make_space("planning_tree", branching=10, depth=5),
    }
    if not quick:
        spaces["planning tree, 2 actions"] = cpe.make_space("planning_tree", branching=2, depth=16)
        spaces["multi-bandit"] = cpe.make_space("multi_bandit", groups=groups)
    rows = [closed_form_row(name, space) for name, space in spaces.items()]
    header = ["space", "arms", "ms", "argmax calls' worth", "target: 100"]
    return "Exact H in closed form", header, rows, "The means are given as an array."


def closed_form_row(name, space):
    means = uniform_means(space)
    whole, call = median_seconds(lambda: cpe.complexity(space, means), lambda: space.argmax(means))
    met = cpe.complexity(space, means).exact and whole <= 100 * call
    return [name, len(space.arms), 1000 * whole, whole / call, verdict(met)]


def figure_1(quick):
    square = assignment(8)
    problems = [("8×8 assignment", square, uniform_means(square), 0.5)]
    graph = cpe.read_graph(cpe.dataset_path("zoo_geant2012"), value="km")
    source, target = ("NL", "IT") if quick else ("IE", "RO")
    paths = cpe.make_space("path", edges=graph.edges, source=source, target=target)
    lengths = [-graph.values[edge] for edge in paths.arms]
    problems.append((f"GEANT paths, {source} to {target}", paths, lengths, 100))
    header = ["problem", "phases", "oracle calls", "every phase proven", "s", "target: 60 s"]
    note = "A whole run at a budget of 20,000 pulls, with simulated Gaussian noise."
    return "Figure 1", header, [figure_1_row(*problem) for problem in problems], note


def figure_1_row(name, space, means, sigma):
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), sigma)
    seconds, result = timed(
        lambda: cpe.explore(space, source, algorithm="gabillon", budget=20_000, seed=0)
    )
    proven = not any("time limit" in note for note in result.notes)
    phases, met = int(space.varying().sum()), proven and seconds < 60
    return [name, phases, result.oracle_calls, "yes" if proven else "no", seconds, verdict(met)]


def structure(quick):
    large, square = assignment(50), assignment(30)
    same, shifted, by_two = ({(row, (row + by) % 50) for row in range(50)} for by in range(3))
    jobs = {
        "`independent`, 50×50, one cycle": lambda: cpe.independent(large, same, shifted),
        "`independent`, 50×50, two cycles": lambda: cpe.independent(large, same, by_two),
        "`width`, 30×30": lambda: cpe.width(square),
    }
    times = median_seconds(*jobs.values(), repeats=3 if quick else 15)
    rows = [
        [name, job(), 1000 * seconds, verdict(seconds < 0.1)]
        for (name, job), seconds in zip(jobs.items(), times, strict=True)
    ]
    return "Independence and width", ["job", "answer", "ms", "target: 100 ms"], rows, ""


def peak_memory():
    """Return a sentence on this process's peak resident memory, where Linux reports it."""
    if (peak := peak_megabytes()) is None:
        return ""
    return f"Peak memory: {peak:.0f} MB (under 1 GB: {verdict(peak < MEMORY_LIMIT)})."


def section(measure, quick):
    warm_up = assignment(8)
    cpe.complexity(warm_up, uniform_means(warm_up), time_limit=None)
    title, header, rows, note = measure(quick)
    return table(title, header, rows, f"{note} {peak_memory()}".strip())


def sections(run):
    # The quick run shares one process, to save the imports.
    fresh = {"mp_context": get_context("spawn"), "max_tasks_per_child": None if run.quick else 1}
    with ProcessPoolExecutor(1, **fresh) as pool:
        for measure in (exact_assignments, bounded_assignments, closed_forms, figure_1, structure):
            yield pool.submit(section, measure, run.quick).result()
