"""Random cells and quantiles, from the command line."""

from pathlib import Path

import pytest

NEW = "study new s.cpe arms.csv --arms arm --space top_k --k 1 --cases cases.csv --seed 0"


@pytest.fixture
def files(run):
    Path("arms.csv").write_text("arm\na\nb\n")
    Path("cases.csv").write_text("case\n1\n2\n3\n")


def answered(run):
    """Tell every request a value that differs from all earlier ones, and return the result."""
    while requests := run("study ask s.cpe -n 99 --json").json:
        for request in requests:
            run(f"study tell s.cpe {request['id']} {request['id'] / 100}")
    return run("study status s.cpe --json").json


@pytest.mark.parametrize(
    ("flag", "status", "repeatable"),
    [("", "budget_spent", False), ("--repeatable", "certified", True)],
)
def test_repeats_find_random_cells_unless_they_are_promised_fixed(
    run, files, flag, status, repeatable
):
    assert run(f"{NEW} --noise bounded:0:1 {flag}").code == 0
    result = answered(run)
    assert (result["status"], result["repeatable"]) == (status, repeatable)


def test_a_replay_can_compare_medians(run):
    rows = [f"steady,{2 + at / 100}\nspiky,{1 + at / 100 + 900 * (at < 3)}" for at in range(20)]
    Path("times.csv").write_text("\n".join(["arm,ms", *rows]))
    line = "replay times.csv --arms arm --value ms --space top_k --k 1 --minimize --seed 0 --json"
    result = run(f"{line} --noise quantile:0.5").json
    assert (result["status"], result["best"]) == ("certified", ["spiky"])
    text = run(f"{line.removesuffix(' --json')} --noise quantile:0.5").out
    assert "By the file's 0.5 quantiles, the answer totals 1.12 " in text
    assert "such as 0.95" in run(f"{line} --noise quantile:95").err
