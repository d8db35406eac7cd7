"""A study's settings as plain data, and the settings again from that data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cpe.core import codec
from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.spaces.registry import make_space, registry
from cpe.studies.settings import SETTINGS, Settings, configure
from cpe.studies.settings.candidates import as_space
from cpe.studies.settings.declaring import differs, must_be_equal
from cpe.studies.settings.fingerprints import digest, label_text, probes, same_probes

ENTRIES = (*SETTINGS, "goal", "size", "space", "probes", "cheap", "candidates")

_CARRY_OVER = (
    "To go on with other arms, start a new study and give it this one's values: "
    "new.add_history(cpe.Study.open(path)), or cpe study export and cpe study import on the "
    "command line"
)


@dataclass(frozen=True)
class Manifest:
    """What a file records of the settings.

    Attributes:
        entries: Plain values by name: each setting, the goal, and what identifies the space.
        labels: Each arm's label as JSON text.
    """

    entries: Mapping[str, Any]
    labels: list[str]

    @classmethod
    def of(cls, settings: Settings) -> Manifest:
        """Describe `settings`, by cheap queries if the space's exact ones are expensive."""
        entries = _entries(settings, settings.oracle.exact_is_slow)
        entries["space"] = codec.if_plain(settings.space.recipe())
        return cls(entries, list(map(label_text, settings.arms)))

    def rebuilt(self, space: Any, **own: Any) -> Settings:
        """Return the settings. `space` and `own` are what a file cannot hold, or None."""
        entries, space = self.entries, self._space() if space is None else space
        arms = Oracle(as_space(space)[0]).arms
        self._check_labels(arms)
        given = {
            name: each.restore(entries[name], arms) if own.get(name) is None else own[name]
            for name, each in SETTINGS.items()
        }
        settings = configure(space, goal=entries["goal"], exactly=not entries["cheap"], **given)
        return self._checked(settings)

    def resumed(self, settings: Settings) -> Settings:
        """Return a caller's settings as the study began with them, or name a difference."""
        if settings.plain and settings.oracle.exact_is_slow and not self.entries["cheap"]:
            settings = replace(settings, oracle=Oracle(settings.space).reduced(exactly=True))
        self._check_labels(settings.arms)
        return self._checked(settings)

    def _checked(self, settings: Settings) -> Settings:
        """Return the settings as they began, or raise if one that cannot change differs."""
        ours, theirs = self.entries, _entries(settings, self.entries["cheap"])
        if not same_probes(ours["probes"], theirs["probes"]):
            raise InputError("the stored study has the same arms, but other feasible decisions")
        must_be_equal("goal", ours["goal"], theirs["goal"])
        began: dict[str, Any] = {}
        for name, each in SETTINGS.items():
            if each.changed_by:
                argument = each.restore(ours[name], settings.arms)
                began[each.attribute] = each.check(argument, settings.arms)
            else:
                each.agree(name, ours[name], theirs[name])
        digests = ours["candidates"] or (), theirs["candidates"] or ()
        for arm, stored, given in zip(settings.arms, *digests, strict=False):
            if stored and given and stored != given:
                raise InputError(f"the candidate {arm!r} has changed. {_CARRY_OVER}")
        if ours["candidates"] and settings.candidates is None:
            began["candidates"] = {}
        return replace(settings, **began)

    def _check_labels(self, arms: Arms) -> None:
        labels = list(map(label_text, arms))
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


def check_changed(given: Settings, first: Settings, now: Settings) -> None:
    """Raise unless each setting that can change is given as it was at `first`, or is `now`."""
    for name, each in SETTINGS.items():
        if each.changed_by and name != "failures":
            value, began, latest = (
                each.store(getattr(one, each.attribute), now.arms) for one in (given, first, now)
            )
            # A program that raises the budget step by step may resume from any of them.
            raised = name == "budget" and value and latest and (began or 0) < value <= latest
            if not (value in (began, latest) or raised):
                raise InputError(f"{differs(name, latest, value)}. {each.changed_by} changes it")


def _entries(settings: Settings, cheap: bool) -> dict[str, Any]:
    """Return the entries but for the space's recipe, as they are read back from a file."""
    entries = {
        name: each.store(getattr(settings, each.attribute), settings.arms)
        for name, each in SETTINGS.items()
    }
    entries |= {
        "goal": settings.goal,
        "size": len(settings.arms),
        "probes": probes(settings.oracle, cheap),
        "cheap": cheap,
        "candidates": settings.candidates and tuple(map(digest, settings.candidates.values())),
    }
    plain: dict[str, Any] = codec.loads(codec.dumps(entries))
    return plain
