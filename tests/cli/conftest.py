import json
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from cpe.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder that has a triangle with costs 0, 2 and 3."""
    monkeypatch.chdir(tmp_path)
    Path("links.csv").write_text("source,target,km,price\na,b,0,1\nb,c,2,1\na,c,3,5\n")

    def run(line, *more):
        code = main([*shlex.split(line), *more])
        return Outcome(code, *capsys.readouterr())

    return run
