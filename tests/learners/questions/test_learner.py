import copy
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from benchmarks.asking import found, from_normals, from_tables, one_of, problem, run, tell
from cpe.core.state import saved_fields
from cpe.learners import CaseLists
from cpe.learners.questions import Inquirer, answering
from cpe.learners.questions.bets import ClaimBets, ValueBets, Winnings
from cpe.learners.questions.cases import CaseBets
from cpe.questions import Answer, Claim, Lead, NoWorse, Question, Ranking
from tests.custom_spaces import ArgmaxOnly, Family
from tests.questions import promises, situations
from tests.questions.situations import ARMS, KINDS

UNIT = dict.fromkeys("ab", cpe.Bounded(0, 1))


def labelled(learner):
    return learner.inquiry.question.labelled(found(learner).answer, learner.problem.oracle.arms)


def unlisted(question):
    """Return the question as it is answered on a space too large to list."""
    kind = type(question)
    if not kind.takes_limits:
        return question
    return type(kind.__name__, (kind,), {"listed": lambda *_: None})(**question.saved()["options"])


def tables_with(means, length=32):
    """Return values of 0 and 1 that have exactly these means, and are much alike across arms."""
    return {
        m: 1.0 * (np.arange(length) < length * np.array(row)[:, None]) for m, row in means.items()
    }


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=7)
@given(data=st.data())
def test_every_run_on_a_table_ends_in_a_right_certificate_ties_included(kind, data):
    family, question, limits = data.draw(situations.asked(kind))
    means, tolerance = data.draw(situations.means), data.draw(situations.eighths(0, 1))
    question = unlisted(question) if data.draw(st.booleans()) else question
    asked = problem(
        Family(ARMS, family), UNIT, question, limits=limits, cases=32, tolerance=tolerance
    )
    learner = run(asked, from_tables(tables_with(means), 0), learner=Inquirer(growth=1))
    assert learner.certified
    assert promises.kept(question, family, means, limits, tolerance, labelled(learner))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(data=st.data())
def test_single_arms_get_a_right_certificate_and_true_gap_bounds_on_the_way(kind, data):
    family, question, limits = data.draw(situations.asked(kind))
    limits = {metric: replace(limit, slack=0.11) for metric, limit in limits.items()}
    means, question = data.draw(situations.means), unlisted(question)
    noise = dict.fromkeys("ab", cpe.Gaussian(0.3))
    source = from_normals({m: np.array(row) for m, row in means.items()}, {"a": 0.3, "b": 0.3}, 0)
    learner = Inquirer(growth=1)
    learner.start(problem(Family(ARMS, family), noise, question, limits=limits, tolerance=0.1))
    while (counts := learner.ask()) is not None:
        tell(learner, source(learner.stats.counts, counts))
        if (bound := found(learner).gap_bound()) < np.inf:
            assert promises.kept(question, family, means, limits, bound + 1e-9, labelled(learner))
    assert learner.certified
    assert promises.kept(question, family, means, limits, 0.1, labelled(learner))


def assignment(seed=0, side=6):
    pairs = [(row, column) for row in range(side) for column in range(side)]
    means = dict(zip("ab", np.random.default_rng(seed).random((2, side**2)), strict=True))
    family = [
        frozenset(side * row + at for row, at in enumerate(p)) for p in permutations(range(side))
    ]
    return ArgmaxOnly(cpe.make_space("assignment", pairs=pairs)), means, family


@pytest.mark.parametrize(("places", "cap"), [(1, 2.0), (3, 2.5), (1, 0.3)])
def test_limits_on_a_space_with_only_argmax(places, cap):
    space, means, family = assignment()
    limits, noise = {"b": cpe.Limit(at_most=cap, slack=0.1)}, dict.fromkeys("ab", cpe.Gaussian(0.2))
    asked = problem(space, noise, Ranking(places), limits=limits, tolerance=0.1)
    learner = run(asked, from_normals(means, {"a": 0.2, "b": 0.2}, 0), learner=Inquirer(growth=0.5))
    answer = tuple(
        frozenset(np.flatnonzero(row).tolist()) for row in found(learner).answer.decisions
    )
    assert learner.certified and learner.listed is None
    assert len(answer) == places * (cap > 1)
    assert promises.kept(Ranking(places), family, means, limits, 0.1, answer)


@pytest.mark.parametrize("cases", [None, 200])
def test_a_candidate_just_past_the_margin_passes_rarely_unless_the_level_is_raised(cases):
    def wrong(delta):
        noise = {"a": cpe.Bounded(0, 1) if cases else cpe.Gaussian(0.5)}
        asked = problem(
            one_of(2), noise, NoWorse(0, than=1, margin=0.095), cases=cases, delta=delta
        )
        table = np.array([np.arange(200) < 90, np.arange(200) >= 90], float)
        sources = (
            from_tables({"a": table}, seed)
            if cases
            else from_normals({"a": table.mean(axis=1)}, {"a": 0.5}, seed)
            for seed in range(25)
        )
        runs = (run(asked, source, 300, Inquirer(growth=1)) for source in sources)
        return sum(learner.certified and learner.proven.verdict for learner in runs)

    assert wrong(0.05) <= 1
    assert wrong(20.0) > 4


def test_shared_cases_are_compared_case_by_case():
    rng = np.random.default_rng(0)
    old = 1.0 * (rng.random(20_000) < 0.5)
    alike, unlike = np.maximum(old, rng.random(20_000) < 0.02), rng.permutation(old)
    asked = problem(
        one_of(2), {"a": cpe.Bounded(0, 1)}, NoWorse(0, than=1, margin=0.02), cases=20_000
    )
    paired, apart = (run(asked, from_tables({"a": np.array([x, old])}, 0)) for x in (alike, unlike))
    assert paired.stats.pulls < apart.stats.pulls / 5
    _, low, high = found(paired).difference
    assert -0.02 <= low < alike.mean() - old.mean() < high


def test_with_estimated_noise_too():
    rng = np.random.default_rng(0)
    table = 10 * rng.normal(size=5000) + rng.normal(size=(3, 5000)) + [[0], [0.5], [1]]
    asked = problem(one_of(3), {"a": cpe.Estimated()}, Ranking(2), cases=5000)
    learner = run(asked, from_tables({"a": table}, 0))
    assert learner.certified and labelled(learner) == ({2}, {1})
    assert learner.stats.pulls < 1500


def test_weights_offsets_and_the_direction_reach_the_limits_and_the_totals():
    means = {"a": np.array([0.2, 0.5, 0.9]), "b": np.array([0.3, 0.2, 0.1])}
    options = {"weights": [2, 1, -1], "offsets": [0, 0, 1], "minimize": True}
    limits, noise = {"b": cpe.Limit(at_least=0.1)}, dict.fromkeys("ab", cpe.Gaussian(0.1))
    asked = problem(one_of(3), noise, limits=limits, **options)
    findings = found(run(asked, from_normals(means, {"a": 0.1, "b": 0.1}, 0)))
    (best,) = findings.answer.decisions
    assert best.tolist() == [True, False, False]
    limited = (2 * end[0] for end in findings.intervals["b"])
    _, *ends = asked.inquiry.total(best, means["a"], np.array(findings.intervals["a"]))
    for (low, high), truth in (ends, 0.4), (limited, 0.6):
        assert truth - 0.5 < low < truth < high < truth + 0.5


def test_known_prices_leave_the_dear_candidates_almost_unmeasured():
    tables = tables_with({"a": [0.25, 0.5, 0.875, 1, 1, 1]}, 400)
    limits, prices = {"a": cpe.Limit(at_least=0.75)}, np.arange(6.0)
    asked = problem(
        one_of(6), {"a": UNIT["a"]}, objective=prices, minimize=True, limits=limits, cases=400
    )
    learner = run(asked, from_tables(tables, 0))
    assert learner.certified and labelled(learner) == {2}
    assert learner.stats.counts[3:].max() < 10


@pytest.mark.parametrize("cases", [None, 400])
@pytest.mark.parametrize("known", [True, False], ids=["noise", "no noise"])
def test_a_fixed_budget_is_spent_on_the_close_calls(cases, known):
    means = {"a": np.array([0.1, 0.75, 0.625, 0.875, 0.125]), "b": np.array([0, 0, 0, 1.0, 0])}
    noise = dict.fromkeys(
        "ab", (cpe.Bounded(0, 1) if cases else cpe.Gaussian(0.5)) if known else None
    )
    source = (
        from_tables(tables_with(means, 400), 0)
        if cases
        else from_normals(means, {"a": 0.5, "b": 0.5}, 0)
    )
    costs, limits = np.array([1, 1, 2, 1, 1.0]), {"b": cpe.Limit(at_most=0.5)}
    asked = problem(
        one_of(5), noise, Ranking(2), limits=limits, cases=cases, budget=900, costs=costs
    )
    learner = run(asked, source)
    assert 895 < learner.stats.counts @ costs <= 900 and not learner.certified
    assert labelled(learner) == ({1}, {2})
    assert learner.stats.counts[[1, 2]].min() > 2 * learner.stats.counts[[0, 3, 4]].max()
    assert (found(learner).gap_bound() < 0.3) == known


def test_cases_that_were_not_drawn_at_random_are_not_bet_on():
    """The first 40 cases favour the worse arm."""
    table = np.zeros((2, 400))
    table[0, :40], table[1, 40:120] = 1, 1
    lists = CaseLists(np.zeros(2, int), np.array([400.0]), np.array([40]), False)
    rest = from_tables({"a": table[:, 40:]}, 0)

    def source(done, counts):
        if done.any():
            return rest(done - 40, counts)
        return {"a": cpe.learners.CaseValues.grouped(counts, table[:, :40].ravel())}

    learner = run(problem(one_of(2), {"a": UNIT["a"]}, Ranking(2), cases=lists), source)
    assert learner.certified and labelled(learner) == ({1}, {0})


@pytest.mark.parametrize("cases", [None, 64])
def test_a_restored_learner_goes_on_as_the_original_does(cases):
    space, means, _ = assignment()
    noise = UNIT if cases else dict.fromkeys("ab", cpe.Gaussian(0.2))
    limits = {"b": cpe.Limit(at_most=2, slack=0.2)}
    asked = problem(space, noise, limits=limits, tolerance=0.2, cases=cases)
    source = (
        from_tables(tables_with(means, 64), 0)
        if cases
        else from_normals(means, {"a": 0.2, "b": 0.2}, 0)
    )
    learner = Inquirer(growth=1.5)
    learner.start(asked)
    counts = learner.ask()
    while counts is not None:
        twin, frozen = Inquirer(growth=1.5), copy.copy(learner)
        twin.start(asked)
        twin.restore(learner.state())
        pulls, batches = learner.stats.pulls, source(learner.stats.counts, counts)
        tell(learner, batches)
        tell(twin, batches)
        counts = learner.ask()
        assert np.array_equal(twin.ask(), counts)
        assert frozen.stats.pulls == pulls
    assert twin.certified and (cases or twin.trials)


def test_a_smaller_tolerance_reopens_the_question_and_the_levels_sum_to_less_than_delta():
    means = {"a": np.array([0.5, 0.45, 0.0])}
    source = from_normals(means, {"a": 0.3}, 0)
    learner = run(problem(one_of(3), {"a": cpe.Gaussian(0.3)}, Ranking(2), tolerance=0.3), source)
    assert learner.retarget(0.0) and not learner.certified
    while (counts := learner.ask()) is not None:
        tell(learner, source(learner.stats.counts, counts))
    assert labelled(learner) == ({0}, {1})
    low, high = np.exp(-np.array(learner.scores[0].for_arms))
    spent = 3 * low + 2 * high + learner._trials_level + 0.05 * learner.models["a"].share
    assert spent == pytest.approx(0.05 * learner.delta_spent) and learner.delta_spent < 1


def test_a_question_of_ones_own():
    @dataclass(frozen=True)
    class Above(Question):
        level: float

        def answer(self, estimates):
            known, nothing = estimates.decisions, np.zeros(estimates.oracle.size, bool)
            above = known @ estimates.means[0] > self.level
            claims = [Claim((Lead(row, -self.level),), nothing[None]) for row in known[above]]
            claims.append(Claim((Lead(nothing, self.level),), known[~above]))
            return Answer(known[above], tuple(claims))

    source = from_normals({"a": np.array([0.1, 0.6, 0.4, 0.9])}, {"a": 0.3}, 0)
    learner = run(problem(one_of(4), {"a": cpe.Gaussian(0.3)}, Above(0.5)), source)
    assert learner.certified and set(labelled(learner)) == {frozenset({1}), frozenset({3})}


def test_only_the_default_learners_answer_questions():
    assert answering(cpe.Verify(growth=0.5)).growth == 0.5
    assert isinstance(answering(cpe.Design()), Inquirer)
    with pytest.raises(cpe.InputError, match=r"CLUCB only finds the best.*leave algorithm= out"):
        answering(cpe.CLUCB())


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (Inquirer, "met trial trials proven most_calls left"),
        (ClaimBets, "answer threshold bets totals stakes joining"),
        (ValueBets, "rising falling"),
        (Winnings, "gains stakes"),
        (CaseBets, "counts values"),
        (Answer, "decisions claims verdict"),
        (Claim, "conditions among besides"),
        (Lead, "over by score tolerant or_ties"),
    ],
)
def test_the_stored_names_stay(kind, names):
    assert set(saved_fields(kind)) == set(names.split())


def test_a_tie_between_the_answers_own_worst_arms_does_not_block_a_bottleneck():
    delays = {("a", "b"): 3, ("b", "c"): 1, ("c", "d"): 3, ("a", "c"): 5, ("b", "d"): 8}
    routes = cpe.make_space("path", edges=list(delays), source="a", target="d")
    asked = {"question": cpe.questions.Bottleneck(), "minimize": True, "budget": 2000, "seed": 0}
    ping = cpe.Simulator.gaussian(delays, sigma=1, seed=0)
    result = cpe.explore(routes, ping, noise=cpe.Gaussian(1), delta=0.05, **asked)
    assert (result.status, result.best) == ("certified", {("a", "b"), ("b", "c"), ("c", "d")})


@pytest.mark.parametrize("sign", [1, -1])
def test_the_interval_of_a_limited_total_agrees_with_the_certificate(sign):
    limit = cpe.Limit(**{"at_least" if sign > 0 else "at_most": sign * 0.6}, slack=0.01)
    asked = {"objective": {"a": 2, "b": 1}, "limits": {"score": limit}, "weights": sign, "seed": 0}
    scores = cpe.Simulator.bernoulli({"a": 0.7, "b": 0.2}, seed=0)
    result = cpe.explore(["a", "b"], scores, noise={"score": cpe.Bounded(0, 1)}, **asked)
    score = result.metrics["score"]
    assert result.status == "certified"
    assert score.intervals["a"][0] < 0.59 == min(map(abs, score.interval))


def test_an_arm_close_to_a_bottleneck_gets_its_own_cut_while_the_estimates_are_rough():
    # The tree's worst arms are 0.52 and 0.56, and comparing them takes 18,000 pulls.
    trees = cpe.make_space("spanning_tree", edges=[(u, v) for u in range(4) for v in range(4, 8)])
    means = dict(zip("ab", np.random.default_rng(202).random((2, 16)), strict=True))
    noise = dict.fromkeys(means, cpe.Gaussian(0.3))
    asked = problem(trees, noise, cpe.questions.Bottleneck(), tolerance=0.05)
    learner = run(asked, from_normals(means, dict.fromkeys(means, 0.3), 202))
    assert learner.certified and learner.stats.pulls < 6000
    assert learner.inquiry.is_right(asked.oracle, learner.proven, means, 0.05)
