"""Signatures, the file, `compare` and the command line all follow the declaration of settings."""

import inspect

import pytest

import cpe
from cpe.cli import main
from cpe.studies.settings import SETTINGS
from tests.studies.helpers import query, simulator, top_two

OF_A_RUN = {"executor", "concurrency", "retries", "progress"}


@pytest.mark.parametrize(
    ("function", "scopes", "others"),
    [
        (cpe.Study, {"any", "search", "study"}, {"path", "resume"}),
        (cpe.explore, {"any", "search"}, OF_A_RUN),
        (cpe.assess, {"any"}, {"random"}),
    ],
)
def test_the_keywords_are_the_declared_settings(function, scopes, others):
    keywords = {
        name: parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and name not in others
    }
    assert keywords == {name: one.default for name, one in SETTINGS.items() if one.scope in scopes}


def test_each_setting_is_documented_stored_and_an_option(path, capsys):
    cpe.Study(top_two(), budget=9, path=path).close()
    stored = {name for (name,) in query(path, "SELECT name FROM settings")}
    main(["study", "new", "--help"])
    usage = capsys.readouterr().out
    for name in SETTINGS:
        assert f"    {name}: " in cpe.Study.__doc__
        assert name in stored
        assert f"  --{name.replace('_', '-').replace('limits', 'limit')}" in usage


def test_compare_takes_the_settings_of_a_search():
    with pytest.raises(cpe.InputError, match="no setting 'expire_after'") as caught:
        cpe.compare(top_two(), simulator(), ["design"], budget=9, expire_after=1)
    offered = set(str(caught.value).partition("; use ")[2].split(", "))
    taken = inspect.signature(cpe.explore).parameters.keys() & SETTINGS.keys()
    assert offered == taken - {"algorithm", "seed"}
