"""The learner for limits, rankings and the other questions of `cpe.questions`."""

from cpe.learners.questions.findings import Findings
from cpe.learners.questions.learner import Inquirer, answering

__all__ = ["Findings", "Inquirer", "answering"]
