import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(contents, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write
