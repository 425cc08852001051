from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.design.goals import Interval, parse_goal

TOKENS = "S11 | < at to from and - 2 , .5 GHz = +- % maximise"
BAND = ((None, Interval(2.4e9, 2.5e9, "Hz")),)


@pytest.mark.parametrize(
    "text",
    [
        "|S11| below -20 dB from 2.4 to 2.5 GHz",
        "|S11|<-20dB from 2.4GHz to 2500 MHz",
        "|S11| <= \N{MINUS SIGN}20 dB, 2.4\N{EN DASH}2.5 GHz.",
        "|S11|  At Most -20 db between 2.4 and 2.5 ghz",
        "|S11| under -2e1 dB over 2.4..2.5 GHz",
        "|S(1,1)| must be below -20 dB in 2.4-2.5 GHz",
    ],
)
def test_equivalent_spellings_parse_to_same_goal(text):
    goal = parse_goal(text)
    assert (goal.quantity, goal.limits, goal.conditions) == ("|S11|", (-inf, -20, "dB"), BAND)


@pytest.mark.parametrize(
    "text", ["L between 1.9 and 2.1 nH", "L = 2 nH +- 5%", "L=2 +/- 0.1 nH", "1.9 nH < L < 2.1 nH"]
)
def test_two_sided_limits_parse_to_same_interval(text):
    assert parse_goal(text).limits[:2] == pytest.approx((1.9e-9, 2.1e-9), rel=1e-12, abs=0)


def test_objective_keeps_each_condition():
    goal = parse_goal("Maximize Q at 5 GHz and vds = 2 V, for vgs from -1 to 0 V")
    assert (goal.quantity, goal.direction, goal.limits) == ("Q", 1, None)
    assert dict(goal.conditions) == {
        None: (5e9, 5e9, "Hz"),
        "vds": (2, 2, "V"),
        "vgs": (-1, 0, "V"),
    }


@given(st.floats(-1e12, 1e12), st.floats(0, 1e12))
def test_numbers_round_trip(limit, freq):
    goal = parse_goal(f"gain above {limit!r} at {freq!r} Hz")
    assert (goal.limits.low, goal.conditions[0].interval.low) == (limit, freq)


@given(st.lists(st.sampled_from(TOKENS.split())))
def test_arbitrary_tokens_parse_or_raise_value_error(tokens):
    try:
        goal = parse_goal(" ".join(tokens))
    except ValueError:
        return
    assert goal.direction or goal.limits.low <= goal.limits.high
