"""What the benchmarks share: timing, tables and where pictures go."""

import json
import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Integral
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGES = ROOT / "docs" / "benchmarks"


@dataclass(frozen=True)
class Run:
    """One page's run: small for a smoke test or in full, and where its pictures go."""

    quick: bool
    folder: Path
    page: str
    failures: list[str] = field(default_factory=list)

    def check(self, holds: bool, what: str) -> None:
        """Guard a figure. The page is written all the same, and the command then fails."""
        if not (holds or self.quick):
            self.failures.append(f"{self.page}: {what}")

    def reference(self, name: str) -> Path | None:
        """Return the path of a table that does not ship, if CPE_DATA names a folder with it."""
        folder = os.environ.get("CPE_DATA")
        return Path(folder, name) if folder and Path(folder, name).is_file() else None

    def published(self, title: str) -> str:
        """Return a section as the page has it, for want of the table that it needs."""
        page = PAGES / f"{self.page}.md"
        text = page.read_text(encoding="utf-8") if page.exists() else ""
        found = re.search(rf"(?ms)^## {re.escape(title)}\n.*?(?=^## |\Z)", text)
        return found[0].strip() if found else f"## {title}\n\nThis needs CPE_DATA."

    def fresh(self, module: str, function: str, *arguments: Any, seconds: float = 300) -> Any:
        """Call a function in a fresh process.

        Arguments and result are JSON. The result is None if the call takes more than `seconds`.
        """
        call = f"{module}.{function}(*json.load(sys.stdin))"
        script = f"import json, sys, {module}; print(json.dumps({call}))"
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-c", script],
                input=json.dumps(arguments),
                env={**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'plugins'}"},
                stdout=subprocess.PIPE,
                text=True,
                timeout=seconds,
                check=True,
            )
        except subprocess.TimeoutExpired:
            return None
        return json.loads(done.stdout.splitlines()[-1])


def figure(value: Any) -> str:
    """Return a cell's text. An integer is an exact count, and a float a measurement.

    A measurement gets two significant digits, since few here are good to better than 5%.
    """
    if value is None or value != value:
        return "-"
    if isinstance(value, Integral) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{Decimal(f'{value:.1e}'):,f}" if value else "0"
    return str(value)


def rate(count: int, runs: int) -> str:
    """Return a count of runs, and the exact 95% interval of its share, rounded outward."""
    from scipy.stats import binomtest  # It would add to the peak memory of fresh processes.

    low, high = binomtest(count, runs).proportion_ci()
    return f"{count} of {runs:,} ({math.floor(100 * low)}–{math.ceil(100 * high)}%)"


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]], note: str = "") -> str:
    """Return one section of a page: a heading, the method in `note`, and a Markdown table."""
    lines = [header, ["---"] * len(header), *([figure(cell) for cell in row] for row in rows)]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(part for part in (f"## {title}", note, body) if part)


def picture(run: Run, drawing: Any, name: str, caption: str) -> str:
    """Save a Matplotlib figure beside the page, and return the Markdown that shows it."""
    drawing.savefig(run.folder / f"{name}.png", dpi=100, bbox_inches="tight")
    return f"![{caption}]({name}.png)"


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def median_seconds(*jobs: Callable[[], Any], repeats: int = 15) -> list[float]:
    """Return each job's median time. The jobs take turns, so that they share any other load."""
    for job in jobs:
        job()
    turns = [[timed(job)[0] for job in jobs] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def peak_megabytes() -> float | None:
    """Return this process's peak resident memory, or None where Linux does not report it."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else None
