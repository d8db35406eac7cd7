"""The arguments that a file gives a space."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from cpe.core.errors import InputError
from cpe.core.labels import Spellings, as_label
from cpe.spaces.registry import DERIVED_SPACES, space_factory


def file_arguments(
    name: str, given: Mapping[str, Any], read_arms: Callable[[], list[Any]] | None, graph: Any
) -> dict[str, Any]:
    """Return the arguments for `make_space`: what was given, and what a file can add to that.

    A factory steers this by two optional attributes, which `DecisionSpace` describes. Its
    `from_arms` turns the file's arms into its first argument. Its `node_arguments` are looked
    up among the graph's nodes by their spelling, as is any argument that is text.

    Args:
        name: The registered space.
        given: Arguments from the user, which win over the file's.
        read_arms: Returns the file's arms, and is only called if they are needed. None says
            that there is no file.
        graph: The file's `cpe.Graph`, or None. Its `nodes` and `directed` go to a factory that
            takes arguments of those names.
    """
    factory, arguments = space_factory(name), dict(given)
    takes = list(inspect.signature(factory).parameters)
    if graph is not None:
        nodes = Spellings(graph.nodes)
        for key, value in given.items():
            if isinstance(value, str) or key in getattr(factory, "node_arguments", ()):
                arguments[key] = next(iter(nodes.find(as_label(value))), value)
        carried = {key: getattr(graph, key) for key in ("nodes", "directed") if key in takes}
        arguments = carried | arguments
    if takes and takes[0] not in arguments:
        from_arms = None if name in DERIVED_SPACES else getattr(factory, "from_arms", list)
        if read_arms is None or from_arms is None:
            or_file = "a FILE with the arms, or " if from_arms else ""
            raise InputError(f"space {name!r} needs {or_file}--set {takes[0]}=...")
        arguments[takes[0]] = from_arms(read_arms())
    return arguments
