"""A list or a dict in place of a space."""

import pickle
import sys

import numpy as np
import pytest

import cpe
from cpe.cli import main

UNIT = cpe.Bounded(0, 1)
MODELS = {"fast": {"depth": 3, "key": "s3cret"}, "deep": {"depth": 9, "key": "s3cret"}}


def depth(model, *_):
    return model["depth"] / 10


@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_a_list_is_a_choice_of_one(kind):
    result = cpe.explore(kind(["ab", "abcdefgh", "a"]), lambda name: len(name) / 8, budget=30)
    assert result.best == {"abcdefgh"}


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("more", [{}, {"cases": range(50)}, {"concurrency": 2}])
def test_measure_gets_the_object_and_the_result_has_the_name(more):
    models = {**MODELS, "own": {"depth": 1, "model": lambda: None}}
    result = cpe.explore(models, depth, budget=30, **more)
    assert (result.best, result.means["fast"]) == ({"deep"}, pytest.approx(0.3))
    assert pickle.loads(pickle.dumps(result)).best == {"deep"}


def test_sources_history_and_comparisons_go_by_name():
    source = cpe.Simulator.bernoulli({"fast": 0.2, "deep": 0.9})
    history = {"fast": [0.1, 0.2] * 30, "deep": [0.9, 0.8] * 30}
    for candidates in (MODELS, list(MODELS)):
        assert cpe.explore(candidates, source, noise=UNIT, seed=0).best == {"deep"}
        assert cpe.assess(candidates, history, noise=UNIT).best == {"deep"}
        comparison = cpe.compare(candidates, source, ["design"], runs=2, seed=0, budget=60)
        assert [row.errors for row in comparison.rows] == [0]


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
def test_a_file_holds_the_names_and_recognises_the_objects(path):
    cpe.Study(MODELS, budget=20, path=path).run(depth, pulls=4)
    assert b"s3cret" not in path.read_bytes()
    assert cpe.Study.open(path).result().best == {"deep"}
    with pytest.raises(cpe.InputError, match="pass the same dict"):
        cpe.Study.open(path).run(depth)
    changed = {**MODELS, "fast": {"depth": 4, "key": "s3cret"}}
    with pytest.raises(cpe.InputError, match="'fast' has changed"):
        cpe.Study(changed, budget=20, path=path, resume=True)
    program = [sys.executable, "-S", "-c", "import sys; print(int(sys.argv[1] == 'deep'))"]
    assert main(["study", "run", str(path), "--pulls", "1", "--", *program]) == 0
    reordered = {name: dict(reversed(model.items())) for name, model in MODELS.items()}
    assert cpe.Study.open(path, reordered).run(depth).pulls == 20


@pytest.mark.parametrize(
    ("candidates", "more", "message"),
    [
        ([], {}, "no candidates"),
        (list(MODELS.values()), {}, "name the candidates in a dict"),
        (["a", "a"], {}, "appears twice"),
        ({"a", "b"}, {}, "list or dict"),
        ("ab", {}, "list or dict"),
        (MODELS, {"feedback": "total"}, "one at a time"),
    ],
)
def test_bad_candidates_are_refused(candidates, more, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.Study(candidates, budget=9, **more)
