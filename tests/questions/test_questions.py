"""Each question's claims against its promise, by brute force."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from benchmarks.asking import one_of, problem
from cpe.questions import AllGood, Best, Bottleneck, Front, NoWorse, Ranking, restored
from tests import brute
from tests.custom_spaces import ArgmaxOnly, Family
from tests.questions import promises, situations
from tests.questions.situations import ARMS, KINDS

NOISE = dict.fromkeys("ab", cpe.Bounded(0, 1))


def arrays(means):
    return {metric: np.array(values) for metric, values in means.items()}


def contradictions(estimates, answer):
    """Return the sets of arms that contradict one of the answer's claims."""
    rivals = ((claim, estimates.rivals(claim)) for claim in answer.claims)
    return [
        estimates.oracle.arms.labels(row)
        for claim, rows in rivals
        for row in rows[estimates.meet(claim.conditions, rows)]
    ]


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_claims_hold_on_their_estimates_and_a_witness_exposes_any_wrong_answer(kind, data):
    family, question, limits = data.draw(situations.asked(kind))
    guess, truth = data.draw(situations.means), data.draw(situations.means)
    tolerance = data.draw(situations.eighths(0, 2))
    asked = problem(Family(ARMS, family), NOISE, question, limits=limits)
    oracle, inquiry = asked.oracle, asked.inquiry
    guessed = inquiry.estimates(oracle, question.listed(oracle), arrays(guess), tolerance)
    answer = question.answer(guessed)
    labelled = question.labelled(answer, oracle.arms)
    assert not contradictions(guessed, answer)
    assert promises.kept(question, family, guess, limits, tolerance, labelled)

    right = promises.kept(question, family, truth, limits, tolerance, labelled)
    assert inquiry.is_right(oracle, answer, arrays(truth), tolerance) == right
    witnesses = [u for u in family if promises.meets(truth, limits, u, False)]
    if kind == "bottleneck":
        witnesses.sort(key=lambda u: -min((truth["a"][arm] for arm in u), default=9))
    else:
        witnesses.sort(key=lambda u: -brute.value(truth["a"], u))
    witnesses = [frozenset(), *witnesses[: question.witnesses()]]
    true = replace(guessed, means=inquiry.estimates(oracle, None, arrays(truth), 0).means)
    assert right or any(v <= u for v in contradictions(true, answer) for u in witnesses)


@pytest.mark.parametrize(
    "question",
    [
        Best(),
        Ranking(3),
        NoWorse([("a", 1), ("b", 2)], than=("c", 3), margin=0.5),
        Bottleneck(),
        AllGood(0.1),
        Front(usd="min", score="max"),
    ],
    ids=lambda question: type(question).__name__,
)
def test_a_question_is_saved_and_restored(question):
    assert restored(question.saved()) == question


def test_a_question_of_ones_own_must_be_passed_again():
    @dataclass(frozen=True)
    class Podium(Ranking):
        pass

    with pytest.raises(cpe.InputError, match=r"asks Podium.*pass question= again"):
        restored(Podium(3).saved())


def test_answers_in_words():
    def lines(question, answer):
        return question.sentences(answer, lambda decision: "+".join(sorted(decision)))

    assert lines(Ranking(2), (frozenset("ba"), frozenset("c"))) == ["1. a+b", "2. c"]
    assert lines(Best(), None) == lines(Ranking(2), ()) == ["No decision meets the limits."]
    assert lines(NoWorse("new", than="old"), True) == ["new is no worse than old."]
    worse = lines(NoWorse("new", than="old", margin=0.01), False)
    assert worse == ["new is worse than old by more than 0.01."]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (cpe.Limit, "needs at_most, at_least or both"),
        (lambda: cpe.Limit(at_most="1"), "at_most must be a finite number; got '1'"),
        (lambda: cpe.Limit(at_least=np.nan), "at_least must be a finite number"),
        (lambda: cpe.Limit(at_least=2, at_most=1), "swap them"),
        (lambda: cpe.Limit(at_most=1, slack=-1), "slack must be a finite number of at least 0"),
        (lambda: Ranking(0), "places must be a whole number from 1 to 1,000; got 0"),
        (lambda: Ranking(2.5), "whole number"),
        (lambda: AllGood(-0.1), "margin must be"),
        (lambda: NoWorse("a", than=["a"]), "two different decisions"),
        (lambda: Front(a="max"), "two or more metrics"),
        (lambda: Front(a="max", b="low"), "'max' or 'min'"),
    ],
)
def test_a_bad_option_is_refused(build, message):
    with pytest.raises(cpe.InputError, match=message):
        build()


CHEAP = {"b": cpe.Limit(at_most=1)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": {"c": cpe.Limit(at_most=1)}}, "'c' is not a metric; they are 'a', 'b'"),
        ({"limits": {"b": 1}}, "must be a cpe.Limit"),
        ({"question": Bottleneck(), "limits": CHEAP}, "Bottleneck takes no limits"),
        ({"question": Front(a="max", b="min"), "minimize": True}, "its own directions"),
        ({"objective": np.arange(3.0)}, "nothing needs measuring"),
        ({"question": NoWorse([0, 1], than=2)}, r"candidate \[0, 1\] is not a decision"),
        ({"question": NoWorse(0, than=7)}, "7 is not an arm"),
    ],
)
def test_what_cannot_be_answered_is_refused_with_the_reason(options, message):
    asked = problem(one_of(3), NOISE, **options)
    with pytest.raises(cpe.InputError, match=message):
        asked.inquiry.check(asked.oracle)


@pytest.mark.parametrize(
    "question",
    [AllGood(0.1), Front(a="max", b="min")],
    ids=lambda question: type(question).__name__,
)
def test_a_space_too_large_to_list_is_refused_quickly(question):
    asked = problem(ArgmaxOnly(cpe.make_space("top_k", arms=range(40), k=20)), NOISE, question)
    with pytest.raises(cpe.TooLargeError, match="more than 1,000 decisions"):
        asked.inquiry.check(asked.oracle)
    assert asked.oracle.calls < 2100


@pytest.mark.parametrize("feedback", ["decision", "total"])
def test_whole_decisions_are_refused_with_the_reason(feedback):
    space = cpe.make_space("top_k", arms=range(3), k=2)
    with pytest.raises(cpe.InputError, match="Ranking needs single arms or cases"):
        cpe.Study(space, noise=NOISE["a"], question=Ranking(2), feedback=feedback)


def test_a_usable_oracle_keeps_the_arms_of_every_decision():
    oracle = cpe.Oracle(Family(4, [{0, 1}, {0, 3}])).usable()
    assert oracle.arms == (0, 1, 3)
    assert oracle.whole(oracle.argmax(np.array([-1.0, 0, 1]))).tolist() == [1, 0, 0, 1]


def test_no_worse_prints_its_arms_in_one_order():
    question = NoWorse(set("hgfedcba"), than="z", margin=0.5)
    assert repr(question) == f"NoWorse({list('abcdefgh')}, than=['z'], margin=0.5)"
    assert eval(repr(question)) == question
