"""Each file is read by `cpe.read_table` or `cpe.read_graph` in a fresh process. Times are seconds
of CPU, without imports. Memory is the peak of the whole process. Rows are seeded, with 100 arms.
"""

import gzip
import json
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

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
_WESTERN = "Nürnberg,Lübeck,Bézier,Créteil,León,Córdoba,Umeå,Bodø,Maceió,Cantù,Türkiye,Ann’s"
OUTCOMES = ("right", "right, warned", "refused", "garbled, warned", "garbled")
WORDS = {
    "utf-8": _WESTERN + ",Gdańsk,Самара,京都",
    "cp1252": _WESTERN,
    "mac-roman": _WESTERN,
    "cp1250": "Gdańsk,Wrocław,Győr,Košice,Třebíč,Braşov",
    "cp1251": "Самара,Омск,Київ,Варна",
    "cp932": "京都,名古屋,つくば,横浜",
    "gb18030": "广州,深圳,成都,哈尔滨",
    "cp949": "인천,대구,광주,제주",
}


def read(path, options):
    """Return the seconds of one read, and the peak MB."""
    tiny = Path(path).with_name("tiny.csv")
    tiny.write_text("arm,v\na,1\n")
    cpe.read_table(tiny, "arm", "v")
    start = time.process_time()
    (cpe.read_graph if path.endswith("edgelist") else cpe.read_table)(path, **options)
    return time.process_time() - start, peak_megabytes()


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


def write_records(folder, count):
    records = ({"model": {"id": at % 100}, "doc": at // 100, "ok": at % 3} for at in range(count))
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, records)))
    return str(folder / "log.jsonl"), {"arms": "model.id", "value": "ok", "case": "doc"}


def outcome(folder, words, encoding):
    """Return what becomes of a table of some words, read with no `encoding=`."""
    path = folder / "names.csv"
    path.write_text("city,ms\n" + "".join(f"{word},1.5\n" for word in words), encoding)
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            right = set(cpe.read_table(path, "city", "ms").arms) == set(words)
        except cpe.InputError:
            return "refused"
    return ("right" if right else "garbled") + ", warned" * bool(warned)


def sections(run):
    size = 1_000 if run.quick else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        for form in list(FORMS)[: 1 if run.quick else None]:
            path, options = write_log(folder, form, size)
            seconds, megabytes = run.fresh(MODULE, "read", path, options)
            start = time.process_time()
            pd.read_csv(path, sep=FORMS[form][1])
            ratio = seconds / (time.process_time() - start)
            rows.append([form, f"{seconds:.1f}", megabytes, f"{ratio:.0f}"])
            run.check(ratio < 25, f"{form}: within 25 times pandas")
        header = ["values", "seconds", "MB", "times as long as `pandas.read_csv` alone"]
        yield table(f"A table of {size:,} rows", header, rows)

        rows = []
        writers = {
            "rows of decimals": (lambda count: write_log(folder, "decimals", count), size // 2),
            "cells of a wide table": (lambda count: write_wide(folder, count), size // 2),
            "JSON records with cases": (lambda count: write_records(folder, count), size // 20),
            "links of an edge list": (lambda count: write_links(folder, count), size // 20),
        }
        for what, (write, count) in list(writers.items())[: 1 if run.quick else None]:
            turns = [
                [run.fresh(MODULE, "read", *write(count * k)) for k in (1, 10)]
                for _ in range(1 if run.quick else 3)
            ]
            small, large = np.median(np.array(turns, float), axis=0)
            rows.append([f"{count:,} {what}", *small, *large])
            run.check(large[0] < 25 * small[0], f"{what}: time in step with size")
        header = ["file", "seconds", "MB", "seconds at ten times the size", "MB"]
        yield table("Ten times the size", header, rows, "Medians of three reads, in turns.")

        rows = []
        for encoding, listed in WORDS.items():
            words = listed.split(",")
            found = [outcome(folder, [word, "Bern"], encoding) for word in words]
            whole = outcome(folder, words * 50, encoding)
            rows.append([encoding, *map(found.count, OUTCOMES), whole])
            if encoding in ("utf-8", "cp1252"):
                right = all(each.startswith("right") for each in [*found, whole])
                run.check(right, f"{encoding} is read rightly")
            elif encoding not in ("mac-roman", "cp1250"):
                run.check(whole != "garbled", f"a table in {encoding} is not garbled silently")
        header = ["encoding", *OUTCOMES, "all its words, 50 times"]
        yield table("Without `encoding=`: tables with one word that is not ASCII", header, rows)
