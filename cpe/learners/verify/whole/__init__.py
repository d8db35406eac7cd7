"""A certificate from pulls of whole decisions.

docs/explanation/proof-decisions.md has its proof.
"""

from cpe.learners.verify.whole.learner import WholeVerify

__all__ = ["WholeVerify"]
