"""Another connection holds a study's file, or the disk is full."""

import signal
import sqlite3
import threading
from contextlib import closing

import pytest

import cpe
from cpe.studies.storage import database
from tests.studies.helpers import MEANS, NOISE, query, top_two

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")


@pytest.fixture
def reader(path, monkeypatch):
    """Call it to leave a SELECT half read. It returns the cursor."""
    monkeypatch.setattr(database, "_LAST_WRITE_WAIT", 0.02)
    monkeypatch.setattr(database, "_SILENT_SECONDS", 0.02)
    with closing(sqlite3.connect(path, check_same_thread=False, timeout=30)) as connection:
        cursor = connection.cursor()
        yield lambda: cursor.execute("SELECT * FROM arms")


def test_a_run_says_why_it_waits_and_honours_seconds(path, reader, caplog):
    study = cpe.Study(top_two(), budget=8, path=path)
    cursor = reader()
    assert study.run(MEANS.get, seconds=0.1).status == "running"
    assert caplog.text.count("in the middle of reading") == 1
    threading.Timer(0.1, cursor.close).start()
    assert study.run(MEANS.get).pulls == 8


def spilled(path, reader, concurrency=None, **settings):
    """Run a study until a reader shows up during its third call."""
    calls, cursors = [], []

    def measure(subject):
        calls.append(subject)
        if len(calls) == 3:
            cursors.append(reader())
        return MEANS.get(subject) or {arm: MEANS[arm] for arm in subject}

    study = cpe.Study(top_two(), noise=NOISE, path=path, **settings)
    result = study.run(measure, seconds=1, concurrency=concurrency)
    assert result.pulls < len(calls)
    return study, calls, cursors[0]


@pytest.mark.parametrize(("feedback", "concurrency"), [("arm", None), ("decision", 2)])
def test_values_that_the_file_could_not_take_reach_it_later(
    path, reader, caplog, feedback, concurrency
):
    study, calls, cursor = spilled(path, reader, concurrency=concurrency, feedback=feedback)
    assert f"wait in {path}-waiting" in caplog.text
    assert cpe.Study.open(path).result().pulls < len(calls)
    cursor.close()
    other = cpe.Study.open(path)
    assert other.result().pulls == study.result().pulls == len(calls)
    for each in other.measurements():
        assert each.value == (MEANS.get(each.arm) or {arm: MEANS[arm] for arm in each.arm})
    assert list(path.parent.iterdir()) == [path]
    study.ask(0)
    assert study.pending() == []


def test_values_of_a_removed_study_do_not_enter_the_next_of_its_name(path, reader):
    spilled(path, reader)[2].close()
    path.unlink()
    study = cpe.Study(top_two(), noise=NOISE, path=path)
    study.ask(4)
    assert study.result().pulls == 0
    assert query(path, "SELECT * FROM measurements") == []


@pytest.mark.skipif(not hasattr(signal, "SIGXFSZ"), reason="needs a limit on the size of files")
@pytest.mark.parametrize(("feedback", "concurrency"), [("arm", None), ("decision", 8)])
def test_the_live_study_holds_what_a_full_disk_cannot_take(path, feedback, concurrency):
    import resource

    limits, calls = resource.getrlimit(resource.RLIMIT_FSIZE), []

    def measure(subject):
        calls.append(subject)
        if len(calls) == 9:  # Python ignores SIGXFSZ, so each write now fails.
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        return MEANS.get(subject) or {arm: MEANS[arm] for arm in subject}

    study = cpe.Study(top_two(), budget=200, feedback=feedback, path=path)
    try:
        with pytest.raises(cpe.StorageError, match="disk is full") as caught:
            study.run(measure, concurrency=concurrency)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "only this error's .study has them" in caught.value.__notes__[0]
    assert cpe.Study.open(path).result().pulls < len(calls)
    study.close()
    assert cpe.Study.open(path).result().pulls == len(calls)
    assert study.run(measure).pulls == len(calls) == 200
    assert list(path.parent.iterdir()) == [path]
