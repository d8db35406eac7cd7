"""Studies that a release stored open whole, and go on as they would have there."""

import json
import shutil

import pytest

import cpe
from tests.release.make_studies import FOLDER, STUDIES, finish, standing

ENDINGS = json.loads((FOLDER / "endings.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", STUDIES)
def test_a_half_done_study_of_format_1_goes_on(name, path):
    study = cpe.Study.open(shutil.copy(FOLDER / f"{name}.cpe", path))
    assert standing(study.result()) == ENDINGS[name]["opened"]
    assert study.pending()
    assert standing(finish(study)) == ENDINGS[name]["finished"]
