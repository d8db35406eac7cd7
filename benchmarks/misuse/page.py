"""The families of rows. Each is a module of this package with `sections(run)`."""

import importlib
import warnings

TITLE = "Ordinary misuse"
FAMILIES = [
    "cells",
    "history",
    "noise",
    "lost",
    "sound",
]


def sections(run):
    with warnings.catch_warnings(action="ignore"):
        for name in FAMILIES:
            yield from importlib.import_module(f"benchmarks.misuse.{name}").sections(run)
