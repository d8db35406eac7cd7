"""The default learner for a certificate. docs/explanation/guarantees.md has its proof."""

from cpe.learners.verify.learner import Verify

__all__ = ["Verify"]
