"""Simple paths between two nodes. docs/reference/paths.md gives the methods and their arguments."""

from cpe_spaces.paths.space import Paths

__all__ = ["Paths"]
