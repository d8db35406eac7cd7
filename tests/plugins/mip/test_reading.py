"""One model, as each tool writes it, gives one space."""

import gzip

import pytest

import cpe
from cpe.cli import main

# Exactly two of three, by thirds. With a, the real y is at most 0.5, so n is 0 and b is off.
DECISIONS = [["a", "c"], ["b", "c"]]

GUROBI_LP = r"""\ Model plan
\ LP format - for model browsing. Use MPS format to capture full model detail.
Maximize
  3 x[a] + 2 x[b] - x[c] + 5 Constant
Subject To
 two: 0.3333333333333333 x[a] + 0.3333333333333333 x[b]
   + 0.3333333333333333 x[c] = 0.6666666666666666
 end: 2e+01 x[a] + y <= 20.5
 R2: - y + n <= 0
 empty: <= 1
Lazy Constraints 2
 link[New-York,1]: x[b] - n <= 0
Bounds
 y free
 Constant = 1
Binaries
 x[a] x[b] x[c]
Generals
 n
End
"""

GUROBI_MPS = """NAME plan
OBJSENSE MAX
ROWS
 N  OBJ
 E  two
 L  R1
 L  R2
LAZYCONS 2
 L  link
COLUMNS
    MARKER    'MARKER'                 'INTORG'
    x[a]      OBJ       3
    x[a]      two       0.3333333333333333
    x[a]      R1        20
    x[b]      OBJ       2
    x[b]      two       0.3333333333333333
    x[b]      link      1
    x[c]      OBJ       -1
    x[c]      two       0.3333333333333333
    n         R2        1
    n         link      -1
    MARKER    'MARKER'                 'INTEND'
    y         R1        1
    y         R2        -1
RHS
    RHS1      OBJ       -5
    RHS1      two       0.6666666666666666
    RHS1      R1        20.5
BOUNDS
 BV BND1      x[a]
 BV BND1      x[b]
 BV BND1      x[c]
 LI BND1      n         0
 FR BND1      y
ENDATA
"""


def rules(x, y, n):
    thirds = x["a"] / 3 + x["b"] / 3 + x["c"] / 3 == 2 / 3
    return [thirds, 20 * x["a"] + y <= 20.5, n <= y, x["b"] <= n]


def write_with_pulp(path):
    pulp = pytest.importorskip("pulp")
    model = pulp.LpProblem("plan", pulp.LpMaximize)
    x = {key: model.add_variable(f"x({key})", cat="Binary") for key in "abc"}
    model += 3 * x["a"] + 2 * x["b"] - x["c"] + 5
    x = {key: 1 * variable for key, variable in x.items()}
    for rule in rules(x, model.add_variable("y"), model.add_variable("n", 0, cat="Integer")):
        model += rule
    model += pulp.lpSum([]) <= 1
    (model.writeLP if path.suffix == ".lp" else model.writeMPS)(str(path))


def write_with_pyomo(path):
    pyomo = pytest.importorskip("pyomo.environ")
    model = pyomo.ConcreteModel()
    model.x, model.y = pyomo.Var(list("abc"), domain=pyomo.Binary), pyomo.Var()
    model.n, model.rules = pyomo.Var(domain=pyomo.NonNegativeIntegers), pyomo.ConstraintList()
    gain = 3 * model.x["a"] + 2 * model.x["b"] - model.x["c"] + 5
    model.gain = pyomo.Objective(expr=gain, sense=pyomo.maximize)
    for rule in [*rules(model.x, model.y, model.n), (-50, model.y + model.n, 50)]:
        model.rules.add(rule)
    model.write(str(path), io_options={"symbolic_solver_labels": True})


def write_as_gurobi(path):
    path.write_text(GUROBI_LP if path.suffix == ".lp" else GUROBI_MPS)


@pytest.mark.parametrize("extension", ["lp", "mps"])
@pytest.mark.parametrize("write", [write_with_pulp, write_with_pyomo, write_as_gurobi])
def test_each_tools_file_is_read(write, extension, tmp_path):
    write(plain := tmp_path / f"plan.{extension}")
    packed = tmp_path / f"PLAN.{extension.upper()}.gz"
    from_windows = "\ufeff" + plain.read_text().replace("\n", "\r\n")
    packed.write_bytes(gzip.compress(from_windows.encode()))
    for path in plain, packed:
        space = cpe.make_space("mip", model=path)
        assert {arm[2]: it for arm, it in space.coefficients.items()} == {"a": 3, "b": 2, "c": -1}
        assert sorted(sorted(arm[2] for arm in decision) for decision in space) == DECISIONS
        assert not space.minimize


def test_an_lp_file_written_by_hand(tmp_path):
    (path := tmp_path / "hand.lp").write_text(
        "min cost: a+2b\nst\n-1<=a-b+2c<=1 \\ a range\nb+b=>1e0\nc + a + 1 < 3\n"
        "bounds\n1 >= c\nint_like <= 4\ngeneral\nc\nbin\na b\nend"
    )
    space = cpe.make_space("mip", model=path)
    assert sorted(map(sorted, space)) == [["a", "b"], ["b"], ["b", "c"]]
    assert (space.coefficients, space.minimize) == ({"a": 1, "b": 2, "c": 0}, True)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.lp", GUROBI_LP[:-30], "cut short"),
        ("m.lp", GUROBI_LP.replace("<= 20.5", "20.5"), "line 8: expected <=, >= or =, not '20.5'"),
        ("m.lp", GUROBI_LP.replace("- y + n", "- y + + <= 1 n"), "line 9: expected a term"),
        ("m.lp", GUROBI_LP.replace("y free", "y + n <= 1"), "a bound on one variable"),
        ("m.lp", GUROBI_LP.replace("- y + n", "[ y * n ]"), "nonlinear.*product.*line 9"),
        ("m.lp", GUROBI_LP.replace("- y", "x[a] = 1 -> - y"), "nonlinear.*indicator"),
        ("m.lp", GUROBI_LP.replace("End", "SOS\n s: S1 :: y:1 n:2\nEnd"), "nonlinear.*SOS"),
        (
            "m.lp",
            GUROBI_LP.replace("\n n\n", "\nn\n").replace("n\n", "bin\n").replace(" n ", " bin "),
            "named 'bin'",
        ),
        ("m.mps", GUROBI_MPS[:-30], "cut short"),
        ("m.mps", GUROBI_MPS.replace("20.5", "many"), "not a valid MPS file.*many"),
        ("m.mps", GUROBI_MPS.replace("ENDATA", "QUADOBJ\n y y 2\nENDATA"), "nonlinear.*QUADOBJ"),
        ("m.mps", GUROBI_MPS.replace("FR BND1      y", "SC BND1 y 4"), "nonlinear.*SC"),
        ("m.mps", GUROBI_MPS.replace("ENDATA", "INDICATORS\n IF R1 x[b] 1\nENDATA"), "indicator"),
        ("m.txt", GUROBI_LP, "must end in .mps or .lp"),
        ("m.lp.gz", GUROBI_LP, "cannot be read"),
        ("m.lp", None, "cannot be read: No such file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_used_gets_its_cause(name, text, message, tmp_path):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(cpe.InputError, match=message):
        cpe.make_space("mip", model=tmp_path / name)


def test_a_study_from_the_command_line_outlives_the_model_file(path):
    write_as_gurobi(model := path.with_name("plan.lp"))
    arguments = ["--space", "mip", "--set", f"model={model}", "--noise", "gaussian:0.1"]
    assert main(["study", "new", str(path), *arguments]) == 0
    model.unlink()
    source = cpe.Simulator.gaussian({"x[a]": 1, "x[b]": 2, "x[c]": 0}, sigma=0.1, seed=0)
    result = cpe.Study.open(path).run(source)
    assert (result.status, result.best) == ("certified", {"x[b]", "x[c]"})
