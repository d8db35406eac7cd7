"""Run the code samples of the README and of every page."""

import contextlib
import io
import os
import re
import subprocess
import sys
import sysconfig
import types
from pathlib import Path

import pytest

import cpe

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(
    r"^```(python|console)[^\n]*\n(.*?)^```\n(?:\s*^```text([^\n]*)\n(.*?)^```$)?",
    re.DOTALL | re.MULTILINE,
)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def lines(text, title):
    """Leave out a run's own figures, which rounding on another processor could change.

    A block with the title "one run" shows real measurements, so none of its figures is compared.
    """
    own = "" if "one run" in title else "From|Estimated total|Means|Runner-up|It may take|To go on"
    text = re.sub(
        rf"(?m)^({own}).*", lambda m: " ".join(re.sub(r"[\d.,]+", "", m[0]).split()), text
    )
    return [line.rstrip() for line in text.strip().splitlines()]


def run_python(code, page, module):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        exec(compile(code, str(page), "exec", dont_inherit=True), vars(module))
    return printed.getvalue()


def run_console(block):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    for command in re.findall(r"^\$ (.*)$", block.replace("\\\n", " "), re.MULTILINE):
        done = subprocess.run(
            command, shell=True, capture_output=True, text=True, env={**os.environ, "PATH": path}
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_samples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    module = types.ModuleType("sample")
    monkeypatch.setitem(sys.modules, "sample", module)
    for language, code, title, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "console":
            run_console(code)
            continue
        printed = run_python(code, page, module)
        if shown:
            assert lines(printed, title) == lines(shown, title)


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    assert set(cpe.__all__) <= set(re.findall(r"\bcpe\.(\w+)", text))
