import pytest

from cpe.studies.dispatch import loop


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(loop, "_FIRST_PAUSE", 0.002)
