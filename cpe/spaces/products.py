"""Several spaces side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.deadlines import Deadline
from cpe.spaces import derived
from cpe.spaces.base import DecisionSpace, PriceTotal, in_bulk

_IF_ANY_PART = ("value_bounds", "good_decision", "may_vary", "split", "describe")
_ALWAYS = ("argmax_forced", "contains", "varying", "decisions")


def product(*spaces: DecisionSpace, **named: DecisionSpace) -> DecisionSpace:
    """Return the space whose decisions join one decision of each of several spaces.

    Args:
        *spaces: Spaces that share no label. Their arms follow one another.
        **named: Spaces with any labels. Each arm becomes `(name, arm)`.

    Examples:
        >>> import cpe
        >>> best = cpe.make_space("top_k", arms=["a", "b"], k=1)
        >>> space = product(day=best, night=best)
        >>> space.describe(space.arms.labels(space.argmax([1, 0, 0, 1])))
        'day: a; night: b'
    """
    if spaces and named:
        raise InputError("name every space of a product, or none")
    return Product(spaces or list(named.values()), list(named))


class Product(DecisionSpace):
    """Hands each part of a query to its own space, and so to that space's back end."""

    def __init__(self, parts: Sequence[DecisionSpace], names: Sequence[str]) -> None:
        if not parts or not all(isinstance(part, DecisionSpace) for part in parts):
            raise InputError(f"a product takes spaces, as in product(first, second); got {parts!r}")
        self.parts, self.names = tuple(parts), tuple(names)
        if names:
            named = zip(names, parts, strict=True)
            labels = [(name, arm) for name, part in named for arm in part.arms]
        else:
            labels = [arm for part in parts for arm in part.arms]
            _refuse_shared(parts)
        super().__init__(labels)
        ends = accumulate((len(part.arms) for part in parts), initial=0)
        self._spans = list(zip(parts, (slice(*pair) for pair in pairwise(ends)), strict=True))
        looks = {part.drawn_as for part in parts}
        self.drawn_as = looks.pop() if len(looks) == 1 and not names else None

    def provides(self, shortcut: str) -> bool:
        """Whether the parts have what it takes."""
        if (own := super().provides(shortcut)) and shortcut == "value_bounds":
            return not self.provides("flip_costs") and any(map(in_bulk, self.parts))
        if not own or shortcut in _ALWAYS:
            return own
        if shortcut == "width_bounds":
            return all(part.provides("width") or part.provides(shortcut) for part in self.parts)
        enough = any if shortcut in _IF_ANY_PART else all
        return enough(part.provides(shortcut) for part in self.parts)

    def argmax(self, weights: Floats) -> Mask:
        """Return each part's best decision."""
        weights = self._checked_weights(weights)
        bests = [np.array(part.argmax(weights[at].copy())) for part, at in self._spans]
        return np.concatenate(bests)

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return each part's best decision under the forcing, or None if one has none."""
        queries = self._queries(weights, include, exclude)
        return _joined(part.argmax_forced(*query) for part, query in queries)

    def good_decision(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a good decision of each part, or None if one finds none."""
        queries = self._queries(weights, include, exclude)
        return _joined(part.good_decision(*query) for part, query in queries)

    def flip_costs(
        self, weights: Floats, include: Mask | None = None, exclude: Mask | None = None
    ) -> Floats:
        """Return each arm's flip cost within its own part."""
        include, exclude = derived.forcing(len(self.arms), include, exclude)
        if (include | exclude).any() and self.argmax_forced(weights, include, exclude) is None:
            return np.full(len(self.arms), np.inf)
        queries = self._queries(weights, include, exclude)
        return np.concatenate([part.flip_costs(*query) for part, query in queries])

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Add the other parts' best totals to each part's bounds, or to its best total."""
        weights = self._checked_weights(weights)
        if (best := self.argmax_forced(weights, include, exclude)) is None:
            return np.full(len(weights), -np.inf), np.full(len(weights), -np.inf)
        totals = [weights[at][best[at]].sum() for _, at in self._spans]
        sides = np.full((2, len(weights)), sum(totals))
        for place, (part, query) in enumerate(self._queries(weights, include, exclude)):
            if in_bulk(part):
                others = sum(totals[:place]) + sum(totals[place + 1 :])
                sides[:, self._spans[place][1]] = np.add(part.value_bounds(*query), others)
        return sides[0], sides[1]

    def contains(self, mask: Mask) -> bool:
        """Whether each part of `mask` is a decision."""
        mask = self._checked_mask(mask)
        return all(part.contains(mask[at].copy()) for part, at in self._spans)

    def varying(self) -> Mask:
        """Return the arms that vary within their own part."""
        return np.concatenate([part.varying() for part in self.parts])

    def may_vary(self) -> Mask:
        """Return the arms that may vary within their own part."""
        return np.concatenate([part.may_vary() for part in self.parts])

    def decisions(self) -> Iterator[Mask]:
        """Yield every decision once, lazily, with the last part changing fastest."""
        lists = [iter(part.decisions()) for part in self.parts]
        current, place = [np.array(next(each)) for each in lists], 0
        while place >= 0:
            yield np.concatenate(current)
            place = len(lists) - 1
            while place >= 0 and (following := next(lists[place], None)) is None:
                lists[place] = iter(self.parts[place].decisions())
                current[place] = np.array(next(lists[place]))
                place -= 1
            if following is not None:
                current[place] = np.array(following)

    def code_length(self, mask: Mask) -> float:
        """Return the sum of the parts' lengths."""
        return sum(part.code_length(mask[at]) for part, at in self._spans)

    def width(self) -> int | None:
        """Return the widest part's width: an exchange never needs two parts."""
        widths = [width for part in self.parts if (width := part.width()) is not None]
        return max(widths) if len(widths) == len(self.parts) else None

    def width_bounds(self, time_limit: float) -> tuple[int, int] | None:
        """Return the largest of the parts' bounds."""
        deadline, low, high = Deadline(time_limit), 0, 0
        for place, part in enumerate(self.parts):
            share, width = deadline.left / (len(self.parts) - place), part.width()
            bounds = part.width_bounds(share) if width is None else (width, width)
            if bounds is None:
                return None
            low, high = max(low, bounds[0]), max(high, bounds[1])
        return low, high

    def simplicities(self, weights: Floats) -> Floats | None:
        """Return each arm's simplicity within its own part, which is its simplicity."""
        weights = self._checked_weights(weights)
        return _joined(part.simplicities(weights[at].copy()) for part, at in self._spans)

    def split(self, first: Mask, second: Mask) -> Mask | None:
        """Return the difference within one part, or that part's split if no other differs."""
        differing = [(part, at) for part, at in self._spans if (first[at] != second[at]).any()]
        part, at = differing[0]
        own = first[at] ^ second[at] if differing[1:] else part.split(first[at], second[at])
        if own is None:
            return None
        swap = np.zeros(len(self.arms), bool)
        swap[at] = own
        return swap

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Add every part's constraints."""
        for part, at in self._spans:
            labels = zip(part.arms, self.arms[at], strict=True)
            part.formulate(model, {own: chosen[arm] for own, arm in labels})

    def describe(self, decision: Iterable[Any]) -> str:
        """Return the parts' descriptions, with semicolons between them."""
        mask = self.arms.mask(decision)
        texts = [part.describe(part.arms.pick(mask[at])) for part, at in self._spans]
        return "; ".join(map("{}: {}".format, self.names, texts) if self.names else texts)

    def price_totals(self, decision: Iterable[Any]) -> list[PriceTotal]:
        """Return the parts' limits, each with the name or the place of its part."""
        mask, names = self.arms.mask(decision), self.names or range(1, len(self.parts) + 1)
        return [
            replace(total, part=f"{name}.{total.part}" if total.part else str(name))
            for name, (part, at) in zip(names, self._spans, strict=True)
            for total in part.price_totals(part.arms.pick(mask[at]))
        ]

    def recipe(self) -> tuple[str, dict[str, Any]] | None:
        """Return the parts' recipes, if each has one."""
        recipes = [part.recipe() for part in self.parts]
        spaces = dict(zip(self.names, recipes, strict=True)) if self.names else recipes
        return None if None in recipes else ("product", {"spaces": spaces})

    def _queries(
        self, weights: Floats, include: Mask, exclude: Mask
    ) -> Iterator[tuple[DecisionSpace, tuple[Floats, Mask, Mask]]]:
        weights, include, exclude = self._checked_query(weights, include, exclude)
        for part, at in self._spans:
            yield part, (weights[at].copy(), include[at].copy(), exclude[at].copy())


def _joined(answers: Iterable[NDArray[Any] | None]) -> NDArray[Any] | None:
    found = []
    for answer in answers:
        if answer is None:
            return None
        found.append(np.array(answer))
    return np.concatenate(found)


def _refuse_shared(parts: Sequence[DecisionSpace]) -> None:
    seen: set[Any] = set()
    for part in parts:
        if shared := [arm for arm in part.arms if arm in seen]:
            raise InputError(
                f"two spaces of the product have the arm {name_some(shared)}; name the spaces, "
                "as in product(day=first, night=second), and each arm becomes (name, arm)"
            )
        seen.update(part.arms)
