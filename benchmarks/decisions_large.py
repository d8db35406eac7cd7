"""Every run has a tolerance of 2% of the best total, and delta 0.05. Seconds are of CPU time, and
memory is the peak of the whole process."""

import csv
import gzip
import time
from itertools import islice
from statistics import median

import numpy as np

import cpe
from benchmarks.harness import peak_megabytes, table
from cpe.core.labels import Arms
from cpe.learners import Problem, Readings

TITLE = "Whole decisions on many arms"
EACH_ARM = "A value for each arm"
MOST_SECONDS, MOST_MEGABYTES = 60, 500


def sections(run):
    path = run.reference("lima_links.csv.gz")
    if run.quick:
        yield each_arm(run, {"assignment": [assignment(3, False)]})
    elif path is None:
        yield run.published(EACH_ARM)
    else:
        jobs = {
            "Lima, σ a fifth of the mean": ("routes", str(path), True, 20),
            "Lima, σ 10 s": ("routes", str(path), False, 4),
        }
        found = {name: run.fresh(__name__, *job, seconds=1500) for name, job in jobs.items()}
        for name, independent in ("assignment 40×40", False), ("the same, independent", True):
            found[name] = [run.fresh(__name__, "assignment", 40, independent)]
        yield each_arm(run, found)
    yield totals(run)


def each_arm(run, found):
    rows = []
    for name, runs in found.items():
        right, pulls, seconds, megabytes = zip(*runs, strict=True)
        run.check(all(right), f"{name}: certified and right")
        run.check(max(seconds) < MOST_SECONDS, f"{name}: under a minute")
        run.check(max(megabytes) < MOST_MEGABYTES, f"{name}: under {MOST_MEGABYTES} MB")
        cells = float(median(pulls)), median(seconds), max(seconds), max(megabytes)
        rows.append([name, f"{sum(right)} of {len(runs)}", *cells])
    header = ["problem", "right", "median pulls", "median s", "longest s", "MB"]
    note = (
        "The learner allows for any correlation within a pull, except in the last row. Routes join "
        "random pairs of nodes of Lima, Ohio, over the 4,625 links that are not connectors, with "
        "free-flow times as means. The network is by the Ohio Department of Transportation, from "
        "the examples of GMNS. The assignment's means are uniform on 0.1 to 0.9, with σ 0.5."
    )
    return table(EACH_ARM, header, rows, note)


def certify(space, means, sigmas, minimize, independent=False):
    """Return whether the answer is certified and right, and its pulls, seconds and memory."""
    start, sigmas = time.process_time(), dict(zip(space.arms, sigmas, strict=True))
    best = means[space.argmax(-means if minimize else means)].sum()
    result = cpe.explore(
        space,
        cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), sigmas),
        feedback="decision",
        noise=cpe.Gaussian(sigmas, independent=independent),
        minimize=minimize,
        tolerance=0.02 * best,
        seed=0,
        progress=False,
    )
    gap = abs(means[space.arms.mask(result.best)].sum() - best)
    right = bool(result.status == "certified" and gap <= 0.02 * best)
    return right, result.pulls, time.process_time() - start, peak_megabytes() or 0.0


def assignment(side, independent):
    space = cpe.make_space("assignment", pairs=list(np.ndindex(side, side)))
    means = np.random.default_rng(1).uniform(0.1, 0.9, side**2)
    return certify(space, means, [0.5] * side**2, False, independent)


def routes(path, relative, pairs):
    with gzip.open(path, "rt") as file:
        links = [row for row in csv.DictReader(file) if row["connector"] == "0"]
    times = np.array([float(link["free_flow_s"]) for link in links])
    sigmas = times / 5 if relative else np.full(len(times), 10.0)
    spaces = random_routes([(link["source"], link["target"]) for link in links])
    return [certify(space, times, sigmas, True) for space in islice(spaces, pairs)]


def random_routes(edges):
    rng, nodes = np.random.default_rng(0), sorted({edge[0] for edge in edges})
    while True:
        source, target = rng.choice(nodes, 2, replace=False).tolist()
        try:
            yield cpe.make_space("path", edges=edges, source=source, target=target, directed=True)
        except cpe.InputError:  # No road joins the two.
            continue


def totals(run):
    side, rows = 3 if run.quick else 22, []
    spaces = {
        "on/off flags": cpe.make_space("subsets", arms=range(9 if run.quick else 500)),
        "assignment": cpe.make_space("assignment", pairs=list(np.ndindex(side, side))),
    }
    for name, space in spaces.items():
        planning, checking = np.median(list(islice(timed_rounds(space), 1, 6)), axis=0)
        run.check(planning < 1, f"planning a round of totals on {name} takes under a second")
        rows.append([name, len(space.arms), planning, checking])
    header = ["problem", "arms", "seconds to plan", "seconds to weigh the evidence"]
    return table("One round of totals", header, rows, "Medians of five rounds, with all arms open.")


def timed_rounds(space):
    rng, oracle, learner = np.random.default_rng(0), cpe.Oracle(space), cpe.Verify()
    means, noise = rng.uniform(-0.5, 0.5, oracle.size), cpe.Gaussian(0.5).bind(Arms(["total"]))
    goal = oracle, "confidence", noise, 0.05, 0.02 * means[oracle.argmax(means)].sum(), None
    learner.start(Problem(*goal, np.zeros(oracle.size), feedback="total", base_cost=1.0))
    while True:
        start = time.process_time()
        if (probes := learner.ask()) is None:
            return
        planned, rows = time.process_time(), np.repeat(np.arange(len(probes.counts)), probes.counts)
        values = rng.normal((probes.decisions @ means)[rows], 0.5)
        learner.tell(Readings.of_totals(probes.decisions, rows, values))
        yield planned - start, time.process_time() - planned
