"""One guarded run of a learner under test. Every call to it is checked as it returns."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core import codec
from cpe.core.arrays import Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import as_number
from cpe.core.stats import Stats
from cpe.learners.base import Learner
from cpe.testing.learners.worlds import World
from cpe.testing.probe import CheckError

_MOST_ROUNDS = 5_000
_MOST_PULLS = 1_000_000
_SLACK = 1e-9


class RefusedError(Exception):
    """The learner's `start` turned the problem down, as it may."""


class Run:
    """A started copy of a learner, in a world.

    Attributes:
        learner: That copy.
        rounds: What it has asked for so far, as plain lists.
        pulls: How many pulls that is.
    """

    def __init__(self, template: Learner, world: World) -> None:
        self._template, self.world = template, replace(world)
        self._counts = np.zeros(len(world.means), np.int64)
        self._spent = 0.0
        self.rounds: list[Any] = []
        self.pulls = 0
        self._start()

    def fault(self, method: str, problem: str) -> CheckError:
        """Return the error for a problem with one of the learner's methods."""
        where = f"on {self.world.title}, seed {self.world.problem.seed}"
        return CheckError(
            f"{type(self._template).__name__}.{method} {problem}\n"
            f"  {where}, after {self.pulls:,} pulls in {len(self.rounds):,} rounds"
        )

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the learner. Whatever it raises is a fault."""
        try:
            return getattr(self.learner, method)(*arguments)
        except Exception as error:
            if method == "start" and isinstance(error, InputError):
                raise RefusedError(str(error)) from error
            raise self.fault(method, f"raised {type(error).__name__}: {error}") from error

    def play(
        self,
        after_ask: Callable[[Run], object] | None = None,
        most_rounds: int = _MOST_ROUNDS,
        most_pulls: int = _MOST_PULLS,
    ) -> bool:
        """Ask and tell in turn, and return whether the learner finished within the limits."""
        while len(self.rounds) < most_rounds:
            asked = self._checked(self.call("ask"))
            if after_ask:
                after_ask(self)
            if asked is None:
                return True
            decisions, counts = asked
            if self.pulls + counts.sum(dtype=float) > most_pulls:
                break
            probed = None if decisions is None else decisions.tolist()
            self.rounds.append((probed, counts.tolist()))
            self.pulls += int(counts.sum())
            self._give("tell", self.world.measure(decisions, counts))
        return False

    def finish(self) -> None:
        """Play an easy problem to its end, where the answer must be right."""
        if not self.play():
            raise self.fault(
                "ask", "does not finish an easy problem; it must return None when done"
            )
        problem = self.world.problem
        if problem.goal == "confidence" and not self.learner.certified:
            raise self.fault("ask", "returned None, but did not set self.certified = True")
        if self.wrong():
            gap = self.world.gap(self.best())
            raise self.fault("best", f"is {gap:.3g} from the best total at the end of an easy run")

    def absorb_history(self) -> None:
        """Give the learner values that it did not ask for."""
        self._give("absorb", self.world.history())

    def retarget(self, tolerance: float) -> bool:
        """Offer another tolerance, and return whether the learner takes it."""
        self.world.problem = replace(self.world.problem, tolerance=tolerance)
        taken = bool(self.call("retarget", tolerance))
        if taken and self.learner.problem.tolerance != tolerance:
            raise self.fault("retarget", "returned True, but self.problem has the old tolerance")
        return taken

    def best(self) -> Mask:
        """Return the learner's answer, if it is a decision."""
        answer = self.call("best", self.learner.stats)
        if not self._is_decision(answer):
            raise self.fault("best", f"returned {answer!r}, not the bool mask of a decision")
        return np.array(answer)

    def wrong(self) -> bool:
        """Whether the answer misses the best total by more than the tolerance."""
        return self.world.gap(self.best()) > self.world.problem.tolerance

    def report(self) -> None:
        """Ask for all that a result shows, and hold the promises in it against the truth."""
        seen, problem, means = self.learner.stats, self.world.problem, self.world.means
        notes, concerns = self.call("notes"), self.call("concerns")
        if not (isinstance(notes, list) and all(isinstance(note, str) for note in notes)):
            raise self.fault("notes", f"returned {notes!r}, not a list of sentences")
        if not isinstance(concerns, dict):
            raise self.fault("concerns", f"returned {concerns!r}, not a dict of sentences by code")
        if not self.world.can_answer(seen, self.pulls):
            return
        best = self.best()
        self.call("forecast")
        self.call("value", best, seen)
        if problem.noise is None:
            return
        self.call("in_doubt", best, seen)
        bound, gap = self.call("gap_bound", best, seen), self.world.gap(best)
        if not (as_number(bound) >= gap - _SLACK):
            raise self.fault("gap_bound", f"returned {bound!r}, but the true gap is {gap:.3g}")
        for method, (low, high), truth in [
            ("intervals", self.call("intervals", seen), means),
            ("value_interval", self.call("value_interval", best, seen), means[best].sum()),
        ]:
            if np.any((low > truth + _SLACK) | (high < truth - _SLACK)):
                raise self.fault(method, f"go from {low} to {high}, but the truth is {truth}")

    def reopen(self) -> None:
        """Replace the learner by what a stored study would make of its state."""
        old, state = self.learner, self.call("state")
        if state is None:
            return
        try:
            stored = codec.loads(codec.dumps(state))
        except TypeError as error:
            raise self.fault("state", f"cannot be stored: {error}") from None
        self._start()
        for name in ("stats", "certified", "delta_spent"):
            setattr(self.learner, name, getattr(old, name))
        self.call("restore", stored)

    def _start(self) -> None:
        self.learner = copy.deepcopy(self._template)
        self.call("start", self.world.problem)
        if not all(hasattr(self.learner, name) for name in ("problem", "stats", "certified")):
            raise self.fault("start", "must call super().start(problem) first")

    def _give(self, method: str, batch: Stats) -> None:
        self._counts += batch.counts
        self.call(method, batch)
        if not np.array_equal(self.learner.stats.counts, self._counts):
            raise self.fault(method, f"must add its values to self.stats, as super().{method} does")

    def _is_decision(self, mask: Any) -> bool:
        oracle, mask = self.world.problem.oracle, np.asarray(mask)
        return bool(mask.dtype == bool and mask.shape == (oracle.size,) and oracle.contains(mask))

    def _checked(self, asked: Any) -> tuple[Mask | None, Ints] | None:
        """Return a round's decisions and counts, if it is well formed and within the limits."""
        if asked is None:
            return None
        problem = self.world.problem
        try:
            decisions, counts = self.world.split(asked)
        except TypeError as form:
            raise self.fault("ask", f"returned {asked!r}, not {form}") from None
        if decisions is not None:
            if not all(map(self._is_decision, decisions)):
                raise self.fault("ask", f"wants {decisions!r}, not bool masks of decisions")
            decisions = np.array(decisions, bool).reshape(-1, problem.oracle.size)
            counts = self._whole_numbers(counts, len(decisions))
            self._charge(counts @ problem.prices(decisions))
            return decisions, counts
        counts = self._whole_numbers(counts, problem.oracle.size)
        self._charge(counts @ problem.costs)
        if (lists := problem.cases) and (self._counts + counts > lists.sizes[lists.of_arm]).any():
            raise self.fault("ask", "wants more cases of an arm than its list has")
        return None, counts

    def _whole_numbers(self, given: Any, size: int) -> Ints:
        counts = np.asarray(given)
        if counts.shape != (size,) or counts.dtype.kind not in "biu" or (counts < 0).any():
            raise self.fault("ask", f"returned {given!r}, not {size} whole numbers of at least 0")
        return counts.astype(np.int64)

    def _charge(self, price: Any) -> None:
        self._spent += float(price)
        budget = self.world.problem.budget
        if budget is not None and self._spent > budget * (1 + _SLACK):
            raise self.fault("ask", f"spends {self._spent:,g} of a budget of {budget:,g}")
