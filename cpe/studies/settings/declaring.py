"""How a setting is declared, so that the file, `compare` and the command line follow from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from cpe.core.errors import InputError
from cpe.core.labels import Arms

Scope: TypeAlias = Literal["any", "search", "study"]
"""Who takes a setting. `assess` takes "any"; `explore` and `compare` also take "search"."""


class Option(NamedTuple):
    """A setting's option on the command line. `parse` raises `ValueError` for bad text.

    One that is `by_metric` also takes METRIC=TEXT, once for each metric.
    """

    metavar: str
    help: str
    parse: Callable[[str], Any] = str
    by_metric: bool = False


def differs(name: str, stored: Any, given: Any) -> InputError:
    """Return the error for a setting that is not the stored one."""
    return InputError(
        f"the stored study has {name} {stored!r:.200}, not {given!r:.200}; give the same settings, "
        "or use another path"
    )


def must_be_equal(name: str, stored: Any, given: Any) -> None:
    """Raise if a setting's plain data differ from those in a file."""
    if stored != given:
        raise differs(name, stored, given)


def _as_it_is(value: Any, _: Arms) -> Any:
    return value


@dataclass(frozen=True)
class Setting:
    """One keyword of `Study`.

    Attributes:
        check: Turns the user's argument into the attribute of `Settings`, or raises.
        default: The keyword's default. A file from before the setting is taken to hold it.
        name: The keyword, if it is not the attribute's name.
        scope: Who takes it.
        store: Turns the attribute into plain data for a file.
        restore: Turns that data into an argument again, or raises if the caller must give it.
        agree: Raises if a resumed study's data differ from the file's.
        changed_by: The call that changes the setting of a study under way, if there is one.
        option: Its option, unless the command line reads it with the problem's files.
        attribute: Its name in `Settings`.
    """

    check: Callable[[Any, Arms], Any] = _as_it_is
    default: Any = None
    name: str = ""
    scope: Scope = "any"
    store: Callable[[Any, Arms], Any] = _as_it_is
    restore: Callable[[Any, Arms], Any] = _as_it_is
    agree: Callable[[str, Any, Any], None] = must_be_equal
    changed_by: str | None = None
    option: Option | None = None
    attribute: str = ""


def setting(check: Callable[[Any, Arms], Any] = _as_it_is, **more: Any) -> Any:
    """Declare a field of `Settings` as a `Setting`."""
    return field(metadata={Setting: Setting(check, **more)})


def declared_in(kind: Any) -> dict[str, Setting]:
    """Return the settings among a dataclass's fields, by keyword."""
    found = {each.name: each.metadata[Setting] for each in fields(kind) if each.metadata}
    named = [replace(one, name=one.name or key, attribute=key) for key, one in found.items()]
    return {one.name: one for one in named}
