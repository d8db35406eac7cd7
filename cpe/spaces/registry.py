"""Plugin discovery: spaces and learners by name."""

from __future__ import annotations

import difflib
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import pluggy

from cpe.core.errors import InputError, PluginWarning, SpaceError
from cpe.spaces.base import DecisionSpace
from cpe.spaces.limits.space import Limited
from cpe.spaces.products import product

hookimpl = pluggy.HookimplMarker("cpe")
"""Marks a plugin's `cpe_spaces` or `cpe_learners` function."""

_hookspec = pluggy.HookspecMarker("cpe")
_HOOKS = {"space": "cpe_spaces", "learner": "cpe_learners"}
_DISTRIBUTION = "cpe-bandits"


class _Hooks:
    @_hookspec
    def cpe_spaces(self) -> Any:
        """Return `{name: factory}`, where the factory builds a `DecisionSpace`."""

    @_hookspec
    def cpe_learners(self) -> Any:
        """Return `{name: Learner subclass}`, or a tuple of subclasses with different goals."""


class _Derived:
    @hookimpl
    def cpe_spaces(self) -> dict[str, Callable[..., DecisionSpace]]:
        return DERIVED_SPACES


def _product(spaces: Sequence[Any] | Mapping[str, Any]) -> DecisionSpace:
    """One decision from each of several spaces."""
    if isinstance(spaces, Mapping):
        return product(**{str(name): _from_recipe(space) for name, space in spaces.items()})
    if not isinstance(spaces, list | tuple):
        raise InputError(f"spaces must be a list of spaces, or a mapping by name; got {spaces!r}")
    return product(*map(_from_recipe, spaces))


def _subject_to(
    space: Any, prices: Any, at_most: Any = None, at_least: Any = None, *, backend: str = "auto"
) -> DecisionSpace:
    """The decisions of another space whose total price is within limits."""
    return Limited(_from_recipe(space), prices, at_most, at_least, backend)


DERIVED_SPACES: dict[str, Callable[..., DecisionSpace]] = {
    "product": _product,
    "subject_to": _subject_to,
}
"""The spaces that are made from others, each of which is a space or a recipe."""


def _from_recipe(space: Any) -> DecisionSpace:
    match space:
        case DecisionSpace():
            return space
        case [str(name), Mapping() as arguments] if all(type(key) is str for key in arguments):
            return make_space(name, **arguments)
    raise InputError(
        "a part must be a space, or a name with arguments such as "
        f'["top_k", {{"arms": ["a", "b"], "k": 1}}]; got {space!r:.200}'
    )


class Registry:
    """The loaded plugins and the names that they claim. The first claim to a name wins."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("cpe")
        self._manager.add_hookspecs(_Hooks)
        self._claims: dict[str, dict[str, tuple[Any, str]]] = {kind: {} for kind in _HOOKS}

    def discover(self) -> None:
        """Load every installed plugin, the built-in ones first. A broken one only warns."""
        from importlib.metadata import entry_points

        def order(entry: Any) -> tuple[bool, str]:
            return entry.dist is None or entry.dist.name != _DISTRIBUTION, entry.value

        for entry in sorted(entry_points(group="cpe"), key=order):
            name = f"{entry.name} ({entry.value})"
            try:
                self.add(entry.load(), name)
            except (Exception, SystemExit) as error:
                message = f"plugin {name} was skipped: {type(error).__name__}: {error}"
                warnings.warn(message, PluginWarning, stacklevel=2)

    def add(self, plugin: object, name: str) -> None:
        """Register `plugin` whole, or raise and leave nothing of it behind."""
        if self._manager.is_registered(plugin):
            return
        try:
            self._manager.register(plugin, f"{name} #{len(self._manager.get_plugins())}")
            self._manager.check_pending()
            offers = self._offers(plugin)
        except BaseException:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise
        for kind, offer in offers.items():
            for key, factory in offer.items():
                first, owner = self._claims[kind].setdefault(key, (factory, name))
                if first is not factory:
                    message = (
                        f"plugins {owner} and {name} both claim the {kind} {key!r}; "
                        f"the one from {owner} is used"
                    )
                    warnings.warn(message, PluginWarning, stacklevel=3)

    def names(self, kind: str) -> list[str]:
        """Return the names of the spaces or of the learners."""
        return sorted(self._claims[kind])

    def find(self, kind: str, name: str) -> Any:
        """Return what a plugin registered under `name`."""
        names = self.names(kind)
        if name not in names:
            close = difflib.get_close_matches(str(name), names, n=1)
            hint = f"did you mean {close[0]!r}? " if close else ""
            raise InputError(f"no {kind} is named {name!r}; {hint}choose from {', '.join(names)}")
        return self._claims[kind][name][0]

    def _offers(self, plugin: object) -> dict[str, Mapping[str, Any]]:
        offers = {}
        for kind, hook in _HOOKS.items():
            calls = getattr(self._manager.hook, hook).get_hookimpls()
            for call in (call for call in calls if call.plugin is plugin):
                offers[kind] = _checked(hook, call.function())
            if kind not in offers and inspect.isroutine(getattr(plugin, hook, None)):
                raise InputError(f"its {hook} lacks the @cpe.hookimpl decorator")
        if not offers:
            raise InputError("it has no @cpe.hookimpl function named cpe_spaces or cpe_learners")
        return offers


def _checked(hook: str, offer: Any) -> Mapping[str, Any]:
    if not isinstance(offer, Mapping):
        raise InputError(f"its {hook} returned {offer!r}, not a mapping of names to factories")
    for name, factory in offer.items():
        parts = factory if isinstance(factory, tuple) and hook == "cpe_learners" else (factory,)
        if not isinstance(name, str) or not all(map(callable, parts)):
            raise InputError(f"its {hook} maps {name!r} to {factory!r}, not a name to a factory")
    return offer


@cache
def registry() -> Registry:
    """Return this process's registry, and discover the installed plugins on first use."""
    found = Registry()
    found.add(_Derived(), "cpe")
    found.discover()
    return found


def register(plugin: object) -> None:
    """Add a plugin that is not installed: a module or object with `@cpe.hookimpl` functions."""
    name = getattr(plugin, "__name__", type(plugin).__name__)
    try:
        registry().add(plugin, name)
    except PluginWarning:
        raise
    except Exception as error:
        raise InputError(f"plugin {name} cannot be registered: {error}") from error


def available_spaces() -> list[str]:
    """Return the names that `make_space` accepts."""
    return registry().names("space")


def available_learners() -> list[str]:
    """Return the names that `algorithm=` accepts."""
    return registry().names("learner")


def space_factory(name: str) -> Callable[..., DecisionSpace]:
    """Return the factory that is registered under `name`."""
    factory: Callable[..., DecisionSpace] = registry().find("space", name)
    return factory


def make_space(name: str, /, **arguments: Any) -> DecisionSpace:
    """Build the registered space `name` from its arguments.

    Examples:
        >>> make_space("top_k", arms=["a", "b", "c"], k=2).arms
        ('a', 'b', 'c')
    """
    factory = space_factory(name)
    signature = inspect.signature(factory)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        takes = ", ".join(signature.parameters)
        raise InputError(f"space {name!r} takes {takes}; {error}") from None
    space = factory(**arguments)
    if not isinstance(space, DecisionSpace):
        raise SpaceError(f"the factory of {name!r} returned {space!r}, not a cpe.DecisionSpace")
    space._made_by = (name, arguments)
    return space
