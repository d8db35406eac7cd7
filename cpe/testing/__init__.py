"""Checks for plugin authors: one call says what is wrong with a space or a learner."""

from cpe.testing.learners.checks import check_learner
from cpe.testing.probe import CheckError
from cpe.testing.spaces import check_space

__all__ = ["CheckError", "check_learner", "check_space"]
