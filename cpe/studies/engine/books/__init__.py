"""A study's values, kept in the way that each kind of feedback needs."""

from cpe.studies.engine.books.arms import ArmBooks
from cpe.studies.engine.books.base import Account, Books, Opening
from cpe.studies.engine.books.cases import CaseBooks
from cpe.studies.engine.books.decisions import DecisionBooks
from cpe.studies.settings import Settings

__all__ = ["Account", "ArmBooks", "Books", "CaseBooks", "DecisionBooks", "Opening", "books_for"]


def books_for(settings: Settings) -> Books:
    """Return empty books for a study."""
    if settings.whole:
        return DecisionBooks(settings)
    return ArmBooks(settings) if settings.lists is None else CaseBooks(settings)
