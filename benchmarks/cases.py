"""The calls that it takes to choose among arms that answer the same cases.

Each figure is a mean over seeded runs, under `Bounded(0, 1)` and δ = 0.05, with no tolerance
unless one is named. A run is wrong if its answer is further from the best of the whole table than
the tolerance. [The proof](../explanation/proof-cases.md) describes the method, and
[another page](cases_validity.md) has the error rates on problems that are built to mislead.
"""

import time
import tracemalloc

import numpy as np

import cpe
from benchmarks import problems
from benchmarks.harness import table
from benchmarks.problems import DELTA

TITLE = "Shared cases"

UNIT = cpe.Bounded(0, 1)
RUNS = 30
MMLU, GSM = "mmlupro_14_by_question", "helm_gsm"

TUNED = [
    # The table, the task, how many to choose, the tolerance, and the two anchors.
    (MMLU, "best of 14", 1, 0, "3,000", 1_840),
    (MMLU, "best three", 3, 0, "1,900,000", 40_100),
    (MMLU, "best for each subject", None, 0, "140,000 at tolerance 0.02", 40_000),
    (GSM, "best of 83", 1, 0, "106,000", 12_900),
    (GSM, "tolerance 0.02", 1, 0.02, "23,900", 10_500),
    ("openllm_arc_challenge", "best of 212", 1, 0, "78,800", 30_000),
    ("swebench_pro", "best of 9", 1, 0, "45,600", 1_450),
]
UNTUNED = ["helm_med_qa", "openllm_ifeval", "evalperf_pass_rate"]


def published_problem(run, name, k):
    """Return the best `k` of a table's columns, or with None the best for each subject."""
    path = run.reference(f"{name}.csv.gz")
    case = {MMLU: "question_id", "swebench_pro": "instance_id", "evalperf_pass_rate": "task_id"}
    scores = cpe.read_table(
        path, wide=True, case=case.get(name, "item"), by=None if k else "subject"
    )
    if k:
        return top(scores, k), scores
    subjects = dict.fromkeys(subject for subject, _ in scores.arms)
    groups = [[arm for arm in scores.arms if arm[0] == subject] for subject in subjects]
    return cpe.make_space("multi_bandit", groups=groups), scores


def top(scores, k):
    return cpe.make_space("top_k", arms=scores.arms, k=k)


def made_up(arms, cases, seed=0, lists=None):
    """Return right and wrong answers, from each arm's ability and each case's difficulty."""
    rng, arms = np.random.default_rng(seed), list(arms)
    luck = rng.normal(size=(cases, 1)) + rng.normal(size=(cases, len(arms)))
    values = 1.0 * (rng.normal(0, 0.5, len(arms)) + luck > 0)
    if lists is None:
        return cpe.data.Scores.from_matrix(values, arms)
    return cpe.data.Scores(
        {
            (arm, (lists(arm), case)): value
            for arm, column in zip(arms, values.T.tolist(), strict=True)
            for case, value in enumerate(column)
        }
    )


def certified(space, scores, runs, **settings):
    """Return the size of the table, the mean calls, their share of it, and the wrong runs."""
    (row,) = problems.compare(space, scores, "verify", runs, noise=UNIT, **settings)
    size = sum(map(len, scores.cases.values()))
    return [size, row.pulls, f"{row.pulls / size:.0%}", f"{row.errors} of {row.runs}"]


def tuned(run):
    rows, ratios = [], []
    for name, task, k, tolerance, unpaired, plain in TUNED[-1 if run.quick else 0 :]:
        space, scores = published_problem(run, name, k)
        cells = certified(space, scores, 1 if run.quick else RUNS, tolerance=tolerance)
        ratios.append(cells[1] / plain)
        rows.append([f"`{name}`, {task}", *cells, unpaired, plain, f"{ratios[-1]:.2f}"])
    mean = float(np.exp(np.log(ratios).mean()))
    run.check(mean <= 0.9 and max(ratios) <= 1.1, "fewer calls than a plain race")
    header = ["problem", "table", "calls", "share", "wrong", "unpaired", "plain race", "ratio"]
    note = (
        "The constants were tuned on these. Two columns are fixed anchors, which this page does "
        'not measure again. "Unpaired" is `"verify"` without `cases=`. The "plain race" lists all '
        "rivals, and bets on the leader against each, case by case and without replacement, with "
        "nine bettors of equal capital; for the subjects it runs 14 races at δ/14. The ratio is to "
        f"that race, and its geometric mean is {mean:.2f}."
    )
    return header, rows, note


def untuned(run):
    rows = []
    for name in UNTUNED[-1 if run.quick else 0 :]:
        space, scores = published_problem(run, name, 1)
        rows.append(
            [
                f"`{name}`, best of {len(scores.arms)}",
                *certified(space, scores, 1 if run.quick else RUNS),
            ]
        )
    return ["problem", "table", "calls", "share", "wrong"], rows, "No constant was tuned on these."


def kim_nelson(values, zone, rng, first=20):
    """Return the calls and the answer of Kim and Nelson's fully sequential procedure (2001).

    All arms that are left take the same next case, which is drawn with replacement.
    """
    arms, left = values.shape[1], np.arange(values.shape[1])
    start = values[rng.integers(len(values), size=first)]
    h_squared = (first - 1) * ((2 * DELTA / (arms - 1)) ** (-2 / (first - 1)) - 1)
    heights = h_squared * (start[:, :, None] - start[:, None]).var(axis=0, ddof=1) / (2 * zone)
    sums, calls, taken = start.sum(axis=0), first * arms, first
    while True:
        margins = np.maximum(heights - zone * taken / 2, 0)
        kept = (sums[:, None] >= sums - margins).all(axis=1)
        if not kept.all():
            left, sums, heights = left[kept], sums[kept], heights[np.ix_(kept, kept)]
        if len(left) == 1 or not margins.any():
            return calls, left[sums.argmax()]
        sums = sums + values[rng.integers(len(values)), left]
        calls, taken = calls + len(left), taken + 1


def selection(run):
    space, scores = published_problem(run, GSM, 1)
    values, runs = np.column_stack([*scores.values.values()]), 1 if run.quick else RUNS
    calls, answers = np.transpose(
        [kim_nelson(values, 0.02, np.random.default_rng(s)) for s in range(runs)]
    )
    wrong = (values.mean(axis=0).max() - values.mean(axis=0)[answers] > 0.02).sum()
    rows = [
        ["Kim and Nelson", calls.mean(), f"{wrong} of {runs}"],
        ["cpe", *certified(space, scores, runs, tolerance=0.02)[1::2]],
    ]
    note = (
        f"`{GSM}`, for a zone or a tolerance of 0.02. Their procedure has common random numbers, a "
        "first stage of 20 cases, and cases drawn with replacement. Its guarantee assumes normal "
        "values, and a best arm that leads by the whole zone."
    )
    return ["method", "calls", "wrong"], rows, note


def other_spaces(run):
    square, grid = cpe.problems.random_assignment(5).space, cpe.problems.random_grid_path(4).space
    cases, runs, rows = 100 if run.quick else 2000, 1 if run.quick else RUNS // 3, []
    for name, space, lists in [
        ("best of 50", cpe.make_space("top_k", arms=range(50), k=1), None),
        ("best 5 of 30", cpe.make_space("top_k", arms=range(30), k=5), None),
        ("5×5 assignment, a list for each row", square, lambda arm: arm[0]),
        ("paths of a 4×4 grid, one list", grid, None),
    ][: 1 if run.quick else None]:
        rows.append([name, *certified(space, made_up(space.arms, cases, lists=lists), runs)])
    note = (
        "An arm is right if its ability, the case's ease and its own luck sum to more than 0. They "
        "are normal, with deviations of ½, 1 and 1. A few constants were tuned on other draws of "
        "such grids and assignments."
    )
    return table("Made-up problems", ["problem", "table", "calls", "share", "wrong"], rows, note)


def fresh_pulls(space, source, seed, history=None, random=False, **settings):
    study = cpe.Study(space, noise=UNIT, seed=seed, **settings)
    if history:
        study.add_history(history, random=random)
    return study.run(source, progress=False)


def histories(run):
    scores, runs, rows = (
        made_up(range(12), 100 if run.quick else 5000, 1),
        1 if run.quick else 16,
        [],
    )
    space, values = top(scores, 1), scores.values

    def single(counts, rng):
        return {arm: rng.choice(values[arm], count) for arm, count in counts.items()}

    def paired(counts, rng):
        order = rng.permutation(len(values[0])).tolist()
        return {(arm, at): values[arm][at] for arm, count in counts.items() for at in order[:count]}

    cases = {"cases": scores.cases[0]}
    for name, history, settings in [
        ("single arms", single, {}),
        ("cases, with `random=True`", paired, {"random": True, **cases}),
        ("cases, picked in any way", paired, cases),
    ][1 if run.quick else 0 :]:
        plain = {key: value for key, value in settings.items() if key == "cases"}
        before = [fresh_pulls(space, scores, seed, **plain) for seed in range(runs)]
        counts = {arm: round(1.5 * np.mean([r.counts[arm] for r in before])) for arm in space.arms}
        after = [
            fresh_pulls(
                space, scores, seed, history(counts, np.random.default_rng(seed)), **settings
            )
            for seed in range(runs, 2 * runs)
        ]
        without, with_it = (np.mean([r.pulls for r in results]) for results in (before, after))
        fall = 1 - with_it / without
        run.check(fall >= 0.75 or settings is cases, f"history saves three quarters: {name}")
        rows.append([name, without, with_it, f"{fall:.0%}"])
    note = (
        f"The best of 12 made-up arms on 5,000 cases, in {runs} runs. Each arm's history has 1.5 "
        "times its mean count in a run without. Cases that may have been picked by their values "
        "are no evidence about the others, so they save less."
    )
    return table("History", ["history", "fresh pulls without", "with it", "fall"], rows, note)


def engine(run):
    side, arms, rows = (3, 20, []) if run.quick else (14, 400, [])
    square = cpe.problems.random_assignment(side).space
    many = made_up(range(arms), 1000)
    for name, space, scores in [
        (f"best 10 of {arms} on 1,000 cases", top(many, 10), many),
        (
            f"{side}×{side} assignment, 860 cases a row",
            square,
            made_up(square.arms, 860, lists=lambda arm: arm[0]),
        ),
    ][1 if run.quick else 0 :]:
        start = time.process_time()
        result = cpe.explore(space, scores, noise=UNIT, seed=0, progress=False)
        rows.append([name, result.pulls, f"{time.process_time() - start:.1f} s", ""])

    arms, cases = (10, 1000) if run.quick else (1000, 10**6)
    rng, space = np.random.default_rng(0), cpe.make_space("top_k", arms=range(arms), k=1)
    chances = np.r_[0.9, rng.uniform(0.1, 0.8, arms - 1)]
    tracemalloc.start()
    result = fresh_pulls(space, lambda arm, _: rng.random() < chances[arm], 0, cases=range(cases))
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    run.check(peak < 200, "memory follows the calls")
    rows.append([f"best of {arms:,} on {cases:,} cases", result.pulls, "", f"{peak:.0f} MB"])
    header = ["problem", "calls", "processor time", "peak memory"]
    return table("The engine", header, rows, "One run of each, on made-up values.")


def sections(run):
    for title, section in [
        ("Published tables", tuned),
        ("Other published tables", untuned),
        ("Beside ranking and selection", selection),
    ]:
        yield (
            table(title, *section(run)) if run.reference(f"{GSM}.csv.gz") else run.published(title)
        )
    yield other_spaces(run)
    yield histories(run)
    yield engine(run)
