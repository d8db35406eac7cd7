"""How the files in `studies/` were made: a half-done study of each learner, in format 1.

They stand for users' old studies, so they are never made again. `endings.json` holds what the
release that wrote them reported on opening each, and where it took each from there.
"""

import json
import shutil
import tempfile
from pathlib import Path

import cpe

FOLDER = Path(__file__).with_name("studies")
DELAYS = {("eu", 1): 30, ("eu", 2): 55, ("eu", 3): 42, ("us", 1): 60, ("us", 2): 35, ("us", 3): 50}
PRICES = dict(zip(DELAYS, (1, 2, 0.5, 1, 3, 1.5), strict=True))
SURE = {"noise": cpe.Gaussian(12), "delta": 0.05}
STUDIES = {
    "verify": SURE,
    "verify_held": {**SURE, "tolerance": 6},
    "verify_history_costs": {"noise": cpe.Bounded(0, 100), "costs": PRICES, "tolerance": 2},
    "verify_estimated": {"noise": cpe.Estimated(), "delta": 1e-9},
    "design": {"budget": 300},
    "gabillon_budget": {"budget": 300, "algorithm": "gabillon"},
    "csar": {"budget": 300, "algorithm": "csar"},
    "uniform_budget": {"budget": 300, "algorithm": "uniform"},
    "gabillon_confidence": {**SURE, "algorithm": "gabillon"},
    "clucb": {**SURE, "algorithm": "clucb"},
    "uniform_confidence": {**SURE, "algorithm": "uniform"},
    "race": {**SURE, "algorithm": "race"},
}


def delay(request):
    return DELAYS[request.arm] + (request.id**2 * 7919 % 1009 - 504) / 25


def standing(result):
    return {
        "status": result.status,
        "best": sorted(map(list, result.best)),
        "counts": list(result.counts.values()),
        "imported": result.imported,
        "spent": result.spent,
    }


def finish(study):
    while not study.done:
        requests = study.pending() + study.ask(1000)
        study.tell_many([request.id for request in requests], map(delay, requests))
    return study.result()


def make(name, settings):
    space = cpe.make_space("assignment", pairs=list(DELAYS))
    if name == "race":
        pair = [[("eu", 1), ("us", 2)], [("eu", 3), ("us", 2)]]
        space = cpe.make_space("enumerated", decisions=pair)
    path = FOLDER / f"{name}.cpe"
    with cpe.Study(space, minimize=True, seed=1, path=path, **settings) as study:
        if "history" in name:
            study.add_history({("eu", 1): [28.5, 41.0, 22.0], ("us", 3): [47.0]})
        study.fail(study.ask(1)[0].id)
        for _ in range(130 if "estimated" in name else 30):
            (request,) = study.ask(1)
            study.tell(request.id, delay(request))
        assert study.ask(2)
    with tempfile.TemporaryDirectory() as scratch:
        study = cpe.Study.open(shutil.copy(path, scratch))
        return {"opened": standing(study.result()), "finished": standing(finish(study))}


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(make(name, s))}" for name, s in STUDIES.items()]
    (FOLDER / "endings.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
