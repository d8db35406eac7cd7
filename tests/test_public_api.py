"""List the interface. At a release, `python -m tests.test_public_api` pins them."""

import dataclasses
import inspect
from functools import cached_property
from pathlib import Path

import cpe.analysis
import cpe.data
import cpe.learners
import cpe.studies
import cpe_spaces

PINNED = Path(__file__).with_name("release") / "interface.txt"
ALIASES = {"Floats", "Ints", "Mask", "hookimpl"}


def signature(function):
    """Return the names, kinds and defaults of the parameters, which is what callers rely on."""
    whole = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values()]
    return str(whole.replace(parameters=bare, return_annotation=whole.empty))


def ours(value):
    return value.__module__.partition(".")[0] in ("cpe", "cpe_spaces")


def members(cls):
    """Yield a class's own public members, and those of its private bases."""
    public = [base for base in cls.__mro__[1:] if base.__name__ in cpe.__all__]
    own = [base for base in cls.__mro__ if ours(base) and base not in public]
    names = {name for base in own for name in vars(base) if not name.startswith("_")}
    names -= {name for base in public for name in dir(base)}
    if dataclasses.is_dataclass(cls):
        names |= {each.name for each in dataclasses.fields(cls) if not each.name.startswith("_")}
    for name in sorted(names):
        member = getattr(cls, name, None)
        is_method = callable(member) and not isinstance(member, cached_property)
        yield name + (signature(member) if is_method else "")


def describe(name, value):
    if not inspect.isclass(value):
        yield name + signature(value)
        return
    bases = [base.__name__ for base in value.__mro__[1:]]
    bases = [base for base in bases if base in cpe.__all__ or base.endswith(("Error", "Warning"))]
    built = inspect.isfunction(value.__init__) or inspect.isfunction(value.__new__)
    yield name + (signature(value) if built else "") + "".join(f" < {base}" for base in bases)
    # A built-in learner promises its options and the interface of Learner, not its inner steps.
    if "Learner" not in bases:
        yield from (f"{name}.{member}" for member in members(value))


def interface():
    for module in (cpe, cpe.plot, cpe.sat, cpe.testing, cpe_spaces):
        for name in sorted(module.__all__):
            full, value = f"{module.__name__}.{name}", getattr(module, name)
            yield from [full] if name in ALIASES else describe(full, value)
    yield from (f"learner {name}" for name in sorted(cpe.learners.cpe_learners()))
    yield from (f"space {name}" for name in sorted(cpe_spaces.cpe_spaces()))


def test_every_public_name_can_be_reached():
    for module in (cpe, cpe.analysis, cpe.learners, cpe.data, cpe.studies):
        assert all(getattr(module, name) is not None for name in dir(module) if name[0] != "_")
        assert set(module.__all__) <= set(dir(module))


if __name__ == "__main__":
    PINNED.write_text("\n".join(interface()) + "\n", encoding="utf-8")
