"""The queries of a space, answered from the CP-SAT model that its `formulate` writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from cpe import sat
from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.sat.relaxation import Relaxation
from cpe.sat.solving import set_objective
from cpe.spaces import derived

_FIRST_BATCH = 64
_FIRST_CORE = 24
_CORE_GROWTH = 4
# Probing and the search for symmetry seldom repay their time on one of many short queries.
_PARAMETERS: dict[str, Any] = {
    "linearization_level": 2,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
}
_NO_PRESOLVE = _PARAMETERS | {"cp_model_presolve": False}
# The heuristic's core of arms, and its two searches. Deterministic time repeats in every run.
_SEARCH_CORE = 40
_IN_CORE = _PARAMETERS | {"max_deterministic_time": 0.003}
_IN_ALL = _NO_PRESOLVE | {
    "max_deterministic_time": 0.01,
    "cut_level": 0,
    "add_lp_constraints_lazily": False,
}


class Formulation:
    """Keeps a space's model between queries. Threads may share it, and it pickles.

    Args:
        space: Anything with `arms` and `formulate`.
        add_cuts: For constraints that `formulate` leaves out, as in `cpe.sat.solve`. The model is
            then a relaxation, and `decisions` does not apply.
    """

    def __init__(
        self, space: Any, add_cuts: Callable[[Any, Sequence[int]], bool] | None = None
    ) -> None:
        self._space, self._add_cuts = space, add_cuts
        self._idle: list[tuple[Any, list[Any]]] = []

    @classmethod
    def of(cls, space: Any) -> Formulation:
        """Return the one that belongs to `space`, and not to a space that it was copied from."""
        kept: Formulation | None = vars(space).get("_cpe_formulation")
        if kept is None or kept._space is not space:
            kept = vars(space)["_cpe_formulation"] = cls(space)
        return kept

    def __getstate__(self) -> dict[str, Any]:
        return {"_space": self._space, "_add_cuts": self._add_cuts, "_idle": []}

    @cached_property
    def relaxation(self) -> Relaxation | None:
        """The linear relaxation, if every constraint is linear."""
        return Relaxation.of(self.model()[0])

    def model(self) -> tuple[Any, list[Any]]:
        """Return a new model, and its Boolean for each arm. Arm i is variable i."""
        model, arms = sat.new_model(), self._space.arms
        chosen = [model.new_bool_var("") for _ in arms]
        sat.add_constraints(self._space.formulate, model, dict(zip(arms, chosen, strict=True)))
        if model.has_objective():
            raise InputError("the constraints set an objective; drop it, as the weights give one")
        return model, chosen

    def has_solution(self) -> bool:
        """Whether there is any decision."""
        return sat.solve(self.model()[0], add_cuts=self._add_cuts)[0] != "INFEASIBLE"

    def best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best decision under a forcing, or None."""
        free = ~(include | exclude)
        if np.count_nonzero(free) <= 2 * _FIRST_CORE or self.relaxation is None:
            return self._solve(weights, include, exclude)
        weights = weights * free
        bounds = self.relaxation.bounds(weights, include, exclude)
        return self.best_within(bounds, weights, include, exclude)

    def best_within(
        self,
        bounds: tuple[Floats, Floats],
        weights: Floats,
        include: Mask,
        exclude: Mask,
        known: Mask | None = None,
    ) -> Mask | None:
        """As `best`, but fix the arms whose other side `bounds` show to be too poor.

        The first solve leaves only a small core of arms free. Its answer is best of all if it
        reaches the bound of every side that was closed. Otherwise the core grows.

        Args:
            bounds: Upper bounds on the best total with each arm and without it, with room for
                the rounding of a total.
            weights: What to maximise.
            include: The arms that are forced in.
            exclude: The arms that are forced out.
            known: A decision that respects the forcing, if there is one at hand.
        """
        free, favoured, closed = ~(include | exclude), bounds[0] > bounds[1], np.minimum(*bounds)
        ranked, core = np.sort(closed[free])[::-1], _FIRST_CORE
        while True:
            level = ranked[core] if core < len(ranked) else -np.inf
            fixed = free & (closed < max(level, _total(weights, known)))
            found = self._solve(weights, include | (fixed & favoured), exclude | (fixed > favoured))
            if found is not None and (known is None or derived.lead(weights, found, known) > 0):
                known = found
            if _total(weights, known) >= closed[fixed].max(initial=-np.inf):
                return known
            core = _CORE_GROWTH * int(np.count_nonzero(free > fixed))

    def good(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return the first decision of three tries: in a core of arms, briefly in all, in full.

        With no forcing it is a best one, since that query picks the answer under a fixed budget.
        """
        free = ~(include | exclude)
        if self.relaxation is None or not _SEARCH_CORE < np.count_nonzero(free) < len(free):
            return self.best(weights, include, exclude)
        inside, outside = self.relaxation.bounds(weights, include, exclude)
        closed, favoured = np.minimum(inside, outside), inside > outside
        fixed = free & (closed < np.sort(closed[free])[-_SEARCH_CORE])
        core = include | (fixed & favoured), exclude | (fixed > favoured)
        found = self._search(weights, *core, _IN_CORE)
        if found is None:
            found = self._search(weights, include, exclude, _IN_ALL)
        return self._solve(weights, include, exclude) if found is None else found

    def varying(self) -> Mask:
        """Return the arms on which decisions differ, with no solve that must prove an optimum.

        Each solve must put some arm on a side where it has not been seen, and is hinted to do so
        for all such arms. Once none can, the rest are fixed.
        """
        model, chosen = self.model()
        model.add_bool_or([])
        wanted = model.proto.constraints[len(model.proto.constraints) - 1].bool_or.literals
        arms, seen = np.arange(len(chosen)), np.zeros((2, len(chosen)), bool)
        while (doubtful := ~seen.all(axis=0)).any():
            wanted.clear()
            wanted.extend(np.array([~arms, arms])[~seen].tolist())
            model.clear_hints()
            model.proto.solution_hint.vars.extend(arms[doubtful].tolist())
            model.proto.solution_hint.values.extend((1 - seen[1, doubtful]).tolist())
            status, solver = sat.solve(model, add_cuts=self._add_cuts, **_NO_PRESOLVE)
            if status == "INFEASIBLE":
                break
            held = np.array([solver.boolean_value(arm) for arm in chosen])
            seen |= np.array([~held, held])
        return np.asarray(seen.all(axis=0))

    def decisions(self) -> Iterator[Mask]:
        """Yield every decision once, from ever larger batches of the solver's solutions."""
        model, chosen = self.model()
        batch = _FIRST_BATCH
        while found := _some_solutions(model, chosen, batch):
            for values in found:
                yield np.array(values, bool)
                model.add_bool_or([~x if on else x for x, on in zip(chosen, values, strict=True)])
            batch = max(_FIRST_BATCH, 4 * len(found))

    def _solve(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        free = np.flatnonzero(~(include | exclude))
        with self._forced_model(include, exclude) as (model, chosen):
            variables = [chosen[arm] for arm in free]
            sides = sat.maximize(
                model, variables, weights[free], add_cuts=self._add_cuts, **_PARAMETERS
            )
        if sides is None:
            return None
        best = include.copy()
        best[free] = sides
        return best

    def _search(
        self, weights: Floats, include: Mask, exclude: Mask, effort: dict[str, Any]
    ) -> Mask | None:
        """Return the best solution that CP-SAT finds with a small, repeatable effort."""
        with self._forced_model(include, exclude) as (model, chosen):
            set_objective(model, chosen, weights * ~(include | exclude))
            status, solver = sat.solve(model, add_cuts=self._add_cuts, **effort)
        solved = status in ("OPTIMAL", "FEASIBLE")
        return np.array([solver.boolean_value(arm) for arm in chosen]) if solved else None

    @contextmanager
    def _forced_model(self, include: Mask, exclude: Mask) -> Iterator[tuple[Any, list[Any]]]:
        """Lend a model, so that no two threads share one.

        It is not lent again after an error or a cut, so no query affects how another breaks a tie.
        """
        try:
            model, chosen = self._idle.pop()
        except IndexError:
            model, chosen = self.model()
            model.add_bool_and([])
        # The last constraint holds the forcing. The negation of variable i is ~i.
        size = len(model.proto.constraints)
        forced = model.proto.constraints[size - 1].bool_and.literals
        forced.clear()
        forced.extend(np.concatenate([include.nonzero()[0], ~exclude.nonzero()[0]]).tolist())
        yield model, chosen
        if len(model.proto.constraints) == size:
            self._idle.append((model, chosen))


def _total(weights: Floats, decision: Mask | None) -> float:
    return -np.inf if decision is None else float(weights[decision].sum())


def _some_solutions(model: Any, chosen: list[Any], limit: int) -> list[tuple[bool, ...]]:
    """Return the distinct values of `chosen` among the first `limit` solutions."""
    from ortools.sat.python import cp_model

    found: list[tuple[bool, ...]] = []

    class Collector(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self) -> None:
            found.append(tuple(map(self.boolean_value, chosen)))
            if len(found) >= limit:
                self.stop_search()

    sat.solve(model, callback=Collector(), enumerate_all_solutions=True)
    return list(dict.fromkeys(found))
