"""The four problems of Sections 5 and 6 of Gabillon et al. (2016), and both papers' learners.

[The paper map](../explanation/paper.md) defines the terms. Every complexity is computed by
`cpe.complexity`, and every error rate and number of pulls is measured by `cpe.compare`, with
Gaussian noise of σ = ½. The problems are those of `cpe.problems`:

- Example 1: the decisions are {a}, {b, 1..m} and p copies of {i, 1..m}, with μ_a = 1, μ_b = ½
  and all other means 0. Unless said otherwise, p = m³.
- Example 2: a or i, and then the top or the bottom chain of m/2 arms. The means are 1 for a and
  on the top, 1 − 1/m for i, and 0 on the bottom.
- Multi-bandit: m bandits, each with means 1, 0.6 and 0.2.
- Planning tree: a binary tree of depth m with means 0.9, but 0 on every second leaf, and 1 on
  the first leaf.
"""

import cpe
from benchmarks.harness import picture, rate, table
from benchmarks.problems import BATCH, SIGMA, Case, comparison
from cpe.plot.canvas import BLUE, ORANGE, axes, plain_ticks
from cpe.problems import example_1, example_2, multi_bandit, planning_tree

TITLE = "The paper's examples"


def planning_tree_totals(m):
    """Return H and Chen's H, in closed form.

    Leaving the best path with k steps to go opens a subtree of 2^k − 1 arms. Its leaves of mean
    0 are 0.9 behind their siblings, and its other arms are on a path that is 0.1 behind the
    best, at distance 2k. The best path's arms are as hard as the farthest such path.
    """
    near, width = (2 / 0.9) ** 2, 2 * m
    zeros = sum(2 ** (k - 2) for k in range(2, m + 1))
    ours = sum((2**k - 1 - 2 ** (k - 2)) * (20 * k) ** 2 for k in range(2, m + 1))
    ours += m * (20 * m) ** 2 + zeros * near + 2**2
    chen = (2 ** (m + 1) - 3 - zeros) * (10 * width) ** 2 + (zeros + 1) * width**2
    return ours, chen


GROWING = {
    "Example 1": (
        example_1,
        [3, 4, 6, 8, 10],
        lambda m: (4 * (m + 2) ** 3 + 16 * m**3, 4 * (m + 2) ** 3 + m**3 * (m + 2) ** 2),
    ),
    "Example 2": (example_2, [4, 8, 16, 64, 256], lambda m: (8 * m**2 + 4 * m, 2 * m**4 + 4 * m)),
    "Multi-bandit": (multi_bandit, [2, 8, 32, 128, 512], lambda m: (56.25 * m, 56.25 * m)),
    "Planning tree": (planning_tree, [3, 4, 6, 9, 12], planning_tree_totals),
}
SMALL = {
    "Example 1, m = 4, p = 8": lambda: example_1(4, copies=8),
    "Example 2, m = 8": lambda: example_2(8),
    "Multi-bandit, m = 4": lambda: multi_bandit(4),
    "Planning tree, m = 3": lambda: planning_tree(3),
}
BUDGET_LEARNERS = {"Figure 1": "gabillon", "CSAR": "csar", "uniform": "uniform"}
CONFIDENCE_LEARNERS = {
    "Figure 2, oracle": cpe.GabillonConfidence(batch=BATCH),
    "CLUCB": cpe.CLUCB(BATCH),
    "uniform": cpe.Uniform(BATCH),
    "Figure 2, literal": cpe.GabillonConfidence(batch=BATCH, literal=True),
}


def panels(titles):
    """Return a figure, and one of its axes for each title."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 7), layout="constrained")
    grid = dict(zip(titles, figure.subplots(2, 2).flat, strict=True))
    for title, ax in grid.items():
        axes(ax).set_title(title)
    return figure, grid


def share_legend(figure):
    """Replace the panels' legends by one below them."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    for ax in figure.axes:
        ax.legend().remove()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)


def complexities(run):
    figure, grid = panels(GROWING)
    rows = []
    for name, (make, sizes, closed_form) in GROWING.items():
        points = []
        for m in sizes[:2] if run.quick else sizes:
            problem = make(m)
            report = cpe.complexity(problem.space, problem.means, time_limit=60)
            totals, size = (report.total, report.chen_total), len(report.per_arm)
            error = max(abs(a / b - 1) for a, b in zip(totals, closed_form(m), strict=True))
            one_arm = (report.chen_per_arm.array / report.per_arm.array).max()
            run.check(report.exact and error < 1e-9, f"{name}, m = {m}: exact, as in closed form")
            rows.append([name, m, size, *map(round, totals), totals[1] / totals[0], one_arm])
            points.append((size, *totals))
        arms, ours, chen = zip(*points, strict=True)
        grid[name].loglog(arms, chen, "s-", color=ORANGE, label="Chen's H")
        grid[name].loglog(arms, ours, "o--", color=BLUE, ms=4, label="H")
        grid[name].set(xlabel="arms", ylabel="complexity")
        plain_ticks(grid[name].xaxis)
    share_legend(figure)
    header = ["problem", "m", "arms", "H", "Chen's H", "ratio", "most for one arm"]
    note = (
        "The ratio is how many times larger Chen's H is than H, in total and for the arm where "
        "they differ most. Each total is checked against its closed form."
    )
    yield table("H against Chen's H", header, rows, note)
    yield picture(run, figure, "paper-complexities", "H and Chen's H as the four problems grow")


def errors(run):
    figure, grid = panels(SMALL)
    runs, rows = 1 if run.quick else 150, []
    for name, make in SMALL.items():
        case = Case.named(name, make())
        unit = case.floor().characteristic_time
        budgets = [round(unit * times) for times in (0.5, 1, 2, 4, 8)]
        found = comparison(case.space, case.source, BUDGET_LEARNERS, runs, budget=budgets)
        cpe.plot.error_against_budget(found, ax=grid[name])
        rates = [rate(row.errors, row.runs) for row in found.rows if row.budget == budgets[2]]
        promised = cpe.budget_for_error(cpe.complexity(case.space, case.means), SIGMA, 0.05)
        rows.append([name, budgets[2], *rates, promised])
    share_legend(figure)
    header = ["problem", "budget", *BUDGET_LEARNERS, "Theorem 1's budget for an error of 0.05"]
    note = (
        "Wrong runs, with 95% intervals, at twice the characteristic time T* "
        "of `cpe.lower_bound`. The picture goes from half of T* to eight times it."
    )
    yield table("Errors at a fixed budget", header, rows, note)
    yield picture(run, figure, "paper-errors", "Error rates against the budget")


def pulls(run):
    figure, grid = panels(SMALL)
    runs, sigma = (1, SIGMA / 50) if run.quick else (4, SIGMA)
    deltas, rows = [0.05, 1e-4, 1e-8], []
    for name, make in SMALL.items():
        problem = make()
        found = comparison(
            problem, None, CONFIDENCE_LEARNERS, runs, noise=cpe.Gaussian(sigma), delta=deltas
        )
        cpe.plot.pulls_against_delta(found, ax=grid[name])
        report, usual = cpe.complexity(problem.space, problem.means), found.rows[:: len(deltas)]
        within = all(
            trial.pulls <= cpe.pull_bound(report, sigma, trial.delta)
            for trial in found.trials
            if trial.algorithm.startswith("Figure 2")
        )
        right = all(trial.status == "certified" and not trial.wrong for trial in found.trials)
        measured = [row.pulls for row in usual]
        bounds = [usual[0].lower_bound, cpe.pull_bound(report, sigma)]
        run.check(right, f"{name}: every run certifies the best decision")
        run.check(within, f"{name}: both forms of Figure 2 stay within Theorem 2")
        rows.append([name, *measured, *bounds])
    share_legend(figure)
    header = ["problem", *CONFIDENCE_LEARNERS, "lower bound", "Theorem 2"]
    note = (
        f"Mean pulls of {runs} runs at δ = 0.05, in batches of {BATCH:.0%}. A smaller H makes the "
        "bound of Theorem 2 smaller, but not always the measured pulls."
    )
    yield table("Pulls at a fixed confidence", header, rows, note)
    yield picture(run, figure, "paper-pulls", "Mean pulls against delta")


def sections(run):
    for section in (complexities, errors, pulls):
        yield from section(run)
