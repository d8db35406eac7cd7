"""The questions that a study can answer, and the parts to write one of your own from."""

from cpe.questions.all_good import AllGood
from cpe.questions.base import Answer, Claim, Estimates, Lead, Question
from cpe.questions.best import Best
from cpe.questions.bottleneck import Bottleneck
from cpe.questions.front import Front
from cpe.questions.inquiry import Inquiry
from cpe.questions.limits import Limit
from cpe.questions.no_worse import NoWorse
from cpe.questions.ranking import Ranking
from cpe.questions.saving import restored

__all__ = [
    "AllGood",
    "Answer",
    "Best",
    "Bottleneck",
    "Claim",
    "Estimates",
    "Front",
    "Inquiry",
    "Lead",
    "Limit",
    "NoWorse",
    "Question",
    "Ranking",
    "restored",
]
