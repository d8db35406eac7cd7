"""The store in a SQLite file: the statements that read and write its tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.studies.engine.leases import FIRST_RETRY, Retry
from cpe.studies.engine.rows import NO_CASE, Rows, Sources, ragged
from cpe.studies.storage.database import Database
from cpe.studies.storage.schema import JSON_TABLES, checksum

_MOST_VARIABLES = 999
"""SQLite's oldest limit. Many rows in one statement are several times faster than one."""

_VALUES = ("value", "parts", "metrics")
_SOURCES = ("use", "origin", "origin_id", "count", "squares")
_OPTIONAL = ("item", "parts", "metrics", "lost", *_SOURCES)
_TYPES = {"value": float, "squares": float, "parts": object, "metrics": object}

_NULL = {**dict.fromkeys(("request", "lost", *_SOURCES), 0), "item": NO_CASE}
"""What NULL stands for in a column."""


class FileStore(Database):
    """Keeps a study in one file."""

    def get(self, table: str, names: Iterable[str]) -> dict[str, str]:
        names = list(names)
        found = self._entries(table, f"IN ({','.join('?' * len(names))})", names)
        return {name: found[name] for name in names}

    def since(self, table: str, number: int) -> list[str]:
        return list(self._entries(table, ">= ?", [number]).values())

    def put(self, table: str, entries: Mapping[Any, str]) -> None:
        rows = ((key, text, checksum(key, text)) for key, text in entries.items())
        self.connection.executemany(f"REPLACE INTO {table} VALUES (?, ?, ?)", rows)

    def clear(self, table: str) -> None:
        self.connection.execute(f"DELETE FROM {table}")

    def count(self) -> int:
        query = "SELECT coalesce(max(number), 0) FROM measurements"
        return int(self.connection.execute(query).fetchone()[0])

    def append(self, rows: Rows) -> None:
        columns = _columns(rows)
        marks = ", ".join(f"nullif(?, {_NULL[name]})" if name in _NULL else "?" for name in columns)
        at_once = _MOST_VARIABLES // len(columns)
        for start in range(0, rows.size, at_once):
            some = [column[start : start + at_once].tolist() for column in columns.values()]
            places = ",".join([f"({marks})"] * len(some[0]))
            self.connection.execute(
                f"INSERT INTO measurements ({', '.join(columns)}) VALUES {places}",
                list(chain.from_iterable(zip(*some, strict=True))),
            )

    def overwrite(self, row: Rows) -> None:
        columns = _columns(row)
        new = [columns[name].item() if name in columns else None for name in _VALUES]
        self.connection.execute(
            "UPDATE measurements SET value = ?, parts = ?, metrics = ? WHERE request = ?",
            (*new, row.ids.item()),
        )

    def rows(self, start: int, stop: int) -> Rows:
        return self._rows("number > ? AND number <= ?", (start, stop))

    def told(self, requests: Ints) -> Rows:
        parts = _in_parts(np.unique(requests).tolist())
        return Rows.joined([self._rows(f"request IN ({marks})", some) for marks, some in parts])

    def answered(self, pull: int | None = None) -> list[tuple[int, int]]:
        where, given = ("", []) if pull is None else ("WHERE pull = ?", [pull])
        query = f"SELECT pull, request FROM retries JOIN measurements USING (request) {where}"
        return sorted(self.connection.execute(query, given))

    def retries(self, requests: Ints) -> dict[int, Retry]:
        select, found = "SELECT request, pull, arm, failures, item FROM retries", {}
        for marks, some in _in_parts(requests.tolist()):
            for id, *rest in self.connection.execute(f"{select} WHERE request IN ({marks})", some):
                found[id] = Retry(*rest)
        return found

    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        rows = ((request, *retry) for request, retry in retries.items())
        self.connection.executemany("REPLACE INTO retries VALUES (?, ?, ?, ?, ?)", rows)

    def _entries(self, table: str, condition: str, given: Sequence[Any]) -> dict[Any, str]:
        """Return the entries whose keys meet a condition, or raise if one is not as written."""
        column, _ = JSON_TABLES[table]
        query = f"SELECT * FROM {table} WHERE {column} {condition} ORDER BY {column}"
        found = self.connection.execute(query, given).fetchall()
        if any(checksum(key, text) != stored for key, text, stored in found):
            raise LookupError(f"an entry of {table} is altered")
        return {key: text for key, text, _ in found}

    def _rows(self, condition: str, given: Sequence[Any]) -> Rows:
        columns = self._read(f"FROM measurements WHERE {condition}", given)
        ids, targets, values = columns["request"], columns["arm"], columns["value"]
        pulls, reissued = ids.copy(), ids >= FIRST_RETRY
        retries = self.retries(ids[reissued])
        pulls[reissued] = [retries[request].pull for request in ids[reissued].tolist()]
        rows = Rows(ids, pulls, targets, columns.get("item", np.full(len(ids), NO_CASE)), values)
        if "parts" in columns:
            rows = rows._replace(parts=ragged(_arrays(columns["parts"])))
        if "metrics" in columns:
            rows = rows._replace(metrics=np.array(_arrays(columns["metrics"])))
        if columns.keys() & _SOURCES:
            by_name = zip(_SOURCES, Sources.blank(len(ids)), strict=True)
            rows = rows._replace(sources=Sources(*(columns.get(*pair) for pair in by_name)))
        return rows._replace(lost=columns.get("lost"))

    def _read(self, source: str, given: Sequence[Any]) -> dict[str, Any]:
        """Return the columns of some measurements, but for optional ones that none of them has."""
        counts = ", ".join(f"count({name})" for name in _OPTIONAL)
        counted = self.connection.execute(f"SELECT {counts} {source}", given).fetchone()
        names = ["request", "arm", "value", *compress(_OPTIONAL, counted)]
        selected = ", ".join(f"coalesce({name}, {_NULL.get(name, 'NULL')})" for name in names)
        found = self.connection.execute(f"SELECT {selected} {source} ORDER BY number", given)
        table = np.fromiter(found, [(name, _TYPES.get(name, np.int64)) for name in names])
        return {name: table[name].copy() for name in names}


def _arrays(blobs: Iterable[bytes]) -> list[Floats]:
    return [np.frombuffer(blob, "<f8") for blob in blobs]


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
    if rows.lost is not None:
        columns["lost"] = rows.lost
    if rows.sources is not None:
        by_name = zip(_SOURCES, rows.sources, strict=True)
        columns |= {name: column for name, column in by_name if column.any()}
    return columns
