import _thread
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe import sat
from cpe.deadlines import Deadline, OutOfTimeError


def hard_model():
    """A market split problem, which no solver finishes."""
    model = sat.new_model()
    chosen = [model.new_bool_var("") for _ in range(70)]
    for row in np.random.default_rng(0).integers(0, 100, (8, 70)).tolist():
        model.add(sum(size * x for size, x in zip(row, chosen, strict=True)) == sum(row) // 2)
    return model, chosen


@given(st.lists(st.floats(-1e308, 1e308), min_size=1), st.integers(1, 2**62))
def test_integers_fit_keep_the_order_and_use_the_range(weights, largest):
    integers = sat.to_integers(np.sort(weights), largest).tolist()
    assert integers == sorted(integers)
    assert any(weights) * (largest // 8) <= max(map(abs, integers)) <= largest


@pytest.mark.parametrize(("weights", "largest"), [([np.nan], 8), ([1, -np.inf], 8), ([1], 2**63)])
def test_what_would_overflow_is_refused(weights, largest):
    with pytest.raises(cpe.InputError, match="must be"):
        sat.to_integers(np.array(weights), largest)


@pytest.mark.parametrize("weights", [[1, 1.00001, 1.000005], 1 + np.array([0, 2, 1]) * 2.0**-52])
def test_close_weights_are_told_apart(weights):
    model = sat.new_model()
    chosen = [model.new_bool_var("") for _ in weights]
    model.add_exactly_one(chosen)
    assert sat.maximize(model, chosen, np.array(weights)).tolist() == [False, True, False]
    model.add(sum(chosen) == 2)
    assert sat.maximize(model, chosen, np.array(weights)) is None


def test_an_unproven_answer_is_an_error():
    model, chosen = hard_model()
    assert sat.solve(model, 0.02)[0] == sat.solve(model, -1)[0] == "UNKNOWN"
    with pytest.raises(cpe.TooLargeError, match="no proven best"):
        sat.maximize(model, chosen, np.ones(70), time_limit=0.02)


def test_an_invalid_model_is_an_error():
    model = sat.new_model()
    model.new_int_var(1, 0, "empty")
    with pytest.raises(cpe.SpaceError, match="rejects the model"):
        sat.solve(model)


@pytest.mark.parametrize("seconds", [0, 0.05])
@pytest.mark.parametrize("limit", [None, 1000])
def test_the_deadline_in_force_cuts_a_solve(seconds, limit):
    model, chosen = hard_model()
    with Deadline(seconds).in_force():
        with pytest.raises(OutOfTimeError):
            sat.maximize(model, chosen, np.ones(70), time_limit=limit)
        with pytest.raises(OutOfTimeError):
            sat.solve(model)
        assert sat.solve(model, 1000)[0] == "UNKNOWN"


def test_a_thread_that_outlives_the_main_one_can_solve():
    script = """
import threading, cpe

def late():
    threading.main_thread().join()
    space = cpe.make_space("subsets", arms="a b".split(), backend="ortools")
    print(space.argmax([1, -1]).tolist())
    with cpe.deadlines.Deadline(60).in_force():
        print(space.argmax([-1, 1]).tolist())

threading.Thread(target=late).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[True, False]", "[False, True]"], done.stderr


def test_ctrl_c_ends_a_search_that_has_no_limit(request):
    # A background job ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    model, _ = hard_model()
    threads = set(threading.enumerate())
    timer = threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        sat.solve(model)
    timer.join()
    assert set(threading.enumerate()) <= threads
