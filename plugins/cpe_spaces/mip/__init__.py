"""The solutions of a mixed-integer model. docs/explanation/space-methods.md gives the method."""

from cpe_spaces.mip.space import MixedInteger

__all__ = ["MixedInteger"]
