"""Rebuilding the question of a stored study."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cpe.core.errors import InputError
from cpe.questions.all_good import AllGood
from cpe.questions.base import Question
from cpe.questions.best import Best
from cpe.questions.bottleneck import Bottleneck
from cpe.questions.front import Front
from cpe.questions.no_worse import NoWorse
from cpe.questions.ranking import Ranking

BUILT_IN: dict[str, type[Question]] = {
    kind.__name__: kind for kind in (Best, Ranking, NoWorse, Bottleneck, AllGood, Front)
}


def restored(saved: Mapping[str, Any]) -> Question:
    """Return the built-in question that `Question.saved` described."""
    if saved["name"] not in BUILT_IN:
        raise InputError(
            f"the study asks {saved['name']}, a question of your own; pass question= again"
        )
    return BUILT_IN[saved["name"]](**saved["options"])
