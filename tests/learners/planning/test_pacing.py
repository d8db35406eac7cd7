import numpy as np
import pytest

import cpe

MEANS = dict(enumerate(np.linspace(0, 0.5, 12)))


def runs(seeds, **options):
    space, source = cpe.make_space("top_k", arms=MEANS, k=4), cpe.Simulator.gaussian(MEANS, 0.5)
    settings = {"noise": cpe.Gaussian(0.5), "tolerance": 0.1, "algorithm": cpe.Verify(**options)}
    results = [cpe.explore(space, source, seed=seed, **settings) for seed in range(seeds)]
    assert {result.status for result in results} == {"certified"}
    return np.mean([(result.pulls, result.rounds) for result in results], axis=0)


def test_long_rounds_are_few_and_overshoot_little():
    pulls, rounds = runs(6)
    for options in ({"growth": 1}, {"growth": 3}, {"min_round": int(pulls / 5)}):
        more, fewer = runs(6, **options)
        assert fewer < rounds / 2
        assert more < 2.5 * pulls


@pytest.mark.parametrize(
    "kind", [{}, {"cases": range(10**4)}, {"feedback": "total"}, {"feedback": "decision"}]
)
def test_every_kind_of_study_obeys_min_round(kind):
    space, rng = cpe.make_space("top_k", arms=MEANS, k=4), np.random.default_rng(0)
    learner = cpe.Verify(min_round=300)
    noise = cpe.Bounded(-2, 2) if "cases" in kind else cpe.Gaussian(0.5)
    study = cpe.Study(space, noise=noise, algorithm=learner, seed=0, **kind)

    def value(request):
        parts = {arm: rng.normal(MEANS[arm], 0.25) for arm in request.decision or [request.arm]}
        return parts if study.feedback == "decision" else sum(parts.values())

    sizes = []
    for _ in range(4):
        requests = study.ask(10**6)
        study.tell_many([request.id for request in requests], map(value, requests))
        sizes.append(len(requests))
    assert min(sizes[1:]) >= 270
