"""The learners, one algorithm a file, behind one batched ask/tell interface."""

from typing import Any

from cpe.learners.base import Learner, Problem
from cpe.registry import hookimpl

__all__ = ["Learner", "Problem"]


@hookimpl
def cpe_learners() -> dict[str, Any]:
    """Register the built-in learners."""
    return {}
