"""Crashes, full disks and files that are not what they should be."""

import multiprocessing
import os
import random
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import PureWindowsPath

import numpy as np
import pytest

import cpe
from cpe.cli import main
from cpe.studies.storage import database
from tests.studies.helpers import MEANS, NOISE, Script, finish, query, top_two, value_of

FLIPS = 60
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")


def fork(job, *arguments):
    process = multiprocessing.get_context("fork").Process(target=job, args=arguments, daemon=True)
    process.start()
    return process


def succeeded(process):
    process.join(60)
    process.kill()
    return process.exitcode == 0


@pytest.fixture
def stored(path):
    with cpe.Study(top_two(), budget=2000, algorithm="uniform", path=path) as study:
        study.run(cpe.Simulator.gaussian(MEANS, 0.3, seed=0), pulls=1500)
    return path


def truncate(keep):
    return lambda path: path.write_bytes(path.read_bytes()[:keep])


def other_database(path):
    path.unlink()
    query(path, "CREATE TABLE measurements (value)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (truncate(-1), "truncated"),
        (truncate(-4096), "truncated"),
        (truncate(5000), "truncated"),
        (truncate(50), "truncated|not a cpe study"),
        (lambda path: path.write_text("arm,value\n" * 99), "not a cpe study"),
        (other_database, "not a cpe study"),
        (lambda path: query(path, "PRAGMA user_version = 4"), "format 4.*Upgrade"),
        (lambda path: query(path, "DROP TABLE progress"), "damaged"),
        (lambda path: query(path, "DELETE FROM arms"), "damaged"),
        (
            lambda path: query(path, "UPDATE settings SET value = 0.5 WHERE name = 'delta'"),
            "damaged",
        ),
        (lambda path: query(path, "UPDATE progress SET value = '['"), "damaged"),
        (lambda path: query(path, "DELETE FROM settings WHERE name = 'delta'"), "damaged"),
        (lambda path: query(path, "DELETE FROM measurements WHERE number = 9"), "damaged"),
        (lambda path: query(path, "UPDATE measurements SET arm = 9 WHERE number = 9"), "damaged"),
    ],
)
def test_an_unusable_file_gets_a_clear_error_and_is_not_touched(stored, spoil, message):
    spoil(stored)
    before = stored.read_bytes()
    with pytest.raises(cpe.StorageError, match=message) as caught:
        cpe.Study.open(stored)
    assert str(stored) in str(caught.value)
    with pytest.raises(cpe.StorageError, match=message):
        cpe.Study(top_two(), budget=2000, algorithm="uniform", path=stored, resume=True)
    with pytest.raises(cpe.StorageError, match="never overwrites"):
        cpe.Study(top_two(), budget=9, path=stored)
    assert (stored.read_bytes(), list(stored.parent.iterdir())) == (before, [stored])


def test_a_missing_file_is_not_created_by_mistake(path):
    with pytest.raises(cpe.StorageError, match="no such file"):
        cpe.Study.open(path)
    with pytest.raises(cpe.StorageError, match="folder"):
        cpe.Study(top_two(), budget=9, path=path / "deeper.cpe")
    with pytest.raises(cpe.InputError, match="at least 4"):
        cpe.Study(top_two(), budget=3, path=path)
    with pytest.raises(cpe.StorageError, match="exists already"):
        cpe.Study(top_two(), budget=9, path=path.parent)
    assert not path.exists()
    path.touch()
    with pytest.raises(cpe.StorageError, match="empty"):
        cpe.Study.open(path)


def test_a_file_that_vanishes_is_noticed(path):
    study = cpe.Study(top_two(), budget=9, path=path)
    (request,) = study.ask()
    path.rename(path.with_name("elsewhere"))
    with pytest.raises(cpe.StorageError, match="moved"):
        study.tell(request.id, 1)


def test_a_lock_that_is_never_released_is_reported(stored, monkeypatch):
    monkeypatch.setattr(database, "_LOCK_SECONDS", 0.02)
    study = cpe.Study.open(stored)
    with closing(sqlite3.connect(stored)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(cpe.StorageError, match="locked"):
            study.ask()
    assert len(study.ask()) == 1


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("settings", [{"noise": NOISE}, {"budget": 8, "algorithm": "uniform"}])
def test_a_read_only_study_whose_round_is_complete_has_a_status(path, monkeypatch, settings):
    with cpe.Study(top_two(), seed=0, path=path, **settings) as study:
        requests = study.ask(1000)
        study.tell_many([request.id for request in requests], map(value_of, requests))
    before, connect = path.read_bytes(), sqlite3.connect
    with monkeypatch.context() as patch:  # Permissions would not bind the superuser.
        patch.setattr(
            sqlite3, "connect", lambda name, **more: connect(name.replace("=rw", "=ro"), **more)
        )
        reader = cpe.Study.open(path)
        seen = [(reader.result().to_json(), reader.done, reader.pending()) for _ in range(2)]
        assert main(["study", "status", str(path)]) == 0
        with pytest.raises(cpe.StorageError, match="read-only"):
            reader.ask()
    assert path.read_bytes() == before
    assert seen == [(study.result().to_json(), study.done, [])] * 2


def test_a_full_disk_changes_nothing(stored):
    study = cpe.Study.open(stored)
    ids = [request.id for request in study.ask(500)]
    before = stored.read_bytes()
    study._session.state.store.connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(cpe.StorageError, match="disk is full"):
        study.tell_many(ids, np.linspace(0, 1, 500))
    assert (stored.read_bytes(), study.result().pulls) == (before, 1500)
    study.tell_many(ids, np.random.default_rng(0).normal(size=500))
    assert cpe.Study.open(stored).result().pulls == 2000


@forks
def test_writes_that_the_system_refuses_change_nothing(stored):
    def work():
        import resource

        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before)))
        with pytest.raises(cpe.StorageError, match="disk is full"):
            cpe.Study.open(stored).add_history({"a": np.linspace(0, 1, 5000)})
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        with pytest.raises(cpe.StorageError, match="disk is full"):
            cpe.Study(top_two(), budget=9, path=stored.with_name("new.cpe"))

    before = stored.read_bytes()
    assert succeeded(fork(work))
    assert (stored.read_bytes(), list(stored.parent.iterdir())) == (before, [stored])


@forks
def test_processes_that_start_together_make_one_study_and_share_its_pulls(path):
    def work():
        study = cpe.Study(top_two(), budget=200, path=path, resume=True)
        assert study.run(MEANS.get).status == "budget_spent"

    assert all([succeeded(process) for process in [fork(work) for _ in range(4)]])  # noqa: C419
    assert sorted(each.id for each in cpe.Study.open(path).measurements()) == list(range(1, 201))


@forks
def test_a_killed_run_keeps_each_value_and_blocks_no_request(path):
    study = cpe.Study(top_two(), budget=40, algorithm=Script([[10] * 4]), path=path)
    calls = iter(range(99))

    def measure(arm):
        return os.kill(os.getpid(), signal.SIGKILL) if next(calls) == 17 else 0.5

    assert not succeeded(fork(study.run, measure))
    assert study.result().pulls == 17
    assert finish(study).pulls == 40


@forks
def test_a_hundred_kills_lose_and_repeat_nothing(path):
    receipts, stop = path.with_name("receipts"), path.with_name("stop")

    def work():
        study = cpe.Study.open(path)
        log = os.open(receipts, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        while not study.done:
            requests = study.ask(2 if not stop.exists() else 500)
            for part in (requests[:1], requests[1:]):
                study.tell_many([request.id for request in part], map(value_of, part))
                os.write(log, np.array([request.id for request in part], np.int64).tobytes())
            if not requests:
                time.sleep(0.005)

    # The stated sigma is generous, so that the study outlasts the kills.
    wide = cpe.Gaussian(10 * NOISE.sigma)
    study = cpe.Study(top_two(), noise=wide, delta=1e-6, path=path, expire_after=0.05)
    study.close()
    value_of(cpe.Request(1, "a"))
    rng, workers = random.Random(0), [fork(work) for _ in range(4)]
    try:
        for _ in range(100):
            size = receipts.stat().st_size if receipts.exists() else 0
            deadline = time.monotonic() + 5
            while time.monotonic() < deadline and size == (
                receipts.exists() and receipts.stat().st_size
            ):
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.02))
            victim = workers.pop(rng.randrange(4))
            victim.kill()
            victim.join()
            assert victim.exitcode == -signal.SIGKILL
            workers.append(fork(work))
        stop.touch()
        assert all(map(succeeded, workers))
    finally:
        for worker in workers:
            worker.kill()

    measurements, result = list(study.measurements()), study.result()
    acknowledged = np.fromfile(receipts, np.int64).tolist()
    assert len(acknowledged) == len(set(acknowledged)) > 100
    assert set(acknowledged) <= {each.id for each in measurements}
    assert len({each.id for each in measurements}) == len(measurements) == result.pulls
    assert all(each.value == value_of(each) for each in measurements)
    for arm in MEANS:
        values = [each.value for each in measurements if each.arm == arm]
        assert result.counts[arm] == len(values)
        assert result.means[arm] == pytest.approx(np.mean(values))
    assert (result.status, result.best) == ("certified", {"a", "c"})
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_study_in_wal_mode_opens_and_goes_on(stored):
    with closing(sqlite3.connect(stored)) as browser:
        browser.execute("PRAGMA journal_mode = WAL")
        browser.execute("SELECT * FROM arms").fetchall()
        assert cpe.Study.open(stored).run(cpe.Simulator.gaussian(MEANS, 0.3)).pulls == 2000
        assert len(list(cpe.Study.open(stored).measurements())) == 2000


@pytest.mark.skipif(os.name != "posix", reason="a share is played by a folder")
def test_a_unc_path_is_an_address_that_sqlite_takes(stored):
    share = PureWindowsPath(f"/{stored}")
    assert share.drive.startswith("\\\\")
    with closing(database.connect(share, "ro")) as connection:
        assert connection.execute("SELECT count(*) FROM arms").fetchone() == (4,)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("more", [{}, {"cases": range(40)}, {"feedback": "decision"}], ids=str)
def test_a_flipped_bit_is_a_storage_error_and_no_other(path, more):
    def use():
        with cpe.Study.open(path) as study:
            seen = study.result().delta, study.result().tolerance
            list(study.measurements())
            study.pending()
            study.ask(3)
        return seen

    with cpe.Study(top_two(), noise=cpe.Bounded(0, 1), tolerance=0.01, path=path, **more) as study:
        study.fail(study.ask()[0].id)
        study.run(cpe.Simulator.bernoulli(MEANS, seed=0), pulls=30)
        study.fail(study.ask(2)[0].id)
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for place in rng.sample(np.flatnonzero(np.frombuffer(whole, np.uint8)).tolist(), FLIPS):
        flipped = whole[place] ^ 1 << rng.randrange(8)
        path.write_bytes(whole[:place] + bytes([flipped]) + whole[place + 1 :])
        try:
            assert use() == (0.05, 0.01)
        except cpe.StorageError:
            refused += 1
    assert refused > FLIPS / 10
