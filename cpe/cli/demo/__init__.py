"""`cpe demo`."""

from cpe.cli.demo.examples import add_commands

__all__ = ["add_commands"]
