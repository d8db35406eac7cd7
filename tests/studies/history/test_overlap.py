"""No value counts twice, however it reaches a study, and no new one is lost."""

import pickle
import shutil

import numpy as np
import pytest

import cpe
from tests.studies.helpers import reopened

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")
UNIT = cpe.Bounded(0, 1)
KINDS = {
    "arm": {},
    "cases": {"cases": cpe.Cases(range(500), repeatable=False)},
    "decision": {"feedback": "decision"},
    "total": {"feedback": "total"},
}


def coin(kind, seed=0):
    rng = np.random.default_rng(seed)
    if kind == "decision":
        return lambda chosen: {arm: rng.integers(2) for arm in chosen}
    return lambda *_: rng.integers(2)


def log_of(kind, values, start=0):
    """A log in which the arms take turns."""
    lines = [("ab"[at % 2], at // 2, value) for at, value in enumerate(values, start)]
    return {
        "arm": {arm: [value for own, _, value in lines if own == arm] for arm in "ab"},
        "cases": lines,
        "decision": [{arm: value} for arm, _, value in lines],
        "total": [({arm}, value) for arm, _, value in lines],
    }[kind]


@pytest.mark.parametrize("kind", KINDS)
def test_a_growing_log_gives_only_its_new_values(new_study, kind):
    values = np.random.default_rng(0).integers(2, size=300).tolist()
    study = new_study(["a", "b"], noise=UNIT, **KINDS[kind])
    taken = [reopened(study).add_history(log_of(kind, values[:end])) for end in range(30, 301, 30)]
    assert taken == [30] * 10
    assert study.add_history(log_of(kind, values[:45])) == 0
    assert study.add_history(log_of(kind, values), again=True) == 300


@pytest.mark.parametrize(
    ("second", "new"),
    [
        (lambda log: log[200:600], 200),
        (lambda log: log[400:800], 400),
        (lambda log: log[400:500] + log[:400], 100),
    ],
)
@pytest.mark.parametrize("digits", [0, 9])
def test_a_log_may_move_on_or_have_its_newest_lines_first(second, new, digits):
    log = np.random.default_rng(0).random(800).round(digits).tolist()
    study = cpe.Study(["a", "b"], noise=UNIT)
    study.add_history({"a": log[:400]})
    assert study.add_history({"a": second(log)}) == new


@pytest.mark.parametrize("levels", [100, 10**9])
def test_a_sorted_copy_of_a_log_is_skipped(levels):
    log = (np.random.default_rng(0).integers(levels, size=400) / levels).tolist()
    study = cpe.Study(["a", "b"], noise=UNIT)
    study.add_history({"a": log})
    assert study.add_history({"a": sorted(log)}) == 0


def test_coins_with_the_same_counts_are_neither_skipped_nor_counted_twice():
    monday, tuesday = ([float(at % 50 == first) for at in range(500)] for first in (3, 17))
    study = cpe.Study(["a", "b"], noise=UNIT)
    study.add_history({"a": monday})
    assert study.add_history({"a": monday}) == 0
    with pytest.raises(cpe.InputError, match="same counts by chance"):
        study.add_history({"a": tuesday})
    assert study.add_history({"a": tuesday}, again=True) == 500


def edited(log, *places):
    return [1 - value if at in places else value for at, value in enumerate(log)]


def shuffled(log):
    return np.random.default_rng(1).permutation(log).tolist()


@pytest.mark.parametrize(
    ("second", "new"),
    [
        (lambda log: edited(log[:600], 3, 150, 160, 395), 200),
        (lambda log: edited(log[200:600], 100), 200),
        (lambda log: log[:100] + log[105:600], 200),
        (lambda log: log[200:400] + log[:200] + log[400:500], 100),
    ],
)
@pytest.mark.parametrize("digits", [0, 2, 9])
def test_an_edited_log_gives_only_its_new_values(second, new, digits):
    log = np.random.default_rng(0).random(800).round(digits).tolist()
    study = cpe.Study(["a", "b"], noise=UNIT)
    study.add_history({"a": log[:400]})
    # A few discrete values may go on to agree by chance.
    assert new - 5 * (digits == 0) <= study.add_history({"a": second(log)}) <= new


@pytest.mark.parametrize(
    ("old", "second", "digits", "new"),
    [
        (400, lambda log: log[:500], 9, 100),
        (400, lambda log: log[300:700], 9, 300),
        (400, lambda log: edited(log[:400], 7, 8), 9, 2),
        (400, lambda log: np.round(log[:500], 5), 9, 100),
        (400, lambda log: log[:450], 2, 50),
        (400, lambda log: log[:390], 2, 0),
        (6, lambda log: log[1:8], 9, 2),
    ],
)
def test_a_shuffled_log_gives_only_its_new_values(old, second, digits, new):
    log = np.random.default_rng(0).random(800).round(digits).tolist()
    study = cpe.Study(["a", "b"], noise=UNIT)
    study.add_history({"a": log[:old]})
    assert study.add_history({"a": shuffled(second(log))}) == new


@pytest.mark.parametrize("kind", ["arm", "decision", "total"])
def test_every_feedback_knows_a_shuffled_log(kind):
    values = np.random.default_rng(0).random((60, 2))
    study = cpe.Study(["a", "b"], noise=UNIT, **KINDS[kind])
    study.add_history(log_of(kind, values[:40].ravel()))
    assert study.add_history(log_of(kind, np.ravel(shuffled(values[10:])))) == 40


@pytest.mark.parametrize(("arms", "size"), [(20, 12), (1, 300)])
def test_short_or_much_edited_lists_of_coins_are_known(arms, size):
    rng, study = np.random.default_rng(0), cpe.Study(range(20), noise=UNIT)
    values = rng.random((arms, size + 5)) < 0.5
    study.add_history(dict(enumerate(values[:, :size])))
    values[:, 4::12] ^= True
    assert study.add_history(dict(enumerate(values))) == 5 * arms


def test_a_shuffled_overlap_of_coarse_values_is_refused():
    log = np.random.default_rng(0).random(4000).round(3).tolist()
    study = cpe.Study(["a", "b"], noise=UNIT)
    study.add_history({"a": log[:2000]})
    with pytest.raises(cpe.InputError, match="cannot be told apart"):
        study.add_history({"a": shuffled(log[800:2800])})
    assert study.add_history({"a": log[800:2800]}) == 800


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.random(size) < 0.3,
        lambda rng, size: rng.random(size) < 0.1 * (1 + size % 4),
        lambda rng, size: rng.integers(8, size=size) / 7,
        lambda rng, size: rng.random(size).round(2),
        lambda rng, size: np.sort(rng.random(size).round(2)),
        lambda rng, size: np.sort(rng.integers(size, size=size)) / 2000,
        lambda rng, size: (rng.random(size) < 0.2).cumsum() % 2,
        lambda rng, size: np.abs(rng.choice([-1, 1], size).cumsum()) / 1000,
        lambda rng, size: rng.choice(np.random.default_rng(0).random(500), size),
    ],
)
@pytest.mark.parametrize(("arms", "least"), [(2, 1000), (60, 30)])
def test_values_that_merely_coincide_are_new(draw, arms, least):
    rng, study = np.random.default_rng(0), cpe.Study(range(arms), noise=UNIT)
    for size in range(least, least + 5):
        assert study.add_history({arm: draw(rng, size) for arm in range(arms)}) == arms * size


@pytest.mark.parametrize(("arms", "size", "trials"), [(200, 1, 30), (3, 3, 164)])
def test_a_few_accuracies_that_coincide_are_new(arms, size, trials):
    rng = np.random.default_rng(0)
    for _ in range(20):
        study = cpe.Study(range(arms), noise=UNIT)
        for log in rng.binomial(trials, 0.8, (2, arms, size)) / trials:
            assert study.add_history(dict(enumerate(log))) == arms * size


def test_independent_logs_are_taken_whole():
    rng, study = np.random.default_rng(0), cpe.Study(["a", "b"], noise=UNIT)
    for rate in [0.5, 0.1] * 10:
        assert study.add_history(log_of("arm", rng.random(200) < rate)) == 200


def test_a_study_that_has_forgotten_its_pulls_remembers_its_history():
    study = cpe.Study(["a", "b"], noise=UNIT, budget=200_000, algorithm="uniform")
    log = log_of("arm", np.random.default_rng(0).random(40))
    study.add_history(log)
    study.run(cpe.Simulator.bernoulli({"a": 0.5, "b": 0.5}))
    assert study.add_history(log) == 0
    with pytest.raises(cpe.InputError, match="pass path="):
        cpe.Study(["a", "b"], noise=UNIT).add_history(study)


@pytest.mark.parametrize("kind", KINDS)
def test_a_study_is_known_in_its_export_and_under_another_name(tmp_path, new_study, kind):
    path, export, measure = tmp_path / "old.cpe", tmp_path / "old.csv", coin(kind)
    with cpe.Study(["a", "b"], noise=UNIT, path=path, **KINDS[kind]) as old:
        old.run(measure, pulls=20)
        old.export(export)
        old.run(measure, pulls=1)
        assert old.add_history(export) == 0
        new = new_study(["a", "b"], noise=UNIT, **KINDS[kind])
        assert [new.add_history(old), new.add_history(export)] == [21, 0]
        first = next(old.measurements())
        old.correct(first.id, dict.fromkeys(first.arm, 0.5) if kind == "decision" else 0.5)
    renamed = cpe.Study.open(path.rename(tmp_path / "renamed.cpe"))
    renamed.run(measure, pulls=7)
    assert reopened(new).add_history(renamed) == 7


def test_an_export_is_known_by_its_values_when_it_is_read_as_any_table(tmp_path):
    old = cpe.Study(["a", "b"], noise=UNIT, path=tmp_path / "old.cpe")
    old.run(measure := coin("arm"), pulls=40)
    old.export(tmp_path / "old.csv")
    old.run(measure, pulls=1)
    table = cpe.read_table(tmp_path / "old.csv", "arm", "value")
    one, other = (cpe.Study(["a", "b"], noise=UNIT) for _ in range(2))
    assert old.add_history(table) == 0
    assert [one.add_history(old), one.add_history(table)] == [41, 0]
    assert [other.add_history(table), other.add_history(old)] == [40, 1]


def test_a_copy_that_went_on_by_itself_keeps_its_new_values(tmp_path, new_study):
    old = new_study(["a", "b"], noise=UNIT)
    old.run(coin("arm"), pulls=20)
    if old.path:
        copy = cpe.Study.open(shutil.copy(old.path, tmp_path / "copy.cpe"))
    else:
        copy = pickle.loads(pickle.dumps(old))
    old.run(lambda arm: 1, pulls=9)
    copy.run(lambda arm: 1, pulls=6)
    new = cpe.Study(["a", "b"], noise=UNIT)
    assert [new.add_history(old), new.add_history(copy), old.add_history(copy)] == [29, 6, 6]
