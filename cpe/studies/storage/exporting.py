"""A study's measurements as a table."""

from __future__ import annotations

from pathlib import Path

from cpe.core.errors import InputError
from cpe.data.writing import write_table
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import Rows


def export(engine: Engine, stored: Rows, own: Path | None, path: Path, overwrite: bool) -> None:
    """Write the measurements of the study in the file `own`, as `Study.export` describes."""
    if own is not None and path.exists() and path.samefile(own):
        raise InputError(f"{path} is the study itself; export to another file")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists already; choose another name, or pass overwrite=True (--overwrite on "
            "the command line)"
        )
    stored = stored if engine.log.repeatable else stored.every_try()
    count = max(stored.singles().size, len(stored.flat_parts()))
    write_table(path, *engine.feedback.table(engine.log, stored), count)
