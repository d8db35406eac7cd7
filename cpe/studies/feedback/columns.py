"""The columns of an exported table."""

from __future__ import annotations

from cpe.core.labels import Arms


def arm_columns(arms: Arms) -> list[str]:
    """Name the columns of the labels: one for each part, if all are tuples of one length."""
    lengths = {len(arm) if isinstance(arm, tuple) else 0 for arm in arms}
    parts = lengths.pop() if len(lengths) == 1 else 0
    return [f"arm{part + 1}" for part in range(parts)] or ["arm"]


def arm_cells(arms: Arms) -> dict[object, tuple[object, ...]]:
    """Return each arm's cells in those columns."""
    whole = arm_columns(arms) == ["arm"]
    return {arm: (arm,) if whole else arm for arm in arms}


def own_column(name: str, arms: Arms) -> str:
    """Name a column that stands beside one for each arm, so that it is none of those."""
    taken = set(map(str, arms))
    while name in taken:
        name += "_"
    return name
