"""The progress bar."""

from __future__ import annotations

import math
import sys
import time
from typing import Any

from cpe.studies.session import Session

_REFRESH_SECONDS = 0.2


def shows_bar(wanted: bool | None) -> bool:
    """Return what a `progress` argument asks for. None means on a terminal only."""
    return bool(wanted or (wanted is None and sys.stderr is not None and sys.stderr.isatty()))


class Bar:
    """Shows a study's pulls on standard error, out of the budget or else the forecast.

    Args:
        session: The study.
        wanted: As for `shows_bar`.
    """

    def __init__(self, session: Session, wanted: bool | None) -> None:
        self._session = session
        self._bar: Any = None
        self._shown_at = -math.inf
        if shows_bar(wanted):
            from tqdm.auto import tqdm

            self._bar = tqdm(initial=session.state.engine.pulls_told, unit=" pulls", leave=False)

    def refresh(self) -> None:
        """Redraw, unless that was done a moment ago."""
        if self._bar is None or time.monotonic() < self._shown_at + _REFRESH_SECONDS:
            return
        with self._session.reading(close_round=False) as engine:
            pulls, points = engine.pulls_told, engine.trace.points
            forecast = (
                engine.adapter.learner.forecast() if engine.adapter and engine.asked else None
            )
            ends = [engine.open_round.plan.first - 1 + forecast] if forecast else []
            if engine.budget is not None and not engine.settings.priced:
                ends.append(int(engine.budget))
            state = f"round {engine.rounds + 1:,}"
        if points and math.isfinite(points[-1][1]):
            state += f", within {points[-1][1]:.3g} of the best"
        self._bar.n, self._bar.total = pulls, max(min(ends), pulls) if ends else None
        self._bar.unit_scale = pulls >= 1000
        self._bar.set_postfix_str(state)
        self._shown_at = time.monotonic()

    def close(self) -> None:
        """Take the bar off the screen."""
        if self._bar is not None:
            self._bar.close()
