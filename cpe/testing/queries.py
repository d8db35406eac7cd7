"""Checks of the methods that take weights."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cpe import sat
from cpe.core.arrays import Floats, Mask
from cpe.spaces import derived
from cpe.spaces.oracle import Oracle
from cpe.spaces.registry import make_space
from cpe.testing.probe import Probe, slack

_FEW_ARMS = 12  # of more, only some are checked, unless the space is listed
_EFFORT = 2.0  # CP-SAT's deterministic time for one solve


def argmax(probe: Probe) -> None:
    """Answers are masks, repeat, and never lose to another answer."""
    answers = [probe.argmax(weights) for weights in probe.weights]
    probe.review()
    probe.complete = probe.between(probe.nothing, probe.nothing)[1]
    probe.review()
    for weights, first in zip(probe.weights, answers, strict=True):
        if ((second := probe.argmax(weights)) != first).any():
            both = f"{probe.show(first)} and then {probe.show(second)}"
            advice = "break ties the same way each time, so that a seed repeats a run"
            raise probe.fault("argmax", f"gave {both}; {advice}", weights)


def argmax_forced(probe: Probe) -> None:
    """The answer is the best decision that respects the forcing, or None if there is none."""
    for query in _forcings(probe):
        answer, rival = probe.ask("argmax_forced", *query), probe.forced(*query)
        if answer is None:
            if rival is not None:
                problem = f"returned None, but {probe.show(rival)} respects the forcing"
                raise probe.fault("argmax_forced", problem, *query)
            continue
        best = probe.decision("argmax_forced", answer, *query)
        if not derived.respects(best, *query[1:]):
            problem = f"gave {probe.show(best)}, which ignores the forcing"
            raise probe.fault("argmax_forced", problem, *query)
        if rival is not None:
            probe.optimal("argmax_forced", best, rival, *query)


def good_decision(probe: Probe) -> None:
    """The answer is a decision that respects the forcing, or None if some arm is forced."""
    for query in _forcings(probe):
        if (answer := probe.ask("good_decision", *query)) is None:
            if not (query[1] | query[2]).any():
                raise probe.fault("good_decision", "returned None, but no arm is forced", *query)
        elif not derived.respects(probe.decision("good_decision", answer, *query), *query[1:]):
            problem = f"gave {probe.show(answer)}, which ignores the forcing"
            raise probe.fault("good_decision", problem, *query)


def flip_costs(probe: Probe) -> None:
    """Each cost is the distance between the best totals with and without the arm."""
    for query in _forcings(probe):
        costs = probe.floats("flip_costs", probe.ask("flip_costs", *query), *query)
        for arm, inside, outside in _best_totals(probe, *query):
            right = abs(inside - outside) if min(inside, outside) > -math.inf else math.inf
            if not math.isclose(costs[arm], right, abs_tol=4 * slack(query[0])):
                problem = f"gave {costs[arm]} for arm {probe.space.arms[arm]!r}"
                raise probe.fault("flip_costs", f"{problem}, but argmax shows {right}", *query)


def value_bounds(probe: Probe) -> None:
    """No decision is worth more than a bound that covers it."""
    for query in _forcings(probe):
        with probe.guard("value_bounds", *query):
            inside, outside = probe.ask("value_bounds", *query)
        bounds = [probe.floats("value_bounds", side, *query) for side in (inside, outside)]
        for arm, *totals in _best_totals(probe, *query):
            for word, side, total in zip(("with", "without"), bounds, totals, strict=True):
                if total > side[arm] + slack(query[0]):
                    label = probe.space.arms[arm]
                    problem = f"bounds the total {word} arm {label!r} by {side[arm]}"
                    raise probe.fault("value_bounds", f"{problem}, but {total} is reached", *query)


def simplicities(probe: Probe) -> None:
    """Each is the smallest change of every weight that moves the arm."""
    for weights in probe.weights:
        if (answer := probe.ask("simplicities", weights)) is None:
            continue
        claimed = probe.floats("simplicities", answer, weights)
        for arm, low, high in _simplicity_ranges(probe, weights):
            if not low - 4 * slack(weights) <= claimed[arm] <= high + 4 * slack(weights):
                right = low if low == high else f"between {low} and {high}"
                problem = f"gave {claimed[arm]} for arm {probe.space.arms[arm]!r}"
                raise probe.fault("simplicities", f"{problem}, but it is {right}", weights)


def formulate(probe: Probe) -> None:
    """The model's solutions are decisions, and decisions are its solutions."""
    for decision in probe.some(8):
        if _solve(probe, np.zeros(probe.size), decision)[0] == "INFEASIBLE":
            raise probe.fault("formulate", f"rules out the decision {probe.show(decision)}")
    for weights in probe.weights:
        if np.abs(weights).sum() < 1e6 and (weights == weights.round()).all():
            status, solution = _solve(probe, weights)
            if solution is not None:
                probe.decision("formulate", solution, weights)
                if status == "OPTIMAL":
                    probe.optimal("formulate", solution, probe.argmax(weights), weights)


def recipe(probe: Probe) -> None:
    """The recipe, if there is one, rebuilds the same space."""
    with probe.guard("recipe"):
        if (made := probe.space.recipe()) is None:
            return
        rebuilt = Oracle(make_space(made[0], **made[1]))
        if rebuilt.arms != probe.space.arms:
            raise probe.fault("recipe", "builds a space with other arms, or in another order")
        for weights in probe.weights[:6]:
            answer = probe.decision("recipe", rebuilt.argmax(weights), weights)
            probe.optimal("recipe", answer, probe.argmax(weights), weights)


def _forcings(probe: Probe) -> Iterator[tuple[Floats, Mask, Mask]]:
    """Pair the weights with no forcing, one that a decision respects, and one at random."""
    for weights in probe.weights:
        yield weights, probe.nothing, probe.nothing
        share = probe.rng.uniform()
        forced, sides = probe.rng.random(probe.size) < share, probe.some(1)[0]
        yield weights, forced & sides, forced & ~sides
        forced, sides = probe.rng.random((2, probe.size)) < [[3 / (probe.size + 3)], [0.5]]
        yield weights, forced & sides, forced & ~sides


def _arms(probe: Probe, best: Mask | None) -> list[int]:
    """Choose the arms to check: all if that is cheap, else a few on each side of `best`."""
    arms = probe.rng.permutation(probe.size)
    if not probe.complete and probe.size > _FEW_ARMS:
        held = arms[:0] if best is None else arms[best[arms]]
        arms = np.union1d(arms[:2], held[:2])
    return [int(arm) for arm in arms]


def _best_totals(
    probe: Probe, weights: Floats, include: Mask, exclude: Mask
) -> Iterator[tuple[int, float, float]]:
    """Yield arms, each with the best total with it and without it."""
    best = probe.forced(weights, include, exclude)
    arms = _arms(probe, best)
    if best is not None and not probe.complete:
        for arm in arms:
            forcing = derived.flip(best, arm, include, exclude)
            derived.argmax_forced(probe.argmax, weights, *forcing)
            # Forcing by a penalty rounds; the checked shortcut may find a slightly better rival.
            if probe.space.provides("argmax_forced") and not (include | exclude)[arm]:
                rival = probe.ask("argmax_forced", weights, *forcing)
                if rival is not None:
                    probe.decision("argmax_forced", rival, weights, *forcing)
    rows = probe.respecting(include, exclude)
    totals = rows @ weights
    for arm in arms:
        inside, outside = totals[rows[:, arm]], totals[~rows[:, arm]]
        yield arm, float(inside.max(initial=-np.inf)), float(outside.max(initial=-np.inf))


def _simplicity_ranges(probe: Probe, weights: Floats) -> Iterator[tuple[int, float, float]]:
    """Yield arms, each with bounds on its simplicity, which meet if the space is listed."""
    best = probe.argmax(weights)
    if probe.complete:
        rows = probe.rows()
        totals, ones = rows @ weights, rows.astype(float)
        distances = ones @ (1 - ones).T + (1 - ones) @ ones.T
        slopes = ((totals - totals[:, None]) / np.maximum(distances, 1)).max(axis=1)
        for arm in range(probe.size):
            exact = float(slopes[rows[:, arm] != best[arm]].min(initial=np.inf))
            yield arm, exact, exact
        return
    for arm in _arms(probe, best):
        flipped = derived.flip(best, arm, probe.nothing, probe.nothing)
        rival = derived.argmax_forced(probe.argmax, weights, *flipped)
        if rival is None:
            yield arm, math.inf, math.inf
            continue
        # The least loss per differing arm, and the most that any decision gains on that rival.
        low = _slope(weights, best, rival)
        while True:
            tilted = weights - low * np.where(best, 1, -1)
            other = derived.argmax_forced(probe.argmax, tilted, *flipped)
            if other is None or _slope(weights, best, other) >= low:
                break
            low, rival = _slope(weights, best, other), other
        high = low
        while True:
            other = probe.argmax(weights + high * np.where(rival, 1, -1))
            if _slope(weights, other, rival) <= high:
                break
            high = _slope(weights, other, rival)
        yield arm, low, high


def _slope(weights: Floats, first: Mask, second: Mask) -> float:
    return derived.lead(weights, first, second) / max(1, int((first ^ second).sum()))


def _solve(probe: Probe, weights: Floats, fixed: Mask | None = None) -> tuple[str, Mask | None]:
    """Maximise whole weights over the space's model, with limited effort."""
    model = sat.new_model()
    with probe.guard("formulate"):
        chosen = Oracle(probe.space).formulate(model)
        if fixed is not None:
            sides = zip(chosen, fixed, strict=True)
            model.add_bool_and([one if held else ~one for one, held in sides])
        model.maximize(sum(int(weight) * one for weight, one in zip(weights, chosen, strict=True)))
        status, solver = sat.solve(model, linearization_level=2, max_deterministic_time=_EFFORT)
    solved = status in ("OPTIMAL", "FEASIBLE")
    return status, np.array([solver.boolean_value(one) for one in chosen], bool) if solved else None
