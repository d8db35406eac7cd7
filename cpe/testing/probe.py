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
from cpe.spaces.oracle import Oracle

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


class Probe(Oracle):
    """An oracle that derives every query from `argmax`, and so can judge the shortcuts.

    Attributes:
        known: Every decision that `argmax` has returned, by its bytes.
        complete: Whether they are all there are.
        weights: The weights to try.
        method: The method under test, which a fault is blamed on.
        query: The weights and any forcing under test, which a fault shows.
    """

    def __init__(self, space: DecisionSpace, trials: int, limit: int, seed: int | None) -> None:
        super().__init__(space)
        self.limit, self.rng = limit, np.random.default_rng(seed)
        self.nothing = np.zeros(self.size, bool)
        self.known: dict[bytes, Mask] = {}
        self.complete = False
        self.method = "argmax"
        self.query: tuple[Any, ...] = ()
        self.weights = [np.full(self.size, level) for level in (1.0, -1.0, 0.0)]
        for _ in range(trials):
            whole = self.rng.integers(-9, 10, self.size).astype(float)
            real = self.rng.normal(size=self.size)
            self.weights += [whole, np.sign(whole), real, np.abs(real), -np.abs(real)]
            self.weights += [1e-12 * real, 1e12 * real, 1e9 + whole, 1e9 - whole, whole - 1e9]
        self._to_review: list[tuple[Floats, Mask]] = []

    def provides(self, shortcut: str) -> bool:
        return False

    def argmax(self, weights: Floats) -> Mask:
        """Call `argmax`, and keep the answer for `review`."""
        with self.testing("argmax"):
            best = self.mask(self.ask(weights))
        self.known.setdefault(best.tobytes(), best)
        self._to_review.append((weights, best))
        return best

    @contextmanager
    def testing(self, method: str, *query: Any) -> Iterator[None]:
        """Put `method` under test, and report whatever the block raises as its fault."""
        outer, self.method, self.query = (self.method, self.query), method, query
        try:
            yield
        except CheckError:
            raise
        except Exception as error:
            raise self.fault(f"raised {type(error).__name__}: {error}") from error
        finally:
            self.method, self.query = outer

    def ask(self, *query: Any) -> Any:
        """Call the method under test with copies of the weights and any forcing."""
        self.query = query
        return getattr(self.space, self.method)(*(part.copy() for part in query))

    def fault(self, problem: str) -> CheckError:
        """Return the error for a problem with the method under test."""
        lines = [f"{type(self.space).__name__}.{self.method} {problem}"]
        if self.query:
            rest = " (and more, in the error's .weights)" if self.size > _SHOWN else ""
            lines.append(f"  weights: {self.query[0][:_SHOWN].tolist()}{rest}")
        for side, mask in zip(("in", "out"), self.query[1:], strict=False):
            if mask.any():
                lines.append(f"  forced {side}: {self.show(mask)}")
        return CheckError("\n".join(lines), *self.query)

    def show(self, mask: Mask) -> str:
        """Return a set of arms for a message."""
        return name_set(self.arms, mask, _SHOWN)

    def mask(self, answer: Any) -> Mask:
        """Return a copy of `answer`, which must be a bool mask over the arms."""
        mask = np.array(answer)
        if mask.shape != (self.size,) or (mask.dtype != bool and self.size):
            given = f"shape {mask.shape} and dtype {mask.dtype}" if mask.ndim else repr(answer)
            needed = f"a bool mask of shape ({self.size},), with one entry per arm"
            raise self.fault(f"returned {given}, but must return {needed}")
        return mask.astype(bool)

    def floats(self, answer: Any) -> Floats:
        """Return a copy of `answer`, which must be one number per arm."""
        values = np.array(answer, float)
        if values.shape != (self.size,) or np.isnan(values).any():
            given = "nan" if values.shape == (self.size,) else f"shape {values.shape}"
            needed = f"one number for each of the {self.size} arms"
            raise self.fault(f"returned {given}, but must return {needed}")
        return values

    def decision(self, answer: Any) -> Mask:
        """Return `answer`, which must be a decision that respects any forcing under test."""
        mask = self.mask(answer)
        if not self.contains(mask):
            problem = "which argmax does not return when those arms weigh 1 and the rest -1"
            raise self.fault(f"gave {self.show(mask)}, {problem}")
        if (forcing := self.query[1:]) and not derived.respects(mask, *forcing):
            raise self.fault(f"gave {self.show(mask)}, which ignores the forcing")
        return mask

    def contains(self, mask: Mask) -> bool:
        return mask.tobytes() in self.known or super().contains(mask)

    def best_known(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return the best known decision under a forcing, after asking `argmax` for one."""
        self.argmax_forced(weights, include, exclude)
        rows = self.respecting(include, exclude)
        return rows[(rows @ weights).argmax()] if len(rows) else None

    def between(self, first: Mask, second: Mask) -> list[Mask]:
        """List the decisions that agree with two sets where those agree, up to `limit` + 1."""

        def forced(weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
            return self.argmax_forced(
                weights, include | first & second, exclude | ~(first | second)
            )

        return list(islice(derived.decisions(forced, self.size), self.limit + 1))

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

    def require_optimal(self, answer: Mask, rival: Mask) -> None:
        """Raise if `rival` beats `answer` by more than rounding, for the weights under test."""
        weights = self.query[0]
        if (lead := math.fsum([*weights[rival], *-weights[answer]])) > slack(weights):
            problem = f"it gave {self.show(answer)}, but {self.show(rival)} is better by {lead:.6g}"
            raise self.fault(f"is not optimal: {problem}")

    def review(self) -> None:
        """Compare every answer of `argmax` so far with every known decision."""
        rows = self.rows()
        numbers = rows.astype(float)
        for weights, answer in self._to_review:
            totals = numbers @ weights
            if totals.max() > weights[answer].sum() + slack(weights) / 2:
                with self.testing("argmax", weights):
                    self.require_optimal(answer, rows[totals.argmax()])


def slack(weights: Floats) -> float:
    """Return how far two totals may differ through rounding alone."""
    return _SLACK * float(np.abs(weights).sum())
