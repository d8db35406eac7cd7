"""`check_space`, and a check for each method of a space."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice, pairwise
from numbers import Integral

import numpy as np

from cpe.analysis.complexities.listing import Listing
from cpe.analysis.complexities.ratios import steepest_rival
from cpe.analysis.exchange.covers import Covers
from cpe.core.arguments import checked_count, checked_seed
from cpe.core.arrays import Floats, Mask
from cpe.deadlines import Deadline
from cpe.sat import new_model, solve
from cpe.spaces import derived
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.spaces.registry import make_space
from cpe.testing.probe import Probe, slack

_FEW_ARMS = 12  # of more, only some are checked, unless the space is listed
_PAIRS = 12  # about how many decisions, or pairs of them, a check tries
_EFFORT = 2.0  # CP-SAT's deterministic time for one solve
_SECONDS = 0.5  # the time limit for `width_bounds`


def check_space(space: DecisionSpace, *, trials: int = 2, limit: int = 200, seed: int = 0) -> None:
    """Test `argmax` and every shortcut that `space` provides, and raise at the first fault.

    The decisions are whatever `argmax` returns. No answer may lose to a decision that the
    space gave at another time, and every shortcut must agree with `argmax`. The weights have
    both signs, ties, and scales from 1e-12 to 1e12. Passing is evidence, not proof: no check
    can know which sets you meant to allow.

    Args:
        space: The space, of any size.
        trials: How many weights of each kind to try.
        limit: How many decisions to list. A space with more is compared with a sample.
        seed: The seed of the weights.

    Raises:
        CheckError: What is wrong, with the weights that show it.

    Examples:
        >>> import numpy as np
        >>> class Largest(DecisionSpace):
        ...     def argmax(self, weights):
        ...         return np.arange(len(weights)) == weights.argmax()
        >>> check_space(Largest(["a", "b", "c"]))
    """
    trials, limit = checked_count("trials", trials, 1), checked_count("limit", limit, 1)
    probe = Probe(space, trials, limit, checked_seed(seed))
    for method, check in _CHECKS.items():
        if method in ("argmax", "recipe") or space.provides(method):
            with probe.testing(method):
                check(probe)
    probe.review()


def _argmax(probe: Probe) -> None:
    """Answers are masks, repeat, and never lose to another answer."""
    answers = [probe.argmax(weights) for weights in probe.weights]
    probe.review()
    probe.complete = len(probe.between(probe.nothing, ~probe.nothing)) <= probe.limit
    probe.review()
    for weights, first in zip(probe.weights, answers, strict=True):
        if ((second := probe.mask(probe.ask(weights))) != first).any():
            raise probe.fault(
                f"gave {probe.show(first)} and then {probe.show(second)}; "
                "break ties the same way each time, so that a seed repeats a run"
            )


def _decisions(probe: Probe) -> None:
    """Every decision comes once, and nothing else comes."""
    seen: set[bytes] = set()
    for mask in map(probe.decision, islice(probe.ask(), probe.limit + 1)):
        if mask.tobytes() in seen:
            raise probe.fault(f"yields {probe.show(mask)} twice")
        seen.add(mask.tobytes())
    for key, mask in probe.known.items():
        if len(seen) <= probe.limit and key not in seen:
            raise probe.fault(f"leaves out {probe.show(mask)}, which argmax returns")


def _argmax_forced(probe: Probe) -> None:
    """The answer is the best decision that respects the forcing, or None if there is none."""
    for query in _forcings(probe):
        answer, rival = probe.ask(*query), probe.best_known(*query)
        best = None if answer is None else probe.decision(answer)
        if rival is not None:
            if best is None:
                raise probe.fault(f"returned None, but {probe.show(rival)} respects the forcing")
            probe.require_optimal(best, rival)


def _good_decision(probe: Probe) -> None:
    """The answer is a decision that respects the forcing, or None if some arm is forced."""
    for weights, include, exclude in _forcings(probe):
        if (answer := probe.ask(weights, include, exclude)) is not None:
            probe.decision(answer)
        elif not (include | exclude).any():
            raise probe.fault("returned None, but no arm is forced")


def _flip_costs(probe: Probe) -> None:
    """Each cost is the distance between the best totals with and without the arm."""
    for query in _forcings(probe):
        costs = probe.floats(probe.ask(*query))
        for arm, inside, outside in _best_totals(probe, *query):
            right = abs(inside - outside) if min(inside, outside) > -math.inf else math.inf
            if not math.isclose(costs[arm], right, abs_tol=4 * slack(query[0])):
                label = probe.arms[arm]
                raise probe.fault(f"gave {costs[arm]} for arm {label!r}, but argmax shows {right}")


def _value_bounds(probe: Probe) -> None:
    """No decision is worth more than a bound that covers it."""
    for query in _forcings(probe):
        inside, outside = probe.ask(*query)
        bounds = {"with": probe.floats(inside), "without": probe.floats(outside)}
        for arm, *totals in _best_totals(probe, *query):
            for (word, side), total in zip(bounds.items(), totals, strict=True):
                if total > side[arm] + slack(query[0]):
                    problem = f"bounds the total {word} arm {probe.arms[arm]!r} by {side[arm]}"
                    raise probe.fault(f"{problem}, but {total} is reached")


def _simplicities(probe: Probe) -> None:
    """Each is the smallest change of every weight that moves the arm."""
    for weights in probe.weights:
        if (answer := probe.ask(weights)) is None:
            continue
        claimed = probe.floats(answer)
        for arm, low, high in _simplicity_ranges(probe, weights):
            if not low - 4 * slack(weights) <= claimed[arm] <= high + 4 * slack(weights):
                label, right = probe.arms[arm], _span(low, high)
                raise probe.fault(f"gave {claimed[arm]} for arm {label!r}, but it is {right}")


def _formulate(probe: Probe) -> None:
    """The model's solutions are decisions, and decisions are its solutions."""
    for decision in probe.some(8):
        if _solve(probe, np.zeros(probe.size), decision)[0] == "INFEASIBLE":
            raise probe.fault(f"rules out the decision {probe.show(decision)}")
    for weights in probe.weights:
        if np.abs(weights).sum() < 1e6 and (weights == weights.round()).all():
            probe.query = (weights,)
            status, solution = _solve(probe, weights)
            if solution is not None:
                probe.decision(solution)
                if status == "OPTIMAL":
                    probe.require_optimal(solution, probe.argmax(weights))


def _contains(probe: Probe) -> None:
    """It accepts the decisions, and none of the other sets near them."""
    masks = [probe.nothing, ~probe.nothing]
    for first, second in pairwise([*probe.some(2 * _PAIRS), probe.nothing]):
        nudge = probe.rng.random(probe.size) < 1.5 / max(probe.size, 1)
        masks += [first, first ^ nudge, first | second, first & second]
        masks.append(probe.rng.permutation(first))
    for mask in masks:
        if (answer := bool(probe.space.contains(mask.copy()))) != probe.contains(mask):
            probe.query = (np.where(mask, 1.0, -1.0),)
            raise probe.fault(
                f"says {answer} for {probe.show(mask)}, but argmax shows the opposite"
            )


def _varying(probe: Probe) -> None:
    """It marks every arm on which decisions differ. Only `may_vary` may mark others too."""
    answer, right = probe.mask(probe.ask()), probe.varying()
    if (missed := right & ~answer).any():
        raise probe.fault(f"leaves out {probe.show(missed)}, on which decisions differ")
    if probe.method == "varying" and (extra := answer & ~right).any():
        raise probe.fault(f"marks {probe.show(extra)}, on which all decisions agree")


def _split(probe: Probe) -> None:
    """The part can be swapped, and is the whole difference only if no smaller part can."""
    for first, second in pairwise(probe.some(_PAIRS)):
        if (answer := probe.space.split(first.copy(), second.copy())) is None:
            continue
        part, whole = probe.mask(answer), first ^ second
        said = f"of {probe.show(first)} and {probe.show(second)} gave {probe.show(part)}"
        if not part.any() or (part & ~whole).any():
            raise probe.fault(f"{said}, not a non-empty part of their difference")
        if not (probe.contains(first ^ part) and probe.contains(second ^ part)):
            raise probe.fault(f"{said}, but swapping that does not leave two decisions")
        if (part == whole).all():
            for other in probe.between(first, second):
                smaller = first ^ other
                if 0 < smaller.sum() < whole.sum() and probe.contains(second ^ smaller):
                    raise probe.fault(f"{said}, but {probe.show(smaller)} is enough")


def _width(probe: Probe) -> None:
    """It is the width of Definition 2."""
    if (answer := probe.ask()) is not None:
        _require_width(probe, answer, answer, answer)


def _width_bounds(probe: Probe) -> None:
    """The width of Definition 2 lies between the bounds."""
    if (answer := probe.space.width_bounds(_SECONDS)) is not None:
        low, high = answer
        _require_width(probe, answer, low, high)


def _code_length(probe: Probe) -> None:
    """exp(-length) sums to at most 1 over the decisions."""
    total = sum(np.exp(-probe.space.code_length(decision)) for decision in probe.rows())
    if not total <= 1 + 1e-9:
        raise probe.fault(f"makes exp(-length) sum to {total:.3g}, which is over 1")


def _describe(probe: Probe) -> None:
    """Every decision gets a text."""
    for decision in probe.some(_PAIRS):
        text: object = probe.space.describe(probe.arms.labels(decision))
        if not isinstance(text, str):
            raise probe.fault(f"gave {text!r} for {probe.show(decision)}, not a str")


def _recipe(probe: Probe) -> None:
    """The recipe, if there is one, rebuilds the same space."""
    if (made := probe.ask()) is None:
        return
    rebuilt = Oracle(make_space(made[0], **made[1]))
    if rebuilt.arms != probe.arms:
        raise probe.fault("builds a space with other arms, or in another order")
    for weights in probe.weights[:6]:
        probe.query = (weights,)
        probe.require_optimal(probe.decision(rebuilt.argmax(weights)), probe.argmax(weights))


_CHECKS = {
    "argmax": _argmax,
    "decisions": _decisions,
    "argmax_forced": _argmax_forced,
    "good_decision": _good_decision,
    "flip_costs": _flip_costs,
    "value_bounds": _value_bounds,
    "simplicities": _simplicities,
    "formulate": _formulate,
    "contains": _contains,
    "varying": _varying,
    "may_vary": _varying,
    "split": _split,
    "width": _width,
    "width_bounds": _width_bounds,
    "code_length": _code_length,
    "describe": _describe,
    "recipe": _recipe,
}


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
    best = probe.best_known(weights, include, exclude)
    arms = _arms(probe, best)
    if best is not None and not probe.complete:
        for arm in arms:
            forcing = derived.flip(best, arm, include, exclude)
            probe.argmax_forced(weights, *forcing)
            # Forcing by a penalty rounds; the checked shortcut may find a slightly better rival.
            if probe.space.provides("argmax_forced") and not (include | exclude)[arm]:
                with probe.testing("argmax_forced"):
                    if (rival := probe.ask(weights, *forcing)) is not None:
                        probe.decision(rival)
    rows = probe.respecting(include, exclude)
    totals = rows @ weights
    for arm in arms:
        inside, outside = totals[rows[:, arm]], totals[~rows[:, arm]]
        yield arm, float(inside.max(initial=-np.inf)), float(outside.max(initial=-np.inf))


def _simplicity_ranges(probe: Probe, weights: Floats) -> Iterator[tuple[int, float, float]]:
    """Yield arms, each with bounds on its simplicity, which meet if the space is listed."""
    if probe.complete:
        exact = Listing(probe.rows()).bracket(weights, Deadline(None)).lower.tolist()
        yield from zip(range(probe.size), exact, exact, strict=True)
        return
    best = probe.argmax(weights)
    for arm in _arms(probe, best):
        # The least loss per differing arm, and the most that any decision gains on that rival.
        flipping = derived.flip(best, arm, probe.nothing, probe.nothing)
        nearest = steepest_rival(probe, weights, best, *flipping)
        if nearest and (back := steepest_rival(probe, weights, nearest.mask, start=best)):
            yield arm, abs(nearest.simplicity), back.simplicity
        else:
            yield arm, math.inf, math.inf


def _solve(probe: Probe, weights: Floats, fixed: Mask | None = None) -> tuple[str, Mask | None]:
    """Maximise whole weights over the space's model, with limited effort."""
    model = new_model()
    chosen = probe.formulate(model)
    if fixed is not None:
        model.add_bool_and([one if held else ~one for one, held in zip(chosen, fixed, strict=True)])
    model.maximize(sum(int(weight) * one for weight, one in zip(weights, chosen, strict=True)))
    status, solver = solve(model, linearization_level=2, max_deterministic_time=_EFFORT)
    solved = status in ("OPTIMAL", "FEASIBLE")
    return status, np.array([solver.boolean_value(one) for one in chosen], bool) if solved else None


def _require_width(probe: Probe, answer: object, low: int, high: int) -> None:
    """Raise unless the width may be from `low` to `high`.

    The decisions between two others hold every swap of each of their pairs, so a space that is
    not listed is at least as wide as such a family.
    """
    if not (isinstance(low, Integral) and isinstance(high, Integral)) or low > high:
        raise probe.fault(f"gave {answer!r}, but needs whole numbers, the lower one first")
    rows, least, most = probe.rows(), 0, probe.size
    if probe.complete:
        least = most = _listed_width(rows)
    else:
        for first in probe.some(_PAIRS // 2):
            neighbour = rows[np.argsort((rows ^ first).sum(axis=1))[1]]
            if len(family := probe.between(first, neighbour)) <= probe.limit:
                least = max(least, _listed_width(np.array(family)))
    if high < least or low > most:
        raise probe.fault(f"gave {answer!r}, but by Definition 2 the width is {_span(least, most)}")


def _listed_width(rows: Mask) -> int:
    return max(map(Covers(rows).width_from, range(len(rows))))


def _span(low: float, high: float) -> str:
    return str(low) if low == high else f"between {low} and {high}"
