"""A study's measurements as a table."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.data.writing import write_table
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.requests import as_measurements
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.engine.rows import Rows


def arm_columns(arms: Arms) -> list[str]:
    """Name the columns of the labels: one for each part, if all are tuples of one length."""
    lengths = {len(arm) if isinstance(arm, tuple) else 0 for arm in arms}
    parts = lengths.pop() if len(lengths) == 1 else 0
    return [f"arm{part + 1}" for part in range(parts)] or ["arm"]


def own_column(name: str, arms: Arms) -> str:
    """Name a column that stands beside one for each arm, so that it is none of those."""
    taken = set(map(str, arms))
    while name in taken:
        name += "_"
    return name


def export(engine: Engine, stored: Rows, own: Path | None, path: Path, overwrite: bool) -> None:
    """Write the measurements of the study in the file `own`, as `Study.export` describes."""
    if own is not None and path.exists() and path.samefile(own):
        raise InputError(f"{path} is the study itself; export to another file")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists already; choose another name, or pass overwrite=True (--overwrite on "
            "the command line)"
        )
    settings, starts = engine.settings, range(0, stored.size, BLOCK)
    pages = (stored.only(slice(start, start + BLOCK)) for start in starts)
    values = (each for page in pages for each in as_measurements(engine, page))
    arms, columns = settings.arms, arm_columns(settings.arms)
    cells = {arm: (arm,) if columns == ["arm"] else arm for arm in arms}
    rows: Iterable[tuple[Any, ...]]
    first, last = "id", "value"
    if settings.feedback == "total":
        first, columns, last = own_column(first, arms), list(map(str, arms)), own_column(last, arms)
        rows = ((id, *(int(arm in chosen) for arm in arms), total) for id, chosen, total in values)
    elif settings.feedback == "decision":
        columns = ["pull", *columns]
        rows = (
            (id, pull, *cells[arm], value)
            for pull, (id, _, parts) in enumerate(values, 1)
            for arm, value in parts.items()
        )
    elif settings.lists:
        columns = [*columns, "case"]
        rows = ((each.id, *cells[each.arm], each.case, each.value) for each in values)
    else:
        rows = ((id, *cells[arm], value) for id, arm, value in values)
    write_table(path, [first, *columns, last], rows, count=stored.size)
