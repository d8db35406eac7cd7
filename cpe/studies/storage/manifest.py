"""A study's settings as plain data, and the settings again from that data."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import eq
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.noise import Bounded, Estimated, Gaussian, Noise
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.spaces.registry import make_space, registry
from cpe.studies.settings import Settings, choose_learner, configure, learner_name
from cpe.studies.storage import codec
from cpe.studies.storage.fingerprints import (
    described_lists,
    label_text,
    probes,
    same_probes,
    stored_lists,
)

_NOISES: dict[str, Any] = {kind.__name__: kind for kind in (Bounded, Estimated, Gaussian)}
_MUST_AGREE = (
    "goal noise minimize delta costs algorithm seed expire_after feedback weights offsets cheap"
)

_CARRY_OVER = (
    "To go on with other arms, start a new study and give it this one's values: "
    "new.add_history(cpe.Study.open(path)), or cpe study export and cpe study import on the "
    "command line"
)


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
        """Describe `settings`, by cheap queries if the space's exact ones are dear."""
        entries = cls._entries(settings, settings.oracle.exact_is_dear)
        entries["space"] = _if_plain(settings.space.recipe())
        return cls(entries, list(map(label_text, settings.arms)))

    @staticmethod
    def _entries(settings: Settings, cheap: bool) -> dict[str, Any]:
        weights, offsets = settings.objective.weights, settings.objective.offsets
        later = {
            "feedback": "arm" if settings.lists else settings.feedback,
            "weights": tuple(weights.tolist()) if (weights != 1).any() else None,
            "offsets": tuple(offsets.tolist()) if offsets.any() else None,
            "cases": settings.lists and described_lists(settings.lists),
            "cheap": cheap,
        }
        options = settings.learner.options()
        entries = {
            "probes": probes(settings.oracle, cheap),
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
        entries |= later
        plain: dict[str, Any] = codec.loads(codec.dumps(entries))
        return plain

    @classmethod
    def read(cls, entries: Mapping[str, str], labels: list[str]) -> Manifest:
        """Return the manifest whose entries are given as JSON text."""
        names = f"{_MUST_AGREE} space probes tolerance budget options cases".split()
        return cls({name: codec.loads(entries[name]) for name in names}, labels)

    def rebuilt(
        self, space: DecisionSpace | None, algorithm: Any, noise: Noise | None, cases: Any
    ) -> Settings:
        """Return the settings, with the parts that a file cannot hold given by the caller."""
        entries = self.entries
        space = self._space() if space is None else space
        if isinstance(space, DecisionSpace):
            self._check_labels(list(map(label_text, space.arms)))
        if cases is None and entries["cases"]:
            cases = stored_lists(entries["cases"], len(self.labels))
        guarantee = {name: entries[name] for name in ("delta", "tolerance")}
        plain = "minimize budget costs seed expire_after feedback weights offsets"
        settings = configure(
            space,
            noise=self._noise(space) if noise is None else noise,
            algorithm=self._learner() if algorithm is None else algorithm,
            cases=cases,
            exactly=not entries["cheap"],
            **{name: entries[name] for name in plain.split()},
            **(guarantee if entries["goal"] == "confidence" else {}),
        )
        settings = replace(settings, **guarantee)
        self._check(settings, options=algorithm is not None)
        return settings

    def resumed(self, settings: Settings) -> Settings:
        """Return a caller's settings as the study began with them, or name a difference."""
        if settings.oracle.exact_is_dear and not self.entries["cheap"]:
            settings = replace(settings, oracle=Oracle(settings.space).reduced(exactly=True))
        self._check_labels(list(map(label_text, settings.arms)))
        self._check(settings, options=True)
        return replace(settings, tolerance=self.entries["tolerance"])

    def _check(self, settings: Settings, options: bool) -> None:
        """Raise an error that names the first difference, but for the budget and the tolerance.

        Args:
            settings: The settings that the caller has.
            options: Whether to compare the learners' options, as far as both have them.
        """
        ours = self.entries
        theirs = self._entries(settings, ours["cheap"])
        if not same_probes(ours["probes"], theirs["probes"]):
            raise InputError("the stored study has the same arms, but other feasible decisions")
        if ours["cases"] != theirs["cases"]:
            raise InputError(
                "the stored study has other cases: a list was changed, reordered, added or left "
                "out. Give the same ones, or start a new study and import this one's values"
            )
        pairs = {name: (ours[name], theirs[name]) for name in _MUST_AGREE.split()}
        if options and ours["options"] and theirs["options"]:
            for name in ours["options"].keys() & theirs["options"].keys():
                pairs[f"the learner's {name}"] = ours["options"][name], theirs["options"][name]
        for name, (stored, other) in pairs.items():
            if not (np.array_equal if isinstance(stored, np.ndarray) else eq)(stored, other):
                raise differs(name, stored, other)

    def _check_labels(self, labels: list[str]) -> None:
        if len(labels) != len(self.labels):
            difference = differs("a number of arms of", len(self.labels), len(labels))
            raise InputError(f"{difference}. {_CARRY_OVER}")
        for at, (stored, given) in enumerate(zip(self.labels, labels, strict=True)):
            if stored != given and codec.loads(stored) != codec.loads(given):
                difference = differs(f"as arm {at}", codec.loads(stored), codec.loads(given))
                raise InputError(f"{difference}. {_CARRY_OVER}")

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
    if isinstance(noise, Gaussian):
        fields["independent"] = bool(noise.independent)
    return type(noise).__name__, fields
