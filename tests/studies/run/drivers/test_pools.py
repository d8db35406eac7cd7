import contextlib
import contextvars
import multiprocessing
import os
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.studies.run.drivers.pools import UnsizedPool
from tests.studies.helpers import MEANS, top_two

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")


class Foreign:
    """An executor with nothing but `submit`. A mute one's futures never say that they run."""

    def __init__(self, pool, mute):
        self.pool, self.mute = pool, mute

    def submit(self, *arguments):
        inner, outer = self.pool.submit(*arguments), Future()

        def pass_on(_):
            if outer.set_running_or_notify_cancel():
                error = inner.exception()
                outer.set_exception(error) if error else outer.set_result(inner.result())

        if self.mute:
            inner.add_done_callback(pass_on)
        return outer if self.mute else inner


class Gauge:
    def __init__(self, seconds):
        self.seconds, self.inside, self.peak, self.calls = seconds, [], 0, []

    def __call__(self, arm):
        self.inside.append(arm)
        self.peak = max(self.peak, len(self.inside))
        time.sleep(self.seconds)
        self.calls.append(self.inside.pop())
        return MEANS[arm]


def uniform(budget):
    return cpe.Study(top_two(), budget=budget, algorithm="uniform")


@pytest.mark.parametrize("workers", [3, 150])
def test_a_pool_of_unknown_size_is_filled_before_any_call_ends(workers):
    everyone = threading.Barrier(workers, timeout=60)
    with ThreadPoolExecutor(workers) as pool:
        result = uniform(300).run(lambda _: everyone.wait(), executor=Foreign(pool, mute=False))
    assert result.pulls == 300


def test_a_pool_that_tells_nothing_is_filled_too():
    gauge = Gauge(0.05)
    with ThreadPoolExecutor(24) as pool:
        uniform(400).run(gauge, executor=Foreign(pool, mute=True))
    assert gauge.peak == 24


@given(st.integers(1, 40), st.floats(0.5, 600))
def test_the_window_settles_between_the_workers_and_a_few_times_as_many(workers, seconds):
    pool = UnsizedPool(object(), hold=0.25)
    for _ in range(8):
        for ahead in range(pool.window):
            pool.observe_finished(ahead, 0.01 + ahead // workers * seconds, seconds)
    assert workers <= pool.window <= max(3 * workers, 4)


@pytest.mark.parametrize("lent", [False, True])
def test_concurrency_is_the_number_of_calls_in_flight(lent):
    gauge, everyone = Gauge(0.005), threading.Barrier(5, timeout=60)
    with ThreadPoolExecutor(20) as pool:
        executor = pool if lent else None
        uniform(40).run(
            lambda arm: everyone.wait() * 0 + gauge(arm), executor=executor, concurrency=5
        )
        uniform(80).run(gauge, executor=executor, concurrency=5)
    assert (gauge.peak <= 5, len(gauge.calls)) == (True, 120)


@pytest.mark.parametrize("mute", [False, True])
def test_no_queued_call_begins_after_the_deadline(mute):
    gauge = Gauge(0.6)
    with ThreadPoolExecutor(1) as pool:
        result = uniform(400).run(gauge, seconds=0.5, executor=Foreign(pool, mute))
    assert result.pulls == len(gauge.calls) <= 1


def test_a_worker_whose_clock_is_ahead_still_measures():
    class Ahead(ThreadPoolExecutor):
        def submit(self, function, call, until, *rest):
            return super().submit(function, call, until - 3600, *rest)

    with Ahead(2) as pool:
        assert uniform(12).run(MEANS.get, seconds=60, executor=pool).pulls == 12


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("broken", [None, "b"])
def test_dask_keeps_the_calls_under_way(client, tmp_path, bare, broken):
    log = tmp_path / "begun"
    log.touch()

    def measure(arm):
        if arm == broken:
            raise OSError("down")
        with log.open("a") as file:
            file.write(arm)
        time.sleep(0.7)
        return 0.5

    study, executor = uniform(400), client.get_executor() if bare else client
    with pytest.raises(cpe.MeasurementError) if broken else contextlib.nullcontext():
        study.run(measure, seconds=None if broken else 0.6, executor=executor)
    assert study.result().pulls == len(log.read_text()) <= (4 if broken else 2)


def test_dask_gets_requests_with_their_cases(client):
    measure = cpe.batched(lambda requests: [each.case[0] for each in requests], size=3)
    result = cpe.explore(top_two(), measure, cases=[(1, "x"), (3, "y")], budget=8, executor=client)
    assert set(result.means.values()) == {2}


def test_dask_names_a_function_that_it_cannot_send(client):
    lock = threading.Lock()
    with pytest.raises(cpe.InputError, match="must be picklable"):
        cpe.explore(top_two(), lambda arm: lock.locked(), budget=8, executor=client)


class Fatal:
    """A measure that ends the worker which unpickles it."""

    def __call__(self, arm):
        raise AssertionError

    def __reduce__(self):
        return os._exit, (1,)


FAVOURITE = contextvars.ContextVar("favourite", default="a")


@pytest.mark.parametrize("way", ["threads", "lent", "coroutines"])
def test_every_call_sees_the_callers_context_variables(way):
    def measure(arm):
        return float(arm == FAVOURITE.get())

    async def awaited(arm):
        return measure(arm)

    def search():
        FAVOURITE.set("d")
        with ThreadPoolExecutor(2) as pool:
            more = {"executor": pool} if way == "lent" else {"concurrency": 4}
            return uniform(20).run(awaited if way == "coroutines" else measure, **more)

    assert dict(contextvars.copy_context().run(search).means) == {"a": 0, "b": 0, "c": 0, "d": 1}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_broken_pool_ends_the_run_and_is_no_failure_of_the_arm():
    study = uniform(12)
    study.run(MEANS.get, pulls=3)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        for _ in range(2):
            with pytest.raises(cpe.MeasurementError, match="executor has stopped") as caught:
                study.run(Fatal(), executor=pool, retries=2)
            assert caught.value.study is study
    assert [request.id for request in study.ask(99)] == list(range(4, 13))


@pytest.mark.parametrize("bare", [False, True])
def test_a_dask_client_that_is_closed_ends_the_run(client, bare):
    own, study = type(client)(client.scheduler.address, set_as_default=False), uniform(4000)
    executor = own.get_executor() if bare else own
    threading.Timer(0.3, own.close).start()
    for _ in range(2):
        with pytest.raises(cpe.MeasurementError, match="executor has stopped"):
            study.run(lambda arm: time.sleep(0.02) or 0.5, executor=executor, retries=2)
    assert (study.pending(), study.run(MEANS.get).pulls) == ([], 4000)
