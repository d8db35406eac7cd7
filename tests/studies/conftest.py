import pytest

import cpe


@pytest.fixture(params=["memory", "file"])
def new_study(request, path):
    """`cpe.Study` over each store."""
    where = {"path": path} if request.param == "file" else {}
    return lambda *arguments, **settings: cpe.Study(*arguments, **settings, **where)
