"""The four problems of Sections 5 and 6 of Gabillon et al. (2016), and both papers' learners.

[The paper map](../paper.md) defines the terms. Every complexity is computed by
`cpe.complexity`, and every error rate and number of pulls is measured by `cpe.compare`, with
Gaussian noise of σ = ½.

- Example 1: the decisions are {a}, {b, 1..m} and p copies of {i, 1..m}, with μ_a = 1, μ_b = ½
  and all other means 0. Unless said otherwise, p = m³.
- Example 2: a or i, and then the top or the bottom chain of m/2 arms. The means are 1 for a and
  on the top, 1 − 1/m for i, and 0 on the bottom.
- Multi-bandit: m bandits, each with means 1, 0.6 and 0.2.
- Planning tree: a binary tree of depth m with means 0.9, but 0 on every second leaf, and 1 on
  the first leaf.
"""

from itertools import product

import cpe
from benchmarks.harness import picture, table, verdict
from cpe.plot.canvas import BLUE, ORANGE, axes, plain_ticks

TITLE = "The paper's examples"
SIGMA = 0.5


def example_1(m, copies=None):
    chain = list(range(m))
    spares = [("i", at) for at in range(m**3 if copies is None else copies)]
    decisions = [["a"], *([first, *chain] for first in ["b", *spares])]
    space = cpe.make_space("enumerated", decisions=decisions)
    return space, dict.fromkeys(space.arms, 0.0) | {"a": 1.0, "b": 0.5}


def example_2(m):
    top, bottom = list(range(m // 2)), list(range(m // 2, m))
    decisions = [[first, *chain] for first, chain in product("ai", (top, bottom))]
    means = {"a": 1.0, "i": 1 - 1 / m} | dict.fromkeys(top, 1.0) | dict.fromkeys(bottom, 0.0)
    return cpe.make_space("enumerated", decisions=decisions), means


def multi_bandit(m):
    groups = [[(bandit, arm) for arm in range(3)] for bandit in range(m)]
    space = cpe.make_space("multi_bandit", groups=groups)
    return space, {arm: 1 - 0.4 * arm[1] for arm in space.arms}


def planning_tree(m):
    space = cpe.make_space("planning_tree", branching=2, depth=m)
    means = {arm: 0.0 if len(arm) == m and arm[-1] else 0.9 for arm in space.arms}
    return space, means | {(0,) * m: 1.0}


def planning_tree_totals(m):
    """Return H and Chen's H, counted by hand.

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
    "Figure 2, oracle": "gabillon",
    "CLUCB": "clucb",
    "uniform": "uniform",
    "Figure 2, literal": cpe.GabillonConfidence(literal=True),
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
            report = cpe.complexity(*make(m), time_limit=60)
            totals, size = (report.total, report.chen_total), len(report.per_arm)
            error = max(abs(a / b - 1) for a, b in zip(totals, closed_form(m), strict=True))
            one_arm = (report.chen_per_arm.array / report.per_arm.array).max()
            agrees = verdict(report.exact and error < 1e-9)
            rows.append([name, m, size, *totals, totals[1] / totals[0], one_arm, agrees])
            points.append((size, *totals))
        arms, ours, chen = zip(*points, strict=True)
        grid[name].loglog(arms, chen, "s-", color=ORANGE, label="Chen's H")
        grid[name].loglog(arms, ours, "o--", color=BLUE, ms=4, label="H")
        grid[name].set(xlabel="arms", ylabel="complexity")
        plain_ticks(grid[name].xaxis)
    share_legend(figure)
    header = ["problem", "m", "arms", "H", "Chen's H", "ratio", "most for one arm", "closed form"]
    note = "The target is that both totals are exact and equal their closed forms."
    yield table("H against Chen's H", header, rows, note)
    yield picture(run, figure, "paper-complexities", "H and Chen's H as the four problems grow")


def errors(run):
    figure, grid = panels(SMALL)
    runs, rows = 5 if run.quick else 400, []
    for name, make in SMALL.items():
        space, means = make()
        unit = cpe.lower_bound(space, means, SIGMA, 0.05).characteristic_time
        budgets = [round(unit * times) for times in (0.5, 1, 2, 4, 8)]
        source = cpe.Simulator.gaussian(means, SIGMA)
        comparison = cpe.compare(space, source, BUDGET_LEARNERS, runs=runs, seed=0, budget=budgets)
        cpe.plot.error_against_budget(comparison, ax=grid[name])
        rates = [
            f"{row.error_rate:.3f} ({row.error_low:.3f}-{row.error_high:.3f})"
            for row in comparison.rows
            if row.budget == budgets[2]
        ]
        promised = cpe.budget_for_error(cpe.complexity(space, means), SIGMA, 0.05)
        rows.append([name, budgets[2], *rates, promised])
    share_legend(figure)
    header = ["problem", "budget", *BUDGET_LEARNERS, "Theorem 1's budget for an error of 0.05"]
    note = (
        f"Error rates with 95% intervals, from {runs} runs at twice the characteristic time T* "
        "of `cpe.lower_bound`. The picture goes from half of T* to eight times it."
    )
    yield table("Errors at a fixed budget", header, rows, note)
    yield picture(run, figure, "paper-errors", "Error rates against the budget")


def pulls(run):
    figure, grid = panels(SMALL)
    runs, sigma = (1, SIGMA / 20) if run.quick else (3, SIGMA)
    deltas, rows = [0.05, 1e-4, 1e-8], []
    for name, make in SMALL.items():
        space, means = make()
        source, noise = cpe.Simulator.gaussian(means, sigma), cpe.Gaussian(sigma)
        comparison = cpe.compare(
            space, source, CONFIDENCE_LEARNERS, runs=runs, seed=0, noise=noise, delta=deltas
        )
        cpe.plot.pulls_against_delta(comparison, ax=grid[name])
        report, usual = cpe.complexity(space, means), comparison.rows[:: len(deltas)]
        within = all(
            trial.pulls <= cpe.pull_bound(report, sigma, trial.delta)
            for trial in comparison.trials
            if trial.algorithm.startswith("Figure 2")
        )
        right = all(trial.status == "certified" and not trial.wrong for trial in comparison.trials)
        measured = [row.pulls for row in usual]
        bounds = [usual[0].lower_bound, cpe.pull_bound(report, sigma)]
        rows.append([name, *measured, *bounds, verdict(within and right)])
    share_legend(figure)
    header = ["problem", *CONFIDENCE_LEARNERS, "lower bound", "Theorem 2", "target"]
    note = (
        f"Mean pulls of {runs} runs at δ = 0.05, in batches of 1%. The target, at every δ, is that "
        "each run certifies the best decision, and that both forms of Figure 2 stay within "
        "Theorem 2. A smaller H makes that bound smaller, but not always the measured pulls."
    )
    yield table("Pulls at a fixed confidence", header, rows, note)
    yield picture(run, figure, "paper-pulls", "Mean pulls against delta")


def sections(run):
    for section in (complexities, errors, pulls):
        yield from section(run)
