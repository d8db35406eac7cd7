"""Repeatable comparisons of learners."""

from cpe.studies.comparison.running import compare

__all__ = ["compare"]
