from itertools import count

import pytest

from cpe import deadlines
from cpe.analysis.complexities import facts, listing
from cpe.analysis.exchange import climbing


def _use(method, patch):
    if method == "search":
        patch.setattr(facts, "CELLS", 0)
        patch.setattr(climbing, "PATIENCE", 1)
        patch.setattr(climbing, "DRAWS", 5)
    if method == "pruned listing":
        patch.setattr(listing, "ALL_PAIRS", 0)


@pytest.fixture(params=["all pairs", "pruned listing", "search"], scope="class")
def method(request):
    """Make small spaces take each of the routes that larger ones take."""
    with pytest.MonkeyPatch.context() as patch:
        _use(request.param, patch)
        yield request.param


@pytest.fixture
def unlisted(monkeypatch):
    """Treat every space as too large to list."""
    _use("search", monkeypatch)


@pytest.fixture
def ticking(monkeypatch):
    """Make a second pass at each look at the clock."""
    ticks = count()
    monkeypatch.setattr(deadlines, "monotonic", lambda: next(ticks))
