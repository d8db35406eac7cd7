"""How often the default learner is wrong, and how long its worst runs are.

The promise is an error rate of at most δ = 0.05; [the guarantee](../explanation/guarantees.md)
proves it. Each count of runs has the exact 95% interval of its share. A run is wrong if its
answer is further from the best than the tolerance, and capped if it reaches 10⁸ pulls without a
certificate.
"""

import numpy as np

import cpe
from benchmarks import problems
from benchmarks.harness import rate, table
from benchmarks.problems import DELTA, Case
from benchmarks.samples import default_rows

TITLE = "Error rates"

HEADER = ["problem", "wrong", "mean pulls", "99th percentile", "capped"]


def cells(name, row):
    return [name, rate(row.errors, row.runs), row.pulls, float(row.pulls_99), row.capped]


def judge(run, name, row):
    run.check(row.error_rate <= DELTA and not row.capped, f"{name}: errors within δ, and no cap")


def judged(run, name, row):
    judge(run, name, row)
    return cells(name, row)


def ordinary(run):
    found = [row for _, row in default_rows(run.quick)]
    for case, row in default_rows(run.quick):
        judge(run, case.name, row)
    wrong = rate(sum(row.errors for row in found), sum(row.runs for row in found))
    longest = max(row.pulls_99 / row.pulls for row in found)
    yield (
        f"## The eight fixed problems\n\nOf [the runs on these](samples.md#fixed-confidence), "
        f"{wrong} are wrong. No problem's 99th percentile of pulls is above {longest:.1f} times "
        "its mean."
    )


def misleading_cases():
    """Return problems in which many decisions miss a tolerance of 0.2 by a hair."""
    best_of, square = cpe.problems.random_top_k(10, 1), cpe.problems.random_assignment(3)
    subsets = cpe.problems.random_subsets(10, between=(0.201, 0.201))
    return [
        Case.of("best of 10, nine just outside", best_of.space, [0.201] + [0] * 9),
        Case.of("3×3 assignment, three just outside", square.space, 0.1005 * np.eye(3).ravel()),
        Case.named("any of 10 arms, each just needed", subsets),
    ]


def adversarial(run):
    runs, rare = 2 if run.quick else 300, cpe.make_space("top_k", arms=range(3), k=1)
    ties = cpe.problems.random_assignment(3, between=(0, 0))
    rows = [
        judged(run, case.name, *case.compare("verify", runs, tolerance=0.2))
        for case in [*misleading_cases(), Case.named("3×3 assignment, all tied", ties)]
    ]
    # The best arm looks the worst until its first large value.
    jackpot = cpe.Replay({0: [0.0] * 49 + [1.0], 1: [0.0099], 2: [0.0, 0.0198]})
    (row,) = problems.compare(rare, jackpot, "verify", runs, noise=cpe.Bounded(), tolerance=0.01)
    rows.append(judged(run, "a rare jackpot against steady arms, `Bounded`", row))
    note = "Wrong answers that miss the tolerance by a hair are the easiest to certify by mistake."
    yield table("Problems built to mislead", HEADER, rows, note)


def approximate(run):
    runs = 1 if run.quick else 80
    rows = [
        cells(f"{case.name}, {row.algorithm}", row)
        for case in misleading_cases()
        for row in case.compare(problems.baselines(), runs, tolerance=0.2)
    ]
    note = (
        "Track-and-Stop and the top-two sampler on the first three of those problems, in batches "
        f"of {problems.BATCH:.0%}. No proof keeps their rates below δ."
    )
    yield table("The approximate learners", HEADER, rows, note)


def skewed_logs(rng):
    """Yield three arms whose best one is skewed, with means of 1, 0.9 and 0.9."""
    shapes = {
        "normal": rng.normal(0, 0.5, 10**5),
        "exponential": rng.exponential(0.5, 10**5),
        "log-normal, σ = 1.5": 0.1 * rng.lognormal(0, 1.5, 10**5),
        "one value in 20 is large": np.repeat([0.0, 4.0], [19, 1]),
        "one value in 200 is large": np.repeat([0.0, 40.0], [199, 1]),
    }
    for name, shape in shapes.items():
        steady = rng.normal(0, 0.2, 10**5)
        steady += 0.9 - steady.mean()
        yield name, cpe.Replay({0: shape - shape.mean() + 1, 1: steady, 2: steady})


def estimated(run):
    runs, space = 2 if run.quick else 300, cpe.make_space("top_k", arms=range(3), k=1)
    noise = cpe.Estimated()
    rows = [
        cells(name, *problems.compare(space, log, "verify", runs, noise=noise, tolerance=0.05))
        for name, log in skewed_logs(np.random.default_rng(0))
    ]
    note = (
        "`Estimated` is a heuristic, and promises nothing. These are its hardest kind of problem: "
        "the best of three arms owes its lead of 0.1 to a skewed tail, the others are steady, and "
        "the tolerance is 0.05."
    )
    yield table("Estimated noise on skewed data", HEADER, rows, note)


def round_trips(run):
    title, path = "Real round-trip times", run.reference("rtt_seattle_match8x8.csv.gz")
    if path is None:
        yield run.published(title)
        return
    log = cpe.read_table(path, ["client", "server"], "rtt_s")
    space = cpe.make_space("assignment", pairs=log.arms)
    longest = max(values.max() for values in log.values.values())
    runs, settings = 1 if run.quick else 50, {"minimize": True, "tolerance": 0.25}
    rows = [
        cells(f"8×8 assignment, `{name}`", row)
        for name, noise in [("Estimated", cpe.Estimated()), ("Bounded", cpe.Bounded(0, longest))]
        for row in problems.compare(space, log, "verify", runs, noise=noise, **settings)
    ]
    note = (
        "The times from nodes 0-7 to nodes 8-15 of the Seattle set in NetLatency-Data (Zhu, Liu, "
        "Niu, Li and Zhao, 2017), resampled, with a tolerance of 0.25 s on a best total near 5 s. "
        "The table does not ship with cpe."
    )
    yield table(title, HEADER, rows, note)


def sections(run):
    for section in (ordinary, adversarial, approximate, estimated, round_trips):
        yield from section(run)
