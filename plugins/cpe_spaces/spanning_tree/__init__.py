"""The spanning trees of a graph."""

from cpe_spaces.spanning_tree.space import SpanningTrees

__all__ = ["SpanningTrees"]
