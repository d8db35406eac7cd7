"""From format 2 to format 3: the tables, the settings, and the engine's state."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from cpe.core import codec
from cpe.studies.settings import SETTINGS, Settings
from cpe.studies.storage.migrations import learner_states
from cpe.studies.storage.protocol import new_identity
from cpe.studies.storage.schema import JSON_TABLES, checksum

_STATEMENTS = (
    "ALTER TABLE measurements RENAME TO old",
    "CREATE TABLE measurements (number INTEGER PRIMARY KEY, request INTEGER UNIQUE,"
    " arm INTEGER NOT NULL, value REAL, item INTEGER, parts BLOB, metrics BLOB,"
    " use INTEGER, origin INTEGER, origin_id INTEGER, count INTEGER, squares REAL, lost INTEGER)",
    "INSERT INTO measurements (number, request, arm, value, item, parts) SELECT * FROM old",
    "DROP TABLE old",
    "UPDATE retries SET item = -1 WHERE item IS NULL",
    *(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER" for table in JSON_TABLES),
)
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


def migrate(connection: sqlite3.Connection, read_settings: Callable[[], Settings]) -> None:
    """Convert the settings, then the engine's progress, and last the cache."""
    for statement in _STATEMENTS:
        connection.execute(statement)
    with _edited(connection, "settings") as stored:
        _convert_settings(stored)
        (stored["size"],) = connection.execute("SELECT count(*) FROM arms").fetchone()
        stored["identities"] = ((0, _identity(connection), ""),)
    _add_checksums(connection)
    settings = read_settings()
    with _edited(connection, "progress") as progress:
        cache = _cache(connection, progress["revision"])
        _convert_history(connection, stored, progress, cache)
        _convert_progress(progress, settings)
    # Without a cache, the study counts its measurements again, and starts a fresh learner.
    with suppress(LookupError, TypeError, ValueError):
        if "learner" in cache:
            cache = _convert_cache(cache, settings)
            learner_states.convert(cache["learner"], stored["algorithm"]["name"], settings)
            row = progress["revision"], codec.dumps(cache)
            connection.execute("INSERT INTO cache VALUES (?, ?, NULL)", row)
    _add_checksums(connection)


@contextmanager
def _edited(connection: sqlite3.Connection, table: str) -> Iterator[dict[str, Any]]:
    """Yield a table's entries as a dict, and write back what it holds after the block."""
    rows = connection.execute(f"SELECT name, value FROM {table}").fetchall()
    entries = {name: codec.loads(text) for name, text in rows}
    yield entries
    connection.execute(f"DELETE FROM {table}")
    rows = [(name, codec.dumps(value)) for name, value in entries.items()]
    connection.executemany(f"INSERT INTO {table} (name, value) VALUES (?, ?)", rows)


def _add_checksums(connection: sqlite3.Connection) -> None:
    connection.create_function("checksum_of", 2, checksum)
    for table, (key, text) in JSON_TABLES.items():
        connection.execute(f"UPDATE {table} SET checksum = checksum_of({key}, {text})")


def _convert_settings(stored: dict[str, Any]) -> None:
    """Give a setting that the file lacks its default, unless a release meant something else."""
    defaults = {name: each.default for name, each in SETTINGS.items()}
    stored.update(defaults | {"cheap": False, "candidates": None} | stored)
    name, options = stored["algorithm"], stored.pop("options")
    stored["algorithm"] = {"name": name, "goal": stored["goal"], "options": options}
    if cases := stored["cases"]:
        cases |= {"repeatable": True, "epochs": 1, "originals": (None,) * len(cases["lists"])}
    kind, fields = stored["noise"] or (None, None)
    if kind == "Gaussian" and fields:
        fields.setdefault("independent", False)


def _identity(connection: sqlite3.Connection) -> int:
    """Return an identity that copies of a file share, since a read-only one cannot keep its own."""
    if not connection.execute("SELECT 1 FROM measurements LIMIT 1").fetchall():
        return new_identity()
    queries = (
        "SELECT value FROM settings WHERE name IN ('space', 'seed', 'noise') ORDER BY name",
        "SELECT number, request, arm, value FROM measurements ORDER BY number",
        "SELECT value FROM progress WHERE name = 'requests'",
    )
    digest = hashlib.sha256()
    for query in queries:
        for row in connection.execute(query):
            digest.update(repr(row).encode())
    return int.from_bytes(digest.digest()[:8]) >> 1 or 1


def _cache(connection: sqlite3.Connection, revision: int) -> dict[str, Any]:
    """Take the cache out of its table, and return it if it is current and readable."""
    found = connection.execute("SELECT value FROM cache WHERE revision = ?", [revision]).fetchall()
    connection.execute("DELETE FROM cache")
    try:
        return dict(codec.loads(found[0][0]))
    except (LookupError, TypeError, ValueError):
        return {}


def _convert_history(
    connection: sqlite3.Connection,
    stored: dict[str, Any],
    progress: dict[str, Any],
    cache: dict[str, Any],
) -> None:
    """Give each imported row its use, and make rows of the summaries.

    The `progress` and the `cache` are still of format 2. The cache gets what follows from this.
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


def _convert_progress(progress: dict[str, Any], settings: Settings) -> None:
    """Turn the entries of `progress` into those of `Engine.snapshot`, in place."""
    _, progress["refused"] = progress.pop("checks", ((), ()))
    progress.setdefault("edits", 0)
    # Format 2 has holders' start times in clock ticks. Its programs cannot open format 3.
    progress["requests"]["leases"] = tuple(
        (start, stop, holder and (holder[0], 0.0, holder[2]), expires)
        for start, stop, holder, expires in progress["requests"]["leases"]
    )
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


def _convert_cache(cache: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Return the cache as `Replica` would have written it."""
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
