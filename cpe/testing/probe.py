"""Guarded calls to a space under test, and the decisions that they have shown."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import SpaceError
from cpe.core.labels import name_set
from cpe.spaces import derived
from cpe.spaces.base import DecisionSpace

_SHOWN = 30  # the most weights or arms in a message
_SLACK = 1e-12  # how far two totals may differ, as a share of the weights' summed sizes


class CheckError(SpaceError):
    """A space failed `check_space`, or a learner `check_learner`.

    Attributes:
        weights: The weights that show the fault, or None if it needs none.
        include: The arms that were forced in, or None.
        exclude: The arms that were forced out, or None.
    """

    def __init__(
        self,
        message: str,
        weights: Floats | None = None,
        include: Mask | None = None,
        exclude: Mask | None = None,
    ) -> None:
        super().__init__(message)
        self.weights, self.include, self.exclude = weights, include, exclude


class Probe:
    """Asks a space, and keeps every decision that `argmax` has returned.

    Attributes:
        known: Those decisions, by their bytes.
        complete: Whether they are all there are.
        weights: The weights to try.
    """

    def __init__(self, space: DecisionSpace, trials: int, limit: int, seed: int) -> None:
        self.space, self.limit = space, limit
        self.size = len(space.arms)
        self.rng = np.random.default_rng(seed)
        self.nothing = np.zeros(self.size, bool)
        self.known: dict[bytes, Mask] = {}
        self.complete = False
        self.weights = [np.full(self.size, level) for level in (1.0, -1.0, 0.0)]
        for _ in range(trials):
            whole = self.rng.integers(-9, 10, self.size).astype(float)
            real = self.rng.normal(size=self.size)
            self.weights += [whole, np.sign(whole), real, np.abs(real), -np.abs(real)]
            self.weights += [1e-12 * real, 1e12 * real, 1e9 + whole, 1e9 - whole, whole - 1e9]
        self._answers: list[tuple[Floats, Mask]] = []

    def fault(self, method: str, problem: str, *query: Any) -> CheckError:
        """Return the error for a problem; `query` is the weights and any forcing."""
        lines = [f"{type(self.space).__name__}.{method} {problem}"]
        if query:
            rest = " (and more, in the error's .weights)" if self.size > _SHOWN else ""
            lines.append(f"  weights: {query[0][:_SHOWN].tolist()}{rest}")
        for side, mask in zip(("in", "out"), query[1:], strict=False):
            if mask.any():
                lines.append(f"  forced {side}: {self.show(mask)}")
        return CheckError("\n".join(lines), *query)

    def show(self, mask: Mask) -> str:
        """Return a set of arms for a message."""
        return name_set(self.space.arms, mask, _SHOWN)

    @contextmanager
    def guard(self, method: str, *query: Any) -> Iterator[None]:
        """Report whatever the block raises as a fault of `method`."""
        try:
            yield
        except CheckError:
            raise
        except Exception as error:
            raise self.fault(method, f"raised {type(error).__name__}: {error}", *query) from error

    def ask(self, method: str, *query: Any) -> Any:
        """Call a method with copies of the weights and any forcing."""
        with self.guard(method, *query):
            return getattr(self.space, method)(*(part.copy() for part in query))

    def mask(self, method: str, answer: Any, *query: Any) -> Mask:
        """Return a copy of `answer`, which must be a bool mask over the arms."""
        with self.guard(method, *query):
            mask = np.array(answer)
        if mask.shape != (self.size,) or (mask.dtype != bool and self.size):
            given = f"shape {mask.shape} and dtype {mask.dtype}" if mask.ndim else repr(answer)
            needed = f"a bool mask of shape ({self.size},), with one entry per arm"
            raise self.fault(method, f"returned {given}, but must return {needed}", *query)
        return mask.astype(bool)

    def floats(self, method: str, answer: Any, *query: Any) -> Floats:
        """Return a copy of `answer`, which must be one number per arm."""
        with self.guard(method, *query):
            values = np.array(answer, float)
        if values.shape != (self.size,) or np.isnan(values).any():
            given = "nan" if values.shape == (self.size,) else f"shape {values.shape}"
            needed = f"one number for each of the {self.size} arms"
            raise self.fault(method, f"returned {given}, but must return {needed}", *query)
        return values

    def argmax(self, weights: Floats) -> Mask:
        """Call `argmax`, and keep the answer for `review`."""
        best = self.mask("argmax", self.ask("argmax", weights), weights)
        self.known.setdefault(best.tobytes(), best)
        self._answers.append((weights, best))
        return best

    def forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return the best known decision under a forcing, after asking `argmax` for one."""
        derived.argmax_forced(self.argmax, weights, include, exclude)
        rows = self.respecting(include, exclude)
        return rows[(rows @ weights).argmax()] if len(rows) else None

    def between(self, include: Mask, exclude: Mask) -> tuple[list[Mask], bool]:
        """List decisions under a forcing by `argmax` alone, and say whether those are all."""

        def forced(weights: Floats, more_in: Mask, more_out: Mask) -> Mask | None:
            forcing = include | more_in, exclude | more_out
            return derived.argmax_forced(self.argmax, weights, *forcing)

        listed = list(islice(derived.decisions(forced, self.size), self.limit + 1))
        return listed, len(listed) <= self.limit

    def is_decision(self, mask: Mask) -> bool:
        """Whether `argmax` returns `mask` when its arms alone are rewarded."""
        if mask.tobytes() not in self.known:
            self.argmax(np.where(mask, 1.0, -1.0))
        return mask.tobytes() in self.known

    def decision(self, method: str, answer: Any, *query: Any) -> Mask:
        """Return `answer`, which must be the mask of a decision."""
        mask = self.mask(method, answer, *query)
        if not self.is_decision(mask):
            problem = "which argmax does not return when those arms weigh 1 and the rest -1"
            raise self.fault(method, f"gave {self.show(mask)}, {problem}", *query)
        return mask

    def rows(self) -> Mask:
        """Return the known decisions as the rows of a matrix."""
        return np.array(list(self.known.values()))

    def respecting(self, include: Mask, exclude: Mask) -> Mask:
        """Return the known decisions that respect a forcing."""
        rows = self.rows()
        return np.asarray(rows[~np.where(rows, exclude, include).any(axis=1)])

    def some(self, count: int) -> Mask:
        """Return up to `count` different known decisions, at random."""
        return self.rng.permutation(self.rows())[:count]

    def optimal(self, method: str, answer: Mask, rival: Mask, *query: Any) -> None:
        """Raise if `rival` beats `answer` by more than rounding."""
        lead = math.fsum([*query[0][rival], *-query[0][answer]])
        if lead > slack(query[0]):
            problem = f"it gave {self.show(answer)}, but {self.show(rival)} is better by {lead:.6g}"
            raise self.fault(method, f"is not optimal: {problem}", *query)

    def review(self) -> None:
        """Compare every answer of `argmax` so far with every known decision."""
        rows = self.rows()
        numbers = rows.astype(float)
        for weights, answer in self._answers:
            totals = numbers @ weights
            if totals.max() > weights[answer].sum() + slack(weights) / 2:
                self.optimal("argmax", answer, rows[totals.argmax()], weights)


def slack(weights: Floats) -> float:
    """Return how far two totals may differ through rounding alone."""
    return _SLACK * float(np.abs(weights).sum())
