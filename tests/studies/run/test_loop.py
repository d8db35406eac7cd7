import itertools
import multiprocessing
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import cpe
from cpe.deadlines import check_time, time_left
from cpe.studies.run import loop
from cpe.studies.run.drivers import driving
from tests.studies.helpers import MEANS, NOISE, Halving, Script, learner_of, simulator, top_two


class Remote(cpe.Simulator):
    """Has its own `sample`, so it is really called, wherever the executor puts it."""

    def sample(self, arm, n):
        return super().sample(arm, n) + 0.0


def clock_digits(arm):
    return time.perf_counter_ns() / 1e9


@pytest.fixture(scope="module", params=["threads", "processes", "dask"])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(3) as pool:
            yield pool
    elif request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool
    else:
        yield request.getfixturevalue("client")


@pytest.mark.parametrize("source", [simulator(), Remote.gaussian(MEANS, 0.3), MEANS.get])
def test_an_executor_does_not_change_the_result(executor, source):
    settings = {"noise": NOISE, "algorithm": Halving, "seed": 0}
    alone = cpe.explore(top_two(), source, **settings)
    assert (
        cpe.explore(top_two(), source, executor=executor, **settings).to_json() == alone.to_json()
    )
    assert alone.status == ("certified" if hasattr(source, "sample") else "in_question")


@pytest.mark.parametrize("measure", [clock_digits, simulator().__call__])
def test_every_request_is_its_own_call_with_its_own_draw(executor, measure, path):
    study = cpe.Study(top_two(), budget=24, algorithm=Script([[6] * 4]), path=path)
    study.run(measure, executor=getattr(executor, "get_executor", lambda: executor)())
    assert len({measurement.value for measurement in study.measurements()}) == 24


def test_an_error_on_an_executor_names_the_arm(executor):
    with pytest.raises(cpe.MeasurementError, match="arm 'd' raised KeyError") as caught:
        cpe.explore(top_two(), {"a": 1, "b": 2, "c": 3}.__getitem__, budget=4, executor=executor)
    assert caught.value.study.run(MEANS.get, executor=executor).pulls == 4


@pytest.mark.parametrize("fault", [OSError("down"), KeyboardInterrupt(), 7.0])
@pytest.mark.parametrize("threads", [0, 3])
@pytest.mark.filterwarnings("ignore:A value of .* was refused")
def test_a_fault_keeps_every_finished_value(new_study, fault, threads):
    calls, finished = itertools.count(1), []

    def measure(arm):
        if next(calls) == 11:
            if isinstance(fault, BaseException):
                raise type(fault)(*fault.args)
            return fault
        time.sleep(0.001)
        finished.append(arm)
        return MEANS[arm]

    study = new_study(top_two(), noise=cpe.Bounded(0, 1), algorithm=Script([[10] * 4]))
    kind = KeyboardInterrupt if isinstance(fault, KeyboardInterrupt) else cpe.MeasurementError
    with ThreadPoolExecutor(3) as pool, pytest.raises(kind) as caught:
        study.run(measure, executor=pool if threads else None)
    assert caught.value.study is study
    assert study.result().pulls == len(finished) >= (8 if threads else 10)
    assert study.pending() == []
    assert dict(study.run(measure).counts) == dict.fromkeys(MEANS, 10)
    assert len(finished) == 40


@pytest.mark.parametrize(
    ("answer", "message", "kept"),
    [
        ([0.5, "high", 0.5], "arm 'a' gave 'high'", 2),
        (np.array([0.5, 0.5, np.inf]), "arm 'a' gave inf", 2),
        ([0.5], r"sample\('a', 3\) gave 1 values; expected 3", 0),
        (0.5, r"sample\('a', 3\) gave 0.5", 0),
    ],
)
def test_a_samplers_bad_answer_is_named(answer, message, kept):
    class Sampler:
        def sample(self, arm, n):
            return answer

    with pytest.raises(cpe.MeasurementError, match=message) as caught:
        cpe.explore(top_two(), Sampler(), budget=12, algorithm=Script([[3] * 4]))
    assert caught.value.study.result().pulls == kept


def test_a_simulated_value_out_of_range_is_named():
    with pytest.raises(cpe.MeasurementError, match="expected a number from 0 to 1"):
        cpe.explore(top_two(), simulator(), noise=cpe.Bounded(0, 1), seed=0)


def test_ctrl_c_waits_for_the_learner_and_loses_nothing():
    class Interrupted(Halving):
        def tell(self, batch):
            if self.stats.pulls == 8:
                signal.raise_signal(signal.SIGINT)
            super().tell(batch)

    assert threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            cpe.explore(top_two(), simulator(), noise=NOISE, algorithm=Interrupted, seed=0)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    study = caught.value.study
    assert study.result().status == "running"
    calm = cpe.explore(top_two(), simulator(), noise=NOISE, algorithm=Halving, seed=0)
    assert dict(study.run(simulator()).means) == dict(calm.means)
    assert learner_of(study).delta_spent == 0.5


def test_a_learner_that_raised_is_replaced_and_delta_is_not_spent_twice():
    class Fragile(Halving):
        def tell(self, batch):
            super().tell(batch)
            if self.stats.pulls == 16:
                raise MemoryError

    with pytest.raises(MemoryError) as caught:
        cpe.explore(top_two(), simulator(), noise=NOISE, algorithm=Fragile, seed=0)
    study = caught.value.study
    result = study.run(simulator())
    assert (result.status, learner_of(study).share) == ("certified", 0.25)
    assert learner_of(study).stats.pulls == result.pulls


def test_runs_cut_by_pulls_add_up_to_one_run(new_study):
    settings = {"noise": NOISE, "algorithm": Script([[30_000, 9, 10_000, 1], [2] * 4]), "seed": 0}
    study = new_study(top_two(), **settings)
    for pulls, total in [(0, 0), (3, 3), (33_000, 33_003)]:
        result = study.run(simulator(), pulls)
        assert (result.pulls, result.status) == (total, "running")
    whole = cpe.explore(top_two(), simulator(), **settings)
    assert study.run(simulator()).to_json() == whole.to_json()


@pytest.mark.parametrize("threads", [0, 2])
def test_a_run_stops_in_time(new_study, threads):
    def measure(arm):
        time.sleep(0.02)
        return 0

    study = new_study(top_two(), budget=4000, algorithm="uniform")
    assert study.run(measure, seconds=0).pulls == 0
    with ThreadPoolExecutor(2) as pool:
        result = study.run(measure, seconds=0.1, executor=pool if threads else None)
    assert (result.status, result.pulls < 20, study.pending()) == ("running", True, [])


def test_a_run_does_not_wait_for_requests_that_nobody_will_answer(new_study):
    study = new_study(top_two(), budget=8, algorithm="uniform")
    forgotten = study.ask(3)
    assert study.run(MEANS.get, seconds=30).status == "budget_spent"
    study.tell(forgotten[0].id, 0.5)
    assert study.result().pulls == 9


@pytest.mark.parametrize("concurrency", [None, 2])
@pytest.mark.parametrize("fault", [OSError, TimeoutError])
def test_a_call_that_raises_is_tried_again(short_pauses, concurrency, fault):
    calls = []

    def measure(arm):
        calls.append(arm)
        if arm == "b":
            raise fault("down")
        return 0.5

    with pytest.raises(cpe.MeasurementError, match="tried 3 times"):
        cpe.explore(top_two(), measure, budget=4, retries=2, concurrency=concurrency)
    assert calls.count("b") == 3


@pytest.mark.parametrize("concurrency", [None, 2])
def test_the_deadline_ends_a_pause_between_tries(monkeypatch, concurrency):
    monkeypatch.setattr(loop, "_FIRST_PAUSE", 1e4)
    monkeypatch.setattr(loop, "_LONGEST_PAUSE", 1e4)
    study = cpe.Study(top_two(), budget=4)
    result = study.run({}.__getitem__, seconds=0.1, retries=1, concurrency=concurrency)
    assert (result.pulls, study.pending()) == (0, [])


@pytest.mark.parametrize("concurrency", [None, 2])
def test_the_users_code_is_under_no_deadline(concurrency):
    study = cpe.Study(top_two(), budget=8)
    result = study.run(lambda _: time_left() == np.inf, seconds=60, concurrency=concurrency)
    assert set(result.means.values()) == {1}


@pytest.mark.parametrize("measure", [simulator(), MEANS.get])
@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
def test_a_solve_that_is_cut_leaves_the_study_as_it_was(new_study, measure):
    class Stuck(Halving):
        def ask(self):
            while self.stats.pulls and time_left() < np.inf:
                check_time()
                time.sleep(0.005)
            return super().ask()

    settings = {"noise": NOISE, "algorithm": Stuck, "seed": 0}
    study = new_study(top_two(), **settings)
    study.run(measure, pulls=7)
    cut = study.run(measure, seconds=0.5)
    assert (cut.status, cut.pulls) == ("running", 8)
    assert study.run(measure).to_json() == cpe.explore(top_two(), measure, **settings).to_json()
    assert learner_of(study).delta_spent == 0.5


@pytest.mark.parametrize("kind", ["empty", "raising", "batched"])
def test_a_serial_run_makes_the_same_calls_at_any_speed(monkeypatch, kind):
    def calls_with(*seconds):
        rng, calls = np.random.default_rng(0), []
        readings = itertools.accumulate(itertools.cycle(seconds))
        monkeypatch.setattr(driving, "time", SimpleNamespace(monotonic=readings.__next__))

        def measure(arm):
            calls.append(arm)
            if rng.random() > 0.1:
                return rng.random()
            return 1 / 0 if kind == "raising" else None

        many = cpe.batched(lambda requests: [measure(each.arm) for each in requests], size=3)
        rounds = Script([[10] * 4] * 10)
        study = cpe.Study(top_two(), budget=400, algorithm=rounds, failures="unrelated")
        study.run(many if kind == "batched" else measure, pulls=100)
        return calls

    slow = calls_with(1)
    assert len(slow) == 100
    assert calls_with(0) == calls_with(0, 0.1, 0.03) == slow
