"""The statistics of several metrics, which pass through a study as one object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

from cpe.core.stats import Stats


@dataclass(frozen=True, eq=False)
class JointStats(Stats):
    """The first metric's statistics, with those of all metrics in `each`. Their counts agree."""

    each: tuple[Stats, ...]


def joined(each: Sequence[Stats]) -> Stats:
    """Return one object for the statistics of one or more metrics."""
    first = each[0]
    if len(each) == 1:
        return first
    shared = {field.name: getattr(first, field.name) for field in fields(Stats)}
    return JointStats(**shared, each=tuple(each))


def apart(stats: Stats) -> tuple[Stats, ...]:
    """Undo `joined`."""
    return stats.each if isinstance(stats, JointStats) else (stats,)
