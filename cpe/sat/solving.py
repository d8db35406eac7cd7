"""One CP-SAT solve, with a whole-number objective and a way to interrupt it."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError, SpaceError, TooLargeError
from cpe.deadlines import OutOfTimeError, check_time, time_left

_OBJECTIVE_RANGE = 2**60
_SIGNAL_SECONDS = 0.05


def new_model() -> Any:
    """Return an empty `CpModel`."""
    from ortools.sat.python import cp_model

    return cp_model.CpModel()


def to_integers(weights: Floats, largest: float) -> Ints:
    """Scale weights by a power of two, and round them to integers of at most `largest`.

    Equal weights stay equal, and each moves by at most `2 * max(abs(weights)) / largest`.

    Args:
        weights: Finite numbers of any sign and scale.
        largest: The greatest magnitude that the solver takes, from 1 to 2**62.

    Examples:
        >>> to_integers(np.array([0.5, -0.25, 0.0]), 16).tolist()
        [8, -4, 0]
    """
    if not 1 <= largest <= 2**62:
        raise InputError(f"largest must be from 1 to 2**62; got {largest!r}")
    weights = np.asarray(weights, float)
    top = float(np.abs(weights).max(initial=0.0))
    if not math.isfinite(top):
        raise InputError(f"weights must be finite; got {weights[~np.isfinite(weights)][0]}")
    shift = int(largest).bit_length() - 1 - math.frexp(top)[1]
    integers: Ints = np.rint(np.ldexp(weights, shift)).astype(np.int64)
    return integers


def solve(
    model: Any,
    time_limit: float | None = None,
    *,
    callback: Any = None,
    add_cuts: Callable[[Any, Sequence[int]], bool] | None = None,
    **parameters: Any,
) -> tuple[str, Any]:
    """Solve a model on one worker, so that ties break the same way in every run.

    Args:
        model: A `CpModel`.
        time_limit: Seconds, or None for no limit. The deadline in force shortens a limit.
        callback: A `CpSolverSolutionCallback`.
        add_cuts: `add_cuts(model, solution)` may add constraints that rule out a solution, and
            says whether it did. The model is then solved again.
        **parameters: Fields of `SatParameters`, such as `linearization_level=2`.

    Returns:
        The status, one of `"OPTIMAL"`, `"FEASIBLE"`, `"INFEASIBLE"` and `"UNKNOWN"`, and
        the `CpSolver`, which holds a solution after the first two.

    Raises:
        SpaceError: CP-SAT finds the model or the parameters invalid.
        cpe.deadlines.OutOfTimeError: The deadline in force cut a solve that had no limit.
    """
    while True:
        status, solver = _solve_once(model, time_limit, callback, parameters)
        solved = status in ("OPTIMAL", "FEASIBLE")
        if not (solved and add_cuts and add_cuts(model, solver.response_proto.solution)):
            return status, solver


def _solve_once(
    model: Any, time_limit: float | None, callback: Any, parameters: dict[str, Any]
) -> tuple[str, Any]:
    if time_limit is None:
        check_time()
    from ortools.sat.python import cp_model

    solver = cp_model.CpSolver()
    # The gap is tested in floats, which cannot tell large integer objectives apart.
    settings = {"num_workers": 1, "catch_sigint_signal": False, "absolute_gap_limit": 0.0}
    if time_limit is not None:
        settings["max_time_in_seconds"] = max(min(float(time_limit), time_left()), 0.0)
    for name, value in (settings | parameters).items():
        setattr(solver.parameters, name, value)
    status = solver.status_name(_interruptibly(solver, model, callback, time_limit is None))
    if status == "MODEL_INVALID":
        raise SpaceError(f"CP-SAT rejects the model: {model.validate() or solver.solution_info()}")
    return status, solver


def maximize(model: Any, chosen: Sequence[Any], weights: Floats, **parameters: Any) -> Mask | None:
    """Return the values of `chosen` in a proven best solution, or None if there is no solution.

    The weights become the model's objective, as integers. For K of them, each moves by at
    most K·2⁻⁵⁹ times the largest magnitude.

    Args:
        model: A `CpModel`.
        chosen: Its Booleans, one for each weight.
        weights: Finite numbers of any sign and scale.
        **parameters: As for `solve`, `time_limit` among them.

    Raises:
        TooLargeError: A limit stopped the solver before it had a proof. If that was the
            deadline in force, it is a `cpe.deadlines.OutOfTimeError`.
    """
    set_objective(model, chosen, weights)
    if (limit := parameters.get("time_limit")) is not None and limit >= time_left():
        parameters["time_limit"] = None
    status, solver = solve(model, **parameters)
    if status == "INFEASIBLE":
        return None
    if status != "OPTIMAL":
        raise TooLargeError(
            f"CP-SAT stopped after {solver.wall_time:.3g} s with no proven best decision; "
            "raise its limit or use a smaller space"
        )
    return np.array([solver.boolean_value(variable) for variable in chosen], bool)


def set_objective(model: Any, chosen: Sequence[Any], weights: Floats) -> None:
    """Make the model maximise the weights of `chosen`, scaled to whole numbers."""
    from ortools.sat.python import cp_model

    integers = to_integers(weights, _OBJECTIVE_RANGE // max(len(chosen), 1))
    integers //= max(int(np.gcd.reduce(integers)), 1)
    model.maximize(cp_model.LinearExpr.weighted_sum(list(chosen), integers.tolist()))


def _interruptibly(solver: Any, model: Any, callback: Any, watch: bool) -> Any:
    """Solve in a second thread, while this one looks out for Ctrl-C and, if `watch`, the time."""
    watch = watch and time_left() < math.inf
    if not watch and threading.current_thread() is not threading.main_thread():
        return solver.solve(model, callback)
    outcome: list[Any] = []
    done = threading.Event()

    def search() -> None:
        try:
            outcome.append(solver.solve(model, callback))
        except BaseException as error:
            outcome.append(error)
        done.set()

    thread = threading.Thread(target=search)
    try:
        thread.start()
        while not done.wait(_SIGNAL_SECONDS):
            if watch and not time_left():
                raise OutOfTimeError("the time ran out during a CP-SAT solve")
    finally:
        # A stop that comes before the search has begun is lost, so it is repeated.
        while thread.is_alive():
            if not done.is_set():
                solver.stop_search()
            thread.join(_SIGNAL_SECONDS)
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    return outcome[0]
