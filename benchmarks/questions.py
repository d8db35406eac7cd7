"""What limits, rankings and the other questions cost, and how often their answers are wrong.

Unless a section says otherwise, δ is 0.05, every run ends in a certificate, and every answer is
checked against the true means. [The proof](../explanation/proof-questions.md) has the method.
"""

import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import cpe
from benchmarks import asking, questions_errors
from benchmarks.harness import Run, table
from cpe.learners.questions import Inquirer
from cpe.questions import AllGood, Bottleneck, Front, NoWorse, Ranking

TITLE = "Limits and other questions"

SEEDS, UNIT = 30, cpe.Bounded(0, 1)
SHARE = 0.02
"""The tolerance and the slack on large spaces, as a part of the optimum and of the limit."""


class Even(Inquirer):
    """Pulls all arms equally often, and stops by the same bounds."""

    def _planner(self):
        planner = super()._planner()
        planner.cheapest = lambda *_: np.full(len(planner.counts), 2.0 * planner.counts.max())
        return planner


def wide(path: Path, skipped: int) -> dict[str, np.ndarray]:
    return {"score": pd.read_csv(path).iloc[:, skipped:].to_numpy(float).T}


def long(path: Path, arm: list[str], case: str, score: str) -> dict[str, np.ndarray]:
    log = pd.read_csv(path).pivot(index=case, columns=arm, values=[score, "cost_usd"]).dropna()
    return {"score": log[score].to_numpy(float).T, "usd": log["cost_usd"].to_numpy(float).T}


def calls_on(run: Run, tables: dict, seeds: int, dearest: float = 1.0, **options) -> float:
    """Return the mean calls to answer a question from tables with a row for each arm."""
    (arms, cases), calls = tables["score"].shape, []
    noise = {metric: UNIT if metric == "score" else cpe.Bounded(0, dearest) for metric in tables}
    asked = asking.problem(asking.one_of(arms), noise, cases=cases, **options)
    truth, wrong = {metric: values.mean(axis=1) for metric, values in tables.items()}, 0
    for seed in range(seeds):
        learner = asking.run(asked, asking.from_tables(tables, seed))
        wrong += not (learner.certified and asking.is_right(learner, truth))
        calls.append(learner.stats.pulls)
    run.check(wrong <= 0.05 * seeds, f"{asked.inquiry.question} on a table is certified rightly")
    return float(np.mean(calls))


def two_metrics(usd: float, score: float) -> list[dict]:
    return [
        {"limits": {"usd": cpe.Limit(at_most=usd)}},
        {"objective": "usd", "minimize": True, "limits": {"score": cpe.Limit(at_least=score)}},
        {"question": Front(score="max", usd="min")},
    ]


def published(run: Run) -> str:
    title, names = (
        "Published tables",
        ("helm_gsm", "mmlupro_14_by_question", "swebench_verified_cost"),
    )
    paths = [run.reference(f"{name}.csv.gz") for name in names]
    if run.quick or None in paths:
        return run.published(title)
    gsm, mmlu = wide(paths[0], 1), wide(paths[1], 2)
    swe, limited = long(paths[2], ["model"], "instance_id", "resolved"), two_metrics(0.35, 0.62)
    near = {"question": AllGood(0.02), "tolerance": 0.01}
    questions = [
        ("HELM GSM8K, the best 5 in order", gsm, {"question": Ranking(5)}, 28_600),
        ("the same, all within 0.02, tolerance 0.01", gsm, near, 27_900),
        ("MMLU-Pro, the best 3 in order", mmlu, {"question": Ranking(3)}, 58_700),
        ("SWE-bench Verified, most resolved for at most $0.35", swe, limited[0], 7_400),
        ("the same, the cheapest that resolves 62%", swe, limited[1], 7_600),
        ("the same, the front of the two", swe, limited[2], 10_900),
    ]
    rows = []
    for name, tables, options, baseline in questions:
        calls = calls_on(run, tables, SEEDS, 3.3, **options)
        rows.append([name, tables["score"].size, baseline, calls, calls / baseline])
    ratios = [row[-1] for row in rows]
    mean = float(np.exp(np.log(ratios).mean()))
    run.check(max(ratios) <= 1 and mean <= 0.8, "the tables take at most 0.8 of the baseline")
    return table(
        title,
        ["question", "whole table", "baseline", "calls", "over the baseline"],
        rows,
        f"Mean calls over {SEEDS} seeds, on the results that HELM, MMLU-Pro and SWE-bench publish. "
        "The baseline's figures are fixed targets: those of a simple learner, with a betting "
        "interval for each arm and a union over all arms and metrics. The geometric mean of the "
        f"last column is {mean:.2f}. The plans were tuned on these questions.",
    )


def one_by_one(scores: np.ndarray, level: float, seed: int) -> int:
    """Return the calls of testing each row in turn, at δ over their number, after every case."""
    arms, cases = scores.shape
    values = scores[:, np.random.default_rng(seed).permutation(cases)]
    sums, left = values.cumsum(axis=1), cases - np.arange(cases)
    # What the next value averages, if the mean is just at the level.
    even = np.clip((cases * level - sums + values) / left, 1e-9, 1 - 1e-9)
    risks = 0.9 * 0.5 ** np.arange(7)[:, None, None]
    above, below = (
        np.exp(np.minimum(np.log1p(risks * gains).cumsum(axis=2), 50)).mean(axis=0) >= arms / 0.05
        for gains in ((values - even) / even, (even - values) / (1 - even))
    )
    above |= sums >= cases * level
    ends = (above | below | (sums + left - 1 < cases * level)).argmax(axis=1)
    return int((ends[: above[np.arange(arms), ends].argmax() + 1] + 1).sum())


def known_prices(run: Run) -> str:
    title, path = "Known prices", run.reference("helm_gsm.csv.gz")
    if run.quick or path is None:
        return run.published(title)
    scores = wide(path, 1)["score"]
    scores = scores[np.argsort(scores.mean(axis=1), kind="stable")]
    options = {"objective": np.arange(len(scores), dtype=float), "minimize": True}
    limits = {"score": cpe.Limit(at_least=0.8)}
    calls = calls_on(run, {"score": scores}, SEEDS, limits=limits, **options)
    in_turn = np.mean([one_by_one(scores, 0.8, seed) for seed in range(SEEDS)])
    run.check(calls <= in_turn, "known prices take no more calls than testing in turn")
    return table(
        title,
        ["question", "whole table", "one by one", "calls"],
        [["HELM GSM8K, the cheapest with 80%", scores.size, in_turn, calls]],
        f"Prices rise with accuracy. Mean calls over {SEEDS} seeds. One by one, each model in "
        "order of price gets a betting test after every case, at δ over the number of models, "
        "until one passes. Four models are within 0.005 of the limit, and take almost all "
        "their cases.",
    )


def untuned_tables(run: Run) -> str:
    title, path = "A table that was not tuned on", run.reference("agentopt_hotpotqa.csv.gz")
    if run.quick or path is None:
        return run.published(title)
    tables = long(path, ["planner", "solver"], "question", "score")
    names = "the best for at most $0.002", "the cheapest that scores 0.6", "the front of the two"
    questions = dict(zip(names, two_metrics(0.002, 0.6), strict=True))
    questions["the best 5 in order"] = {"question": Ranking(5)}
    questions["all within 0.05, tolerance 0.02"] = {"question": AllGood(0.05), "tolerance": 0.02}
    return table(
        title,
        ["question", "whole table", "calls"],
        [
            [name, tables["score"].size, calls_on(run, tables, 5, 0.14, **options)]
            for name, options in questions.items()
        ],
        "AgentOpt's 81 pairs of models on the 190 questions of HotpotQA that all answered, with "
        "costs bounded by $0.14. That is 70 times the limit, so a cost is proven only near the end "
        "of the list. Mean calls over 5 seeds.",
    )


def under_a_limit(space, values, sigmas, seed, minimize=False):
    """Limit a second, uniform metric to halfway between its least total and the best decision's."""
    second, sign = np.random.default_rng([seed, 1]).random(len(values)), -1 if minimize else 1
    cap = second @ (1.0 * space.argmax(sign * values) + space.argmax(-second)) / 2
    optimum = values @ space.subject_to(second, at_most=cap).argmax(sign * values)
    limits = {"b": cpe.Limit(at_most=cap, slack=SHARE * cap)}
    options = {"limits": limits, "tolerance": SHARE * optimum, "minimize": minimize}
    return normal(space, {"a": values, "b": second}, sigmas, seed, **options)


def normal(space, means, sigmas, seed, **options):
    sigmas = dict(zip(means, sigmas, strict=True))
    noise = {metric: cpe.Gaussian(sigma) for metric, sigma in sigmas.items()}
    asked = asking.problem(space, noise, **options)
    return asked, lambda: asking.from_normals(means, sigmas, seed), means


def assignment(side: int, seed: int):
    space = cpe.make_space("assignment", pairs=list(product(range(side), repeat=2)))
    return under_a_limit(space, np.random.default_rng(seed).random(side**2), (0.5, 0.5), seed)


def routes(seed: int):
    graph = cpe.read_graph(cpe.dataset_path("TataNld"), "dist")
    space = cpe.make_space("path", edges=graph.edges, source="Amritsar", target="Trivandrum")
    return under_a_limit(space, space.arms.vector(graph.values, "km"), (50, 0.2), seed, True)


def bottleneck_tree(path: Path, seed: int):
    links = {
        link: rtt.to_numpy() for link, rtt in pd.read_csv(path).groupby(["source", "target"]).rtt_s
    }
    space = cpe.make_space("spanning_tree", edges=list(links))
    logs = [links[arm] for arm in space.arms]
    medians = np.array([np.quantile(log, 0.5, method="inverted_cdf") for log in logs])

    def source():
        rng = np.random.default_rng(seed)

        def answer(done, counts):
            values = np.concatenate([rng.choice(*pair) for pair in zip(logs, counts, strict=True)])
            arms = np.repeat(np.arange(len(logs)), counts)
            return {"a": cpe.Stats.of(len(logs), arms, values, 0.5)}

        return answer

    options = {"minimize": True, "tolerance": SHARE * medians[space.argmax(-medians)].max()}
    return (
        asking.problem(space, {"a": cpe.Quantile(0.5)}, Bottleneck(), **options),
        source,
        {"a": medians},
    )


def against_even(run: Run, name: str, problems: list) -> list:
    pulls, seconds = np.zeros(2), 0.0
    for asked, source, truth in problems:
        start = time.process_time()
        learner = asking.run(asked, source())
        seconds = max(seconds, time.process_time() - start)
        run.check(learner.certified and asking.is_right(learner, truth), f"{name} is right")
        pulls += learner.stats.pulls, asking.run(asked, source(), learner=Even()).stats.pulls
    return [name, len(problems), *pulls / len(problems), pulls[0] / pulls[1], seconds]


HEADER = ["problem", "runs", "pulls", "even sampling", "ratio", "most seconds"]


def large_spaces(run: Run) -> str:
    side, seeds = (3, range(1)) if run.quick else (10, range(100, 108))
    rows = [against_even(run, f"{side}×{side} assignment", [assignment(side, s) for s in seeds])]
    if not run.quick:
        rows.append(against_even(run, "`TataNld` routes", [routes(s) for s in seeds[:3]]))
    for name, *_, ratio, seconds in rows:
        run.check(ratio <= 1 / 3 and seconds < 60, f"{name}: a third of even sampling, in a minute")
    note = (
        "The assignment's means are uniform on (0, 1), with noise of 0.5. The routes run from "
        "Amritsar to Trivandrum, with noise of 50 km. A second metric is uniform on (0, 1), with "
        "noise of 0.5 and 0.2. Its limit is halfway between its least total and that of the best "
        "decision. The tolerance and the slack are 2%. Even sampling stops by the same bounds."
    )
    return table("A measured limit on a large space", HEADER, rows, note)


def medians(run: Run) -> str:
    title, path = "A bottleneck by medians", run.reference("rtt_seattle_graph12.csv.gz")
    if run.quick or path is None:
        return run.published(title)
    row = against_even(
        run, "spanning trees of 12 nodes", [bottleneck_tree(path, s) for s in range(5)]
    )
    run.check(row[4] <= 1 / 3, "the bottleneck tree takes a third of even sampling")
    note = (
        "The tree whose slowest link has the least median, with `Quantile(0.5)` and a tolerance of "
        "2%. Pulls are drawn from the Seattle round-trip times of Zhu and others' NetLatency-Data."
    )
    return table(title, HEADER, [row], note)


def made_up(run: Run) -> str:
    trees = cpe.make_space("spanning_tree", edges=list(product(range(4), range(4, 8))))
    top = cpe.make_space("top_k", arms=range(20), k=5)
    limits = {"b": cpe.Limit(at_least=2.4, at_most=2.6, slack=0.1)}
    questions = {
        "the best 4 of 50 in order": (asking.one_of(50), {"question": Ranking(4)}),
        "all of 50 within 0.1": (asking.one_of(50), {"question": AllGood(0.1)}),
        "the front of 50": (asking.one_of(50), {"question": Front(a="max", b="max")}),
        "5 of 20, with a limit at both ends": (top, {"limits": limits}),
        "the best 3 of 4,096 trees": (trees, {"question": Ranking(3)}),
        "their bottleneck": (trees, {"question": Bottleneck()}),
        "5 of 20, no worse than 5 others": (
            top,
            {"question": NoWorse({*range(5)}, than={*range(3, 8)})},
        ),
    }
    rows = []
    for name, (space, options) in list(questions.items())[: 1 if run.quick else None]:
        problems = []
        for seed in range(200, 201 if run.quick else 204):
            means = dict(
                zip("ab", np.random.default_rng(seed).random((2, len(space.arms))), strict=True)
            )
            problems.append(normal(space, means, (0.3, 0.3), seed, tolerance=0.05, **options))
        rows.append(against_even(run, name, problems))
    note = "Single arms with uniform means, noise of 0.3 and a tolerance of 0.05."
    return table("Made-up problems", HEADER, rows, note)


def fixed_budget(run: Run) -> str:
    runs, budget, rows = 2 if run.quick else 40, 3000, []
    questions = {
        "the best under a limit": {"limits": {"b": cpe.Limit(at_most=0.5)}},
        "the best 3 in order": {"question": Ranking(3)},
        "all within 0.1": {"question": AllGood(0.1)},
        "the front": {"question": Front(a="max", b="max")},
    }
    for name, options in questions.items():
        right = np.zeros(2, int)
        for seed in range(300, 300 + runs):
            means = dict(zip("ab", np.random.default_rng(seed).random((2, 30)), strict=True))
            asked, source, _ = normal(
                asking.one_of(30), means, (0.5, 0.5), seed, budget=budget, **options
            )
            right += [
                asking.is_right(asking.run(asked, source(), learner=kind()), means)
                for kind in (Inquirer, Even)
            ]
        rows.append([name, *(f"{count} of {runs}" for count in right)])
    note = (
        f"Runs whose answer is exactly right after {budget:,} pulls of 30 candidates, with uniform "
        "means and noise of 0.5. No run was tuned on."
    )
    return table("A fixed budget", ["question", "right", "with even sampling"], rows, note)


def sections(run: Run) -> Iterator[str]:
    for section in published, known_prices, untuned_tables, large_spaces, medians, made_up:
        yield section(run)
    yield fixed_budget(run)
    yield questions_errors.section(run)
