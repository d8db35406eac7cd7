"""A study's measurements as a table, and that table as the history of another study."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from cpe.core.errors import InputError
from cpe.data.writing import write_table
from cpe.studies.engine.engine import Engine
from cpe.studies.feedback.base import Carried
from cpe.studies.feedback.columns import ORIGIN, ExportedTable, own_column
from cpe.studies.history.studies import EarlierStudy, Origins


def export(study: EarlierStudy, own: Path | None, path: Path, overwrite: bool) -> None:
    """Write the measurements of the study in the file `own`, as `Study.export` describes."""
    if own is not None and path.exists() and path.samefile(own):
        raise InputError(f"{path} is the study itself; export to another file")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists already; choose another name, or pass overwrite=True (--overwrite on "
            "the command line)"
        )
    feedback, log = study.engine.feedback, study.engine.log
    singles = np.flatnonzero(study.rows.source.counts == 0)
    rows = study.rows.only(singles)
    header, lines = feedback.table(log, rows)
    origins = study.origins().only(singles[feedback.entries(log, rows)[0]])
    traced = ((*line, origin) for line, origin in zip(lines, origins.texts(), strict=True))
    write_table(path, [*header, own_column(ORIGIN, header)], traced, len(origins.use))


def read_export(engine: Engine, path: Path) -> tuple[Carried, Origins]:
    """Return the values of an export that fit a study, and the origins of all its lines."""
    table = ExportedTable(path)
    origins = Origins.parsed(table.origins)
    carried = engine.feedback.read_export(engine.log, table)
    # A spreadsheet may have sorted the lines, so each origin's go back into their order.
    _, firsts, back = np.unique(origins.origins, return_index=True, return_inverse=True)
    order = np.lexsort((origins.origin_ids[carried.places], firsts[back][carried.places]))
    return carried._replace(rows=carried.rows.only(order), places=carried.places[order]), origins
