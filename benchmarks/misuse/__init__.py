"""People rarely measure as a proof assumes. Each row is one ordinary way to get it wrong, with
every other setting at its default. A run is wrong if it ends as certified, or as approximate, on an
answer that misses the best by more than the tolerance. The promise is at most δ = 0.05 of the runs,
and each rate has its exact 95% interval.
"""

from benchmarks.misuse.page import TITLE, sections

__all__ = ["TITLE", "sections"]
