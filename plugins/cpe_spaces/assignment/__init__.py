"""Each row gets one column."""

from cpe_spaces.assignment.space import Assignment

__all__ = ["Assignment"]
