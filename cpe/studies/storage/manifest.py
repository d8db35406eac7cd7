"""A study's settings as plain data, and the settings again from that data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import eq
from typing import Any

import numpy as np

from cpe.arrays import Floats
from cpe.errors import InputError
from cpe.labels import Arms
from cpe.noise import Bounded, Estimated, Gaussian, Noise
from cpe.registry import make_space, registry
from cpe.space import DecisionSpace
from cpe.studies.settings import Settings, choose_learner, configure, learner_name
from cpe.studies.storage import codec

_NOISES: dict[str, Any] = {kind.__name__: kind for kind in (Bounded, Estimated, Gaussian)}
_PROBES = 4
_MUST_AGREE = "goal noise minimize delta tolerance costs algorithm seed expire_after"


@dataclass(frozen=True)
class Manifest:
    """What a file records of the settings.

    Attributes:
        entries: Plain values by name.
        labels: Each arm's label as JSON text.
    """

    entries: Mapping[str, Any]
    labels: list[str]

    @classmethod
    def of(cls, settings: Settings) -> Manifest:
        """Describe `settings`."""
        options = settings.learner.options()
        entries = {
            "space": _if_plain(settings.oracle.space.recipe()),
            "probes": _probes(settings),
            "goal": settings.goal,
            "noise": _described(settings.noise, settings.arms),
            "minimize": settings.minimize,
            "delta": settings.delta,
            "tolerance": settings.tolerance,
            "budget": settings.budget,
            "costs": tuple(settings.costs.tolist()) if settings.priced else None,
            "algorithm": learner_name(settings.learner),
            "options": _if_plain(options),
            "seed": settings.seed,
            "expire_after": settings.expire_after,
        }
        return cls(codec.loads(codec.dumps(entries)), [_label(arm) for arm in settings.arms])

    @classmethod
    def read(cls, entries: Mapping[str, str], labels: list[str]) -> Manifest:
        """Return the manifest whose entries are given as JSON text."""
        names = f"{_MUST_AGREE} space probes budget options".split()
        return cls({name: codec.loads(entries[name]) for name in names}, labels)

    def rebuilt(self, space: DecisionSpace | None, algorithm: Any, noise: Noise | None) -> Settings:
        """Return the settings, with the parts that a file cannot hold given by the caller."""
        entries = self.entries
        space = self._space() if space is None else space
        if isinstance(space, DecisionSpace):
            self._check_labels([_label(arm) for arm in space.arms])
        guarantee = {name: entries[name] for name in ("delta", "tolerance")}
        settings = configure(
            space,
            noise=self._noise(space) if noise is None else noise,
            algorithm=self._learner() if algorithm is None else algorithm,
            **{name: entries[name] for name in ("minimize", "budget", "costs", "seed")},
            expire_after=entries["expire_after"],
            **(guarantee if entries["goal"] == "confidence" else {}),
        )
        settings = replace(settings, **guarantee)
        self.check(Manifest.of(settings), options=algorithm is not None)
        return settings

    def check(self, given: Manifest, options: bool) -> None:
        """Raise an error that names the first difference between the two, but for the budget.

        Args:
            given: The settings that the caller has.
            options: Whether to compare the learners' options, as far as both have them.
        """
        self._check_labels(given.labels)
        ours, theirs = self.entries, given.entries
        if not np.allclose(ours["probes"], theirs["probes"], rtol=1e-9, atol=1e-6):
            raise InputError("the stored study has the same arms, but other feasible decisions")
        pairs = {name: (ours[name], theirs[name]) for name in _MUST_AGREE.split()}
        if options and ours["options"] and theirs["options"]:
            for name in ours["options"].keys() & theirs["options"].keys():
                pairs[f"the learner's {name}"] = ours["options"][name], theirs["options"][name]
        for name, (stored, other) in pairs.items():
            if not (np.array_equal if isinstance(stored, np.ndarray) else eq)(stored, other):
                raise differs(name, stored, other)

    def _check_labels(self, labels: list[str]) -> None:
        if len(labels) != len(self.labels):
            raise differs("a number of arms of", len(self.labels), len(labels))
        for at, (stored, given) in enumerate(zip(self.labels, labels, strict=True)):
            if stored != given and codec.loads(stored) != codec.loads(given):
                raise differs(f"as arm {at}", codec.loads(stored), codec.loads(given))

    def _space(self) -> DecisionSpace:
        if self.entries["space"] is None:
            raise InputError("this study's space cannot be rebuilt by name; pass it as space=")
        name, arguments = self.entries["space"]
        if name not in registry().names("space"):
            raise InputError(f"no plugin has the space {name!r}; install it, or pass space=")
        return make_space(name, **arguments)

    def _noise(self, space: DecisionSpace) -> Noise | None:
        if self.entries["noise"] is None:
            return None
        kind, fields = self.entries["noise"]
        if fields is None:
            raise InputError(f"this study's noise model is a {kind}; pass it as noise=")
        by_arm = {
            name: dict(zip(space.arms, value, strict=True))
            for name, value in fields.items()
            if isinstance(value, tuple)
        }
        noise: Noise = _NOISES[kind](**(fields | by_arm))
        return noise

    def _learner(self) -> Any:
        name, options = self.entries["algorithm"], self.entries["options"]
        if options is None or name not in registry().names("learner"):
            raise InputError(f"this study's learner is your own {name}; pass it as algorithm=")
        learner = choose_learner(name, self.entries["goal"])
        # An option that a later release has dropped must not lock the measurements away.
        known = learner.options()
        return type(learner)(**{key: value for key, value in options.items() if key in known})


def differs(name: str, stored: Any, given: Any) -> InputError:
    """Return the error for a setting that is not the stored one."""
    stored, given = (repr(value)[:200] for value in (stored, given))
    return InputError(
        f"the stored study has {name} {stored}, not {given}; give the same settings, or use "
        "another path"
    )


def _label(arm: Any) -> str:
    """Return a label as JSON text. One of an unknown type can be recognised, but not rebuilt."""
    with suppress(TypeError):
        return codec.dumps(arm)
    return codec.dumps({"repr": re.sub(r" at 0x[0-9a-fA-F]+", "", repr(arm))})


def _if_plain(value: Any) -> Any:
    with suppress(TypeError):
        codec.dumps(value)
        return value
    return None


def _described(noise: Noise | None, arms: Arms) -> tuple[str, dict[str, Any] | None] | None:
    if noise is None:
        return None
    if type(noise) not in _NOISES.values():
        return type(noise).__name__, None
    fields: dict[str, Any] = {}
    for name, value in vars(noise).items():
        by_arm = arms.spread(value, name).tolist() or [0.0]
        fields[name] = by_arm[0] if len(set(by_arm)) == 1 else tuple(by_arm)
    if isinstance(noise, Bounded):
        fields["clip"] = bool(noise.clip)
    if fields.pop("independent", False):
        fields["independent"] = True
    return type(noise).__name__, fields


def _probes(settings: Settings) -> tuple[float, ...]:
    """Return the best totals for a few fixed weights, which tell most spaces apart."""
    oracle = settings.oracle
    squares = np.arange(1, len(oracle.shown) + 1, dtype=float) ** 2
    totals = []
    for probe in range(_PROBES):
        weights: Floats = np.sin(squares % 10007 * (probe + 1)) + (probe - 1) / 2
        totals.append(float(weights[oracle.whole(oracle.argmax(weights[oracle.shown]))].sum()))
    return tuple(totals)
