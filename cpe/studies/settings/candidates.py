"""A list or a dict in place of a space: pick one of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.spaces.base import DecisionSpace
from cpe.spaces.registry import make_space

Candidates = list[Any] | tuple[Any, ...] | range | Mapping[Any, Any]


def as_space(given: Any) -> tuple[DecisionSpace, dict[Any, Any] | None]:
    """Return the space that an argument stands for, and the candidates' objects by name if any."""
    if isinstance(given, DecisionSpace):
        return given, None
    if not isinstance(given, list | tuple | range | np.ndarray | Mapping):
        raise InputError(
            "space must be a cpe.DecisionSpace, such as cpe.make_space returns, or a list or dict "
            f"of candidates; got {given!r:.200}"
        )
    if not len(given):
        raise InputError("there are no candidates; give at least one")
    names = given.tolist() if isinstance(given, np.ndarray) else list(given)
    for name in names:
        if isinstance(name, Mapping | set | DecisionSpace):
            raise InputError(
                f"a candidate in a list is its own name, and {name!r:.80} cannot be one; name "
                "the candidates in a dict, as in {'first': ..., 'second': ...}"
            )
    space = make_space("top_k", arms=names, k=1)
    if not isinstance(given, Mapping):
        return space, None
    return space, dict(zip(space.arms, given.values(), strict=True))
