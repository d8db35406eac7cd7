"""The by-arm part of a report, as a short table and as a data frame."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cpe.labels import Arms, ByArm
from cpe.reports import format_table

SHOWN = 8
"""The arms that a printed report shows."""


def arm_table(ranking: ByArm, columns: Mapping[str, ByArm | None]) -> str:
    """Return a table of the arms that rank highest, and count the others."""
    arms = ranking.arms
    rows = [
        [
            str(arms[at]),
            *(None if by_arm is None else by_arm.array[at] for by_arm in columns.values()),
        ]
        for at in np.argsort(-ranking.array, kind="stable")[:SHOWN].tolist()
    ]
    table = format_table(["arm", *columns], rows)
    rest = len(arms) - SHOWN
    return f"{table}\nand {rest:,} more; to_frame() has every arm" if rest > 0 else table


def arm_frame(arms: Arms, columns: Mapping[str, ByArm | None]) -> Any:
    """Return a pandas DataFrame with an `arm` column. A column that is unknown holds NaN."""
    import pandas as pd

    values = {name: np.nan if by_arm is None else by_arm.array for name, by_arm in columns.items()}
    return pd.DataFrame({"arm": pd.Series(list(arms), dtype=object), **values})
