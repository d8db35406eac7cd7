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
    size = len(learner["stats"]["counts"])
    model = {name: state.pop(name) for name in ("tally", "record", "pool") if name in state}
    if "record" in model:
        nothing = np.zeros((0, size), bool)
        empty = {"decisions": nothing, "rows": np.zeros(0, np.int64), "values": np.zeros(0)}
        model["backlog"] = backlog = state.pop("backlog", empty)
        backlog["missing"] = np.zeros(len(backlog["rows"]), bool)
    if algorithm == "design":
        values = {"values": _values(model["tally"], learner["stats"])} if "tally" in model else {}
        rivals = _no_rivals(size)
        state = {"left": state["left"], "temperature": 1.0, "spender": values}
    else:
        rivals = state.pop("rivals")
        if "record" in model and not settings.feedback.reveals_arms:
            state["reserved"] = 0.0
        state = {"proof": _proof(state, learner["delta_spent"] > learner["started_with"][1])}
    learner["state"], learner["version"] = {"model": model, "rivals": rivals, **state}, 3


def _proof(state: dict[str, Any], has_bet: bool) -> dict[str, Any]:
    """Version 3 has one kind of ledger, and counts its ledgers for every kind of feedback."""
    state.pop("interval_threshold", None)
    state.setdefault("ledgers", int(has_bet))
    if "open_essentials" in state:
        state["essentials"] = state.pop("open_essentials")
    if ledger := state["ledger"]:
        bettors = len(ledger["edges"])
        no_arms = {"arms": np.zeros(0, np.int64), "centre": np.zeros(0, bool)}
        no_forms = {"forms": np.zeros((bettors, 0, 0)), "debts": np.zeros(bettors)}
        state["ledger"] = no_arms | no_forms | ledger
    return state


def _no_rivals(size: int) -> dict[str, Any]:
    """A fixed budget looks for its rivals anew in each round, and settles no arm."""
    none, nothing = np.zeros(0, np.int64), np.zeros(size, bool)
    rivals = {"arms": none, "lengths": none, "weights": np.zeros(0)}
    return {"leader": nothing, "settled": nothing, **rivals}


def _values(tally: dict[str, Any], stats: dict[str, Any]) -> Any:
    """A fixed budget on cases kept each arm's last values. Their mean stands for the others."""
    values = [np.zeros(0)]
    for recent, count, total in zip(tally["recent"], stats["counts"], stats["sums"], strict=True):
        earlier = max(count - len(recent), 0)
        last = np.roll(recent, -earlier)[:count]
        values += [np.full(earlier, (total - last.sum()) / max(earlier, 1)), last]
    return np.concatenate(values)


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
