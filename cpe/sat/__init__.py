"""CP-SAT for spaces and analyses: exact objectives, repeatable answers, deadlines and Ctrl-C.

OR-Tools is imported on first use.

Examples:
    >>> model = new_model()
    >>> chosen = [model.new_bool_var(name) for name in "abc"]
    >>> _ = model.add_exactly_one(chosen)
    >>> maximize(model, chosen, [1, 1.00001, 1.000005]).tolist()
    [False, True, False]
"""

from cpe.sat.inequalities import add_at_most, whole_inequality
from cpe.sat.mistakes import add_constraints
from cpe.sat.solving import maximize, new_model, solve, to_integers

__all__ = [
    "add_at_most",
    "add_constraints",
    "maximize",
    "new_model",
    "solve",
    "to_integers",
    "whole_inequality",
]
