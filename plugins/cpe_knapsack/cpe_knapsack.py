"""A knapsack decision space for cpe, and a plugin to copy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import cpe

MAX_CELLS = 10**8


class Knapsack(cpe.DecisionSpace):
    """The sets of arms whose sizes add up to at most a capacity.

    Args:
        arms: The items' labels.
        sizes: A whole number for each, by label or in order.
        capacity: A whole number.

    Examples:
        >>> space = Knapsack(["tent", "stove", "rope"], sizes=[4, 3, 2], capacity=5)
        >>> space.arms.pick(space.argmax(np.array([5.0, 4.0, 2.0])))
        ['stove', 'rope']
    """

    def __init__(self, arms: Any, sizes: Any, capacity: int) -> None:
        super().__init__(arms)
        given = self.arms.vector(sizes, "sizes")
        if (bad := (given < 0) | (given != given.round())).any():
            names = cpe.name_some(self.arms.pick(bad))
            raise cpe.InputError(f"the size of {names} must be a whole number, 0 or more")
        if not isinstance(capacity, int | np.integer) or capacity < 0:
            raise cpe.InputError(f"capacity must be a whole number, 0 or more; got {capacity!r}")
        self.sizes = [int(size) for size in given]
        self.capacity = min(int(capacity), sum(self.sizes))
        if len(self.arms) * self.capacity > MAX_CELLS:
            raise cpe.TooLargeError(
                f"arms times capacity must be at most {MAX_CELLS:,}; give sizes in a larger unit"
            )

    def argmax(self, weights: cpe.Floats) -> cpe.Mask:
        """Find the best total for every amount of room, one item after another."""
        best = np.zeros(self.capacity + 1)
        takes = np.zeros((len(self.arms), self.capacity + 1), bool)
        for item, size in enumerate(self.sizes):
            if size <= self.capacity:
                with_item = best[: len(best) - size] + weights[item]
                takes[item, size:] = with_item > best[size:]
                best[size:] = np.maximum(best[size:], with_item)
        chosen, room = np.zeros(len(self.arms), bool), self.capacity
        for item in reversed(range(len(self.arms))):
            if takes[item, room]:
                chosen[item], room = True, room - self.sizes[item]
        return chosen

    def contains(self, mask: cpe.Mask) -> bool:
        """An optional shortcut: a sum is cheaper than a call to `argmax`."""
        return sum(self.sizes[item] for item in np.flatnonzero(mask)) <= self.capacity

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """An optional shortcut that lets CP-SAT search the space for exact complexities."""
        sizes = zip(self.arms, self.sizes, strict=True)
        load = sum(min(size, self.capacity + 1) * chosen[arm] for arm, size in sizes)
        model.add(load <= self.capacity)


@cpe.hookimpl
def cpe_spaces() -> dict[str, type[cpe.DecisionSpace]]:
    """Offer the space to `cpe.make_space`."""
    return {"knapsack": Knapsack}
