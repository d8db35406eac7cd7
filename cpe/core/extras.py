"""Optional packages, imported on first use."""

from __future__ import annotations

import importlib
from typing import Any

from cpe.core.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}, which is not installed; install "
            f'cpe-bandits with its {extra} extra, as in pip install ".[{extra}]" in a clone'
        ) from error
