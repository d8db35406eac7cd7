"""Studies that a release stored open whole, and finish without paying again for their evidence."""

import json
import pickle
import shutil
import sqlite3

import pytest

import cpe
from cpe.studies.storage.migrations import format_3
from cpe.studies.storage.migrations.versions import FORMAT
from tests.studies.helpers import query, top_two
from tests.studies.storage.fixtures.recipes import ENDINGS, FOLDER, finish, opened, standing

RELEASE = json.loads(ENDINGS.read_text(encoding="utf-8"))
SOME = ["format_1/capped", "format_2/steered_cases", "format_2/certified_total"]

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")


def as_released(name, moment):
    """The release called an answer under `Estimated` certified too."""
    seen = RELEASE[name][moment]
    if "estimated" in name and seen["status"] == "certified":
        return {**seen, "status": {"certified", "approximate"}}
    return {**seen, "status": {seen["status"]}}


def test_every_fixture_has_its_ending():
    assert {f"{path.parent.name}/{path.stem}" for path in FOLDER.glob("*/*.cpe")} == set(RELEASE)


@pytest.mark.parametrize("name", RELEASE)
def test_a_stored_study_opens_whole_and_keeps_its_evidence(name, path):
    opened(name, path).close()
    assert query(path, "PRAGMA user_version") == [(FORMAT,)]
    study = opened(name, path)
    before, released = RELEASE[name]["opened"], as_released(name, "finished")
    assert standing(study) == before
    finish(name, study)
    after = standing(study)
    assert after["status"] in released["status"]
    assert (after["best"], after["changes"]) == (released["best"], before["changes"])
    needed = released["pulls"] - before["pulls"]
    assert after["pulls"] - before["pulls"] <= 1.25 * needed + 10 * bool(needed)


@pytest.mark.parametrize("name", [name for name in RELEASE if "steered" in name or name in SOME])
def test_a_stored_study_finishes_without_its_cache(name, path):
    query(shutil.copy(FOLDER / f"{name}.cpe", path), "UPDATE cache SET value = 'nonsense'")
    study = cpe.Study.open(path)
    assert standing(study)["measurements"] == RELEASE[name]["opened"]["measurements"]
    finish(name, study)
    assert (study.result().status, standing(study)["best"]) == (
        "certified",
        RELEASE[name]["finished"]["best"],
    )


@pytest.mark.parametrize("name", SOME)
def test_a_migrated_file_has_the_tables_of_a_new_one(name, path):
    def outline(file):
        tables = query(file, "SELECT name FROM sqlite_master WHERE type = 'table'")
        columns = {table: query(file, f"PRAGMA table_info({table})") for (table,) in tables}
        names = "SELECT name FROM settings UNION ALL SELECT name FROM progress"
        return columns, sorted(query(file, names))

    opened(name, path)
    assert outline(path) == outline(cpe.Study(top_two(), budget=9, path=path.with_name("new")).path)


@pytest.mark.parametrize("name", SOME)
def test_an_interrupted_migration_leaves_the_file_as_it_was(name, path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(format_3, "_convert_cache", interrupt)
    with pytest.raises(KeyboardInterrupt):
        opened(name, path)
    assert path.read_bytes() == (FOLDER / f"{name}.cpe").read_bytes()


def test_resuming_with_other_settings_does_not_migrate(path):
    before = shutil.copy(FOLDER / "format_1/design.cpe", path).read_bytes()
    with pytest.raises(cpe.InputError, match="number of arms"):
        cpe.Study(top_two(), budget=300, path=path, resume=True)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", SOME)
def test_a_read_only_file_migrates_in_memory(name, path, monkeypatch):
    connect = sqlite3.connect  # Permissions would not bind the superuser.
    monkeypatch.setattr(
        sqlite3, "connect", lambda file, **more: connect(file.replace("=rw", "=ro"), **more)
    )
    study = opened(name, path)
    study.close()
    for reader in (study, pickle.loads(pickle.dumps(study))):
        assert standing(reader) == RELEASE[name]["opened"]
    with pytest.raises(cpe.StorageError, match="read-only"):
        study.set_tolerance(1)
    assert path.read_bytes() == (FOLDER / f"{name}.cpe").read_bytes()
