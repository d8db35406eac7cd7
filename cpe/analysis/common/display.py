"""The by-arm part of a report, as a short table and as a data frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

from cpe.core.labels import Arms, ByArm
from cpe.core.reports import format_table, html_table

SHOWN = 8
"""The arms that a printed report shows."""


class ArmReport(ABC):
    """A report that prints as some sentences above a table of the arms that rank highest."""

    def __repr__(self) -> str:
        above, header, rows, below = self._parts()
        return "\n".join([*above, format_table(header, rows), *below])

    def _repr_html_(self) -> str:
        above, header, rows, below = self._parts()
        return _paragraphs(above) + html_table(header, rows) + _paragraphs(below)

    @abstractmethod
    def _summary(self) -> tuple[list[str], ByArm, Mapping[str, ByArm | None]]:
        """Return the sentences, the values that rank the arms, and the table's columns."""

    def _parts(self) -> tuple[list[str], list[str], list[list[Any]], list[str]]:
        sentences, ranking, columns = self._summary()
        rows, rest = [], len(ranking) - SHOWN
        for at in np.argsort(-ranking.array, kind="stable")[:SHOWN].tolist():
            cells = [None if by_arm is None else by_arm.array[at] for by_arm in columns.values()]
            rows.append([str(ranking.arms[at]), *cells])
        below = [f"and {rest:,} more; to_frame() has every arm"] if rest > 0 else []
        return sentences, ["arm", *columns], rows, below


def _paragraphs(lines: list[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def arm_frame(arms: Arms, columns: Mapping[str, ByArm | None]) -> Any:
    """Return a pandas DataFrame with an `arm` column. A column that is unknown holds NaN."""
    import pandas as pd

    values = {name: np.nan if by_arm is None else by_arm.array for name, by_arm in columns.items()}
    return pd.DataFrame({"arm": pd.Series(list(arms), dtype=object), **values})
