"""The by-arm part of a report, as a short table and as a data frame."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from cpe.core.labels import Arms, ByArm
from cpe.core.reports import format_table, html_table

SHOWN = 8
"""The arms that a printed report shows."""


@dataclass(frozen=True)
class Display:
    """Some sentences above a table of the arms that rank highest."""

    lines: list[str]
    ranking: ByArm
    columns: Mapping[str, ByArm | None]

    def text(self) -> str:
        """Return it for a terminal."""
        return "\n".join([*self.lines, format_table(*self._table()), *self._rest()])

    def html(self) -> str:
        """Return it for a notebook."""
        return _paragraphs(self.lines) + html_table(*self._table()) + _paragraphs(self._rest())

    def _table(self) -> tuple[list[str], list[list[Any]]]:
        rows, columns = [], self.columns.values()
        for at in np.argsort(-self.ranking.array, kind="stable")[:SHOWN].tolist():
            cells = [None if by_arm is None else by_arm.array[at] for by_arm in columns]
            rows.append([str(self.ranking.arms[at]), *cells])
        return ["arm", *self.columns], rows

    def _rest(self) -> list[str]:
        rest = len(self.ranking) - SHOWN
        return [f"and {rest:,} more; to_frame() has every arm"] if rest > 0 else []


def _paragraphs(lines: list[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def arm_frame(arms: Arms, columns: Mapping[str, ByArm | None]) -> Any:
    """Return a pandas DataFrame with an `arm` column. A column that is unknown holds NaN."""
    import pandas as pd

    values = {name: np.nan if by_arm is None else by_arm.array for name, by_arm in columns.items()}
    return pd.DataFrame({"arm": pd.Series(list(arms), dtype=object), **values})
