"""A study's measurements as a table."""

from __future__ import annotations

from pathlib import Path

from cpe.data.writing import write_table
from cpe.errors import InputError
from cpe.labels import Arms
from cpe.studies.dispatch.session import Session


def arm_columns(arms: Arms) -> list[str]:
    """Name the columns of the labels: one for each part, if all are tuples of one length."""
    lengths = {len(arm) if isinstance(arm, tuple) else 0 for arm in arms}
    parts = lengths.pop() if len(lengths) == 1 else 0
    return [f"arm{part + 1}" for part in range(parts)] or ["arm"]


def export(session: Session, path: Path, overwrite: bool) -> None:
    """Write each measurement's id, arm and value, with a column for each part of a tuple label."""
    rows, own = session.rows(), session.store.path
    if own is not None and path.exists() and path.samefile(own):
        raise InputError(f"{path} is the study itself; export to another file")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists already; choose another name, or pass overwrite=True (--overwrite on "
            "the command line)"
        )
    arms = session.settings.arms
    columns = arm_columns(arms)
    cells = [(arm,) if columns == ["arm"] else arm for arm in arms]
    write_table(
        path, ["id", *columns, "value"], ((id, *cells[arm], value) for id, arm, value in rows)
    )
