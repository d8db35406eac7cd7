"""A study's values, kept in the way that each kind of feedback needs."""

from cpe.studies.feedback.arms import ArmBooks
from cpe.studies.feedback.base import Account, Books, Opening
from cpe.studies.feedback.cases import CaseBooks
from cpe.studies.feedback.decisions import DecisionBooks
from cpe.studies.settings import Settings

__all__ = ["Account", "ArmBooks", "Books", "CaseBooks", "DecisionBooks", "Opening", "books_for"]


def books_for(settings: Settings) -> Books:
    """Return empty books for a study."""
    if settings.whole:
        return DecisionBooks(settings)
    return ArmBooks(settings) if settings.lists is None else CaseBooks(settings)
