"""A pull is one whole decision, and gives its total or a value for each of its arms. Unless a
section says otherwise, the noise is normal with a deviation of 0.5 on the total or on each arm,
delta is 0.05, and runs are seeded. The lower bound is `cpe.lower_bound` for the same feedback."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
from joblib import Parallel, delayed

import cpe
from benchmarks.decisions_errors import SCENES, certifies_wrongly
from benchmarks.harness import rate, table, timed
from benchmarks.problems import DELTA, SIGMA, Case, fixed_cases, fresh_cases

TITLE = "Whole decisions"
KINDS = {"total": "totals", "decision": "each arm"}
WEAKER = 1.5


def sections(run):
    fixed = fixed_cases()[6:7] if run.quick else fixed_cases()
    yield over_the_bound(run, "Fixed problems", fixed, 12, {"total": 3.0, "decision": 3.2})
    fresh = [] if run.quick else list(fresh_cases(1, seed=13))
    yield over_the_bound(run, "Problems that were not tuned on", fresh or fixed, 8)
    yield groups(run)
    yield unlisted(run)
    yield errors(run)
    title, path = "Whole trees of 20 edges", run.reference("pfws_20_edges.json")
    yield trees(run, title, path) if path and not run.quick else run.published(title)


def over_the_bound(run, title, cases, runs, most=None):
    runs, rows, ratios = 1 if run.quick else runs, [], {kind: [] for kind in KINDS}
    for case in cases:
        cells, wrong = [case.name], 0
        for kind in KINDS:
            floor = cpe.lower_bound(
                case.space, case.means, SIGMA, DELTA, case.minimize, feedback=kind
            )
            noise = cpe.Gaussian(SIGMA, independent=kind == "decision")
            (row,) = case.compare(["verify"], runs, feedback=kind, noise=noise)
            ratios[kind].append(row.pulls / floor.pulls)
            cells += [round(floor.pulls), ratios[kind][-1]]
            wrong += row.errors
        rows.append([*cells, wrong])
    means = {kind: float(np.exp(np.log(ratios[kind]).mean())) for kind in KINDS}
    rows.append(["geometric mean", "", means["total"], "", means["decision"], ""])
    for kind, limit in (most or {}).items():
        run.check(means[kind] <= limit, f"{KINDS[kind]} take at most {limit} times the lower bound")
    header = [f"{words}: {cell}" for words in KINDS.values() for cell in ("bound", "pulls over it")]
    note = f"Means of {runs} runs. The arms of a pull are independent, and the learner is told so."
    return table(title, ["problem", *header, "wrong runs"], rows, note)


def groups(run):
    runs, rows = 1 if run.quick else 10, []
    options = np.array([0.0, 0.2, 0.4]) * np.array([[1.0], [1.25], [1.5], [1.75], [2.0]])
    options = options[-2:] if run.quick else options
    space = cpe.make_space("multi_bandit", groups=np.arange(options.size).reshape(-1, 3).tolist())
    case = Case.of("", space, options.ravel())
    each = [sum(chosen) for chosen in product(*options)]
    listed = Case.of("", cpe.make_space("top_k", arms=range(len(each)), k=1), each)
    for name, problem, kind in [("totals", case, "total"), ("listed as 243 arms", listed, "arm")]:
        (sure,) = problem.compare(["verify"], runs, feedback=kind)
        (fixed,) = problem.compare(["design"], 3 * runs, feedback=kind, budget=300)
        rows.append([name, sure.pulls, *(rate(row.errors, row.runs) for row in (sure, fixed))])
    run.check(3 * rows[0][1] <= rows[1][1], "totals take a third of the pulls of listing, or less")
    return table(
        "Five groups of three options",
        ["method", "pulls for a certificate", "wrong", "wrong at a budget of 300"],
        rows,
        "The options of a group are 0.2 to 0.4 apart.",
    )


def unlisted(run):
    flags = cpe.make_space("subsets", arms=range(2 if run.quick else 30))
    effects = np.random.default_rng(1).uniform(-0.5, 0.5, len(flags.arms))
    network = cpe.read_graph(cpe.dataset_path("TataNld"), value="dist")
    routes = cpe.make_space("path", edges=network.edges, source="Amritsar", target="Trivandrum")
    cases = [
        Case.of("30 on/off flags", flags, effects),
        Case.named("assignment 10×10", cpe.problems.random_assignment(10, seed=1)),
        replace(
            Case.of("TataNld routes", routes, [network.values[arm] for arm in routes.arms], 200),
            minimize=True,
        ),
    ]
    rows = []
    for case in cases[: 1 if run.quick else None]:
        scores = np.array(list(case.means.values())) * (-1 if case.minimize else 1)
        best = scores[case.space.argmax(scores)].sum()
        settings = {"noise": cpe.Gaussian(case.sigma), "minimize": case.minimize, "seed": 0}
        settings |= {"feedback": "total", "tolerance": 0.02 * abs(best), "progress": False}
        seconds, result = timed(lambda c=case, s=settings: cpe.explore(c.space, c.source, **s))
        off = (best - scores[case.space.arms.mask(result.best)].sum()) / abs(best)
        rows.append([case.name, len(scores), result.pulls, result.rounds, f"{off:.1%}", seconds])
        run.check(result.status == "certified" and seconds < 60, f"{case.name} take under a minute")
    return table(
        "Spaces that cannot be listed",
        ["problem", "arms", "pulls", "rounds", "answer's true gap", "seconds"],
        rows,
        "One run from totals, with a tolerance of 2% of the best. A route's total is its length in "
        "km, with a deviation of 200.",
    )


def errors(run):
    runs, rows = 1 if run.quick else 60, []
    with Parallel(1 if run.quick else -1) as parallel:
        for name, scene in SCENES.items():
            job = delayed(certifies_wrongly)
            wrong = [
                sum(parallel(job(scene, seed, discount, 4) for seed in range(runs)))
                for discount in (0.0, WEAKER)
            ]
            rows.append([name, *(f"{count} of {runs}" for count in wrong)])
            run.check(
                (wrong[0] <= scene.delta * runs) == scene.truthful, f"the error rate of {name}"
            )
    return table(
        "Error rates",
        ["scene", "runs certified wrongly", f"with a threshold {WEAKER} nats lower"],
        rows,
        "The learner is made to hold, for ever, a decision that is just outside the tolerance. "
        "Delta is 0.2. Congestion is one shock that all six hops "
        "of a probe share. In the last row the learner is told, falsely, that they do not.",
    )


def trees(run, title, path):
    entry = json.loads(path.read_text(encoding="utf-8"))
    space = cpe.make_space(entry["space"], **entry["args"])
    case, rows = Case.of("", space, entry["means"], entry["sigma"]), []
    for independent, runs in (True, 80), (False, 10):
        noise = cpe.Gaussian(case.sigma, independent=independent)
        (row,) = case.compare(["verify"], runs, feedback="decision", noise=noise, delta=0.1)
        name = "independent edges" if independent else "any correlation"
        rows.append([name, row.pulls, rate(row.errors, runs), row.seconds])
    run.check(rows[0][1] <= 2200 and rows[0][3] < 2, "whole trees take 2,200 pulls and 2 s at most")
    floor = cpe.lower_bound(space, case.means, case.sigma, 0.1, feedback="decision").pulls
    return table(
        title,
        ["assumption", "pulls", "wrong", "seconds a run"],
        rows,
        "The problem of Tzeng, Wang, Proutiere and Lu (NeurIPS 2023), with a deviation of 1 and "
        f"delta 0.1. Its lower bound is {floor:,.0f} trees. Their P-FWS reports 1,176 trees and "
        "2,241 CPU seconds, and stops by a threshold that is not proven.",
    )
