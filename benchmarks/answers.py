"""How often a result's intervals hold the truth, and its forecast the pulls that were still needed.

Each run has its own seed, and is looked at whenever its pulls have grown by half. The noise is
normal with a deviation of 0.5, or the values are coins under `Bounded(0, 1)`. Cases are 400 coins
for each arm, with a difficulty that the arms share. Unless a row says otherwise, delta is 0.05 and
the tolerance is 0.05.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count

import numpy as np
from scipy.stats import binom

import cpe
from benchmarks.harness import figure, table
from cpe import problems

TITLE = "Intervals and forecasts"
SIGMA, DELTA, TOLERANCE, CASES = 0.5, 0.05, 0.05, 400
MOST_PULLS, ENDLESS_CASES = 3_000_000, 100_000
STAGES = {"first tenth": (0, 0.1), "up to half": (0.1, 0.5), "second half": (0.5, 1)}
INNER = (0.2, 0.8)
LUCK = 0.05
"""A row fails if intervals that miss at exactly delta would do as badly this rarely."""


@dataclass(frozen=True)
class Kind:
    """A kind of study: a generator of problems, how they are measured, and other settings."""

    name: str
    problem: Callable
    values: str = "normal"
    settings: dict = field(default_factory=dict)


def tied(seed):
    """Return a problem in which luck alone picks the answer, so that its estimate is too high."""
    return problems.random_top_k(20, 5, seed=seed, between=(0.5, 0.5))


def fixed(seed):
    """Return the same easy problem for every seed. It looks like a near tie at first."""
    return problems.Instance(cpe.make_space("top_k", arms=range(4), k=2), [0.9, 0.55, 0.7, 0.1])


def with_a_bridge(seed):
    """Return trees that all hold one edge, which the learner therefore never sees."""
    edges = [(u, v) for u in range(5) for v in range(u)] + [(5, 0)]
    means = np.random.default_rng(seed).uniform(*INNER, len(edges))
    return problems.Instance(cpe.make_space("spanning_tree", edges=edges), means)


def groups(seed):
    arms = [[(group, member) for member in range(4)] for group in range(10)]
    means = np.random.default_rng(seed).uniform(*INNER, 40)
    return problems.Instance(cpe.make_space("multi_bandit", groups=arms), means)


TOP = partial(problems.random_top_k, 12, 3, between=INNER)
BEST = partial(problems.random_top_k, 8, 1, between=INNER)
GRID = partial(problems.random_grid_path, 4, between=INNER)
ASSIGNMENT = partial(problems.random_assignment, 4, between=INNER)
FITTED = (Kind("top 3 of 12", TOP), Kind("assignment 4x4, coins", ASSIGNMENT, "coins"))
OTHERS = (
    Kind("paths of a 4x4 grid", GRID),
    Kind(
        "subsets of 4, tolerance 0", partial(problems.random_subsets, 4), settings={"tolerance": 0}
    ),
    Kind("matchings, coins", partial(problems.random_matching, 8, 14, between=INNER), "coins"),
    Kind(
        "subsets of 12, tolerance 0.1",
        partial(problems.random_subsets, 12),
        settings={"tolerance": 0.1},
    ),
    Kind("trees with a bridge, weights, offsets and costs", with_a_bridge, "priced"),
    Kind("best of 8, a list of cases", BEST, "list"),
    Kind("top 3 of 12, a list of cases", TOP, "list"),
    Kind("best of 8, endless cases", BEST, "population"),
    Kind("paths, each arm of a decision", GRID, "decision"),
    Kind("paths, totals", GRID, "total"),
    Kind("one fixed problem, top 2 of 4", fixed),
)
HARDER = (
    Kind("top 5 of 20 equal arms, 400 pulls", tied, settings={"budget": 400}),
    Kind("the same, delta 0.5", tied, settings={"budget": 400, "delta": 0.5}),
    Kind("best of 8, coins, delta 0.5", BEST, "coins", {"delta": 0.5}),
    Kind("best of 8, a list of cases, delta 0.5", BEST, "list", {"delta": 0.5}),
    Kind("best of 8, a list of random cells", BEST, "random", {"tolerance": 0.15}),
    Kind("top 3 of 12, coins, 4% of the zeros lost", TOP, "lossy", {"budget": 2000, "delta": 0.05}),
    Kind("top 3 of 12, correlated values, `Estimated`", TOP, "correlated", {"tolerance": 0.3}),
    Kind("best of 8, medians", BEST, settings={"noise": cpe.Quantile(0.5), "tolerance": 0.3}),
    Kind("top 3 of 12, `precision=0.05`", TOP, settings={"precision": 0.05, "tolerance": 0.2}),
)


TEN = {"tolerance": 0.2}
ASSIGNMENT_10, TOP_10 = (
    partial(problems.random_assignment, 10),
    partial(problems.random_top_k, 30, 10),
)
WIDTHS = (
    (Kind("best of 8, coins (tuned)", BEST, "coins"), 0.5),
    (Kind("best of 8 (tuned)", BEST), 0.5),
    (Kind("best of 40, coins", partial(problems.random_top_k, 40, 1), "coins"), 0.5),
    (Kind("best of 8, a list of cases", BEST, "list"), 0.5),
    (Kind("assignment 10x10, coins (tuned)", ASSIGNMENT_10, "coins", TEN), 0.4),
    (Kind("assignment 10x10 (tuned)", ASSIGNMENT_10, settings=TEN), 0.4),
    (Kind("top 10 of 30, coins (tuned)", TOP_10, "coins", TEN), 0.4),
    (Kind("one of each of 10 groups of 4, coins", groups, "coins", TEN), 0.4),
    (Kind("paths of a 6x6 grid, coins", partial(problems.random_grid_path, 6), "coins", TEN), 0.4),
)
"""Each with its target, as a part of the sum of the arms' own intervals."""


def study_of(kind, seed):
    """Return a study, its measure, each arm's true mean, and each arm's true term in a total."""
    problem, rng = kind.problem(seed=seed), np.random.default_rng([seed, 1])
    arms, means = problem.space.arms, problem.space.arms.vector(problem.means, "means")
    noise, settings, terms = cpe.Gaussian(SIGMA), {}, None
    measure = cpe.Simulator.gaussian(dict(problem.means), SIGMA)
    if kind.values == "coins":
        noise, measure = cpe.Bounded(0, 1), cpe.Simulator.bernoulli(dict(problem.means))
    elif kind.values == "priced":
        weights, offsets, costs = rng.uniform([[-1], [-1], [1]], [[2], [1], [5]], (3, len(arms)))
        settings, terms = (
            {"weights": weights, "offsets": offsets, "costs": costs},
            weights * means + offsets,
        )
    elif kind.values in ("list", "population"):
        listed = kind.values == "list"
        cells = shared_coins(means, CASES if listed else ENDLESS_CASES, rng)
        means = cells.mean(axis=1) if listed else means
        noise, settings = (
            cpe.Bounded(0, 1),
            {"cases": range(CASES) if listed else cpe.Cases.seeds()},
        )

        def measure(arm, case):
            return float(cells[arms.positions[arm], case])
    elif kind.values in ("random", "lossy", "correlated"):
        measure, noise, settings = awkward(kind.values, dict(problem.means), rng)
    elif kind.values in ("decision", "total"):
        settings = {"feedback": kind.values}
    if "budget" not in kind.settings:
        settings["tolerance"] = TOLERANCE
    elif "delta" in kind.settings:
        settings["tolerance"] = 0
    settings = {"noise": noise} | settings | kind.settings
    study = cpe.Study(problem.space, minimize=problem.minimize, seed=seed, **settings)
    return study, measure, means, means if terms is None else terms


def awkward(values, means, rng):
    """Return a measure whose values are not plain draws, its noise model, and other settings."""
    drifts = {arm: rng.normal(0, SIGMA) for arm in means}

    def coin(arm, case=None):
        value = float(rng.random() < means[arm])
        return None if values == "lossy" and not value and rng.random() < 0.04 else value

    def correlated(arm):
        drifts[arm] = 0.8 * drifts[arm] + 0.6 * rng.normal(0, SIGMA)
        return means[arm] + drifts[arm]

    if values == "correlated":
        return correlated, cpe.Estimated(), {}
    return coin, cpe.Bounded(0, 1), {"cases": range(CASES)} if values == "random" else {}


def shared_coins(means, cases, rng):
    """Return a row of coins for each mean. In half of the cells, a case's own draw decides."""
    shape = (len(means), cases)
    return np.where(rng.random(shape) < 0.5, rng.random(cases), rng.random(shape)) < means[:, None]


def watched(kind, seed):
    """Return what one run's looks showed."""
    study, measure, means, terms = study_of(kind, seed)
    total_missed = arm_missed = False
    looks, step = [], 2 * len(means)
    while True:
        result = study.run(measure, pulls=step, progress=False)
        low, high = result.intervals.array.T
        if result.feedback != "total":
            arm_missed |= bool(((means < low - 1e-9) | (high + 1e-9 < means)).any())
        if result.best is not None:
            truth = terms[study.space.arms.mask(result.best)].sum()
            total_missed |= not result.interval[0] - 1e-9 <= truth <= result.interval[1] + 1e-9
        if result.status != "running" or result.pulls >= MOST_PULLS:
            break
        if result.forecast:
            looks.append((result.pulls, result.forecast, *result.forecast_range))
        step = result.pulls // 2
    return {
        "total": not total_missed,
        "arms": not arm_missed,
        "radius": np.ptp(result.interval) / 2,
        "error": abs(result.value - truth),
        # A run that was stopped needed more than it took, so none of its ranges counts as right.
        "looks": [
            (*look, np.inf if result.status == "running" else result.pulls) for look in looks
        ],
    }


def narrowing(result):
    """Return the half-width of `interval`, and its part of the sum of the arms' own intervals."""
    width = np.ptp(result.interval)
    return width / 2, width / sum(np.ptp(result.intervals[arm]) for arm in result.best)


def readme(seed):
    skill = {"small": 0.62, "medium": 0.70, "large": 0.74, "coder": 0.66}

    def is_right(model, question):
        return random.Random(question).random() < skill[model]

    return cpe.explore(list(skill), is_right, cases=range(5000), noise=cpe.Bounded(0, 1), seed=seed)


def widths(run):
    runs, found = 1 if run.quick else 4, {}
    found["the README's first example", 0.5] = [narrowing(readme(seed)) for seed in range(runs)]
    for kind, target in WIDTHS[:1] if run.quick else WIDTHS:
        studies = (study_of(kind, 1000 + seed)[:2] for seed in range(runs))
        found[kind.name, target] = [
            narrowing(study.run(measure, progress=False)) for study, measure in studies
        ]
    rows = []
    for (name, target), each in found.items():
        radius, ratio = np.median(each, axis=0)
        rows.append([name, radius, ratio, str(target)])
        run.check(ratio < 0.9, f"the width of {name}")
    return table(
        "Widths",
        ["study", "half-width", "part of the arms' intervals added up", "target"],
        rows,
        f"Medians of {runs} runs, at the end. The decisions of ten arms have a tolerance of 0.2. "
        "The bets were tuned on the marked kinds of problem, with other seeds. "
        "[The guarantees](../explanation/guarantees.md#why-it-is-not-narrower) say what limits "
        "the width.",
    )


def forecast_row(name, runs):
    pulls, guess, low, high, end = np.array([look for run in runs for look in run["looks"]]).T
    needed, stage = end - pulls, pulls / end
    inside = (low <= needed) & (needed <= high)
    by_stage = [inside[(start <= stage) & (stage < stop)] for start, stop in STAGES.values()]
    shares = [f"{some.mean():.0%}" if len(some) else None for some in by_stage]
    ratios = ", ".join(map(figure, np.quantile(guess / needed, [0.1, 0.5, 0.9])))
    row = [
        name,
        len(pulls),
        f"{inside.mean():.0%}",
        *shares,
        f"{(needed <= high).mean():.0%}",
        round(np.median(high / low)),
        ratios,
    ]
    return row, inside.mean()


def sections(run):
    yield widths(run)
    runs, seeds = (1 if run.quick else 12), count()
    kinds = (FITTED[0], OTHERS[5], HARDER[0]) if run.quick else (*FITTED, *OTHERS, *HARDER)
    seen = {kind.name: [watched(kind, next(seeds)) for _ in range(runs)] for kind in kinds}

    rows = []
    for kind in kinds:
        column = {
            key: [each[key] for each in seen[kind.name]]
            for key in ("total", "arms", "radius", "error")
        }
        held = [sum(column["total"]), None if kind.values == "total" else sum(column["arms"])]
        medians = (np.median(column[key]) for key in ("radius", "error"))
        rows.append([kind.name, *held, *medians])
        misses = runs - min(sum(column["total"]), sum(column["arms"]))
        allowed = binom.isf(LUCK, runs, kind.settings.get("delta", DELTA))
        run.check(misses <= allowed, f"the ends of {kind.name}")
    yield table(
        "Intervals",
        ["study", "`interval` held", "all `intervals` held", "half-width", "error of `value`"],
        rows,
        f"The runs, of {runs}, in which the truth was inside at every look. The last two columns "
        "are medians at the end. An interval must hold for every answer and at every look, so it "
        "is much wider than the usual error. Nothing is proven under `Estimated`.",
    )

    rows = []
    for kind in (kind for kind in kinds if kind not in HARDER):
        row, coverage = forecast_row(kind.name + " (fitted)" * (kind in FITTED), seen[kind.name])
        rows.append(row)
        run.check(coverage >= 0.6, f"the forecast of {kind.name}")
    yield table(
        "The forecast",
        ["study", "looks", "in range", *STAGES, "upper end enough", "width", "forecast / needed"],
        rows,
        "How often the pulls that were still needed lay within `forecast_range`, over all looks "
        "and by how far the run had come. The advised budget pays for the upper end. The width "
        "is the median of the upper end over the lower. The last column has the 10th, 50th and "
        "90th percentile. The forecast's constants were fitted on "
        "top-k and assignments with single arms, and on other seeds.",
    )
