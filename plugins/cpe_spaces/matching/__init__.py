"""The matchings of any graph."""

from cpe_spaces.matching.space import Matching

__all__ = ["Matching"]
