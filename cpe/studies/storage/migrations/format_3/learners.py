"""The built-in learners' saved state, from what releases wrote to what today's learners read."""

from __future__ import annotations

from typing import Any

import numpy as np

from cpe.studies.settings import Settings


def convert(learner: dict[str, Any], algorithm: str, settings: Settings) -> None:
    """Convert the `state` and `version` of a stored learner, in place.

    Args:
        learner: The learner's entry in the cache.
        algorithm: Its registered name. A user's own learner is left as it is.
        settings: The study's settings, before any edit.
    """
    state = learner["state"]
    if learner["idle"] or algorithm not in ("verify", "design"):
        return
    if learner["version"] == 1 and "masks" in state.get("rivals", ()):
        state["rivals"] = _sparse_rivals(state["rivals"])
        if state.get("ledger"):
            state["ledger"] = _one_account(state["ledger"])
        learner["version"] = 2


def _sparse_rivals(rivals: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has a mask for each rival, and version 2 the arms on which it differs."""
    flips = rivals.pop("masks") != rivals["leader"]
    return {**rivals, "arms": flips.nonzero()[1], "lengths": flips.sum(axis=1)}


def _one_account(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has an account for holding each arm, and one for lacking it."""
    holding, lacking = state["holding"], state["lacking"]
    turnover = np.abs(holding).sum(axis=1) + np.abs(lacking).sum(axis=1)
    slopes = (holding - lacking)[turnover > 0]
    sloped = slopes.any(axis=0)
    return {
        **{name: state[name] for name in ("edges", "priors", "streaks", "threshold")},
        "bases": lacking.sum(axis=1),
        "sloped": sloped,
        "slopes": slopes[:, sloped],
        "turnover": turnover,
    }
