"""`check_space`, which runs every check that applies to a space."""

from __future__ import annotations

from cpe.core.arguments import checked_count
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.testing import queries, structure
from cpe.testing.probe import Probe

_SHORTCUTS = {
    "decisions": structure.decisions,
    "argmax_forced": queries.argmax_forced,
    "good_decision": queries.good_decision,
    "flip_costs": queries.flip_costs,
    "value_bounds": queries.value_bounds,
    "simplicities": queries.simplicities,
    "formulate": queries.formulate,
    "contains": structure.contains,
    "varying": structure.varying,
    "may_vary": structure.may_vary,
    "split": structure.split,
    "width": structure.width,
    "width_bounds": structure.width_bounds,
    "code_length": structure.code_length,
    "describe": structure.describe,
}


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
    probe = Probe(Oracle(space).space, trials, limit, seed)
    queries.argmax(probe)
    for shortcut, check in _SHORTCUTS.items():
        if space.provides(shortcut):
            check(probe)
    queries.recipe(probe)
    probe.review()
