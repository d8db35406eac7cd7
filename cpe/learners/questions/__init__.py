"""The learner for limits, rankings and the other questions of `cpe.questions`."""

from cpe.learners.questions.conclusions import Conclusions
from cpe.learners.questions.learner import Inquirer, answering

__all__ = ["Conclusions", "Inquirer", "answering"]
