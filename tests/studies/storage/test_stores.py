"""A store of another kind needs only the protocol, and one entry in the list of stores."""

import copy
from collections import defaultdict
from contextlib import contextmanager

import pytest

import cpe
from cpe.studies.storage.memory import MemoryStore
from cpe.studies.storage.protocol import SharedStore
from cpe.studies.storage.stores import STORES
from tests.studies.helpers import NOISE, finish, top_two, value_of


class DictStore(MemoryStore, SharedStore):
    def __init__(self):
        super().__init__(forgets=False)
        self.tables = defaultdict(dict)

    @contextmanager
    def creation(self):
        yield not self.tables

    @contextmanager
    def transaction(self, write):
        before = copy.deepcopy(vars(self))
        try:
            yield
        except BaseException:
            vars(self).update(before)
            raise

    def get(self, table, names):
        return {name: self.tables[table][name] for name in names}

    def since(self, table, number):
        return [text for key, text in sorted(self.tables[table].items()) if key >= number]

    def put(self, table, entries):
        self.tables[table].update(entries)

    def clear(self, table):
        self.tables[table].clear()

    def unusable(self, cause):
        return cpe.StorageError(cause)


def test_two_studies_share_a_store_of_another_kind(monkeypatch):
    store = DictStore()
    monkeypatch.setitem(STORES, "dict://", lambda _: store)
    first, alone = (cpe.Study(top_two(), noise=NOISE, path=path) for path in ("dict://a", None))
    for study in (first, alone):
        for request in study.ask(3):
            study.tell(request.id, value_of(request))
    assert finish(cpe.Study.open("dict://a")).counts == finish(alone).counts
    assert (first.done, len(list(first.measurements()))) == (True, alone.result().pulls)
    with pytest.raises(cpe.StorageError, match="exists already"):
        cpe.Study(top_two(), noise=NOISE, path="dict://a")
