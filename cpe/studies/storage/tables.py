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
from cpe.studies.engine.rows import NO_CASE, Rows, Sources, ragged

_MOST_VARIABLES = 999
"""SQLite's oldest limit. Many rows in one statement are several times faster than one."""

_VALUES = ("value", "parts", "metrics")
_SOURCES = ("use", "origin", "origin_id", "count", "squares")
_MARKS = {**dict.fromkeys(("request", *_SOURCES), "nullif(?, 0)"), "item": f"nullif(?, {NO_CASE})"}


class Tables:
    """One transaction's access to the tables."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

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
        """Add measurements. A column is left out if no row needs it."""
        columns = _columns(rows)
        marks = ", ".join(_MARKS.get(name, "?") for name in columns)
        at_once = _MOST_VARIABLES // len(columns)
        for start in range(0, rows.size, at_once):
            some = [column[start : start + at_once].tolist() for column in columns.values()]
            places = ",".join([f"({marks})"] * len(some[0]))
            self.connection.execute(
                f"INSERT INTO measurements ({', '.join(columns)}) VALUES {places}",
                list(chain.from_iterable(zip(*some, strict=True))),
            )

    def overwrite(self, row: Rows) -> None:
        """Replace one request's value."""
        columns = _columns(row)
        new = [columns[name].item() if name in columns else None for name in _VALUES]
        self.connection.execute(
            "UPDATE measurements SET value = ?, parts = ?, metrics = ? WHERE request = ?",
            (*new, row.ids.item()),
        )

    def between(self, start: int, stop: int) -> Rows:
        """Return a slice of the measurements, in order of arrival."""
        return self._rows("number > ? AND number <= ?", (start, stop))

    def told(self, requests: Ints) -> Rows:
        """Return the measurements of some requests."""
        parts = _in_parts(np.unique(requests).tolist())
        return Rows.joined([self._rows(f"request IN ({marks})", some) for marks, some in parts])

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

    def _rows(self, condition: str, given: Sequence[Any]) -> Rows:
        """Read the columns that every row has, and the others only for the rows that have them."""

        def select(columns: str, present: str = "number") -> sqlite3.Cursor:
            where = f"{condition} AND {present} IS NOT NULL ORDER BY number"
            query = f"SELECT {columns} FROM measurements WHERE {where}"
            return self.connection.execute(query, given)

        plain = f"number, coalesce(request, 0), arm, coalesce(item, {NO_CASE}), value"
        table = np.fromiter(select(plain), "i8, i8, i8, i8, f8")
        numbers, ids, targets, cases, values = (table[f"f{at}"].copy() for at in range(5))
        pulls, reissued = ids.copy(), ids >= FIRST_RETRY
        retries = self.retries(ids[reissued])
        pulls[reissued] = [retries[request].pull for request in ids[reissued].tolist()]
        rows = Rows(ids, pulls, targets, cases, values)
        for name, gathered in (("parts", ragged), ("metrics", np.array)):
            if arrays := [np.frombuffer(blob, "<f8") for (blob,) in select(name, name)]:
                if len(arrays) != rows.size:
                    raise LookupError(f"{name} are missing")
                rows = rows._replace(**{name: gathered(arrays)})  # type: ignore[arg-type]
        known = ", ".join(f"coalesce({name}, 0)" for name in _SOURCES)
        found = select(f"number, {known}", f"coalesce({', '.join(_SOURCES)})")
        if len(table := np.fromiter(found, "i8, i8, i8, i8, i8, f8")):
            sources, places = Sources.blank(rows.size), np.searchsorted(numbers, table["f0"])
            for at, column in enumerate(sources, 1):
                column[places] = table[f"f{at}"]
            rows = rows._replace(sources=sources)
        return rows

    def _one(self, query: str, *given: Any) -> Any:
        return self.connection.execute(query, given).fetchone()[0]

    def _lookup(self, select: str, keys: list[Any]) -> Iterator[Sequence[Any]]:
        for marks, some in _in_parts(keys):
            yield from self.connection.execute(f"SELECT {select} IN ({marks})", some).fetchall()


def _in_parts(keys: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Yield as many keys as one statement takes, with a question mark for each."""
    for start in range(0, len(keys), _MOST_VARIABLES):
        some = keys[start : start + _MOST_VARIABLES]
        yield ",".join("?" * len(some)), some


def _columns(rows: Rows) -> dict[str, Any]:
    """Return the columns of `measurements` that some rows need. SQLite stores NaN as NULL."""
    columns: dict[str, Any] = {"request": rows.ids, "arm": rows.targets, "value": rows.values}
    if (rows.cases != NO_CASE).any():
        columns["item"] = rows.cases
    for name, arrays in (("parts", rows.parts), ("metrics", rows.metrics)):
        if arrays is not None:
            columns[name] = np.array([each.astype("<f8").tobytes() for each in arrays], object)
    if rows.sources is not None:
        by_name = zip(_SOURCES, rows.sources, strict=True)
        columns |= {name: column for name, column in by_name if column.any()}
    return columns
