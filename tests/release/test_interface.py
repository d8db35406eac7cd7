"""A call that a release accepted is still accepted: the interface only grows."""

import ast
from pathlib import Path

import pytest

import cpe
from tests.studies.helpers import NOISE, Halving, simulator, top_two
from tests.test_public_api import interface

RELEASED = Path(__file__).with_name("interface.txt").read_text(encoding="utf-8").splitlines()


def parsed(line):
    """Return a line's name, its parameters, and its bases."""
    entry, *bases = line.split(" < ")
    name, opened, rest = entry.partition("(")
    return name, ast.parse(f"def f({rest if opened else ')'}: ...").body[0].args, set(bases)


def defaults(arguments):
    positional = [*arguments.posonlyargs, *arguments.args]
    values = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    pairs = zip(positional + arguments.kwonlyargs, values + arguments.kw_defaults, strict=True)
    return {each.arg: value and ast.unparse(value) for each, value in pairs}


@pytest.fixture(scope="module")
def today():
    return {line.partition("(")[0].partition(" < ")[0]: line for line in interface()}


def test_every_released_call_is_still_accepted(today):
    for line in RELEASED:
        name, old, old_bases = parsed(line)
        _, new, new_bases = parsed(today[name].replace("<factory>", "..."))
        before, now = defaults(old), defaults(new)
        assert old_bases <= new_bases, line
        assert [each.arg for each in new.args][: len(old.args)] == [e.arg for e in old.args], line
        assert all(key in now and value in (None, now[key]) for key, value in before.items()), line
        assert all(now[key] is not None for key in now.keys() - before.keys()), line


def test_a_learner_of_the_release_may_use_the_names_of_later_methods():
    class Old(Halving):
        def start(self, problem):
            super().start(problem)
            self.estimates, self.concerns = [], 0

        def intervals(self):
            raise AssertionError("this one is the learner's own business")

    result = cpe.explore(top_two(), simulator(0), noise=NOISE, algorithm=Old)
    assert result.interval[0] < result.value and result.runner_up.gap > 0
