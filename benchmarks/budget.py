"""What the answer loses at a fixed budget, with the default learner and no noise model.

A loss is the best decision's true value, less that of the answer. [The
method](../explanation/budget.md) is a heuristic. Its constants were tuned on other runs of the
uniform means, of the seven named problems and of `helm_gsm`, and on small problems of whole
decisions and other tables of scores. The router and the problems of the last section were not tuned
on.
"""

from functools import partial
from itertools import combinations, product

import numpy as np

import cpe
from benchmarks import problems
from benchmarks.cases import GSM, MMLU, published_problem
from benchmarks.harness import table
from benchmarks.problems import SIGMA, Case
from benchmarks.samples import FRESH_SEED

TITLE = "A fixed budget"

ROUTER_CALLS, KNOWN_QUESTIONS = 13_000, 100
PAIRS, EDGES = list(product(range(15), range(15, 30))), list(combinations(range(25), 2))
GROUPS = np.arange(196).reshape(14, 14).tolist()
UNIFORM = [
    ("15×15 assignment", "assignment", {"pairs": PAIRS}),
    ("trees on 300 edges", "spanning_tree", {"edges": EDGES}),
    ("best 20 of 200", "top_k", {"arms": range(200), "k": 20}),
    ("14 groups of 14", "multi_bandit", {"groups": GROUPS}),
]


def loss(space, means, answer):
    """Return what `answer`, a mask or a set of labels, loses against the best decision."""
    mask = space.arms.mask(answer) if isinstance(answer, frozenset) else answer
    return means[space.argmax(means)].sum() - means[mask].sum()


def router_losses(space, scores, seed, weights, costs=None, known=0):
    """Return the loss of a study and that of an even split, with each list's first cases known."""
    values, rng = scores.values, np.random.default_rng(seed)
    rows = [np.asarray(values[arm]) for arm in space.arms]
    study = cpe.Study(
        space,
        cases=scores.cases,
        budget=ROUTER_CALLS * (1 if costs is None else costs.mean()),
        weights=weights,
        costs=costs,
        seed=seed,
    )
    if known:
        lists = scores.cases
        cells = (
            zip(lists[arm][:known], row, strict=False)
            for arm, row in zip(space.arms, rows, strict=True)
        )
        study.add_history(
            [(arm, *cell) for arm, own in zip(space.arms, cells, strict=True) for cell in own]
        )
    answer = study.run(scores, progress=False).best
    each = ROUTER_CALLS // len(rows)
    asked = {
        size: known + rng.permutation(size - known)[:each] for size in sorted(set(map(len, rows)))
    }
    even = [
        (row[:known].sum() + row[asked[len(row)]].mean() * (len(row) - known)) / len(row)
        for row in rows
    ]
    means = weights * [row.mean() for row in rows]
    return loss(space, means, answer), loss(space, means, space.argmax(weights * even))


def router(run):
    space, scores = published_problem(run, MMLU, None)
    rng, equal = np.random.default_rng(FRESH_SEED), np.full(196, 1 / 14)
    traffic = np.repeat(rng.dirichlet(np.ones(14)), 14)
    values = scores.values
    skill = np.reshape([np.mean(values[arm]) for arm in space.arms], (14, 14)).mean(axis=0)
    prices = np.tile(np.rint(20 ** (skill.argsort().argsort() / 13)), 14)
    capped = space.subject_to(dict(zip(space.arms, prices, strict=True)), at_most=140)
    rows = []
    for name, within, runs, options in [
        ("equal weights", space, 10, {"weights": equal}),
        ("traffic weights", space, 10, {"weights": traffic}),
        ("calls cost 1 to 20", space, 10, {"weights": equal, "costs": prices}),
        ("a cap on the models' prices", capped, 4, {"weights": equal}),
        ("history", space, 6, {"weights": equal, "known": KNOWN_QUESTIONS}),
    ][: 1 if run.quick else None]:
        seeds = range(1 if run.quick else runs)
        ours, even = np.mean(
            [router_losses(within, scores, seed, **options) for seed in seeds], axis=0
        )
        run.check(ours <= max(0.004, even / 2), f"the router with {name} loses little")
        rows.append([name, runs, f"{ours:.3f}", f"{even:.3f}"])
    note = (
        f"The accuracy lost in choosing a model for each subject of `{MMLU}`, in {ROUTER_CALLS:,} "
        "calls, or for their price. The target is 0.004, or half of an even split's loss. Better "
        "models cost more, and the cap is half the price of the dearest router. History has the "
        f"first {KNOWN_QUESTIONS} questions of each subject, with no promise that they are random."
    )
    return ["variant", "runs", "design", "even split"], rows, note


def uniform_means(run):
    runs, rows, ratios = 1 if run.quick else 30, [], []
    for name, kind, arguments in UNIFORM[-1:] if run.quick else UNIFORM:
        space = cpe.make_space(kind, **arguments)
        for pulls in (8, 40):
            losses = []
            for seed in range(FRESH_SEED, FRESH_SEED + runs):
                rng = np.random.default_rng(seed)
                means = rng.uniform(0.1, 0.9, len(space.arms))
                source = Case.of(name, space, means).source
                result = cpe.explore(space, source, budget=pulls * len(means), seed=seed)
                even = space.argmax(rng.normal(means, SIGMA / pulls**0.5))
                losses.append([loss(space, means, answer) for answer in (result.best, even)])
            ours, even = np.mean(losses, axis=0)
            ratios.append(ours / even)
            figures = (f"{figure:.2f}" for figure in (ours, even))
            rows.append([name, pulls, *figures, result.rounds, result.oracle_calls])
    ratio = np.exp(np.log(ratios).mean())
    run.check(ratio <= 0.55, "design loses at most 0.55 of what an even split does")
    header = ["space", "pulls an arm", "design", "even split", "rounds", "solves"]
    note = f"Mean losses of {runs} runs, each with new means from 0.1 to 0.9, and σ = ½."
    return table("Uniform means", header, rows, note)


def exact_best(run):
    runs, fresh_runs = (2, 0) if run.quick else (80, 15)

    def errors(case, runs):
        budget = round(2 * case.floor().characteristic_time)
        found = case.compare(["design", "csar", "uniform"], runs, budget=budget, noise=None, jobs=1)
        return [row.error_rate for row in found]

    cases = problems.fixed_cases()[: 1 if run.quick else 7]
    rates = {case.name: errors(case, runs) for case in cases}
    ours, csar, _ = rates["mean"] = np.mean(list(rates.values()), axis=0)
    run.check(ours <= 0.55 * csar, "design errs about half as often as CSAR, or less")
    if fresh_runs:
        fresh = [errors(case, fresh_runs) for case in problems.fresh_cases(2, FRESH_SEED)]
        rates[f"mean of {len(fresh)} fresh problems, {fresh_runs} runs each"] = np.mean(
            fresh, axis=0
        )
    note = (
        f"`design` gives {1 - ours / max(csar, 1e-9):.0%} fewer wrong answers than CSAR, the "
        f"standard method. The table has the share of {runs} runs that miss the exact best. The "
        "budget is twice the characteristic time T* of `cpe.lower_bound`."
    )
    rows = [[name, *(f"{rate:.0%}" for rate in row)] for name, row in rates.items()]
    return table("Wrong answers", ["problem", "design", "CSAR", "uniform"], rows, note)


def best_of_a_table(run):
    space, scores = published_problem(run, GSM, 1)
    runs, rows = 1 if run.quick else 60, []
    for share, anchor in [(0.05, 0.67), (0.1, 0.97), (0.2, 1.0)][: 1 if run.quick else None]:
        budget = round(83_000 * share)
        (row,) = problems.compare(space, scores, "design", runs, budget=budget, jobs=1)
        run.check(1 - row.error_low >= anchor - 0.01, f"the exact best at {share:.0%} of the table")
        rows.append([budget, *(f"{rate:.0%}" for rate in (share, 1 - row.error_rate, anchor))])
    note = (
        f"The share of {runs} runs that name the exact best of the 83 models of `{GSM}`. The next "
        "two are 0.007 behind it. The last column is a fixed anchor, which is not rerun."
    )
    return ["calls", "share of the table", "design", "successive rejects"], rows, note


def measure_with(feedback, space, means, sigmas, rng):
    """Return a measure, whose cases add noise that all arms share."""
    if feedback == "cases":
        shared = rng.normal(0, 2 * SIGMA, 10_000)

        def values(requests):
            arms = [space.arms.positions[request.arm] for request in requests]
            return rng.normal(means[arms], sigmas[arms]) + shared[[each.case for each in requests]]

        return cpe.batched(values, 10_000)
    source = Case.of("", space, means, dict(zip(space.arms, sigmas, strict=True))).source
    return (
        (lambda chosen: rng.normal(means[space.arms.mask(chosen)].sum(), SIGMA))
        if feedback == "total"
        else source
    )


def even_estimates(feedback, space, means, sigmas, budget, rng):
    """Return the estimates of an even split. The shared noise of cases cancels in it."""
    counts = np.full(len(means), budget // len(means))
    if feedback == "total":
        rows = np.array([[*space.argmax(rng.normal(size=len(means))), 1] for _ in range(budget)])
        return np.linalg.lstsq(rows, rng.normal(rows[:, :-1] @ means, SIGMA))[0][:-1]
    if feedback == "decision":
        counts = np.zeros(len(means))
        for _ in range(budget):
            counts += space.argmax(1 / (counts + 0.01) + rng.uniform(0, 1e-6, len(means)))
    return rng.normal(means, sigmas / np.sqrt(np.maximum(counts, 1)))


def loss_ratio(feedback, budget, runs):
    """Return the loss over that of an even split, on three spaces of about 24 arms together."""
    made, losses = cpe.problems, []
    spaces = [made.random_grid_path(4), made.random_assignment(4, 6), made.random_top_k(24, 3)]
    options = {"cases": cpe.Cases.seeds()} if feedback == "cases" else {"feedback": feedback}
    for seed in range(runs):
        space, rng = spaces[seed % 3].space, np.random.default_rng([FRESH_SEED, seed])
        means, sigmas = rng.exponential(0.25, 24), SIGMA * 3 ** rng.uniform(-1, 1, 24)
        measure = measure_with(feedback, space, means, sigmas, rng)
        answer = cpe.explore(space, measure, budget=budget, seed=seed, **options).best
        even = partial(even_estimates, feedback, space, means, sigmas, budget, rng)
        losses.append(
            [
                loss(space, means, answer),
                np.mean([loss(space, means, space.argmax(even())) for _ in range(3)]),
            ]
        )
    ours, even = np.mean(losses, axis=0)
    return ours / even if even else 1.0


def every_feedback(run):
    runs, rows = 1 if run.quick else 36, []
    for name, feedback, least in [
        ("single arms", "arm", 24),
        ("common seeds", "cases", 24),
        ("whole decisions", "decision", 8),
        ("totals", "total", 24),
    ]:
        ratios = [loss_ratio(feedback, times * least, runs) for times in (1, 2, 5, 25)]
        run.check(ratios[0] <= 1.25 and max(ratios[1:]) <= 1.05, f"{name} beat an even split")
        rows.append([name, least, *(f"{ratio:.1f}" for ratio in ratios)])
    note = (
        f"The loss over that of an even split, in {runs} runs on grid paths, a 4×6 assignment and "
        "the best 3 of 24. The means are exponential, and the arms' σ differ up to ninefold. Each "
        "ratio is good to about 0.1. On single arms and seeds, the least budget is an even split. "
        "For totals, the even split pulls random decisions."
    )
    header = ["feedback", "least budget for all three", "at that", "twice", "5 times", "25 times"]
    return table("From the least budget up", header, rows, note)


def sections(run):
    def published(title, section, name):
        there = run.reference(f"{name}.csv.gz")
        return table(title, *section(run)) if there else run.published(title)

    yield published("A router", router, MMLU)
    yield uniform_means(run)
    yield exact_best(run)
    yield published("The best model of a table", best_of_a_table, GSM)
    yield every_feedback(run)
