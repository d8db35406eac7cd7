"""The engine's state, from the plain data of format 2 to that of format 3."""

from __future__ import annotations

import sqlite3
from typing import Any

import numpy as np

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
_FROM_THE_ROUND = ("asked", "finished", "charged", "allotted", "rounds", "oracle_calls")
_ADD_SUMMARY = (
    "INSERT INTO measurements (number, arm, count, value, squares, use) VALUES (?, ?, ?, ?, ?, 1)"
)


def convert_history(
    connection: sqlite3.Connection,
    stored: dict[str, Any],
    progress: dict[str, Any],
    cache: dict[str, Any],
) -> None:
    """Give each imported row its use, and make rows of the summaries. It comes before the others.

    Args:
        connection: The file, whose tables are those of format 3.
        stored: Its settings.
        progress: Its progress, of format 2.
        cache: Its cache, of format 2, or an empty dict. It gets the entries that follow from this.
    """
    if stored["cases"]:
        use = "NULL" if progress["round"]["dealing"]["at_random"] else "1"
    elif stored["feedback"] != "arm":
        searched = (stored["algorithm"]["options"] or {}).get("adaptive_history", False)
        use, cache["searched"] = "1" if searched else "NULL", searched
    else:  # The column of the case said how history was ordered.
        use = "CASE item WHEN 0 THEN NULL WHEN 1 THEN 2 ELSE 1 END, item = NULL"
    connection.execute(f"UPDATE measurements SET use = {use} WHERE request IS NULL")

    # The summaries that the cache has counted go first, and the others last.
    entries, counted = progress.get("steering", _NO_EDITS)["summaries"], cache.get("summaries", 0)
    first, last = _summary_rows(entries[:counted]), _summary_rows(entries[counted:])
    if first:
        connection.execute("UPDATE measurements SET number = -number - ?", [len(first)])
        connection.execute("UPDATE measurements SET number = -number")
        cache["measurements"] += len(first)
    connection.executemany(_ADD_SUMMARY, [(at, *row) for at, row in enumerate(first, 1)])
    connection.executemany(_ADD_SUMMARY, [(None, *row) for row in last])


def convert_progress(progress: dict[str, Any], settings: Settings) -> None:
    """Turn the entries of `progress` into those of `saving.snapshot`, in place."""
    _, progress["refused"] = progress.pop("checks", ((), ()))
    progress.setdefault("edits", 0)
    plan, old = progress["round"], progress.pop("steering", _NO_EDITS)
    edits = {name: old[name] for name in ("tolerance", "dropped", "late", "restart")}
    edits["count"], edits["changes"] = old["edits"], _named(old["changes"], "time kind detail")
    edits |= {"failures": None, "left_out": 0}
    progress["engine"] = {"edits": edits, **{name: plan.pop(name) for name in _FROM_THE_ROUND}}
    plan.setdefault("cases", None)
    plan["ordering"] = ordering = plan.pop("dealing", None)
    if ordering:
        ordering["starts"] = _named(ordering.pop("heads"), "front given skipped")
        reading = {"repeatable": True, "drawn": False, "calls": 1, "jitter": None, "repeats": 0}
        ordering |= {"reading": reading, "spent_pulls": 0, "spent_imports": 0, "reused": False}
    if plan["answer"] is not None:  # It had positions among the arms on which decisions differ.
        oracle = settings.without(edits["dropped"]).oracle
        arms = oracle.always.copy()
        arms[oracle.shown.nonzero()[0][list(plan["answer"])]] = True
        plan["answer"] = (tuple(arms.nonzero()[0].tolist()),), None


def convert_cache(cache: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Return what `saving.cache` would hold, with the number of measurements that it covers."""
    if cache["version"] != 1:
        raise ValueError("no release wrote this cache")
    if "table" in cache:
        values = {name: cache[name] for name in ("orders", "dealt", "asked", "refund")}
        values |= {name: _rows(cache[name]) for name in ("table", "spare")}
    elif "closed" in cache:
        values = {name: cache[name] for name in ("asked", "searched")}
        values |= {name: _rows(cache[name]) for name in ("closed", "spare")}
    else:
        values = {name: cache.get(name) for name in ("imported", "spare", "served")}
        values |= {"closed": cache["totals"], "unused": _unused(cache.get("reserve"), settings)}
    return {
        "version": 2,
        "measurements": cache["measurements"],
        "trace": cache["trace"],
        "learner": {"tolerance": settings.tolerance, **cache["learner"]},
        "logs": ({"values": values | {"lost": 0}, "monitor": {}},),
    }


def _summary_rows(entries: Any) -> list[tuple[Any, ...]]:
    names = ("arms", "counts", "sums", "squares")
    return [
        row
        for each in entries
        for row in zip(*(each[name].tolist() for name in names), strict=True)
    ]


def _named(tuples: Any, names: str) -> tuple[dict[str, Any], ...]:
    return tuple(dict(zip(names.split(), each, strict=True)) for each in tuples)


def _rows(old: dict[str, Any]) -> dict[str, Any]:
    columns = {name: old[name] for name in ("pulls", "targets", "cases", "values")}
    parts = None if old["lengths"] is None else (old["parts"], old["lengths"])
    return {**columns, "parts": parts, "metrics": None, "sources": None}


def _unused(reserve: dict[str, Any] | None, settings: Settings) -> dict[str, Any] | None:
    if not reserve:
        return None
    left = np.bincount(reserve["targets"], minlength=len(settings.arms))
    return {"values": reserve["values"], "ends": left.cumsum(), "left": left}
