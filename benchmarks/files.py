"""Each file is read by `cpe.read_table` or `cpe.read_graph` in a fresh process, today's code and
the release's in turn. Times are seconds of CPU, the least of three runs for a million rows. They
leave out imports, which a first read of a tiny file pays for, and which have their own column.
Memory is the peak of the whole process. Rows are seeded, and have 100 arms in two columns.
"""

import gzip
import tempfile
import time
from pathlib import Path

import numpy as np

import cpe
from benchmarks.harness import peak_megabytes, table

TITLE = "Reading files"
MODULE = "benchmarks.files"
BLOCK = 100_000
"""A file is this many distinct rows, again and again."""
FORMS = {
    "decimals": ("log.csv", ",", lambda x: f"{100 * x:.3f}"),
    "0 and 1, in gzip": ("log.csv.gz", ",", lambda x: str(int(x < 0.5))),
    "semicolons and decimal commas": ("log.txt", ";", lambda x: f"{x:.5f}".replace(".", ",")),
}


def read(path, options):
    """Return the seconds of imports and of one read, the peak MB, and a sum of the values."""
    tiny = Path(path).with_name("tiny.csv")
    tiny.write_text("arm,v\na,1\n")
    start = time.process_time()
    cpe.read_table(tiny, "arm", "v")
    ready = time.process_time()
    if path.endswith("edgelist"):
        values = cpe.read_graph(path, **options).values
    else:
        values = cpe.read_table(path, **options).means
    seconds = time.process_time() - ready
    return ready - start, seconds, peak_megabytes(), sum(values.values())


def write_log(folder, form, rows):
    name, mark, spell = FORMS[form]
    draws = np.random.default_rng(0).random((min(rows, BLOCK), 3)).tolist()
    lines = (f"u{int(10 * u)}{mark}v{int(10 * v)}{mark}{spell(x)}\n" for u, v, x in draws)
    data = (f"from{mark}to{mark}ms\n" + "".join(lines) * (rows // len(draws))).encode()
    (folder / name).write_bytes(gzip.compress(data, 1) if name.endswith("gz") else data)
    return str(folder / name), {"arms": ["from", "to"], "value": "ms"}


def write_wide(folder, cells):
    scores = np.random.default_rng(0).integers(2, size=(cells // 100, 100))
    header = ",".join(f"m{at}" for at in range(100))
    np.savetxt(folder / "wide.csv", scores, "%d", ",", header=header, comments="")
    return str(folder / "wide.csv"), {"wide": True}


def write_links(folder, links):
    lines = (f"{at // 5} {at // 5 + 1 + at % 5} {at % 97}.5\n" for at in range(links))
    (folder / "links.edgelist").write_text("".join(lines))
    return str(folder / "links.edgelist"), {"value": "weight"}


def sections(run):
    size = 1_000 if run.quick else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        for form in list(FORMS)[: 1 if run.quick else None]:
            file = write_log(folder, form, size)
            turns = [
                (run.fresh(MODULE, "read", *file), run.release(MODULE, "read", *file))
                for _ in range(1 if run.quick else 3)
            ]
            now = min((turn[0] for turn in turns), key=lambda figures: figures[1])
            then = min(filter(None, (turn[1] for turn in turns)), key=lambda f: f[1], default=None)
            then_cells = [then[1], then[1] / now[1], then[2]] if then else ["–"] * 3
            rows.append([form, now[0], now[1], now[2], *then_cells])
            if then:
                run.check(then[3] == now[3], f"{form}: the release's means")
                run.check(then[1] >= 2 * now[1], f"{form}: twice the release's speed")
        header = ["values", "imports", "seconds", "MB", "release's seconds", "ratio", "its MB"]
        yield table(f"A table of {size:,} rows", header, rows)

        rows = []
        writers = {
            "rows of decimals": (lambda count: write_log(folder, "decimals", count), size * 0.9),
            "cells of a wide table": (lambda count: write_wide(folder, count), size),
            "links of an edge list": (lambda count: write_links(folder, count), size / 10),
        }
        for what, (write, count) in list(writers.items())[: 1 if run.quick else None]:
            small, large = (run.fresh(MODULE, "read", *write(int(count * k))) for k in (1, 10))
            rows.append([f"{count:,.0f} {what}", small[1], small[2], large[1], large[2]])
            run.check(large[1] < 25 * small[1], f"{what}: time in step with size")
        header = ["file", "seconds", "MB", "seconds at ten times the size", "MB"]
        yield table("Ten times the size", header, rows)
