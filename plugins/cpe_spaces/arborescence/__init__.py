"""The trees that lead from a root to every node of a directed graph."""

from cpe_spaces.arborescence.space import Arborescences

__all__ = ["Arborescences"]
