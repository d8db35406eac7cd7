"""What only a file adds: reopening, settings, upgrades and export."""

import datetime
import enum
import json
import pickle
import random

import numpy as np
import pytest

import cpe
from tests.custom_spaces import AtMostTwo, Family
from tests.studies.helpers import (
    MEANS,
    NOISE,
    Halving,
    Script,
    finish,
    learner_of,
    progress,
    query,
    top_two,
    value_of,
)


class Stateless(Halving):
    def state(self):
        return None


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "verify", "delta": 1e-4},
        {"algorithm": "verify", "tolerance": 0.2, "minimize": True, "costs": [1, 2, 3, 4]},
        {"algorithm": "gabillon", "tolerance": 1.0},
        {"algorithm": "clucb", "delta": 0.05, "budget": 30},
        {"algorithm": "uniform", "tolerance": 0.5},
        {"algorithm": "design", "budget": 90},
        {"algorithm": "csar", "budget": 90},
        {"algorithm": "gabillon", "budget": 90},
        {"algorithm": Halving},
        {"algorithm": Stateless},
    ],
    ids=str,
)
def test_reopening_continues_exactly_whatever_the_order_of_tells(path, settings):
    calm = cpe.Study(top_two(), noise=NOISE, **settings)
    cpe.Study(top_two(), noise=NOISE, path=path, **settings).close()
    own = {} if isinstance(settings["algorithm"], str) else {"algorithm": settings["algorithm"]}
    rng, resident = random.Random(0), cpe.Study.open(path, **own)
    for study in (calm, resident):
        study.add_history({"b": [0.1, 0.3]})
    while requests := calm.ask(10**6):
        assert cpe.Study.open(path, **own).ask(1) + resident.ask(10**6) == requests
        calm.tell_many([request.id for request in requests], map(value_of, requests))
        rng.shuffle(requests)
        for part in (requests[::2], requests[1::2]):
            study = rng.choice([resident, cpe.Study.open(path, **own)])
            study.tell_many([request.id for request in part], map(value_of, part))
    assert cpe.Study.open(path, **own).result().to_json() == calm.result().to_json()
    assert resident.result().to_json() == calm.result().to_json()
    assert [each.name for each in path.parent.iterdir()] == [path.name]


@pytest.mark.parametrize("seed", range(4))
def test_a_file_matches_memory_through_failures_imports_and_raises(path, seed):
    space = Family(4, [{0, 1}, {0, 2}, {0, 3}])
    goal = {"noise": cpe.Gaussian(2), "delta": 0.01} if seed % 2 else {}
    settings = {"budget": 12, "costs": [1, 1.5, 1, 0.5] if seed // 2 else None, **goal}
    memory, files = cpe.Study(space, **settings), [cpe.Study(space, path=path, **settings)] * 2
    rng, out = random.Random(seed), []

    def both(method, *arguments):
        if rng.random() < 0.2:
            files[0] = cpe.Study.open(path, space)
        answers = [getattr(study, method)(*arguments) for study in (memory, rng.choice(files))]
        if method == "result":
            answers = [answer.to_json() for answer in answers]
        assert answers[0] == answers[1]
        return answers[0]

    for _ in range(70):
        out += both("ask", rng.randrange(4))
        if out and rng.random() < 0.2:
            both("fail", rng.choice(out).id)
        for _ in range(min(rng.randrange(4), len(out))):
            both("tell", out.pop(rng.randrange(len(out))).id, rng.gauss(0, 1))
        if rng.random() < 0.1:
            both("add_history", {rng.randrange(4): [rng.gauss(0, 1)]})
        if rng.random() < 0.1:
            both("raise_budget", json.loads(both("result"))["budget"] + 12)
    assert json.loads(both("result"))["pulls"] > 30


def test_requests_stay_out_across_a_reopening(path):
    with cpe.Study(top_two(), budget=4, path=path) as study:
        requests = study.ask(4)
    study = pickle.loads(pickle.dumps(cpe.Study.open(path)))
    assert (study.ask(4), study.pending()) == ([], requests)
    study.tell_many([request.id for request in requests], [1, 2, 3, 4])
    assert cpe.Study.open(path).result().best == {"c", "d"}


def test_labels_and_settings_of_any_kind_survive(path):
    arms = ["007", 7, ("7", 7, (None,)), 7.5, "東京", "'; DROP TABLE arms; --", b"\xff"]
    arms += [frozenset({1, "a"}), datetime.date(2016, 5, 9), 10**30, ""]
    noise = cpe.Bounded(-1, {arm: at + 1 for at, arm in enumerate(arms)}, clip=True)
    space, odd = cpe.make_space("top_k", arms=arms, k=2), path.with_name("a?b#c %20é.cpe")
    cpe.Study(space, noise=noise, minimize=True, delta=1e-17, tolerance=0.1, path=odd)
    study = cpe.Study.open(odd)
    assert [(type(arm), arm) for arm in study.space.arms] == [(type(arm), arm) for arm in arms]
    assert [study.worst_value(arm) for arm in arms] == list(range(1, len(arms) + 1))
    result = study.run(lambda arm: 99, pulls=len(arms))
    assert (result.delta, result.tolerance, result.minimize) == (1e-17, 0.1, True)
    assert {each.arm for each in study.measurements()} == set(arms)


def test_what_a_file_cannot_hold_is_asked_for(path):
    class Known(cpe.Gaussian):
        pass

    arms = list(enum.Enum("Colour", "red green blue"))
    parts = {"space": AtMostTwo(arms), "noise": Known(1), "algorithm": Script([[1, 2, 3]])}
    cpe.Study(**parts, path=path).run(lambda arm: arm.value, pulls=3)
    for missing in parts:
        with pytest.raises(cpe.InputError, match=f"pass it as {missing}="):
            cpe.Study.open(path, **{name: parts[name] for name in parts if name != missing})
    assert cpe.Study.open(path, **parts).result().best == set(arms[1:])
    with pytest.raises(cpe.InputError, match="the learner's rounds"):
        cpe.Study.open(path, **{**parts, "algorithm": Script([[1, 1, 1]])})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delta": 0.01}, "delta 0.05, not 0.01"),
        ({"tolerance": 0.2}, "tolerance 0.0, not 0.2"),
        ({"minimize": True}, "minimize False"),
        ({"noise": cpe.Gaussian(1)}, "noise"),
        ({"algorithm": "uniform"}, "algorithm 'verify'"),
        ({"costs": 2}, "costs"),
        ({"seed": 1}, "seed"),
        ({"budget": 900}, "budget 200, not 900.*raise_budget"),
        ({"budget": None}, "budget 200, not None"),
        ({"space": cpe.make_space("top_k", arms=list("abdc"), k=2)}, "arm 2 'c', not 'd'"),
        ({"space": cpe.make_space("top_k", arms=list("abc"), k=2)}, "number of arms"),
        ({"space": cpe.make_space("top_k", arms=list("abcd"), k=3)}, "other feasible decisions"),
        ({"space": AtMostTwo(list("abcd"))}, "other feasible decisions"),
    ],
)
def test_resuming_needs_the_same_settings(path, change, message):
    settings = {"space": top_two(), "noise": NOISE, "delta": 0.05, "budget": 100, "path": path}
    study = cpe.Study(**settings, resume=True)
    study.run(MEANS.get, pulls=3)
    study.raise_budget(200)
    before = path.read_bytes()
    with pytest.raises(cpe.InputError, match=message):
        cpe.Study(**{**settings, **change}, resume=True)
    assert path.read_bytes() == before
    for budget in (100, 200):
        result = cpe.Study(**{**settings, "budget": budget}, resume=True).result()
        assert (result.pulls, result.budget) == (3, 200)


def spoil_version(path, monkeypatch):
    monkeypatch.setattr(Halving, "state_version", 2)


def spoil_restore(path, monkeypatch):
    monkeypatch.setattr(Halving, "restore", lambda self, state: state["renamed"])


def spoil_fields(path, monkeypatch):
    monkeypatch.setattr(Halving, "state", lambda self: {"share": self.share, "new": 0})


def spoil_cache(path, monkeypatch):
    query(path, "UPDATE cache SET value = 'nonsense'")


def drop_cache(path, monkeypatch):
    query(path, "DELETE FROM cache")


SPOILERS = [spoil_version, spoil_restore, spoil_fields, spoil_cache, drop_cache]


@pytest.mark.parametrize("spoil", SPOILERS)
def test_an_unusable_state_starts_a_new_attempt_on_the_rest_of_delta(path, monkeypatch, spoil):
    study = cpe.Study(top_two(), noise=NOISE, delta=1e-6, algorithm=Halving, path=path)
    study.add_history({"a": [0.9]})
    study.ask(1)
    assert progress(path, "delta_spent") == 0.5
    before, (out,) = study.run(MEANS.get, pulls=13), study.ask(1)
    spoil(path, monkeypatch)
    study = cpe.Study.open(path, algorithm=Halving)
    after = study.result()
    assert (dict(after.counts), after.imported) == (dict(before.counts), 1)
    assert after.gap_bound == pytest.approx(before.gap_bound)
    study.tell(out.id, 0.5)
    result = finish(study)
    assert (result.best, result.status) == ({"a", "c"}, "certified")
    assert (learner_of(study).share, progress(path, "delta_spent")) == (0.25, 0.75)
    assert learner_of(study).stats.pulls == len(list(study.measurements())) == result.pulls + 1


@pytest.mark.parametrize("spoil", SPOILERS)
def test_a_certificate_outlives_the_learners_state(path, monkeypatch, spoil):
    before = finish(cpe.Study(top_two(), noise=NOISE, algorithm=Halving, path=path))
    spoil(path, monkeypatch)
    after = cpe.Study.open(path, algorithm=Halving).result()
    assert (after.status, after.best, after.pulls) == ("certified", before.best, before.pulls)


@pytest.mark.parametrize("pulls", [20, 58, 60])
def test_a_fixed_budget_holds_across_an_unusable_state(path, pulls):
    cpe.Study(top_two(), budget=60, algorithm="csar", path=path).run(MEANS.get, pulls=pulls)
    drop_cache(path, None)
    result = finish(cpe.Study.open(path))
    assert (result.status, 50 <= result.pulls <= 60) == ("budget_spent", True)


def test_a_learner_that_does_not_repeat_its_rounds_is_not_trusted(path):
    class Moody(Stateless):
        extra = 0

        def ask(self):
            counts = super().ask()
            return counts if counts is None else counts + self.extra

    cpe.Study(top_two(), noise=NOISE, algorithm=Moody, path=path).run(MEANS.get, pulls=10)
    Moody.extra = 1
    assert finish(cpe.Study.open(path, algorithm=Moody)).status == "certified"
    assert progress(path, "delta_spent") == 0.75


def test_a_learners_error_does_not_undo_a_tell(path):
    class Broken(Halving):
        def tell(self, batch):
            raise ZeroDivisionError

    study = cpe.Study(top_two(), noise=NOISE, algorithm=Broken, path=path)
    with pytest.raises(ZeroDivisionError):
        study.run(MEANS.get)
    assert len(list(study.measurements())) == 8


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx"])
def test_an_export_reads_back(path, name):
    pairs = [(row, column) for row in ("=1+1", "007") for column in ("-x", "NA")]
    study = cpe.Study(cpe.make_space("assignment", pairs=pairs), budget=12, path=path)
    study.add_history({pairs[0]: [0.1]})
    rng = np.random.default_rng(0)
    result = study.run(lambda arm: rng.normal())
    assert tuple(next(study.measurements())) == (None, pairs[0], 0.1)
    study.export(path.with_name(name))
    table = cpe.read_table(path.with_name(name), arms=["arm1", "arm2"], value="value")
    assert dict(table.counts) == dict(result.counts)
    assert dict(table.means) == pytest.approx(dict(result.means))
    with pytest.raises(cpe.InputError, match="the study itself"):
        study.export(path)


def test_an_export_past_the_rows_of_a_sheet_is_refused_before_any_is_made(path, monkeypatch):
    study = cpe.Study(top_two(), budget=12, path=path)
    study.run(cpe.Simulator.gaussian(MEANS, 1, seed=0))
    monkeypatch.setattr("cpe.data.writing.XLSX_ROWS", 10)
    monkeypatch.setattr("cpe.data.writing._cell", None)
    with pytest.raises(cpe.TooLargeError, match="write CSV"):
        study.export(path.with_name("all.xlsx"))


@pytest.mark.parametrize("feedback", ["arm", "total"])
def test_a_limit_that_rules_out_an_arm_reopens_in_either_way(path, feedback):
    km = {("s", "a"): 1, ("a", "t"): 1, ("s", "b"): 1.5, ("b", "t"): 1.5, ("s", "t"): 0.5}
    routes = cpe.make_space("path", edges=list(km), source="s", target="t")
    space, source = routes.subject_to([1, 1, 1, 1, 9], at_most=5), cpe.Simulator.gaussian(km, 1)
    settings = {"noise": cpe.Gaussian(1), "minimize": True, "feedback": feedback, "seed": 0}
    cpe.Study(space, path=path, **settings).run(source, pulls=8)
    cpe.Study.open(path).run(source, pulls=8)
    result = cpe.Study(space, path=path, resume=True, **settings).run(source)
    unbroken = cpe.Study(space, **settings)
    assert result.counts == [unbroken.run(source, pulls) for pulls in (8, 8, None)][-1].counts
    assert (result.status, result.best) == ("certified", {("s", "a"), ("a", "t")})
