"""Plots of results and complexities. They need the `plot` extra; each takes and returns `ax`."""

from cpe.plot.answers import decision
from cpe.plot.certificates import progress
from cpe.plot.comparisons import error_against_budget, pulls_against_delta
from cpe.plot.estimates import means
from cpe.plot.fronts import front
from cpe.plot.hardness import complexities
from cpe.plot.pages import page

__all__ = [
    "complexities",
    "decision",
    "error_against_budget",
    "front",
    "means",
    "page",
    "progress",
    "pulls_against_delta",
]
