"""Time the package best-arm. It runs in that package's environment, which has no cpe.

It reads one job as JSON from standard input, and prints each run's answer, pulls and seconds.
"""

import json
import sys
import time
from typing import Any

import numpy as np
from best_arm import Bandit, BaseEnvironment

TOP_TWO = {"beta": 0.5, "leader_type": "EB", "challenger_type": "TCI"}


def one_run(bandit: Any, seed: int) -> dict[str, float]:
    np.random.seed(seed)  # noqa: NPY002 - the package draws from NumPy's global generator.
    start = time.perf_counter()
    best, counts, _, _ = bandit.run()
    return {"best": best, "pulls": int(counts.sum()), "seconds": time.perf_counter() - start}


def main() -> None:
    job = json.load(sys.stdin)
    # Its constructors make up their own means. Given means go in as a saved environment does.
    saved = {"env_name": "normal", "state": {"mu": job["means"], "sigma": job["sigma"]}}
    bandit = Bandit(
        env_instance=BaseEnvironment.from_dict(saved),
        algo_name="top_two",
        algo_args={"confidence": job["delta"], **TOP_TWO},
        stopping_name=job["stopping"],
    )
    json.dump([one_run(bandit, seed) for seed in range(job["runs"])], sys.stdout)


if __name__ == "__main__":
    main()
