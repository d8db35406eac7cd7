"""A stored study beside bare SQLite, on the same rows in the same folder.

In the first four tables, each study is a choice among 100 arms, with one round that is still open,
so that reopening has to read every measurement again. That is the worst case: a closed round is
read from its sums.
The bare insert is one `executemany` of the same request, arm and value, into a table with no
index, in one transaction at SQLite's default durability. The bare read fetches those rows in
pages. Times are by the wall clock. Ten small studies take turns with one large one, twice, so that
both sizes are timed over equally long stretches, and each figure is a mean.
"""

import itertools
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

import cpe
from benchmarks.harness import table, timed

TITLE = "Storage"

ARMS = 100
PAGE = 100_000
MODULE = "benchmarks.storage"
WAYS = (
    "`tell_many`, in a file",
    "reopening",
    "one `ask` and `tell`, in memory",
    "one `ask` and `tell`, in a file",
    "`run` with a plain function, in memory",
)


class OneRound(cpe.Learner):
    """Asks for the whole budget at once."""

    def ask(self):
        return None if self.stats.pulls else np.full(ARMS, self.problem.budget // ARMS)


def new_study(path, pulls):
    space = cpe.make_space("top_k", arms=range(ARMS), k=10)
    return cpe.Study(space, budget=pulls + ARMS, algorithm=OneRound, path=path)


def bare_table(path):
    connection = sqlite3.connect(path)
    connection.execute("CREATE TABLE measurements (request INTEGER, arm INTEGER, value REAL)")
    return closing(connection)


def bare_insert(connection, ids, arms, values):
    with connection:
        rows = zip(ids, arms, values, strict=True)
        connection.executemany("INSERT INTO measurements VALUES (?, ?, ?)", rows)


def bare_read(path):
    with closing(sqlite3.connect(path)) as connection:
        cursor = connection.execute("SELECT request, arm, value FROM measurements")
        while cursor.fetchmany(PAGE):
            pass


def reopen(path):
    with cpe.Study.open(path, algorithm=OneRound) as study:
        return study.result().pulls


def measure(folder, pulls):
    """Return the seconds to tell, insert, reopen and read that many values, and bytes a value."""
    stored, bare, rng = folder / "study.cpe", folder / "bare.db", np.random.default_rng(0)
    telling = inserting = 0.0
    with new_study(stored, pulls) as study, bare_table(bare) as connection:
        for start in range(0, pulls, PAGE):
            ids, arms = map(list, zip(*study.ask(min(PAGE, pulls - start)), strict=True))
            values = rng.normal(size=len(ids)).tolist()
            telling += timed(partial(study.tell_many, ids, values))[0]
            inserting += timed(partial(bare_insert, connection, ids, arms, values))[0]
    opening, found = timed(partial(reopen, stored))
    if found != pulls:
        raise AssertionError(f"{found} of {pulls} measurements came back")
    return (
        telling,
        inserting,
        opening,
        timed(partial(bare_read, bare))[0],
        stored.stat().st_size / pulls,
    )


def mean_of(pulls, repeats):
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(measure(Path(folder), pulls))
    return np.mean(runs, axis=0)


def one_at_a_time(count):
    """Return the median seconds of one `tell`, and of one bare insert with its own commit."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (
            new_study(folder / "study.cpe", count) as study,
            bare_table(folder / "bare.db") as bare,
        ):
            turns = [
                (
                    timed(partial(study.tell, request.id, 0.5))[0],
                    timed(partial(bare_insert, bare, [request.id], [request.arm], [0.5]))[0],
                )
                for request in study.ask(count)
            ]
    return np.median(turns, axis=0).tolist()


def least_seconds(job, repeats=3):
    """Return the least processor time of some calls."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        job()
        times.append(time.process_time() - began)
    return min(times)


def overheads(pulls):
    """Return the microseconds that a value costs, in each of the `WAYS`."""

    def singly(path, count):
        with new_study(path, count) as study:
            for _ in range(count):
                study.tell(study.ask()[0].id, 0.5)

    def by_run():
        new_study(None, pulls // 5).run(lambda arm: random.random())

    with tempfile.TemporaryDirectory() as name:
        folders = (Path(tempfile.mkdtemp(dir=name)) for _ in itertools.count())
        tell, _, opening, *_ = np.min([measure(next(folders), pulls) for _ in range(3)], axis=0)
        few = pulls // 1000
        seconds = [
            tell / pulls,
            opening / pulls,
            least_seconds(lambda: singly(None, 10 * few)) / (10 * few),
            least_seconds(lambda: singly(next(folders) / "study.cpe", few)) / few,
            least_seconds(by_run) / (pulls // 5),
        ]
    return [1e6 * each for each in seconds]


def many_arms(path, arms):
    """Store a search that is a few rounds in. Return its state's megabytes and an ask's seconds."""
    means = np.random.default_rng(0).uniform(size=arms)
    space = cpe.make_space("top_k", arms=range(arms), k=arms // 10)
    with cpe.Study(
        space, noise=cpe.Gaussian(0.5), tolerance=arms / 500, seed=0, path=path
    ) as study:
        study.run(cpe.Simulator.gaussian(dict(enumerate(means)), 0.5), pulls=4 * arms)
        study.ask()
        asking = statistics.median(timed(study.ask)[0] for _ in range(9))
    with closing(sqlite3.connect(path)) as connection:
        sizes = [
            connection.execute(f"SELECT total(length(value)) FROM {name}").fetchone()[0]
            for name in ("progress", "cache", "steps")
        ]
    return sum(sizes) / 1e6, asking


def first_ask(path):
    """Return the seconds to open a study and ask."""
    return timed(lambda: cpe.Study.open(path).ask())[0]


def against_sqlite(run):
    small = 1000 if run.quick else 300_000
    turns = [(mean_of(small, 10), mean_of(10 * small, 1)) for _ in range(1 if run.quick else 2)]
    sizes = dict(zip((small, 10 * small), np.mean(turns, axis=0).tolist(), strict=True))
    single, bare = one_at_a_time(10 if run.quick else 100)
    for pulls, (tell, insert, opening, read, _) in sizes.items():
        run.check(tell <= 3 * insert, f"telling {pulls:,} values takes at most 3 bare inserts")
        run.check(opening <= 2.5 * read, f"reopening {pulls:,} values takes 2.5 bare reads at most")
    yield table(
        "Telling",
        ["values", "study (s)", "bare inserts (s)", "ratio", "bytes a value"],
        [
            *(
                [pulls, tell, insert, tell / insert, size]
                for pulls, (tell, insert, _, _, size) in sizes.items()
            ),
            [1, single, bare, single / bare, None],
        ],
        f"`tell_many` takes up to {PAGE:,} values a call. The last row is one `tell`, which "
        "mostly waits for the disk.",
    )
    yield table(
        "Reopening",
        ["measurements", "open and result (s)", "bare read (s)", "ratio"],
        [
            [pulls, opening, read, opening / read]
            for pulls, (_, _, opening, read, _) in sizes.items()
        ],
    )
    first, second = sizes.values()
    growth = {"telling": second[0] / first[0], "reopening": second[2] / first[2]}
    run.check(max(growth.values()) <= 13, "telling and reopening grow in proportion to the values")
    yield table(
        "Ten times the size",
        ["job", "times as long"],
        list(growth.items()),
        "Linear growth is a ratio of 10.",
    )


def one_value(run):
    times = overheads(1000 if run.quick else 300_000)
    return table(
        "The cost of one value",
        ["way", "µs"],
        list(zip(WAYS, times, strict=True)),
        "The least of three tries. The last three rows are processor time, without the disk's.",
    )


def a_large_study(run):
    arms = 500 if run.quick else 100_000
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "study.cpe"))
        row = [*many_arms(path, arms), run.fresh(MODULE, "first_ask", path)]
    return table(
        "Many arms",
        ["state (MB)", "ask, resident (s)", "open and ask, fresh process (s)"],
        [row],
        f"The default learner picks a tenth of {arms:,} arms, and has had four pulls for each arm. "
        "The state is all that the file holds but the settings, the labels and the values.",
    )


def sections(run):
    yield from against_sqlite(run)
    yield one_value(run)
    yield a_large_study(run)
