"""A stored study against bare SQLite, on the same rows in the same folder.

Each study is a choice among 100 arms, with one round that is still open, so that reopening has
to read every measurement again. That is the worst case: a closed round is read from its sums.
The bare insert is one `executemany` of the same request, arm and value, into a table with no
index, in one transaction at SQLite's default durability. The bare read fetches those rows in
pages. Times are by the wall clock. Ten small studies take turns with one large one, twice, so that
both sizes are timed over equally long stretches, and each figure is a mean.
"""

import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

import cpe
from benchmarks.harness import table, timed, verdict

TITLE = "Storage"

ARMS = 100
PAGE = 100_000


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


def sections(run):
    small = 20_000 if run.quick else 1_000_000
    turns = [(mean_of(small, 10), mean_of(10 * small, 1)) for _ in range(1 if run.quick else 2)]
    sizes = dict(zip((small, 10 * small), np.mean(turns, axis=0).tolist(), strict=True))
    single, bare = one_at_a_time(10 if run.quick else 100)
    yield table(
        "Telling",
        ["values", "study (s)", "bare inserts (s)", "ratio", "bytes a value", "within 3 times"],
        [
            *(
                [pulls, tell, insert, tell / insert, size, verdict(tell <= 3 * insert)]
                for pulls, (tell, insert, _, _, size) in sizes.items()
            ),
            [1, single, bare, single / bare, None, None],
        ],
        f"`tell_many` takes up to {PAGE:,} values a call. The last row is one `tell`, which "
        "mostly waits for the disk.",
    )
    yield table(
        "Reopening",
        ["measurements", "open and result (s)", "bare read (s)", "ratio", "about 1 s a million"],
        [
            [pulls, opening, read, opening / read, verdict(opening <= 1.25 * max(pulls / 1e6, 1))]
            for pulls, (_, _, opening, read, _) in sizes.items()
        ],
        "The target counts as met up to 1.25 s.",
    )
    first, second = sizes.values()
    growth = {"telling": second[0] / first[0], "reopening": second[2] / first[2]}
    yield table(
        "Ten times the size",
        ["job", "times as long", "at most linear"],
        [[job, ratio, verdict(ratio <= 12)] for job, ratio in growth.items()],
        "Linear growth is a ratio of 10. Up to 12 counts, for the noise in the timings.",
    )
