"""The `cpe` command: a thin layer over the library."""

from cpe.cli.app import main

__all__ = ["main"]
