"""Plugins arrive through real entry points: a module and its metadata on the path."""

import sys
import types
import warnings

import pytest

import cpe
from cpe.spaces.registry import registry
from tests.custom_spaces import AtMostTwo

HEAD = "import cpe\nfrom tests.custom_spaces import AtMostTwo\n"


def offering(value, hook="cpe_spaces", decorator="@cpe.hookimpl", arguments=""):
    return f"{decorator}\ndef {hook}({arguments}):\n    return {value}\n"


GOOD = offering("{'pair': AtMostTwo}")


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    modules = []

    def install(name, source):
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[cpe]\n{name} = {name}\n")
        if source is not None:
            (tmp_path / f"{name}.py").write_text(HEAD + source)
        modules.append(name)
        monkeypatch.syspath_prepend(tmp_path)

    registry.cache_clear()
    yield install
    registry.cache_clear()
    for name in modules:
        sys.modules.pop(name, None)


def module(source):
    plugin = types.ModuleType("by_hand")
    exec(HEAD + source, vars(plugin))
    return plugin


def test_an_installed_plugin_loads_without_a_warning(install):
    install("good_plugin", GOOD + offering("{'mine': cpe.Learner}", "cpe_learners"))
    with warnings.catch_warnings(action="error"):
        space = cpe.make_space("pair", arms=["a", "b", "c"])
    assert isinstance(space, AtMostTwo)
    assert space.recipe() == ("pair", {"arms": ["a", "b", "c"]})
    assert "mine" in cpe.available_learners()


BROKEN = {
    "missing module": (None, "No module named"),
    "syntax error": ("def (", "SyntaxError"),
    "import raises": ("raise RuntimeError('no licence')", "no licence"),
    "import exits": ("raise SystemExit(3)", "SystemExit"),
    "misspelt hook": (offering("{'lost': AtMostTwo}", "cpe_space"), "cpe_space"),
    "undecorated hook": (offering("{'lost': AtMostTwo}", decorator=""), "lacks the @cpe.hookimpl"),
    "no hook": ("", "no @cpe.hookimpl function"),
    "hook with arguments": (offering("{}", arguments="config"), "config"),
    "hook raises": (offering("1 / 0"), "ZeroDivisionError"),
    "hook returns a list": (offering("[AtMostTwo]"), "not a mapping"),
    "factory is not callable": (offering("{'lost': 3}"), "maps 'lost' to 3"),
    "name is not text": (offering("{3: AtMostTwo}"), "maps 3 to"),
    "one good hook, one bad": (
        offering("{'lost': AtMostTwo}") + offering("None", "cpe_learners"),
        "cpe_learners returned None",
    ),
}


@pytest.mark.parametrize(("source", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_plugin_is_named_and_the_rest_load(install, source, reason):
    install("broken_plugin", source)
    install("good_plugin", GOOD)
    with pytest.warns(cpe.PluginWarning, match=f"(?s)broken_plugin.*skipped.*{reason}") as caught:
        names = cpe.available_spaces()
    assert len(caught) == 1
    assert {"pair", "path"} <= set(names)
    assert "lost" not in names


def test_two_claims_to_a_name_are_reported_and_the_first_wins(install):
    install("second_plugin", offering("{'pair': dict, 'other': AtMostTwo}"))
    install("first_plugin", GOOD)
    with pytest.warns(cpe.PluginWarning, match="first_plugin.* and second_plugin.*'pair'"):
        assert isinstance(cpe.make_space("pair", arms=[1]), AtMostTwo)
    assert "other" in cpe.available_spaces()


def test_a_plugin_cannot_take_a_built_in_name(install):
    install("a_plugin", offering("{'path': AtMostTwo}"))
    with pytest.warns(cpe.PluginWarning, match="both claim the space 'path'"):
        space = cpe.make_space("path", edges=[(0, 1)], source=0, target=1)
    assert type(space).__name__ == "Paths"


def test_registering_twice_is_harmless():
    plugin = module(GOOD)
    with warnings.catch_warnings(action="error"):
        cpe.register(plugin)
        cpe.register(plugin)
    assert cpe.available_spaces().count("pair") == 1


@pytest.mark.parametrize("kind", list(BROKEN)[4:])
def test_a_failed_registration_raises_and_leaves_nothing_behind(kind):
    source, reason = BROKEN[kind]
    with pytest.raises(cpe.InputError, match=f"(?s)by_hand.*({reason}|division by zero)"):
        cpe.register(module(source))
    cpe.register(module(GOOD))
    assert "pair" in cpe.available_spaces()
    assert "lost" not in cpe.available_spaces()


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(cpe.InputError, match=r"'paths'; did you mean 'path'\?"):
        cpe.make_space("paths")


@pytest.mark.parametrize("arguments", [{}, {"arms": [1], "k": 2}])
def test_wrong_arguments_get_the_right_ones(arguments):
    cpe.register(module(GOOD))
    with pytest.raises(cpe.InputError, match="'pair' takes arms"):
        cpe.make_space("pair", **arguments)


def test_a_factory_must_build_a_space():
    cpe.register(module(offering("{'pair': lambda: 3}")))
    with pytest.raises(cpe.SpaceError, match="'pair' returned 3"):
        cpe.make_space("pair")
