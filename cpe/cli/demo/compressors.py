"""A search on shared cases with real measurements: compressors on the standard library's files."""

from __future__ import annotations

import sysconfig
import zlib
from functools import partial
from pathlib import Path

from cpe.cli.demo.prose import paragraph
from cpe.noise import Bounded
from cpe.spaces.registry import make_space
from cpe.studies.exploring import explore

_BYTES = 4096
_STRATEGIES = {
    "filtered": zlib.Z_FILTERED,
    "fixed codes": zlib.Z_FIXED,
    "run lengths": zlib.Z_RLE,
    "no matching": zlib.Z_HUFFMAN_ONLY,
}
SETTINGS = {
    **{f"level {level}": partial(zlib.compressobj, level) for level in (0, 1, 2, 3, 9)},
    **{name: partial(zlib.compressobj, 9, strategy=code) for name, code in _STRATEGIES.items()},
}


def beginnings() -> list[bytes]:
    """Return the start of each source file of the standard library that is long enough."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = [*library.glob("*.py"), *library.glob("*/*.py")]
    ours = sorted(path for path in paths if path.parent.name != "site-packages")
    return [data[:_BYTES] for data in map(Path.read_bytes, ours) if len(data) >= _BYTES]


def ratio(setting: str, data: bytes) -> float:
    """Return the compressed size as a share of the original, at most 1."""
    packer = SETTINGS[setting]()
    return min(len(packer.compress(data) + packer.flush()) / len(data), 1.0)


def narrate(number: int, seed: int) -> None:
    """Find the best setting, and check it against the whole table."""
    print(f"{number}. Which compressor setting is best?\n")
    if not (files := beginnings()):
        paragraph("", "This Python has no source files of its standard library to measure.\n")
        return
    paragraph(
        "",
        f"Of {len(SETTINGS)} settings of zlib, which makes the first 4 KB of this Python's "
        f"{len(files):,} library files smallest, on average? One measurement (a pull) really "
        "compresses one file with one setting. All settings face the same files.",
    )
    space = make_space("top_k", arms=SETTINGS, k=1)
    result = explore(space, ratio, cases=files, noise=Bounded(0, 1), minimize=True, seed=seed)
    truth = {name: sum(ratio(name, data) for data in files) / len(files) for name in SETTINGS}
    found, best = min(result.best or SETTINGS), min(truth, key=truth.__getitem__)
    print()
    paragraph("Found:      ", f"{found}, which leaves {truth[found]:.1%} of the size")
    paragraph("True best:  ", f"{'the same' if found == best else best}, by the whole table")
    paragraph("Certified:  ", f"the best, with probability {1 - result.delta:g}")
    used = f"{result.pulls:,} of the table's {result.table_size:,} cells: {result.table_share:.0%}"
    paragraph("Measured:   ", used)
    print(flush=True)
