"""Runs tell whether others are alive without process ids."""

import os
import shutil
import subprocess
import sys

import pytest

import cpe
from tests.studies.helpers import MEANS, top_two

ISOLATED = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
WORKER = """
import pathlib, sys, time
import cpe

log = pathlib.Path(sys.argv[1] + ".calls")

def measure(arm):
    with log.open("a") as file:
        file.write(sys.argv[2])
    until = time.monotonic() + 60
    while len(set(log.read_text())) < 2 and time.monotonic() < until:
        time.sleep(0.01)
    time.sleep(0.02)
    return 0.5

cpe.Study.open(sys.argv[1]).run(measure)
"""


def test_workers_in_separate_containers_share_the_budget(path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs PID namespaces")
    cpe.Study(top_two(), budget=40, algorithm="uniform", path=path).close()
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    # The second worker's shell stays, so that the two have different process ids.
    starts = {"x": [], "y": ["sh", "-c", '"$@"; exit $?', "sh"]}
    workers = [
        subprocess.Popen(
            [*ISOLATED, *start, sys.executable, "-c", WORKER, path, name], env=environment
        )
        for name, start in starts.items()
    ]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert len(path.with_name(f"{path.name}.calls").read_text()) == 40


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
def test_a_killed_worker_is_no_failure_and_leaves_nothing_behind(path):
    study = cpe.Study(top_two(), budget=8, algorithm="uniform", path=path)
    for _ in range(22):
        if not (child := os.fork()):
            try:
                study.run(lambda arm: os._exit(9))
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert study.run(MEANS.get).pulls == 8
    assert list(path.parent.iterdir()) == [path]
