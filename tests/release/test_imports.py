"""Every public name can still be imported from the module that defined it in a release."""

import importlib
from pathlib import Path

import pytest

LINES = Path(__file__).with_name("import_paths.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("line", LINES)
def test_a_name_keeps_its_import_path(line):
    package, module, name = line.split()
    defined = getattr(importlib.import_module(module), name)
    assert defined is getattr(importlib.import_module(package), name)
