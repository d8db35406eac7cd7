"""Files of format 2 keep opening, and the release's own code reads format 1 and refuses 2."""

import os
import shutil
import subprocess
import sys

import pytest

import cpe
from benchmarks.harness import release_folder
from tests.studies.fixtures import make_version_2 as version_2
from tests.studies.helpers import MEANS, finish, query, top_two


@pytest.mark.parametrize("cache", ["as it is", "unusable"])
@pytest.mark.parametrize("kind", version_2.KINDS)
def test_a_version_2_file_still_opens_and_finishes(path, kind, cache):
    shutil.copy(version_2.path_of(kind), path)
    if cache == "unusable":
        query(path, "DELETE FROM cache")
    assert query(path, "PRAGMA user_version") == [(2,)]
    study = cpe.Study.open(path)
    stored, result = list(study.measurements()), study.result()
    assert all(
        each.value == pytest.approx(version_2.value(each, kind)) for each in stored if each.id
    )
    assert (result.pulls, result.tolerance, result.status) == (version_2.TOLD, 0.1, "running")
    assert result.imported == {"arms": 7, "cases": 2}.get(kind, 1)
    assert [change.kind for change in study.changes()][:2] == ["drop", "tolerance"]
    assert ("restart" in [change.kind for change in study.changes()]) <= (cache == "unusable")
    for request in study.pending():
        study.tell(request.id, version_2.value(request, kind))
    result = finish(study, lambda request: version_2.value(request, kind))
    assert (result.status, result.best) == ("certified", {"a", "c"})


def test_the_release_reads_a_plain_study_and_refuses_format_2(path):
    if (release := release_folder()) is None:
        pytest.skip("git does not have the release")
    study = cpe.Study(top_two(), noise=cpe.Gaussian(1), seed=0, path=path)
    study.run(cpe.Simulator.gaussian(MEANS, 1), pulls=30)
    newer = shutil.copy(version_2.path_of("cases"), path.with_name("newer.cpe"))
    script = (
        "import sys, cpe\n"
        "print(cpe.Study.open(sys.argv[1]).result().pulls)\n"
        "try: cpe.Study.open(sys.argv[2])\n"
        "except cpe.StorageError as error: print(error)"
    )
    paths = os.pathsep.join([release.name, f"{release.name}/plugins"])
    done = subprocess.run(
        [sys.executable, "-P", "-c", script, path, newer],
        env={**os.environ, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.startswith("30\n") and "it has format 2" in done.stdout
