"""The noise model as a setting: in a file, and on the command line."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.noise import Bounded, Estimated, Gaussian, Noise, Quantile

Noises: TypeAlias = Noise | Mapping[str, Noise | None] | None
"""One noise model, or one for each metric."""

FORMS = "bounded:LOW:HIGH[:clip], gaussian:SIGMA[:independent], quantile:LEVEL or estimated"
_BUILT_IN: dict[str, Any] = {
    kind.__name__: kind for kind in (Bounded, Estimated, Gaussian, Quantile)
}


def store(noise: Noises, arms: Arms) -> Any:
    """Return a model's class by name, with its fields if it is built in. Or that by metric."""
    if isinstance(noise, Mapping):
        return {metric: store(each, arms) for metric, each in noise.items()}
    if noise is None:
        return None
    if type(noise) not in _BUILT_IN.values():
        return type(noise).__name__, None
    fields: dict[str, Any] = {}
    for name, value in vars(noise).items():
        by_arm = arms.spread(value, name).tolist() or [0.0]
        fields[name] = by_arm[0] if len(set(by_arm)) == 1 else tuple(by_arm)
        if name in ("clip", "independent"):
            fields[name] = bool(value)
    return type(noise).__name__, fields


def restore(stored: Any, arms: Arms) -> Any:
    """Return what `store` was given."""
    if isinstance(stored, Mapping):
        return {metric: restore(each, arms) for metric, each in stored.items()}
    if stored is None:
        return None
    kind, fields = stored
    if fields is None:
        raise InputError(f"this study's noise model is a {kind}; pass it as noise=")
    by_arm = {
        name: dict(zip(arms, value, strict=True))
        for name, value in fields.items()
        if isinstance(value, tuple)
    }
    noise: Noise = _BUILT_IN[kind](**(fields | by_arm))
    return noise


def parse(text: str) -> Noise:
    """Return the model that one of `FORMS` names."""
    try:
        match text.lower().split(":"):
            case ["bounded", low, high, *clip] if clip in ([], ["clip"]):
                return Bounded(float(low), float(high), clip=bool(clip))
            case ["gaussian", sigma, *independent] if independent in ([], ["independent"]):
                return Gaussian(float(sigma), independent=bool(independent))
            case ["quantile", level]:
                return Quantile(float(level))
            case ["estimated"]:
                return Estimated()
    except InputError:
        raise
    except ValueError:
        pass
    raise InputError(f"needs {FORMS}, not {text!r}")
