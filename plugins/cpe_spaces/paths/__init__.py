"""Simple paths between two nodes. docs/explanation/space-methods.md gives the methods."""

from cpe_spaces.paths.space import Paths

__all__ = ["Paths"]
