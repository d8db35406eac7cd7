"""A certificate from arms that answer shared cases.

docs/explanation/proof-cases.md has its proof.
"""

from cpe.learners.verify.cases.learner import CaseVerify

__all__ = ["CaseVerify"]
