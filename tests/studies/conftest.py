import os
import tempfile
from pathlib import Path

import pytest

import cpe


@pytest.fixture
def path():
    """A new study's path, in memory where the system offers it: every commit waits for the disk."""
    fast = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=fast) as folder:
        yield Path(folder) / "study.cpe"


@pytest.fixture(params=["memory", "file"])
def new_study(request, path):
    """`cpe.Study` over each store."""
    where = {"path": path} if request.param == "file" else {}
    return lambda *arguments, **settings: cpe.Study(*arguments, **settings, **where)
