"""The ask/tell interface to a search, in memory or in a file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from cpe.core.arguments import as_ids, as_sequence
from cpe.core.arrays import Ints, Mask
from cpe.core.errors import InputError, MeasurementError
from cpe.questions import Limit, Question
from cpe.spaces.base import DecisionSpace
from cpe.studies.engine import answers, editing, handout
from cpe.studies.engine.edits import Change
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.leases import Holder
from cpe.studies.feedback import Measurement, Request
from cpe.studies.feedback.lost import checked_failures
from cpe.studies.replica import Replica
from cpe.studies.result import Result
from cpe.studies.run.drivers.driving import drive
from cpe.studies.run.loop import StudyRun
from cpe.studies.session import Session
from cpe.studies.settings import configure, numbers, require_noise, settings_among
from cpe.studies.settings.candidates import Candidates
from cpe.studies.settings.noises import Noises
from cpe.studies.state import State
from cpe.studies.storage.stores import store_at

_ALL_KEPT = "Every earlier value is kept, and this error's .study can go on."
_ONLY_IN_MEMORY = (
    "Some finished values ({:,}) could not be written, and only this error's .study has them. Keep "
    "this process alive: that study writes them at its next use, such as .result() or .close()."
)


class Study:
    """A search for the best decision that hands out requests and is told their values.

    Threads may share a study, and the processes of one machine may share its file.

    Args:
        space: The feasible decisions, or candidates to pick one of: a list, or a dict by name.
            Requests and results then have the name, and `run` gives `measure` the object.
        noise: What is known of the measurements. Only a fixed budget can do without. With a
            dict of models by metric, each measurement is a dict of numbers by metric.
        minimize: Look for the lowest total, not the highest. It must be given if the space comes
            from a model that minimises.
        delta: The chance that a certificate is wrong. The default is 0.05.
        tolerance: How far from the best total a certified answer may be. The default is 0. A
            `Front` also takes a dict by metric.
        precision: Once the answer is certified, measure it until `interval` is within ± this.
        budget: The most to spend. Alone, it asks for the best answer at that price. With
            `delta`, `tolerance` or `precision`, it caps the search for a certificate.
        costs: The price of one pull of each arm, by label. The default is 1.
        algorithm: A learner's name, class or instance. The default is "verify" for a
            certificate and "design" for a fixed budget.
        seed: Seeds the learner, and any `Simulator` or `Replay` that `run` is given.
        path: A new file that keeps the settings and every measurement.
        resume: Open the file if it exists and its settings agree with these.
        expire_after: The seconds after which an unanswered request is reissued.
        cases: The cases to measure the arms on: a list, a mapping with a list for each arm, or
            `Cases`. Each request then names one.
        feedback: What a pull measures. "arm" is one arm, "decision" is each arm of a whole
            decision, and "total" is one number for a whole decision.
        weights: A factor for each arm's mean, by label, such as its share of the traffic.
        offsets: A known term for each arm, by label, such as minus its price.
        failures: What a value may have been that was lost to an error, a time-out, None, NaN or a
            gap. "unknown" allows for anything. "unrelated" is a promise that failures have nothing
            to do with the values. With "worst", it counts as the worse end of the range.
        objective: The metric to optimise, or a known value for each arm, by label.
        limits: A `Limit` on a decision's total of each of some metrics.
        question: What to find out, from `cpe.questions`. The default is the best decision.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> study = Study(space, noise=cpe.Bounded(0, 1))
        >>> while not study.done:
        ...     for request in study.ask(10):
        ...         study.tell(request.id, request.arm == "b")
        >>> study.result().best
        frozenset({'b'})
    """

    def __init__(
        self,
        space: DecisionSpace | Candidates,
        *,
        noise: Noises = None,
        minimize: bool | None = None,
        delta: float | None = None,
        tolerance: float | Mapping[str, float] | None = None,
        precision: float | None = None,
        budget: float | None = None,
        costs: Any = None,
        algorithm: Any = None,
        seed: int | None = None,
        path: str | os.PathLike[str] | None = None,
        resume: bool = False,
        expire_after: float | None = None,
        cases: Any = None,
        feedback: str = "arm",
        weights: Any = None,
        offsets: Any = None,
        failures: str = "unknown",
        objective: Any = None,
        limits: Mapping[str, Limit] | None = None,
        question: Question | None = None,
    ) -> None:
        settings = configure(space, **settings_among(locals()))
        if settings.goal == "confidence" and settings.oracle.size:
            require_noise(settings)
        if resume and path is None:
            raise InputError("resume=True needs path=, the file to resume")
        engine = Engine(settings)
        engine.begin()
        if path is None:
            self._session = Session(State(engine))
        else:
            self._session = Session(Replica.create(store_at(path), engine, resume))
            if failures != self._session.state.first_settings.failures:
                self.set_failures(failures)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        space: DecisionSpace | Candidates | None = None,
        *,
        algorithm: Any = None,
        noise: Noises = None,
        cases: Any = None,
        question: Question | None = None,
    ) -> Self:
        """Go on with the study in a file.

        A file holds no code. So pass `space` if it cannot be rebuilt by name or is a dict of
        candidates, `algorithm`, `noise` or `question` if it is a class of your own, and `cases` if
        they are more than short labels. Each must match what the study began with.
        """
        study, own = cls.__new__(cls), settings_among(locals())
        replica = Replica.open(store_at(path), lambda manifest: manifest.rebuilt(space, **own))
        study._session = Session(replica)
        return study

    @property
    def space(self) -> DecisionSpace:
        """The feasible decisions."""
        return self._session.settings.space

    @property
    def path(self) -> Path | None:
        """The study's file, or None if it is in memory."""
        return self._session.state.store.path

    @property
    def feedback(self) -> str:
        """What a request is for: "arm", "cases" (an arm on a case), "decision" or "total"."""
        return str(self._session.settings.feedback.name)

    @property
    def done(self) -> bool:
        """Whether the answer is certified or the budget is spent."""
        with self._session.reading() as engine:
            return engine.done

    def ask(self, n: int = 1, *, arms: Iterable[Any] | None = None) -> list[Request]:
        """Return up to `n` requests, with the arms interleaved.

        The list is empty when the study is done, or when all of a round is handed out.

        Args:
            n: The most requests.
            arms: The arms that the caller can measure. Requests for others wait for another call.

        Raises:
            MeasurementError: An arm keeps failing. Asking again gives it another chance.
        """
        if not (isinstance(n, int | np.integer) and n >= 0):
            raise InputError(f"ask takes a whole number of at least 0; got {n!r}")
        session = self._session
        wanted = self._limit(arms)
        with self._reachable():
            rows = session.hand_out(min(int(n), 2**40), Holder.here(), wanted)
            engine = session.state.engine
            return engine.feedback.requests(engine.log, rows)

    def pending(self, *, arms: Iterable[Any] | None = None) -> list[Request]:
        """Return the requests that are handed out and unanswered, to tell or fail after a crash.

        `arms` limits them, as in `ask`.
        """
        with self._session.reading() as engine:
            rows = handout.pending(self._session.state, self._limit(arms))
            return engine.feedback.requests(engine.log, rows)

    def tell(self, id: int, value: Any) -> None:
        """Record a request's value. In a file, it is safe once this returns.

        Repeating a value is harmless, and a value that comes after a reissue is kept. None and NaN
        say that the value was lost.

        Raises:
            MeasurementError: The value is no number, or is infinite or outside `Bounded`.
            InputError: The id is unknown, or already has another value.
        """
        self.tell_many([id], [value])

    def tell_many(
        self, ids: Iterable[int], values: Iterable[Any], *, failed: Iterable[int] | None = None
    ) -> None:
        """Record many values, and `fail` some other requests: all of it, or on an error none."""
        numbers, given = as_ids(ids), as_sequence(values, "values")
        if len(numbers) != len(given):
            raise InputError(f"got {len(numbers):,} ids and {len(given):,} values; give one each")
        with self._reachable():
            self._session.tell(numbers, given, None if failed is None else as_ids(failed))

    def fail(self, id: int) -> None:
        """Say that a request's value is lost. It is reissued, unless `failures` is "worst"."""
        self.tell_many([], [], failed=[id])

    def worst_value(self, arm: Any) -> Any:
        """Return the worse end of the range of `arm`, to tell for one failure that is that bad.

        If whole decisions are measured, pass the decision. With several metrics, it is a dict of
        those that have a role.
        """
        settings = self._session.settings
        worst = {
            name: settings.by_metric[name].feedback.worst_value(arm) for name in settings.deciding
        }
        return worst if settings.feedback.metrics else worst.popitem()[1]

    def correct(self, id: int, value: Any) -> None:
        """Replace a value that was written down wrongly.

        If a learner has used it, any certificate is withdrawn, and a fresh learner goes over all
        the values again on a new share of delta.
        """
        with self._session.editing() as state:
            answers.correct(state, as_ids([id]), value)

    def set_tolerance(self, tolerance: float | Mapping[str, float]) -> None:
        """Aim at another tolerance.

        One that is at least `gap_bound` certifies at once, unless a check of the data or
        `precision` wants more values first.
        """
        tolerance = numbers.tolerances(tolerance)
        if self._session.settings.goal == "budget":
            raise InputError(
                "a study with a fixed budget has no tolerance; its result's gap_bound says how "
                "good the answer is"
            )
        with self._session.writing() as state:
            state.close_rounds()
            with state.all_or_nothing():
                editing.set_tolerance(state.engine, tolerance)

    def set_failures(self, failures: str) -> None:
        """Say what lost values may have been, the earlier ones too. Nothing is measured again."""
        failures = checked_failures(failures)
        with self._session.editing() as state:
            editing.set_failures(state, failures)

    def drop(self, arms: Iterable[Any]) -> None:
        """Go on among the decisions that have none of `arms`, such as one that is broken.

        The other arms keep their values. A fresh learner takes over on a new share of delta.
        """
        positions = self._positions(arms)
        with self._session.editing() as state:
            editing.drop(state, positions)

    def changes(self) -> tuple[Change, ...]:
        """Return the record of tolerances, corrections, drops and restarts, oldest first."""
        with self._session.reading(close_round=False) as engine:
            return tuple(change.labelled(engine.settings.arms) for change in engine.edits.changes)

    def raise_budget(self, budget: float) -> None:
        """Set a larger total budget, so that the study can go on.

        A capped search goes on as if it had never stopped. At a fixed budget, a fresh learner
        spends the difference, and knows all values so far.
        """
        with self._session.writing() as state:
            editing.raise_budget(state, state.engine.settings.checked_budget(budget))

    def add_history(self, history: Any, *, again: bool = False, random: bool = False) -> int:
        """Import earlier measurements, and return how many. They count as pulls already paid for.

        Args:
            history: For single arms, a `Replay`, or a mapping of arms to their values in the
                order of measurement. In place of a list, `{"successes": 3, "trials": 10}` or
                `{"count": 10, "mean": 0.3, "deviation": 0.5}` will do. With cases,
                `{(arm, case): value}` or a table of scores. For whole decisions, a list of
                `(decision, value)` pairs. In each setting, an earlier `Study` will do, or the path
                of its export.
            again: Also import the values that the study seems to have already. By default they
                are skipped, since values that count twice void the guarantee.
            random: Promise that history's cases were picked at random, or its whole decisions
                without looking at any value. Only then is it evidence about the rest. Import
                cases before the first request.
        """
        with self._reachable():
            if isinstance(history, Study):
                history = history._session.as_history()
            return self._session.add_history(history, again, random)

    def run(
        self,
        measure: Any,
        pulls: int | None = None,
        seconds: float | None = None,
        *,
        executor: Any = None,
        concurrency: int | None = None,
        retries: int = 0,
        progress: bool | None = None,
    ) -> Result:
        """Ask, measure and tell until the study is done or a limit is reached.

        So that ties end, a call with no budget and no limit stops after 10^5 pulls of a
        function, or 10^8 of a sampler (2,000 an arm, if that is more). However it ends, it waits
        for the calls under way.

        Args:
            measure: A function or coroutine function from an arm to a number, one that is
                `batched`, or an object with `sample(arm, n)`. With cases it is
                `measure(arm, case)`, and for whole decisions `measure(decision)`.
            pulls: The most measurements to take in this call.
            seconds: The time after which no measurement is begun, and planning is cut short.
            executor: A `concurrent.futures.Executor` or a Dask client to measure on.
            concurrency: How many calls to keep in flight. A plain function then runs on threads.
                The default is one, or as many as keep `executor` busy.
            retries: How often to try a call again that raised, after a pause that doubles.
                After that the run stops, unless `failures` is "unrelated" or "worst".
            progress: Whether to show a bar. The default is on a terminal only.

        Raises:
            MeasurementError: `measure` raised or gave a bad value. Like a `KeyboardInterrupt`,
                it carries this study as `.study`, with every finished value.
        """
        with self._reachable():
            run = StudyRun(self._session, measure, pulls, seconds, retries, progress)
            drive(run, executor, concurrency)
            return run.result(self)

    async def arun(
        self,
        measure: Any,
        pulls: int | None = None,
        seconds: float | None = None,
        *,
        executor: Any = None,
        concurrency: int | None = None,
        retries: int = 0,
        progress: bool | None = None,
    ) -> Result:
        """As `run`, with coroutines on the caller's event loop, and all else in other threads.

        If it is cancelled, it waits for the calls under way and keeps their values. A second
        cancellation does not wait.
        """
        from cpe.studies.run.drivers.awaiting import in_thread

        with self._reachable():
            run = StudyRun(self._session, measure, pulls, seconds, retries, progress)
            await in_thread(run, lambda loop: drive(run, executor, concurrency, loop))
            return await in_thread(run, lambda _: run.result(self))

    def result(self) -> Result:
        """Return where things stand, counting every told value."""
        return self._session.result(self)

    def measurements(self) -> Iterator[Measurement]:
        """Return every value in the study's file, lazily and in order of arrival."""
        return self._session.measurements()

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write every measurement to a table that `read_table` reads, such as a CSV file.

        Rows are in the order of the requests, after any history. The columns are `id`, `arm` and
        `value`. If all labels are tuples of one length, their parts go in `arm1`, `arm2` and so on.
        Cases add the column `case`. The arms of one decision share a number in `pull`, and a total
        has a column of 0 and 1 for each arm. The last column, `origin`, is for `add_history`.
        A file that exists is only replaced with `overwrite`.
        """
        from cpe.studies.history.exports import export

        self._session.require_a_file()
        export(self._session.as_history(), self.path, Path(path), overwrite)

    def close(self) -> None:
        """Let go of the file. Every told value is in it already, and a later call reopens it."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Study of {self.space!r} in {self.path or 'memory'}>"

    def _limit(self, arms: Iterable[Any] | None) -> Mask | None:
        return None if arms is None else self._session.settings.mask(self._positions(arms))

    def _positions(self, arms: Iterable[Any]) -> Ints:
        """Return the positions of a collection of arms, or of one arm."""
        known = self._session.settings.arms
        single = isinstance(arms, str) or not np.iterable(arms)
        single = single or (isinstance(arms, tuple) and arms in known.positions)
        return np.flatnonzero(known.mask([arms] if single else arms))

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        """Attach this study to whatever ends the block, so that its values are not lost."""
        try:
            yield
        except BaseException as error:
            refused = isinstance(error, InputError) and not isinstance(error, MeasurementError)
            if not refused and getattr(error, "study", None) is None:
                vars(error)["study"] = self
                held = sum(map(len, self._session.spill.in_memory.values()))
                error.add_note(_ONLY_IN_MEMORY.format(held) if held else _ALL_KEPT)
            raise
