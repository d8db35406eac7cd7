"""Run the benchmarks, and write one page of docs/benchmarks for each.

A benchmark is a module with a `TITLE`, a docstring that gives its method, and
`sections(run)`, which yields the page's Markdown.
"""

import argparse
import importlib
import inspect
import os
import platform
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import PAGES, Run, timed

NAMES = [
    "samples",
    "cases",
    "decisions",
    "decisions_misfit",
    "decisions_large",
    "budget",
    "peers",
    "grids",
    "paper",
    "validity",
    "cases_validity",
    "questions",
    "misuse",
    "late",
    "answers",
    "sizes",
    "constrained",
    "mip",
    "workers",
    "structure",
    "oracles",
    "storage",
    "files",
    "scaling",
    "pictures",
]


def write_page(run: Run) -> None:
    name = run.page
    module = importlib.import_module(f"benchmarks.{name}")
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    parts = [
        f"# {module.TITLE}",
        inspect.getdoc(module),
        f"`python -m benchmarks {name}` writes this page. Measured on {machine}.",
    ]
    for section in module.sections(run):
        print(section, end="\n\n", flush=True)
        parts.append(section)
    (run.folder / f"{name}.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pages", nargs="*", metavar="page", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--quick", action="store_true", help="small sizes; leave the docs alone")
    arguments = parser.parse_args()
    if unknown := {name for name in arguments.pages if not find_spec(f"benchmarks.{name}")}:
        parser.error(f"no page is named {', '.join(sorted(unknown))}")
    failures = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.pages or NAMES:
            run = Run(arguments.quick, Path(scratch) if arguments.quick else PAGES, name, failures)
            seconds, _ = timed(lambda run=run: write_page(run))
            print(f"{name}: {seconds:.0f} s\n", flush=True)
    if failures:
        parser.exit(1, "".join(f"check failed: {failure}\n" for failure in failures))


if __name__ == "__main__":
    main()
