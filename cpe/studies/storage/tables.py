"""The statements that read and write a study's tables."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from cpe.core import codec
from cpe.core.arrays import Ints
from cpe.studies.engine.leases import FIRST_RETRY, Retry
from cpe.studies.engine.rows import NO_CASE, Rows, ragged

_ROWS_AT_ONCE = 190
"""Rows in one statement: several times faster than one, and within SQLite's oldest limits."""

_FIELDS = [("id", np.int64), ("target", np.int64), ("value", float), ("case", np.int64)]


class Tables:
    """One transaction's access to the tables.

    Args:
        connection: The connection, in a transaction.
        has_parts: Whether each measurement has a value for each arm of a decision.
    """

    def __init__(self, connection: sqlite3.Connection, has_parts: bool = False) -> None:
        self.connection, self._has_parts = connection, has_parts

    def get(self, names: Iterable[str]) -> dict[str, Any]:
        """Return those of the named entries of `progress` that exist."""
        rows = self._lookup("name, value FROM progress WHERE name", list(names))
        return {name: codec.loads(text) for name, text in rows}

    def put(self, table: str, entries: Mapping[str, Any]) -> None:
        """Write entries of `progress` or `settings`."""
        rows = [(name, codec.dumps(value)) for name, value in entries.items()]
        self.connection.executemany(f"REPLACE INTO {table} VALUES (?, ?)", rows)

    def count(self) -> int:
        """Return the number of measurements."""
        return int(self._one("SELECT coalesce(max(number), 0) FROM measurements"))

    def append(self, rows: Rows) -> None:
        """Add measurements."""
        columns: list[Any] = [rows.ids, rows.targets, rows.values]
        names, marks = "request, arm, value", "nullif(?, 0), ?, ?"
        if rows.parts is not None:
            columns.append(np.array([_blob(parts) for parts in rows.parts], object))
            names, marks = f"{names}, parts", f"{marks}, ?"
        elif (rows.cases != NO_CASE).any():
            columns.append(rows.cases)
            names, marks = f"{names}, item", f"{marks}, nullif(?, {NO_CASE})"
        for start in range(0, rows.size, _ROWS_AT_ONCE):
            some = [column[start : start + _ROWS_AT_ONCE].tolist() for column in columns]
            places = ",".join([f"({marks})"] * len(some[0]))
            self.connection.execute(
                f"INSERT INTO measurements ({names}) VALUES {places}",
                list(chain.from_iterable(zip(*some, strict=True))),
            )

    def overwrite(self, row: Rows) -> None:
        """Replace one request's value."""
        parts = None if row.parts is None else _blob(row.parts[0])
        self.connection.execute(
            "UPDATE measurements SET value = ?, parts = ? WHERE request = ?",
            (float(row.values[0]), parts, int(row.ids[0])),
        )

    def between(self, start: int, stop: int) -> Rows:
        """Return a slice of the measurements, in order of arrival."""
        query = f"SELECT {self._columns} WHERE number > ? AND number <= ? ORDER BY number"
        return self._rows(self.connection.execute(query, (start, stop)))

    def told(self, requests: Ints) -> Rows:
        """Return the measurements of some requests."""
        return self._rows(
            self._lookup(f"{self._columns} WHERE request", np.unique(requests).tolist())
        )

    def answered(self, pull: int | None = None) -> list[tuple[int, int]]:
        """Return the pull and the id of each answered request of one reissued pull, or of all."""
        where, given = ("", []) if pull is None else ("WHERE pull = ?", [pull])
        query = f"SELECT pull, request FROM retries JOIN measurements USING (request) {where}"
        return sorted(self.connection.execute(query, given))

    def retries(self, requests: Ints) -> dict[int, Retry]:
        """Return the reissued requests and the reissues among `requests`."""
        columns = "request, pull, arm, failures, item FROM retries WHERE request"
        return {id: Retry(*rest) for id, *rest in self._lookup(columns, requests.tolist())}

    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        """Write requests that were reissued, and their reissues."""
        rows = ((request, *retry) for request, retry in retries.items())
        self.connection.executemany("REPLACE INTO retries VALUES (?, ?, ?, ?, ?)", rows)

    def decisions(self, start: int) -> list[Ints]:
        """Return the numbered decisions from `start` on."""
        query = "SELECT arms FROM decisions WHERE decision >= ? ORDER BY decision"
        rows = self.connection.execute(query, [start])
        return [np.array(codec.loads(text), np.int64) for (text,) in rows]

    def add_decisions(self, start: int, decisions: Sequence[Ints]) -> None:
        """Write the numbered decisions from `start` on."""
        for number in range(start, len(decisions)):
            text = codec.dumps(tuple(decisions[number].tolist()))
            self.connection.execute("INSERT INTO decisions VALUES (?, ?)", (number, text))

    def cache(self, revision: int) -> str | None:
        """Return the text of a revision's cache, if there is one."""
        text: str | None = self._one("SELECT max(value) FROM cache WHERE revision = ?", revision)
        return text

    def set_cache(self, revision: int, text: str | None) -> None:
        """Replace the cache, or with None remove it."""
        self.connection.execute("DELETE FROM cache")
        if text is not None:
            self.connection.execute("INSERT INTO cache VALUES (?, ?)", (revision, text))

    def steps(self, revision: int) -> Iterator[Any]:
        """Yield the steps of a learner with no state, since a revision."""
        query = "SELECT value FROM steps WHERE revision > ? ORDER BY revision"
        for (text,) in self.connection.execute(query, [revision]).fetchall():
            yield tuple(map(codec.unpack, codec.loads(text)))

    def add_step(self, revision: int, step: Any, is_first: bool) -> None:
        """Write a learner's step, or None if it has a state. A first one ends the earlier ones."""
        if is_first:
            self.connection.execute("DELETE FROM steps")
        if step is not None:
            text = codec.dumps(tuple(map(codec.pack, step)))
            self.connection.execute("INSERT INTO steps VALUES (?, ?)", (revision, text))

    @property
    def _columns(self) -> str:
        more = f", coalesce(item, {NO_CASE})" + ", parts" * self._has_parts
        return f"coalesce(request, 0), arm, value{more} FROM measurements"

    def _rows(self, found: Iterable[Sequence[Any]]) -> Rows:
        parts = None
        if self._has_parts:
            whole = list(found)
            found = (row[:-1] for row in whole)
            parts = ragged([np.frombuffer(row[-1], "<f8") for row in whole])
        table = np.fromiter(found, _FIELDS)
        ids, targets, values = (table[name].copy() for name in ("id", "target", "value"))
        cases = table["case"].copy()
        pulls, reissued = ids.copy(), ids >= FIRST_RETRY
        retries = self.retries(ids[reissued])
        pulls[reissued] = [retries[request].pull for request in ids[reissued].tolist()]
        return Rows(ids, pulls, targets, cases, values, parts)

    def _one(self, query: str, *given: Any) -> Any:
        return self.connection.execute(query, given).fetchone()[0]

    def _lookup(self, select: str, keys: list[Any]) -> Iterator[Sequence[Any]]:
        for start in range(0, len(keys), _ROWS_AT_ONCE):
            some = keys[start : start + _ROWS_AT_ONCE]
            query = f"SELECT {select} IN ({','.join('?' * len(some))})"
            yield from self.connection.execute(query, some).fetchall()


def _blob(parts: Any) -> bytes:
    return bytes(parts.astype("<f8").tobytes())
