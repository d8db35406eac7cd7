"""The engine's state, from the plain data of format 2 to that of format 3."""

from __future__ import annotations

from typing import Any

from cpe.studies.settings import Settings

_NO_EDITS = {
    "edits": 0,
    "tolerance": None,
    "dropped": (),
    "late": 0,
    "restart": None,
    "summaries": (),
    "changes": (),
}


def convert_progress(progress: dict[str, Any], settings: Settings) -> None:
    """Turn the entries of `progress` into those of `Engine.snapshot`, in place."""
    progress.setdefault("checks", ((), ()))
    progress.setdefault("edits", 0)
    progress.setdefault("steering", _NO_EDITS)
    plan = progress["round"]
    if plan["answer"] is not None:  # It had positions among the arms on which decisions differ.
        oracle = settings.without(progress["steering"]["dropped"]).oracle
        arms = oracle.always.copy()
        arms[oracle.shown.nonzero()[0][list(plan["answer"])]] = True
        plan["answer"] = tuple(arms.nonzero()[0].tolist())


def convert_cache(
    cache: dict[str, Any], progress: dict[str, Any], settings: Settings
) -> dict[str, Any]:
    """Return what `Engine.cache` would hold, given the converted `progress`."""
    cache.setdefault("summaries", 0)
    cache["learner"].setdefault("tolerance", settings.tolerance)
    return cache
