"""A user's cases, checked, as numbered lists in which the engine knows a case by its position."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, occurrences
from cpe.core.errors import InputError
from cpe.core.labels import Arms, Spellings, name_some
from cpe.data.scores import Scores
from cpe.studies.cases import SEEDS, Cases
from cpe.studies.feedback.cases.items import (
    FrameRows,
    UnknownList,
    as_list,
    content_key,
    equal_lists,
    first_listings,
    label_key,
    refuse_two_meanings,
    row_names,
    whole_number,
)

_LISTED_UNEVENLY = (
    "most cases of this sample are listed several times, and not equally often. If each entry is a "
    "draw of its own, tell them apart, as list(enumerate(cases)) does. If they are the same cases "
    "asked again, list each equally often, or once"
)


@dataclass(frozen=True, eq=False)
class Lists:
    """The distinct lists of a study.

    Attributes:
        items: Each list.
        of_arm: The number of each arm's list.
        sample: Whether the cases stand for a population.
        repeatable: As the user gave it.
        epochs: The most values of one cell in the table that the lists came from.
    """

    items: tuple[Any, ...]
    of_arm: Ints
    sample: bool
    repeatable: bool | None = None
    epochs: int = 1

    @classmethod
    def of(cls, cases: Any, arms: Arms) -> Lists:
        """Check the argument `cases`."""
        if isinstance(cases, Lists):
            return cases
        cases = cases if isinstance(cases, Cases) else Cases(cases)
        if isinstance(table := cases.items, Scores):
            # One value of each cell does not show that a function would give it again.
            repeatable = cases.repeatable if table.repeatable else bool(cases.repeatable)
            own = cls.of(Cases(table.lists, cases.sample, repeatable), arms)
            return replace(
                own, epochs=max(int(np.bincount(table.rows(arm)[0]).max()) for arm in table.arms)
            )
        if _is_series_of_lists(cases.items, arms):
            cases = replace(cases, items=cases.items.to_dict())
        flags = cases.sample, cases.repeatable
        if not isinstance(cases.items, Mapping):
            lists = cls((as_list(cases.items, ""),), np.zeros(len(arms), np.int64), *flags)
            lists._check_samples(arms)
            return lists
        if missing := [arm for arm in arms if arm not in cases.items]:
            raise InputError(
                f"cases has no list for {name_some(missing)}; it has {name_some(cases.items)}"
            )
        items: list[Any] = []
        numbers: dict[int, int] = {}
        alike: dict[tuple[int, Any], list[int]] = {}
        given = [cases.items[arm] for arm in arms]
        for arm, own in zip(arms, given, strict=True):
            if id(own) not in numbers:
                listed = as_list(own, f" of arm {arm!r}")
                peers = alike.setdefault((len(listed), label_key(listed[0])), [])
                number = next((at for at in peers if equal_lists(items[at], listed)), len(items))
                if number == len(items):
                    items.append(listed)
                    peers.append(number)
                numbers[id(own)] = number
        lists = cls(tuple(items), np.array([numbers[id(own)] for own in given]), *flags)
        lists._check_samples(arms)
        return lists

    @cached_property
    def sizes(self) -> Floats:
        """Each list's number of distinct cases, which is infinite for seeds."""
        return self.lengths - [len(self.copies(number)) for number in range(len(self.items))]

    @cached_property
    def lengths(self) -> Floats:
        """Each list's length."""
        return np.array([np.inf if _is_seeds(each) else len(each) for each in self.items], float)

    @property
    def listed_sizes(self) -> Floats:
        """How many values of one arm each list stands for, with its copies and epochs."""
        return self.lengths * self.epochs

    @cached_property
    def originals(self) -> tuple[Ints | None, ...]:
        """For each list whose equal items are one case, where each item is first listed.

        They stay apart unless all are equally frequent, which keeps the list's average.
        """
        apart = self.repeatable and not self.sample
        found = (None if apart else first_listings(items) for items in self.items)
        return tuple(None if at is None or np.ptp(np.bincount(at)[at]) else at for at in found)

    @cached_property
    def calls(self) -> int:
        """How many values the lists ask for of every case."""
        listed = [1 if at is None else np.bincount(at)[at].min() for at in self.originals]
        return int(min(listed)) * self.epochs

    def copies(self, number: int) -> Ints:
        """Return the positions of a list that repeat an earlier case."""
        at = self.originals[number]
        return np.empty(0, np.int64) if at is None else np.flatnonzero(at != np.arange(len(at)))

    def original(self, number: int, positions: Ints) -> Ints:
        """Return where the cases at some positions of a list are first listed. -1 stays."""
        at = self.originals[number]
        return positions if at is None else np.append(at, -1)[positions]

    @property
    def known(self) -> bool:
        """Whether the cases themselves are at hand, and not only their positions."""
        return not any(isinstance(each, UnknownList) for each in self.items)

    def case(self, arm: int, position: int) -> Any:
        """Return the case at a position of an arm's list."""
        case = self.items[self.of_arm[arm]][position]
        return case.item() if isinstance(case, np.generic) else case

    def matched(self, number: int, other: Any, places: Ints) -> Ints:
        """Return where the cases at some `places` of another list are in one of these, or -1."""
        items, (distinct, back) = self.items[number], np.unique(places, return_inverse=True)
        cases = [other[at] for at in distinct.tolist()]
        twins = [
            at < len(items) and equal_lists([items[at]], [case])
            for at, case in zip(distinct.tolist(), cases, strict=True)
        ]
        found = distinct
        if not all(twins):
            index = (
                {} if label_key(items[0]) is not None else _first_places(map(content_key, items))
            )
            equal = np.array([index.get(content_key(case), -1) for case in cases])
            found = np.where(twins, distinct, equal if index else self.positions(number, cases))
        return self.original(number, found[back])

    def spelt(self, number: int, texts: Sequence[str]) -> Ints:
        """Return where the cases that an export writes as `texts` are in a list, or -1."""
        items = self.items[number]
        if isinstance(items, range):
            return self.positions(number, texts)
        arm = int(np.argmax(self.of_arm == number))
        index = _first_places(str(self.case(arm, at)) for at in range(len(items)))
        if label_key(items[0]) is None:  # A study that lacks its cases exports their positions.
            index = _first_places(map(str, range(len(items)))) | index
        return self.original(number, np.array([index.get(text, -1) for text in texts], np.int64))

    def spread(self, arms: Ints, positions: Ints) -> Ints:
        """Give an arm's further values on a case to its further places, where those count apart."""
        crowded = (occurrences(arms, positions) > 0) & (positions >= 0)
        numbers, positions = self.of_arm[arms], positions.copy()
        for number in np.unique(numbers[crowded]).tolist():
            apart = self.originals[number] is None
            if apart and (firsts := first_listings(self.items[number])) is not None:
                ours = (numbers == number) & (positions >= 0)
                cases, order = firsts[positions[ours]], np.argsort(firsts, kind="stable")
                ranks = np.minimum(occurrences(arms[ours], cases), np.bincount(firsts)[cases] - 1)
                positions[ours] = order[np.searchsorted(firsts[order], cases) + ranks]
        return positions

    def positions(self, number: int, cases: Sequence[Any]) -> Ints:
        """Return where each of `cases` is in a list, or -1.

        A case may be spelt as text, as a file gives it. Where the items are not hashable, it is
        the very item, or else its label in a data frame's index, or its position in another list.
        """
        items = self.items[number]
        if isinstance(items, range):
            wholes = map(whole_number, cases)
            found = [items.index(at) if at is not None and at in items else -1 for at in wholes]
            return np.array(found, np.int64)
        if number not in self._indexes:
            index = {label_key(item, id(item)): at for at, item in reversed(list(enumerate(items)))}
            names = row_names(items) if label_key(items[0]) is None else ()
            index = {name: at for at, name in enumerate(names)} | index
            self._indexes[number] = index, Spellings(() if len(names) else index)
        index, spellings = self._indexes[number]
        has_named_index = isinstance(items, FrameRows) and items.frame.index.name
        numbers = [case for case in cases if type(case) is int]
        if numbers and isinstance(items[0], Mapping) and not has_named_index:
            refuse_two_meanings(items, numbers, index)
        keys = [label_key(case, id(case)) for case in cases]
        keys = [key if key in index else next(iter(spellings.find(key)), key) for key in keys]
        if isinstance(items[0], int | np.integer):
            keys = [key if key in index else whole_number(key) for key in keys]
        return self.original(number, np.array([index.get(key, -1) for key in keys], np.int64))

    @cached_property
    def _indexes(self) -> dict[int, tuple[dict[Any, int], Spellings]]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _check_samples(self, arms: Arms) -> None:
        """Refuse samples that overlap, and those whose equal items can be read in two ways."""
        for at in map(first_listings, self.items if self.sample else ()):
            counts = np.ones(1) if at is None else np.unique(at, return_counts=True)[1]
            if np.ptp(counts) and np.median(counts) > 1:
                raise InputError(_LISTED_UNEVENLY)
        owners: dict[Any, int] = {}
        for number, items in enumerate(self.items if self.sample and len(self.items) > 1 else ()):
            for item in items:
                if (other := owners.setdefault(label_key(item) or repr(item), number)) != number:
                    one, two = (arms[int(np.argmax(self.of_arm == at))] for at in (other, number))
                    raise InputError(
                        f"with sample=True, two lists must be equal or have no case in common; "
                        f"those of {one!r} and {two!r} differ, yet share {item!r:.80}. Keep the "
                        "cases that both have, or label each list's cases apart"
                    )


def _first_places(keys: Iterable[Any]) -> dict[Any, int]:
    return {key: at for at, key in reversed(list(enumerate(keys)))}


def _is_series_of_lists(items: Any, arms: Arms) -> bool:
    is_series = hasattr(items, "iloc") and items.ndim == 1 and set(arms) <= set(items.index)
    return is_series and all(isinstance(each, list | range | np.ndarray) for each in items)


def _is_seeds(items: Any) -> bool:
    return isinstance(items, range) and items == SEEDS
