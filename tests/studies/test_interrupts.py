"""Ctrl-C and SIGTERM lose no paid value, and leave no change half made."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import cpe
from tests.studies.helpers import NOISE, finish, top_two, value_of

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="needs process groups")

HISTORY = {"a": [0.8, 1.1, 0.7], "d": [0.3, -0.2]}
CALLS = {
    "correct": lambda study: study.correct(2, 0.25),
    "drop": lambda study: study.drop(["a"]),
    "add_history": lambda study: study.add_history(HISTORY),
    "set_tolerance": lambda study: study.set_tolerance(0.3),
    "tell": lambda study: study.tell(13, 0.5),
}


def begun():
    study = cpe.Study(top_two(), noise=NOISE, delta=1e-3, seed=0)
    for _ in range(12):
        (request,) = study.ask()
        study.tell(request.id, 9.0 if request.id == 2 else value_of(request))
    assert study.ask()[0].id == 13
    return study


def interrupted(call, study, step):
    """Send Ctrl-C as the call enters its `step`-th function of `studies`. Return their number."""
    steps = 0

    def trace(frame, *_):
        nonlocal steps
        if Path(frame.f_code.co_filename).parent.name in ("engine", "storage", "history"):
            steps += 1
            if steps == step:
                signal.raise_signal(signal.SIGINT)

    sys.settrace(trace)
    try:
        call(study)
    except KeyboardInterrupt:
        assert step
    finally:
        sys.settrace(None)
    return steps


def ending(study):
    if study.pending():
        study.tell(13, 0.5)
    finish(study)
    study.correct(3, 0.25)  # That counts the kept values again.
    result = study.result()
    return dict(result.counts), dict(result.means), [each.kind for each in study.changes()]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_that_is_interrupted_in_memory_can_be_repeated(name):
    call, calm = CALLS[name], begun()
    steps = interrupted(call, calm, None)
    expected = ending(calm)
    for step in range(1, steps + 1, 1 if name == "tell" else max(steps // 5, 1)):
        study = begun()
        interrupted(call, study, step)
        call(study)
        assert ending(study) == expected, step


WORKER = """
import concurrent.futures, multiprocessing, sys, time
import cpe

def measure(arm):
    with open(sys.argv[1] + ".begun", "a") as log:
        log.write(arm)
    time.sleep(0.6)
    return 0.5

if __name__ == "__main__":
    study, pool = cpe.Study.open(sys.argv[1]), None
    if sys.argv[2] == "threads":
        pool = concurrent.futures.ThreadPoolExecutor(2)
    elif sys.argv[2] != "serial":
        pool = concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context(sys.argv[2]))
    study.run(measure, executor=pool)
"""


@posix
@pytest.mark.parametrize(
    ("name", "way"), [("SIGINT", "spawn"), ("SIGTERM", "threads"), ("SIGTERM", "serial")]
)
def test_the_calls_under_way_outlast_a_signal(path, name, way):
    study = cpe.Study(top_two(), budget=400, algorithm="uniform", path=path)
    script, begun = path.with_name("worker.py"), Path(f"{path}.begun")
    script.write_text(WORKER)
    begun.touch()
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, script, path, way],
        env=environment,
        start_new_session=True,
        stderr=subprocess.DEVNULL,
    ) as process:
        while not begun.read_text() and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, getattr(signal, name))
    assert process.returncode == -getattr(signal, name)
    assert 0 < study.result().pulls == len(begun.read_text()) < 20
    assert study.pending() == []
