"""The ask/tell interface to a search, in memory or in a file."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from cpe.arguments import as_numbers
from cpe.arrays import Ints
from cpe.errors import InputError, MeasurementError
from cpe.noise import Noise
from cpe.space import DecisionSpace
from cpe.studies.dispatch import requests
from cpe.studies.dispatch.leases import Holder
from cpe.studies.dispatch.loop import Loop
from cpe.studies.dispatch.session import Session
from cpe.studies.engine.concerns import concerns
from cpe.studies.engine.machine import Engine
from cpe.studies.result import Result
from cpe.studies.result.reporting import report
from cpe.studies.settings import NOISE_NEEDED, configure
from cpe.studies.storage.memory import MemoryStore


class Request(NamedTuple):
    """One measurement to take: the id to tell its value under, and the arm's label."""

    id: int
    arm: Any


class Measurement(NamedTuple):
    """A stored value, with its arm's label and its request's id, which is None if imported."""

    id: int | None
    arm: Any
    value: float


class Study:
    """A search for the best decision that hands out requests and is told their values.

    Threads may share a study, and the processes of one machine may share its file.

    Args:
        space: The feasible decisions.
        noise: What is known of the measurements. Only a fixed budget can do without.
        minimize: Look for the lowest total, not the highest.
        delta: The chance that a certificate is wrong. The default is 0.05.
        tolerance: How far from the best total a certified answer may be. The default is 0.
        budget: The most to spend. Alone, it asks for the best answer at that price. With
            `delta` or `tolerance`, it caps the search for a certificate.
        costs: The price of one pull of each arm, by label. The default is 1.
        algorithm: A learner's name, class or instance. The default is "verify" for a
            certificate and "design" for a fixed budget.
        seed: Seeds the learner, and any `Simulator` or `Replay` that `run` is given.
        path: A new file that keeps the settings and every measurement.
        resume: Open the file if it exists and its settings agree with these.
        expire_after: The seconds after which an unanswered request is reissued.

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
        space: DecisionSpace,
        *,
        noise: Noise | None = None,
        minimize: bool = False,
        delta: float | None = None,
        tolerance: float | None = None,
        budget: float | None = None,
        costs: Any = None,
        algorithm: Any = None,
        seed: int | None = None,
        path: str | os.PathLike[str] | None = None,
        resume: bool = False,
        expire_after: float | None = None,
    ) -> None:
        settings = configure(
            space,
            noise=noise,
            minimize=minimize,
            delta=delta,
            tolerance=tolerance,
            budget=budget,
            costs=costs,
            algorithm=algorithm,
            seed=seed,
            expire_after=expire_after,
        )
        if noise is None and settings.goal == "confidence" and settings.oracle.size:
            raise InputError(NOISE_NEEDED)
        if resume and path is None:
            raise InputError("resume=True needs path=, the file to resume")
        engine = Engine(settings)
        engine.begin()
        if path is None:
            self._session = Session(MemoryStore(engine))
        else:
            from cpe.studies.storage.file import FileStore

            self._session = Session(FileStore.create(path, engine, resume))

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        space: DecisionSpace | None = None,
        *,
        algorithm: Any = None,
        noise: Noise | None = None,
    ) -> Self:
        """Go on with the study in a file.

        A file holds no code. So pass `space` if it cannot be rebuilt by name, and `algorithm`
        or `noise` if it is a class of your own. Each must match what the study began with.
        """
        from cpe.studies.storage.file import FileStore

        study = cls.__new__(cls)
        study._session = Session(FileStore.open(path, space, algorithm, noise))
        return study

    @property
    def space(self) -> DecisionSpace:
        """The feasible decisions."""
        return self._session.settings.oracle.space

    @property
    def path(self) -> Path | None:
        """The study's file, or None if it is in memory."""
        return self._session.store.path

    @property
    def done(self) -> bool:
        """Whether the answer is certified or the budget is spent."""
        with self._session.reading() as engine:
            return engine.done

    def ask(self, n: int = 1) -> list[Request]:
        """Return up to `n` requests, with the arms interleaved.

        The list is empty when the study is done, or when all of a round is handed out.

        Raises:
            MeasurementError: An arm keeps failing. Asking again gives it another chance.
        """
        if not (isinstance(n, int | np.integer) and n >= 0):
            raise InputError(f"ask takes a whole number of at least 0; got {n!r}")
        with self._reachable():
            return self._labelled(self._session.hand_out(int(n), Holder.here()))

    def pending(self) -> list[Request]:
        """Return the requests that are handed out and unanswered, to tell or fail after a crash."""
        with self._session.reading() as engine:
            held = [lease for lease in engine.desk.leases if lease.holder]
            batches = [requests.open_requests(self._session.store, lease) for lease in held]
        return [request for batch in batches for request in self._labelled(batch)]

    def tell(self, id: int, value: float) -> None:
        """Record a request's value. In a file, it is safe once this returns.

        Repeating a value is harmless, and a value that comes after a reissue is kept.

        Raises:
            MeasurementError: The value is no finite number, or is outside `Bounded`.
            InputError: The id is unknown, or already has another value.
        """
        self.tell_many([id], [value])

    def tell_many(self, ids: Iterable[int], values: Iterable[float]) -> None:
        """Record the values of many requests at once: all of them, or on an error none."""
        numbers, given = _ids(ids), _sequence(values, "values")
        if len(numbers) != len(given):
            raise InputError(f"got {len(numbers):,} ids and {len(given):,} values; give one each")
        with self._reachable():
            self._session.tell(numbers, as_numbers(given), given)

    def fail(self, id: int) -> None:
        """Have a request reissued under a new id.

        The failure must not depend on the value. Tell a time-out as `worst_value`.
        """
        with self._session.writing():
            requests.fail(self._session.store, _ids([id]))

    def worst_value(self, arm: Any) -> float:
        """Return the value to tell for a time-out of `arm`: the worse end of its range."""
        settings = self._session.settings
        worst = settings.gate.limits(settings.arms.position(arm))[settings.minimize]
        if math.isinf(worst):
            raise InputError(
                "a time-out counts as the worst value, and only a study with "
                "noise=cpe.Bounded(low, high) has one"
            )
        return worst

    def raise_budget(self, budget: float) -> None:
        """Set a larger total budget, so that the study can go on.

        A capped search goes on as if it had never stopped. At a fixed budget, a fresh learner
        spends the difference, and knows all values so far.
        """
        with self._session.writing() as engine:
            engine.raise_budget(engine.settings.checked_budget(budget))

    def add_history(self, history: Any, *, again: bool = False) -> int:
        """Import earlier measurements, and return how many. They cost no budget.

        Args:
            history: A mapping of arms to lists of values, or a `Replay`, whose other arms are
                ignored. The values must not have been picked by their size.
            again: Import a history that equals an earlier one. By default it is skipped with a
                warning, since values that count twice void the guarantee.
        """
        with self._reachable():
            return self._session.add_history(history, again)

    def run(
        self,
        measure: Any,
        pulls: int | None = None,
        seconds: float | None = None,
        *,
        executor: Any = None,
        progress: bool | None = None,
    ) -> Result:
        """Ask, measure and tell until the study is done or a limit is reached.

        So that ties end, a call with no budget and no limit stops after 10^5 pulls of a
        function, or 10^8 of a sampler.

        Args:
            measure: A function from an arm to a number, or an object with `sample(arm, n)`.
            pulls: The most measurements to take in this call.
            seconds: The time after which no measurement is begun.
            executor: A `concurrent.futures.Executor` or a Dask client to measure on.
            progress: Whether to show a bar. The default is on a terminal only.

        Raises:
            MeasurementError: `measure` raised or gave a bad value. Like a `KeyboardInterrupt`,
                it carries this study as `.study`, with every finished value.
        """
        with self._reachable():
            Loop(self._session, measure, pulls, seconds).run(executor, progress)
            return self.result()

    def result(self) -> Result:
        """Return where things stand, counting every told value."""
        with self._session.reading() as engine:
            found = concerns(engine)
            result = report(engine, self, list(found.values()))
        self._session.warn(found)
        return result

    def measurements(self) -> Iterator[Measurement]:
        """Return every value in the study's file, lazily and in order of arrival."""
        arms, rows = self._session.settings.arms, self._session.rows()
        return (Measurement(request, arms[arm], value) for request, arm, value in rows)

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write every measurement to a table that `read_table` reads, such as a CSV file.

        The columns are `id`, `arm` and `value`. If all labels are tuples of one length,
        their parts go in `arm1`, `arm2` and so on. A file that exists is only replaced with
        `overwrite`.
        """
        from cpe.studies.storage.exporting import export

        export(self._session, Path(path), overwrite)

    def close(self) -> None:
        """Let go of the file. Every told value is in it already, and a later call reopens it."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Study of {self.space!r} in {self.path or 'memory'}>"

    def _labelled(self, batch: requests.Batch) -> list[Request]:
        labels = map(self._session.settings.arms.__getitem__, batch.arms.tolist())
        return list(map(Request, batch.ids.tolist(), labels))

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        """Attach this study to whatever ends the block, so that its values are not lost."""
        try:
            yield
        except BaseException as error:
            refused = isinstance(error, InputError) and not isinstance(error, MeasurementError)
            if not refused and getattr(error, "study", None) is None:
                vars(error)["study"] = self
                error.add_note("Every earlier value is kept, and this error's .study can go on.")
            raise


def _sequence(values: Any, what: str) -> Any:
    if isinstance(values, str | bytes | set | dict) or not np.iterable(values):
        raise InputError(f"{what} must be a sequence; got {values!r}")
    return values if isinstance(values, np.ndarray | list) else list(values)


def _ids(ids: Iterable[int]) -> Ints:
    given = _sequence(ids, "ids")
    with suppress(ValueError):
        array = np.asarray(given)
        if array.ndim == 1 and (array.dtype.kind in "iu" or not len(array)):
            return array.astype(np.int64)
    wrong = next((id for id in given if type(id) is not int or abs(id) >= 2**63), given[0])
    raise InputError(f"a request's id is the whole number in request.id; got {wrong!r}")
