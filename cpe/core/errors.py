"""The errors and warnings that cpe raises."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any


class Error(Exception):
    """The base of every error that cpe raises."""


class InputError(Error, ValueError):
    """An argument, a file or a value cannot be used as given."""


class SpaceError(Error):
    """A decision space broke its contract."""


class TooLargeError(Error):
    """The work is out of reach; the message gives an alternative."""


class StorageError(Error):
    """A study's file cannot be read or written. The file is left as it was."""


class MissingExtraError(Error, ImportError):
    """A feature needs an optional package that is not installed."""


class MeasurementError(InputError):
    """A measurement raised, or gave a value that cannot be used.

    Attributes:
        arm: The arm that was measured.
        study: The study, which holds every earlier value and can go on.
    """

    def __init__(self, message: str, arm: Hashable = None, study: Any = None) -> None:
        super().__init__(message)
        self.arm = arm
        self.study = study


class PluginWarning(UserWarning):
    """A plugin was skipped, or two plugins claim one name."""


class DataWarning(UserWarning):
    """The measurements contradict an assumption of the guarantee, or input was skipped."""
