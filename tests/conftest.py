import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A background job starts with Ctrl-C ignored, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of data sets that may not ship. Tests that need it skip without it."""
    if not os.environ.get("CPE_DATA"):
        pytest.skip("CPE_DATA does not name the folder of the reference data sets")
    return Path(os.environ["CPE_DATA"])


@pytest.fixture
def path():
    """A new study's path, in memory where the system offers it: every commit waits for the disk."""
    fast = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=fast) as folder:
        yield Path(folder) / "study.cpe"
