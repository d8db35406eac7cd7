"""The record of what has been changed about a study since it began."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias

from cpe.core.labels import Arms

Restart: TypeAlias = Literal["replay", "absorb"]
"""Whether the next learner may bet on the earlier values, or may only plan and bound with them."""

TOKEN_SHARE = 1e-9
"""A part of delta that counts as spent, only to tell a learner that it is not the first."""


class Change(NamedTuple):
    """A record of one change to a study under way.

    Attributes:
        time: When it was made, in UTC and ISO 8601.
        kind: "tolerance", "failures", "correct" or "drop"; "late" for a value that turned up after
            its reissue had been used; or "restart" for a stored learner that could not be restored.
        detail: What was changed, from what to what.
    """

    time: str
    kind: str
    detail: Mapping[str, Any]

    def labelled(self, arms: Arms) -> Change:
        """Return the record with labels in place of the arms' positions."""
        if "arms" not in self.detail:
            return self
        return self._replace(detail={"arms": tuple(arms[at] for at in self.detail["arms"])})


@dataclass(frozen=True)
class Edits:
    """The changes, and what follows from them.

    Attributes:
        count: How often the engine was changed in the middle of a round. Another process reloads
            the study when it sees this rise.
        tolerance: The tolerance, if it has been set anew.
        failures: The same for `failures`.
        dropped: The positions of the dropped arms.
        left_out: How many further arms the history had, among which these may have been chosen.
        late: How often a late value has shown that slow requests were being replaced.
        restart: Set while the study waits for the open round to end, to start a fresh learner.
        changes: The record.
    """

    count: int = 0
    tolerance: float | dict[str, float] | None = None
    failures: str | None = None
    dropped: tuple[int, ...] = ()
    left_out: int = 0
    late: int = 0
    restart: Restart | None = None
    changes: tuple[Change, ...] = ()

    @property
    def allow_replay(self) -> bool:
        """Whether the search's aim was fixed before its values were seen, so they may be bet on."""
        chosen = self.dropped or self.left_out
        return self.tolerance is None and not chosen and self.restart != "absorb"

    def noted(self, kind: str, **detail: Any) -> Edits:
        """Return the edits with one more record."""
        change = Change(datetime.now(UTC).isoformat(timespec="seconds"), kind, detail)
        return replace(self, changes=(*self.changes, change))
