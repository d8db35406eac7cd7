import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import cpe
from tests.studies.helpers import MEANS, Script, top_two, value_of

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")

KINDS = {
    "arm": ({}, MEANS.get),
    "cases": (
        {"cases": range(9), "noise": cpe.Bounded(0, 1)},
        lambda arm, case: MEANS[arm] + case / 90,
    ),
    "decision": ({"feedback": "decision"}, lambda arms: {arm: MEANS[arm] for arm in arms}),
    "total": ({"feedback": "total"}, lambda arms: sum(map(MEANS.get, sorted(arms)))),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_of_calling_gives_the_same_result(kind):
    settings, function = KINDS[kind]

    def many(requests):
        return (function(each.arm, *[each.case] * (kind == "cases")) for each in requests)

    async def one_later(*arguments):
        await asyncio.sleep(0)
        return function(*arguments)

    async def many_later(requests):
        return many(requests)

    def run(measure, **how):
        how["algorithm"] = cpe.Verify(min_round=1)
        result = cpe.explore(
            top_two(), measure, seed=0, **{"noise": cpe.Bounded(0, 2)} | settings, **how
        )
        return result.status, result.best, result.pulls, result.value

    plain = run(function)
    assert plain[1] == {"a", "c"}
    with ThreadPoolExecutor(2) as pool:
        assert run(cpe.batched(many, size=3), executor=pool) == plain
    assert run(function, concurrency=3) == run(one_later, concurrency=3) == plain
    assert run(cpe.batched(many, 3)) == run(cpe.batched(many_later, 3), concurrency=2) == plain


@pytest.mark.parametrize("concurrency", [None, 3])
def test_batches_are_full_and_values_go_to_their_requests(path, concurrency):
    sizes = []

    def many(requests):
        sizes.append(len(requests))
        return [value_of(request) for request in requests]

    study = cpe.Study(top_two(), budget=100, algorithm=Script([[25] * 4]), path=path)
    study.run(cpe.batched(many, size=16), concurrency=concurrency)
    assert sorted(sizes) == [4, *[16] * 6]
    assert all(each.value == value_of(each) for each in study.measurements())


@pytest.mark.parametrize(
    ("many", "message", "kept"),
    [
        (lambda requests: [0.5], "a batch of 4 requests gave 1 values", 0),
        (lambda requests: {each.id: 0.5 for each in requests}, "a value for each, in order", 0),
        (lambda requests: {0.4, 0.3, 0.2, 0.1}, "a value for each, in order", 0),
        (lambda requests: [0.5, "high", 0.5, 0.5], "arm 'b' gave 'high'", 3),
        (lambda requests: (1 / 0 for _ in requests), "batch of 4.*'a'.*ZeroDivisionError", 0),
        (lambda requests: requests.sort(key=str), "sort a copy", 0),
    ],
)
def test_a_bad_batch_is_named_and_its_good_values_are_kept(many, message, kept):
    with pytest.raises(cpe.MeasurementError, match=message) as caught:
        cpe.explore(top_two(), cpe.batched(many, size=4), budget=8, algorithm=Script([[2] * 4]))
    assert caught.value.study.result().pulls == kept
    assert caught.value.study.run(MEANS.get).pulls == 8


@pytest.mark.parametrize(("function", "size"), [(len, 0), (len, 2.5), (len, True), (64, 64)])
def test_batched_checks_its_arguments(function, size):
    with pytest.raises(cpe.InputError, match=r"size must be|takes a function"):
        cpe.batched(function, size)
