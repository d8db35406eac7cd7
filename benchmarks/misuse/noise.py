"""A noise model that is wrong, and values that are correlated in time or between arms."""

import numpy as np
from scipy.signal import lfilter

import cpe
from benchmarks.harness import table
from benchmarks.misuse.rows import HEADER, InOrder, row

NEAR_TIE = {"delta": 0.05, "budget": 1500}


def autoregressive(rng, correlation, shape):
    """Return rows of values with a variance of 1, each correlated with the one before."""
    shocks = rng.normal(size=shape)
    shocks[..., 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)


def in_time(noise, correlation, means=(0.05, 0), sigma=1, **settings):
    def attempt(seed):
        values = sigma * autoregressive(
            np.random.default_rng(seed), correlation, (len(means), 30_000)
        )
        logs = dict(enumerate(values + np.array(means)[:, None]))
        result = cpe.explore([*logs], InOrder(logs), noise=noise, **(settings or NEAR_TIE))
        return result, result.best != {0}

    return attempt


def congested(noise):
    """Two routes of six links. Each route's links share most of their noise."""

    def attempt(seed):
        rng, routes = np.random.default_rng(seed), [range(6), range(6, 12)]
        shared = np.repeat(rng.normal(0, 0.9, (2, 300)), 6, axis=0)
        delays = shared + rng.normal(0, np.sqrt(1 - 0.9**2), (12, 300))
        delays[0] -= 0.02
        space = cpe.make_space("enumerated", decisions=routes)
        study = cpe.Study(space, noise=noise, minimize=True, delta=0.05, budget=600)
        study.add_history(dict(enumerate(delays)))
        result = study.run(cpe.Simulator.gaussian(dict(enumerate([-0.02] + [0] * 11)), 1, seed))
        return result, 0 not in result.best

    return attempt


def round_trips(run):
    title, path = "Round-trip times in time order", run.reference("rtt_seattle_match8x8.csv.gz")
    if path is None:
        return run.published(title)
    log = cpe.read_table(path, ["client", "server"], "rtt_s")
    clients = sorted({client for client, _ in log.arms})

    def attempt(seed, noise, whole):
        arms = [arm for arm in log.arms if whole or arm[0] == clients[seed % len(clients)]]
        space = cpe.make_space("assignment", pairs=arms) if whole else arms
        tolerance, source = 1.0 if whole else 0.2, InOrder(log.values, start=37 * seed)
        result = cpe.explore(
            space, source, noise=noise, minimize=True, tolerance=tolerance, budget=400_000
        )
        oracle = cpe.Oracle(result.space)
        best = oracle.arms.labels(oracle.argmax(-np.array([log.means[arm] for arm in oracle.arms])))
        gap = sum(map(log.means.get, result.best)) - sum(map(log.means.get, best))
        return result, gap > tolerance

    jobs = [("a client's best server", False, 16), ("8×8 assignment", True, 2)]
    rows = [
        row(run, f"{words}, `{name}`", lambda seed, a=(noise, whole): attempt(seed, *a), runs, 0.1)
        for words, whole, runs in jobs[: 1 if run.quick else None]
        for name, noise in [("Estimated", cpe.Estimated()), ("Bounded", cpe.Bounded(0, 23.3))]
    ]
    note = (
        "The Seattle set of NetLatency-Data (Zhu, Liu, Niu, Li and Zhao, 2017), which does not "
        "ship with cpe. Each link's times are replayed in a loop, from different starts. "
        "The tolerance is 0.2 s for one server and 1 s for an assignment."
    )
    return table(title, HEADER, rows, note)


def sections(run):
    sigma, estimated = cpe.Gaussian(1), cpe.Estimated()
    inputs = [
        ("`Gaussian` with a sigma 3 times too small", in_time(sigma, 0, (0.15, 0), 3), 100),
        ("the same, 30 times", in_time(sigma, 0, (1, 0, 0), 30), 50),
        ("AR(1) noise, ρ = 0.5, `Gaussian`", in_time(sigma, 0.5), 50),
        ("AR(1) noise, ρ = 0.9, `Gaussian`", in_time(sigma, 0.9), 200),
        ("the same, `Bounded`", in_time(cpe.Bounded(-3, 3, clip=True), 0.9), 50),
        ("a log of links that share congestion, `Gaussian`", congested(sigma), 50),
        ("the same, `Estimated`", congested(estimated), 50),
    ]
    note = "The best decisions nearly tie, and a budget ends the runs that reach no verdict."
    yield table("A wrong noise model", HEADER, [row(run, *each) for each in inputs], note)
    rows = [
        row(run, f"ρ = {rho}, {words}", in_time(estimated, rho, *means, **settings), runs, 0.1)
        for rho in (0.5, 0.9)
        for words, means, settings, runs in [
            ("two arms that nearly tie", (), {}, 50),
            (
                "five arms, four just outside the tolerance",
                ([0.5, 0, 0, 0, 0],),
                {"tolerance": 0.49},
                30,
            ),
        ]
    ]
    yield table("`Estimated` on AR(1) noise", HEADER, rows)
    yield round_trips(run)
