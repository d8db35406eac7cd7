import asyncio
import itertools
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import cpe
from tests.studies.helpers import MEANS, Script, top_two

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")


def forty(new_study=cpe.Study, **settings):
    return new_study(top_two(), budget=40, algorithm=Script([[10] * 4]), **settings)


class Probe:
    """A coroutine function whose calls wait until `gate` opens, and which counts them."""

    def __init__(self):
        self.gate, self.begun, self.finished, self.loops = asyncio.Event(), 0, 0, set()

    async def __call__(self, arm):
        self.begun += 1
        self.loops.add(asyncio.get_running_loop())
        await self.gate.wait()
        self.finished += 1
        return MEANS[arm]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)


async def mean(arm):
    await asyncio.sleep(0)
    return MEANS[arm]


@pytest.fixture
def server():
    """A slow server on loopback that refuses every fourth request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(0.01)
            refused = next(seen) % 4 == 0
            server.answered += [] if refused else [self.path]
            self.send_response(429 if refused else 200)
            self.end_headers()
            self.wfile.write(str(MEANS[self.path[1:]]).encode())

        def log_message(self, *_):
            pass

    seen = itertools.count(1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answered = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def fetch(address, arm):
    reader, writer = await asyncio.open_connection(*address)
    writer.write(f"GET /{arm} HTTP/1.0\r\n\r\n".encode())
    head, _, body = (await reader.read()).partition(b"\r\n\r\n")
    writer.close()
    if b" 200 " not in head:
        raise ConnectionError("refused")
    return float(body)


def get(address, arm):
    connection = HTTPConnection(*address)
    connection.request("GET", f"/{arm}")
    with connection.getresponse() as response:
        if response.status != 200:
            raise ConnectionError("refused")
        return float(response.read())


@pytest.mark.parametrize(("client", "concurrency"), [(fetch, 4), (get, 4), (get, None)])
def test_a_refusal_loses_nothing_and_retries_ride_it_out(
    new_study, server, short_pauses, client, concurrency
):
    study, measure = forty(new_study), partial(client, server.server_address)
    with pytest.raises(cpe.MeasurementError, match="ConnectionError: refused"):
        study.run(measure, concurrency=concurrency)
    assert study.result().pulls == len(server.answered) >= 3
    result = study.run(measure, concurrency=concurrency, retries=20)
    assert (result.pulls, len(server.answered), study.pending()) == (40, 40, [])
    assert dict(result.means) == pytest.approx(MEANS)


@pytest.mark.parametrize("wrapped", [False, True])
def test_arun_keeps_just_that_many_calls_on_the_callers_loop(new_study, wrapped):
    async def main():
        probe = Probe()
        measure = (lambda arm: probe(arm)) if wrapped else probe
        task = asyncio.create_task(forty(new_study).arun(measure, concurrency=7))
        await until(lambda: probe.begun >= 7)
        await asyncio.sleep(0.1)
        assert (probe.begun, probe.loops) == (7, {asyncio.get_running_loop()})
        probe.gate.set()
        assert (await task).pulls == probe.finished == 40

    asyncio.run(main())


@pytest.mark.parametrize("times", [1, 2])
def test_a_cancellation_waits_for_calls_under_way_and_a_second_does_not(new_study, times):
    async def main():
        study, probe = forty(new_study), Probe()
        await study.arun(mean, pulls=3)
        task = asyncio.create_task(study.arun(probe, concurrency=5))
        await until(lambda: probe.begun == 5)
        task.cancel()
        await asyncio.sleep(0.2)
        assert not task.done()
        task.cancel() if times == 2 else probe.gate.set()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (probe.begun, probe.finished) == (5, 5 if times == 1 else 0)
        assert (study.result().pulls, study.pending()) == (3 + probe.finished, [])
        await until(lambda: len(asyncio.all_tasks()) == 1)
        assert (await study.arun(mean, concurrency=5)).pulls == 40

    asyncio.run(main())


def test_a_loop_that_shuts_down_takes_its_run_along():
    study = forty()

    async def main():
        probe = Probe()
        probe.task = asyncio.create_task(study.arun(probe, concurrency=5))
        await until(lambda: probe.begun == 5)

    asyncio.run(main())
    assert (study.pending(), study.run(mean).pulls) == ([], 40)


def test_the_loop_goes_on_while_a_round_is_planned():
    planning, ticked = threading.Event(), threading.Event()

    class Slow(Script):
        def ask(self):
            planning.set()
            assert ticked.wait(30)
            return super().ask()

    async def main():
        task = asyncio.create_task(
            cpe.Study(top_two(), budget=4, algorithm=Slow([[1] * 4])).arun(mean)
        )
        await until(planning.is_set)
        ticked.set()
        return await task

    assert asyncio.run(main()).pulls == 4


def test_explore_takes_coroutines_inside_a_running_loop_and_inside_one_of_its_own():
    async def nested(arm):
        return cpe.explore(top_two(), mean, budget=4, concurrency=2).means[arm]

    async def notebook():
        return cpe.explore(top_two(), nested, budget=4, concurrency=2)

    assert dict(asyncio.run(notebook()).means) == MEANS


def test_a_client_that_is_bound_to_a_loop_serves_many_runs():
    lock, study = asyncio.Lock(), forty()

    async def measure(arm):
        async with lock:
            return await mean(arm)

    assert [study.run(measure, 20, concurrency=8).pulls for _ in range(2)] == [20, 40]


def test_a_coroutine_function_runs_on_an_executor():
    with ThreadPoolExecutor(2) as pool:
        assert dict(forty().run(mean, executor=pool).means) == pytest.approx(MEANS)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (OSError, cpe.MeasurementError),
        (asyncio.CancelledError, cpe.MeasurementError),
        (KeyboardInterrupt, KeyboardInterrupt),
        ("Ctrl-C", KeyboardInterrupt),
    ],
)
def test_a_fault_waits_for_the_slow_calls(new_study, fault, kind):
    begun, finished = [], []

    async def measure(arm):
        begun.append(arm)
        if len(begun) == 6:
            if fault != "Ctrl-C":
                raise fault
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await asyncio.sleep(0.1)
        finished.append(arm)
        return MEANS[arm]

    study = forty(new_study)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(kind):
            study.run(measure, concurrency=6)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert study.result().pulls == len(finished) == len(begun) - (fault != "Ctrl-C") < 40
    assert study.run(mean, concurrency=6).pulls == 40
