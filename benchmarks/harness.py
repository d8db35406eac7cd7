"""What the benchmarks share: timing, tables and where pictures go."""

import re
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cpe.reports import format_cell


@dataclass(frozen=True)
class Run:
    """How to run a benchmark: small for a smoke test or in full, and where pictures go."""

    quick: bool
    folder: Path


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]], note: str = "") -> str:
    """Return one section of a page: a heading, the method in `note`, and a Markdown table."""
    lines = [header, ["---"] * len(header), *([format_cell(cell) for cell in row] for row in rows)]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(part for part in (f"## {title}", note, body) if part)


def picture(run: Run, figure: Any, name: str, caption: str) -> str:
    """Save a Matplotlib figure beside the page, and return the Markdown that shows it."""
    figure.savefig(run.folder / f"{name}.png", dpi=100, bbox_inches="tight")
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


def verdict(met: bool) -> str:
    """Return the word for a target's cell."""
    return "met" if met else "**missed**"
