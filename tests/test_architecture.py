"""The rules of docs/architecture.md about imports, names and where things belong."""

import ast
import graphlib
import pkgutil
import re
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

import cpe
from cpe.studies.feedback import KINDS

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    {"core", "deadlines"},
    {"spaces", "sat", "noise"},
    {"analysis", "problems"},
    {"questions"},
    {"learners"},
    {"studies", "data"},
    {"cli", "plot", "testing", "integrations", "__main__"},
]
LAYER = {name: level for level, names in enumerate(LAYERS) for name in names}
CORE = [path for path in (ROOT / "cpe").rglob("*.py") if path != ROOT / "cpe" / "__init__.py"]
PLUGINS = [path for path in (ROOT / "plugins").rglob("*.py") if "build" not in path.parts]
SOURCE = [ROOT / "cpe" / "__init__.py", *CORE, *PLUGINS]


@cache
def parsed(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def uses(path):
    """Yield every dotted name that a file imports, or reaches as `cpe.name`."""
    for node in ast.walk(parsed(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "cpe":
            yield ["cpe", node.attr]


def test_imports_run_one_way():
    for path in CORE:
        own = LAYER[path.relative_to(ROOT / "cpe").parts[0].removesuffix(".py")]
        for top, *rest in uses(path):
            assert top != "cpe_spaces", path
            if top == "cpe" and "integrations" in path.parts:
                assert not rest or rest[0] in cpe.__all__ or rest[-1] == "require", (path, rest)
            elif top == "cpe":
                assert rest and LAYER.get(rest[0], len(LAYERS)) <= own, (path, rest)


def test_plugins_use_only_public_names():
    public = {*cpe.__all__, "deadlines", "sat", "testing"}
    for path in PLUGINS:
        for top, *rest in uses(path):
            if top == "cpe" and rest:
                assert rest[0] in public and not rest[-1].startswith("_"), (path, rest)


def test_no_submodule_shares_its_name_with_a_public_function():
    modules = pkgutil.walk_packages(cpe.__path__, "cpe.")
    functions = {name for name in cpe.__all__ if callable(getattr(cpe, name))}
    assert not {module.name.rpartition(".")[2] for module in modules} & functions


@pytest.mark.parametrize("statement", ["import cpe", "import cpe; cpe.available_spaces()"])
def test_heavy_packages_wait_for_their_first_use(statement):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    heavy = {"ortools", "scipy", "pandas", "matplotlib", "networkx", "rustworkx", "joblib", "tqdm"}
    assert not heavy & set(loaded.stdout.decode().split())


def test_no_module_imports_itself_by_a_circle():
    def name(path):
        parts = path.relative_to(ROOT).with_suffix("").parts
        return ".".join(parts).removeprefix("plugins.").removesuffix(".__init__")

    modules = {name(path): path for path in CORE + PLUGINS}
    graph = {
        module: {
            next(filter(modules.__contains__, [".".join(used), ".".join(used[:-1])]), None)
            for used in uses(path)
        }
        - {None, module}
        for module, path in modules.items()
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(modules)


FEEDBACK_HOMES = (
    "studies/feedback/",
    "learners/models/",
    "learners/questions/scores.py",  # It has the bets of a question, for each kind that serves one.
    "storage/migrations/",  # It reads the kinds that earlier formats had.
    "analysis/lower_bounds/",  # `lower_bound` has a formula for each kind, and serves no study.
)


def kind_tests(source):
    """Yield the lines that compare a kind of feedback, or test for the class of one."""
    classes = tuple(kind.__name__ for kind in KINDS.values())
    classes += ("ArmLog", "CaseLog", "CellLog", "DecisionLog", "DecisionFeedback")
    classes += ("ArmModel", "CaseModel", "DecisionModel", "PartModel", "TotalModel")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare | ast.Match):
            text = ast.unparse(node)
            names_a_kind = any(repr(name) in text for name in KINDS) and re.search(
                "feedback|kind", text
            )
            if names_a_kind or re.search(r"\.lists is\b|problem\.cases is\b", text):
                yield node.lineno
        elif isinstance(node, ast.If | ast.IfExp):
            if re.search(r"settings\.(lists|whole)\b", ast.unparse(node.test)):
                yield node.lineno
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
            wanted = ast.unparse(node.args[1])
            if any(name in wanted for name in classes):
                yield node.lineno


@pytest.mark.parametrize(
    "line",
    [
        'study.feedback == "total"',
        'settings.feedback.name in ("arm", "cases")',
        "settings.lists is None",
        "self.problem.cases is not None",
        "isinstance(model, CaseModel)",
        "1 if engine.settings.lists else 0",
        "isinstance(engine.log, ArmLog | CaseLog)",
    ],
)
def test_a_test_of_the_kind_is_recognised(line):
    assert list(kind_tests(line)) == [1]


def test_the_kind_of_feedback_is_tested_only_in_its_homes():
    away = [path for path in CORE if not any(home in path.as_posix() for home in FEEDBACK_HOMES)]
    found = [(path, line) for path in away for line in kind_tests(path.read_text(encoding="utf-8"))]
    assert not found, "add a method to Feedback, or to a learner's model"


def test_an_init_file_holds_only_exports():
    def is_export(node):
        if isinstance(node, ast.Assign):
            names = [name.id for name in ast.walk(node.targets[0]) if isinstance(name, ast.Name)]
            return all(name.startswith("__") for name in names)
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return is_docstring or isinstance(node, ast.Import | ast.ImportFrom)

    inits = [path for path in SOURCE if path.name == "__init__.py"]
    logic = [
        (path, node.lineno) for path in inits for node in parsed(path).body if not is_export(node)
    ]
    assert not logic, "move it to a module that is named for its job"


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for path in SOURCE:
        for node in ast.walk(parsed(path)):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(path)
    assert not {name: paths for name, paths in homes.items() if len(paths) > 1}
