"""The paper's quantities, and the lower bound, on spaces that are too large to list.

Means are uniform on [0, 1] and seeded, unless they are the lengths of a real network's links.
Times are wall-clock seconds, after the solvers have been imported. "High/low" is the ratio of
the proven bounds on H.
"""

import math
import statistics
from itertools import permutations
from unittest.mock import patch

import numpy as np

import cpe
from benchmarks.harness import median_seconds, table, timed
from benchmarks.problems import DELTA, SIGMA, fixed_cases
from benchmarks.sizes import ArgmaxOnly
from cpe import problems
from cpe.analysis.complexities import facts

TITLE = "Structure and complexity"

BASELINE_LIMIT = 7


def uniform_means(space, seed=0):
    return np.random.default_rng(seed).uniform(size=len(space.arms))


def assignment(side):
    return problems.random_assignment(side).space


def geant_paths(source, target):
    graph = cpe.read_graph(cpe.dataset_path("zoo_geant2012"), value="km")
    return cpe.make_space("path", edges=graph.edges, source=source, target=target), graph.values


def apart(report):
    low, high = report.bounds
    return high / low if low else math.inf


def span(bounds):
    low, high = bounds
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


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


def exact_assignments(run):
    rows = []
    for side, seeds in [(6, 1)] if run.quick else [(7, 5), (10, 3), (12, 1)]:
        space = assignment(side)
        draws = [uniform_means(space, seed) for seed in range(seeds)]
        runs = [timed(lambda s=space, m=m: cpe.complexity(s, m, time_limit=20)) for m in draws]
        times, reports = zip(*runs, strict=True)
        seconds, exact, baseline = statistics.median(times), sum(r.exact for r in reports), None
        if side <= BASELINE_LIMIT:
            listed = np.array(list(space.decisions()))
            baseline, total = timed(lambda r=listed, m=draws[0]: all_pairs_total(r, m))
            run.check(np.isclose(total, reports[0].total), "H equals that of all pairs")
            run.check(seconds < baseline, "exact H is faster than all pairs")
        run.check(side > 10 or (exact == seeds and seconds <= 10), f"exact H of {side}×{side}")
        rows.append([f"{side}×{side}", f"{exact} of {seeds}", seconds, max(times), baseline])
    note = (
        "The time limit is 20 s. The baseline follows Definition 5 over all pairs of decisions, "
        "in blocks of matrix products, and is given the listing for free."
    )
    header = ["size", "exact", "median s", "slowest s", "baseline s"]
    return table("Exact H of an assignment", header, rows, note)


def bounds_row(run, name, space, seconds, seeds, most):
    """Return a row of bounds on H. `most` guards the median ratio."""
    draws = (uniform_means(space, seed) for seed in range(seeds))
    reports = [cpe.complexity(space, means, time_limit=seconds) for means in draws]
    ratios = [apart(report) for report in reports]
    run.check(statistics.median(ratios) <= most, f"H of {name} within {most} times")
    return [name, len(space.arms), seconds, seeds, statistics.median(ratios), max(ratios)]


BOUNDS_HEADER = ["space", "arms", "time limit s", "problems", "median high/low", "worst"]


def bounded(run):
    trees = problems.random_arborescence(100, 441).space
    jobs = [
        ("20×20 assignment", assignment(20), 1, 3, 1.5),
        ("50×50 assignment", assignment(50), 3, 5, 1.5),
        ("arborescences", trees, 3, 3, 3),
        ("arborescences, by `argmax` alone", ArgmaxOnly(trees), 10, 3, 3),
    ]
    if run.quick:
        jobs = [(*jobs[0][:2], 0.1, 1, 1.5)]
    return table("Bounds on H", BOUNDS_HEADER, [bounds_row(run, *job) for job in jobs])


def real_matchings(run):
    title = "Bounds on H of a real network's matchings"
    if run.quick or (path := run.reference("Kdl.gml")) is None:
        return run.published(title)
    space = cpe.make_space("matching", edges=cpe.read_graph(path).edges)
    row = bounds_row(run, "Kdl", space, 10, 2, 3)
    low, high = cpe.width_bounds(space, 10)
    run.check(high <= 1.5 * low, "the width of Kdl's matchings within 1.5 times")
    note = "The width has 10 s of its own. The network is from the Internet Topology Zoo."
    return table(title, [*BOUNDS_HEADER, "width"], [[*row, span((low, high))]], note)


def closed_forms(run):
    spaces = {"spanning trees, 500 nodes": problems.random_spanning_tree(500, 5000).space}
    if not run.quick:
        spaces["planning tree, 10 actions"] = problems.random_planning_tree(10, 5).space
        spaces["planning tree, 2 actions"] = problems.random_planning_tree(2, 16).space
        spaces["multi-bandit"] = problems.random_multi_bandit(10_000, 10).space
    rows = [closed_form_row(run, name, space) for name, space in spaces.items()]
    header = ["space", "arms", "ms", "argmax calls' worth"]
    return table("Exact H in closed form", header, rows, "The means are given as an array.")


def closed_form_row(run, name, space):
    means = uniform_means(space)
    whole, call = median_seconds(lambda: cpe.complexity(space, means), lambda: space.argmax(means))
    run.check(cpe.complexity(space, means).exact and whole <= 100 * call, f"closed form, {name}")
    return [name, len(space.arms), 1000 * whole, whole / call]


def widths(run):
    nodes, rows = 6 if run.quick else 12, []
    trees = cpe.make_space("arborescence", edges=permutations(range(nodes), 2), root=0)
    seconds, bounds = timed(lambda: cpe.width_bounds(ArgmaxOnly(trees), 0.5 if run.quick else 10))
    run.check(bounds == (2 * nodes - 2,) * 2, "the width of arborescences, by argmax alone")
    rows.append([f"arborescences of {nodes} nodes, by `argmax` alone", span(bounds), seconds])
    if not run.quick:
        paths, lengths = geant_paths("IE", "RO")
        seconds, report = timed(lambda: cpe.complexity(paths, lengths, True, time_limit=3))
        run.check(report.exact and report.width is not None, "H and the width of GEANT in 3 s")
        rows.append(["GEANT paths, IE to RO, with H in 3 s", span(report.width_bounds), seconds])
    return table("Width", ["space", "width", "s"], rows)


def independence(run):
    large, square = assignment(50), assignment(30)
    same, shifted, by_two = ({(row, (row + by) % 50) for row in range(50)} for by in range(3))
    jobs = {
        "`independent`, 50×50, one cycle": lambda: cpe.independent(large, same, shifted),
        "`independent`, 50×50, two cycles": lambda: cpe.independent(large, same, by_two),
        "`width`, 30×30": lambda: cpe.width(square),
    }
    times = median_seconds(*jobs.values(), repeats=3 if run.quick else 15)
    run.check(max(times) < 0.1, "independence and width of assignments in 100 ms")
    rows = [[name, job(), 1000 * t] for (name, job), t in zip(jobs.items(), times, strict=True)]
    return table("Shortcuts of an assignment", ["job", "answer", "ms"], rows)


def figure_1(run):
    square = assignment(5 if run.quick else 8)
    rows = [figure_1_row(run, "assignment", square, uniform_means(square), 0.5)]
    if not run.quick:
        paths, lengths = geant_paths("IE", "RO")
        gains = [-lengths[edge] for edge in paths.arms]
        rows.append(figure_1_row(run, "GEANT paths, IE to RO", paths, gains, 100))
    header = ["problem", "phases", "oracle calls", "every phase proven", "s"]
    note = "A whole run at a budget of 20,000 pulls, with simulated Gaussian noise."
    return table("Figure 1", header, rows, note)


def figure_1_row(run, name, space, means, sigma):
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), sigma)
    seconds, result = timed(
        lambda: cpe.explore(space, source, algorithm="gabillon", budget=20_000, seed=0)
    )
    proven = not any("time limit" in note for note in result.notes)
    run.check(proven and seconds < 60, f"Figure 1 on {name}")
    return [
        name,
        int(space.varying().sum()),
        result.oracle_calls,
        "yes" if proven else "no",
        seconds,
    ]


def floors(run):
    rows = []
    for case in fixed_cases()[: 2 if run.quick else None]:
        rows.append([case.name])
        for feedback in ("decision", "total"):
            arguments = case.space, case.means, SIGMA, DELTA
            listed = cpe.lower_bound(*arguments, feedback=feedback).pulls
            with patch.object(facts, "CELLS", 0):
                share = cpe.lower_bound(*arguments, feedback=feedback).pulls / listed
            run.check(share > 0.9, f"the floor for {feedback} without a listing, {case.name}")
            rows[-1] += [round(listed), f"{share:.0%}"]
    header = ["problem", '`"decision"`', "share without a listing", '`"total"`', "share without"]
    note = (
        f"Pulls at σ = {SIGMA} and δ = {DELTA}, from a listing, and the share of that which is "
        "proven when the space is treated as too large to list."
    )
    return table("The lower bound for whole decisions", header, rows, note)


def large_floors(run):
    instances = {"top 10 of 30": problems.random_top_k(30, 10)}
    if not run.quick:
        instances["10×10 assignment"] = problems.random_assignment(10)
        instances["paths of a 12×12 grid"] = problems.random_grid_path(12)
    rows, limit = [], 0.1 if run.quick else 3
    for name, each in instances.items():
        arguments = each.space, each.means, SIGMA, DELTA, each.minimize, limit
        for feedback in ("arm", "decision", "total"):
            seconds, bound = timed(lambda a=arguments, f=feedback: cpe.lower_bound(*a, feedback=f))
            rows.append(
                [name, f'`"{feedback}"`', bound.pulls, "yes" if bound.tight else "no", seconds]
            )
    header = ["problem", "feedback", "pulls", "proven within 1%", "s"]
    return table("The lower bound on larger spaces", header, rows, f"The time limit is {limit} s.")


def time_limits(run):
    sets, generator = 300, np.random.default_rng(0)
    covers = [generator.choice(sets, 15, replace=False).tolist() for _ in range(2 * sets)]

    def constrain(model, chosen):
        for cover in covers:
            model.add_bool_or([chosen[arm] for arm in cover])

    space, costs = (
        cpe.make_space("cp_sat", arms=range(sets), constrain=constrain),
        1 + generator.random(sets) / 10,
    )
    jobs = {
        "complexity": lambda: cpe.complexity(space, costs, True, 1),
        "lower_bound": lambda: cpe.lower_bound(space, costs, SIGMA, DELTA, True, 1),
        "width_bounds": lambda: cpe.width_bounds(space, 1),
    }
    rows = [[f"`{name}`", timed(job)[0]] for name, job in jobs.items()]
    run.check(max(seconds for _, seconds in rows) < 1.5, "a time limit cuts a hard solve")
    note = "Each gets `time_limit=1`, on a cover of 600 items by 300 sets of nearly equal cost."
    return table("Time limits", ["function", "s"], rows, note)


def sections(run):
    warm_up = assignment(3)
    with patch.object(facts, "CELLS", 0):
        cpe.complexity(warm_up, uniform_means(warm_up), time_limit=None)
    measures = [exact_assignments, bounded, real_matchings, closed_forms, widths, independence]
    measures += [figure_1, floors, large_floors, *[time_limits] * (not run.quick)]
    for measure in measures:
        yield measure(run)
