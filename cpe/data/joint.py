"""Draws of several metrics at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.data.scores import Scores
from cpe.data.sources import Replay, Simulator, Source


class JointSource(Source):
    """Answers each pull with a dict of metrics. `read_table(value=[...])` returns one.

    Args:
        metrics: A source for each metric, all with the same arms. They are either simulators, or
            logs whose rows match; one draw then takes all metrics from one row.
        seed: As in `Replay`.
        correlation: That of any two simulators' noise. Draws of 0 and 1 are thresholds of normal
            noise with this correlation.

    Attributes:
        metrics: The sources, by name.
        means: Each arm's dict of means, by label.

    Examples:
        >>> score, usd = Simulator.bernoulli({"a": 1}), Simulator.gaussian({"a": 0.25}, 0)
        >>> JointSource({"score": score, "usd": usd})("a")
        {'score': 1.0, 'usd': 0.25}
    """

    means: Any

    def __init__(
        self, metrics: Mapping[Any, Source], seed: int | None = None, correlation: float = 0.0
    ) -> None:
        self.metrics: dict[Any, Any] = dict(metrics) if isinstance(metrics, Mapping) else {}
        sources = list(self.metrics.values())
        kinds = {_rows_of(source) for source in sources}
        if None not in kinds:
            _require_all_arms(self.metrics)
        if len(kinds) != 1 or None in kinds or any(one.arms != sources[0].arms for one in sources):
            raise InputError(
                "metrics must map names to sources with the same arms in the same order: "
                "all simulators, or all logs with the same rows"
            )
        size = len(sources)
        if not (least := -1 / max(size - 1, 1)) <= correlation <= 1:
            raise InputError(f"correlation must be from {least:.3g} to 1; got {correlation!r}")
        super().__init__(sources[0].arms, np.empty(0), seed)
        self.means = {arm: self._named(one.means[arm] for one in sources) for arm in self.arms}
        self._correlation = correlation

    def __call__(self, arm: Any, *case: Any) -> Any:
        """Return one fresh dict of metrics of `arm`: on a case, if these are tables of scores."""
        if not case:
            return self.sample(arm, 1)[0]
        shock = self._rng.random()
        return self._named(table.value_on(arm, *case, shock) for table in self.metrics.values())

    def sample(self, arm: Any, n: int) -> Any:
        """Return a list of `n` fresh dicts of metrics of `arm`."""
        return [self._named(row) for row in super().sample(arm, n).tolist()]

    def parts(self, decision: Any) -> dict[Any, Any]:
        """Return one fresh dict of metrics for each arm of a decision."""
        return {arm: self(arm) for arm in self.arms.pick(self.arms.mask(decision))}

    def total(self, decision: Any) -> Any:
        """Return one fresh dict of a decision's totals."""
        parts = self.parts(decision).values()
        return {name: sum(part[name] for part in parts) for name in self.metrics}

    def picked(self, metrics: Sequence[Any]) -> list[Any]:
        """Return the source of each of a study's metrics, or raise an error if one is missing."""
        if not metrics or not self.metrics.keys() >= set(metrics):
            raise InputError(
                f"the source has the metrics {name_some(self.metrics)}, and the study measures "
                f"{name_some(metrics) or 'one number'}; source.metrics[name] is one of them alone"
            )
        return [self.metrics[name] for name in metrics]

    def _named(self, values: Any) -> dict[Any, float]:
        return dict(zip(self.metrics, values, strict=True))

    def _for_study(self, metrics: Sequence[Any]) -> Source:
        picked = dict(zip(metrics, self.picked(metrics), strict=True))
        return JointSource(picked, 0, self._correlation)

    def _shocks(self, rng: np.random.Generator, n: int) -> Floats:
        from scipy.special import ndtr

        sources, size = list(self.metrics.values()), len(self.metrics)
        if isinstance(sources[0], Replay):
            return np.repeat(rng.random((n, 1)), size, axis=1)
        covariance = np.where(np.eye(size), 1, self._correlation)
        shocks = rng.multivariate_normal(np.zeros(size), covariance, n, method="eigh")
        # A coin shows 1 where its shock is low, so turn it to rise with the others.
        return np.where([source.sigma is None for source in sources], ndtr(-shocks), shocks)

    def _values(self, arms: Ints, shocks: Floats) -> Floats:
        pairs = zip(self.metrics.values(), shocks.T, strict=True)
        return np.column_stack([source._values(arms, column) for source, column in pairs])


def _require_all_arms(metrics: Mapping[Any, Source]) -> None:
    every = dict.fromkeys(arm for source in metrics.values() for arm in source.arms)
    for name, source in metrics.items():
        if lacking := [arm for arm in every if arm not in source.arms.positions]:
            raise InputError(
                f"the metric {name!r} has no value of {name_some(lacking)}, and all metrics need "
                "the same arms; fill it in, or leave out that metric or those arms"
            )


def _rows_of(source: Any) -> Any:
    """Return what sources must share to be drawn together, or None for what is no source."""
    if isinstance(source, Scores):
        return tuple((source.lists[arm], source.rows(arm)[0].tobytes()) for arm in source.arms)
    if isinstance(source, Replay):
        return tuple(map(len, source.logged.values()))
    return "simulated" if isinstance(source, Simulator) else None
