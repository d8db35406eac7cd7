"""Measuring in the caller's own thread, one call after another."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from cpe.data.sources import Stream
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.run.loop import TICK, StudyRun
from cpe.studies.run.measuring import Job, Measurer

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def measure(run: StudyRun, loop: AbstractEventLoop | None) -> None:
    """Call the user's code until the run ends."""
    measurer, calls = run.measurer, 1
    while batch := run.wait_and_take(_requests(calls, measurer)):
        began = time.monotonic()
        for job in measurer.jobs(batch):
            if run.over:
                return
            _call(run, job, loop)
            run.flush_if_due()
        calls = run.calls_to_take((time.monotonic() - began) * measurer.size / batch.size)


def simulate(run: StudyRun, stream: Stream) -> None:
    """Draw from a built-in source until the run ends."""
    while not run.over:
        if not run.sweep(stream):
            # Up to the end of a block, after which sweeping can go on.
            if not (batch := run.wait_and_take(BLOCK - run.place % BLOCK)):
                return
            run.simulate(batch)
            run.flush()


def _requests(calls: int, measurer: Measurer) -> int:
    """Return how many requests to take for that many calls: up to a block, and at least a call."""
    size = measurer.size
    return BLOCK if measurer.samples else size * max(min(calls, BLOCK // size), 1)


def _call(run: StudyRun, job: Job, loop: AbstractEventLoop | None) -> None:
    while wanted := run.still_wanted(job):
        job = wanted
        try:
            answer = job.call.answer(loop)
        except Exception as error:
            if run.interrupted or (pause := run.pause_after(job, error)) is None:
                break
            due = time.monotonic() + pause
        else:
            with run.uninterrupted:
                return run.accept(job, answer)
        job = job._replace(failures=job.failures + 1)
        while not run.over and (pause := due - time.monotonic()) > 0:
            time.sleep(min(pause, TICK))
        if run.over:
            break
    return None
