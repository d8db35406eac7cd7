"""Random small problems. All numbers are eighths, so that ties are common and floats are exact."""

from hypothesis import strategies as st

import cpe
from cpe.questions import AllGood, Best, Bottleneck, Front, NoWorse, Ranking

ARMS = 5
KINDS = ["limits", "ranking", "no worse", "bottleneck", "all good", "front"]


def eighths(least, most):
    return st.integers(least, most).map(lambda count: count / 8)


families = st.lists(st.frozensets(st.integers(0, ARMS - 1)), min_size=2, max_size=9, unique=True)
means = st.fixed_dictionaries(
    dict.fromkeys("ab", st.lists(eighths(0, 8), min_size=ARMS, max_size=ARMS))
)


@st.composite
def limits(draw):
    low, high = sorted([draw(eighths(0, 16)), draw(eighths(0, 16))])
    ends = [{"at_most": high}, {"at_least": low}, {"at_least": low, "at_most": high}]
    limit = cpe.Limit(**draw(st.sampled_from(ends)), slack=draw(eighths(0, 2)))
    return {draw(st.sampled_from("bba")): limit}


@st.composite
def asked(draw, kind):
    """A family, a question about it, and its limits."""
    family = draw(families)
    question = {
        "limits": Best,
        "ranking": lambda: Ranking(draw(st.integers(1, 4))),
        "no worse": lambda: NoWorse(family[0], than=family[1], margin=draw(eighths(0, 3))),
        "bottleneck": Bottleneck,
        "all good": lambda: AllGood(draw(eighths(0, 4))),
        "front": lambda: Front(a="max", b="min"),
    }[kind]()
    limited = kind == "limits" or (kind == "ranking" and draw(st.booleans()))
    return family, question, draw(limits()) if limited else {}
