import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from rfann_cli.sampling import Input

parse_input = Input.model_validate


@pytest.mark.parametrize(
    ("entry", "unit", "training_range"),
    [
        ([1, 2], "", (1, 2)),
        (["1 GHz", "2e9 Hz"], "Hz", (1e9, 2e9)),
        ([0, "20 GHz"], "Hz", (0, 2e10)),
        ([-5, "0.5 V"], "V", (-5, 0.5)),
        ({"range": [1.1, "0.5 cm"], "unit": "mm"}, "m", (1.1e-3, 5e-3)),
        ({"range": ["1e-1", 2], "unit": "mm", "margin": [0.1, 0]}, "m", (0, 2e-3)),
        ({"range": [0, 10], "margin": "10%"}, "", (-1, 11)),
        ({"range": [1, 100], "margin": ["50%", 0], "log": True}, "", (0.1, 100)),
        ({"range": [1, 4], "margin": 1.5, "integer": True}, "", (0, 5)),
        ({"values": [3, 1, 2], "unit": "pF"}, "F", (1e-12, 3e-12)),
        ({"sweep": ["1 GHz", "3 GHz", "2 GHz"]}, "Hz", (1e9, 3e9)),
        ("5 mil", "m", (127e-6, 127e-6)),
    ],
)
def test_entry_is_converted_to_si_and_round_trips_through_json(entry, unit, training_range):
    result = parse_input(entry)
    assert (result.unit, result.training_range) == (unit, training_range)
    assert parse_input(result.model_dump(mode="json")) == result


@pytest.mark.parametrize(
    ("entry", "pattern"),
    [
        ({"range": "1:20"}, "1:20"),
        ([1, 2, 3], r"\[low, high\]"),
        ([2, 1], r"\[2, 1\]"),
        ([1, "20 GHz"], "'20 GHz'.*unit:"),
        (["1 V", "2 A"], "'2 A'.*V"),
        ([True, 2], "not a number"),
        ([-1e308, 1e308], "too wide"),
        ({"range": ["1 GHz", "2 GHz"], "unit": "V"}, "'1 GHz'.*V"),
        ({"range": [1, 2], "unit": "furlong"}, "furlong"),
        ({"range": [1, 2], "margin": -1}, "negative.*-1"),
        ({"range": [1, 2], "margin": 1, "log": True}, "above zero"),
        ({"range": [1, 2.5], "integer": True}, r"integer.*2\.5"),
        ({"range": [1, 2], "sweep": 1}, "2 to 1,000,000.*'1'"),
        ({"range": [1, 2], "sweep": True}, "2 to 1,000,000.*'True'"),
        ({"range": [1, 2], "levels": [1, 3]}, r"\[1, 2\]"),
        ({"range": [1, 2], "values": [1, 2]}, "range, values and value"),
        ({"values": [1, 2], "margin": 1}, "needs a range"),
        ({"rang": [1, 2]}, "'range'"),
    ],
)
def test_invalid_entry_raises_an_error_that_names_the_cause(entry, pattern):
    with pytest.raises(ValidationError, match=pattern):
        parse_input(entry)


@given(low=st.integers(1, 50), span=st.integers(1, 500), log=st.booleans(), integer=st.booleans())
def test_the_unit_interval_maps_onto_the_range_and_back(low, span, log, integer):
    entry = Input(range=(low, low + span), log=log, integer=integer)
    values = entry.from_unit_interval(np.linspace(0, 1, 101))
    assert (values[0], values[-1]) == (low, low + span)
    assert (np.diff(values) >= 0).all()
    np.testing.assert_allclose(
        entry.from_unit_interval(entry.to_unit_interval(values)), values, rtol=1e-12
    )


@pytest.mark.parametrize("entry", [{"range": [1, 4], "integer": True}, {"values": [1, 2, 5, 10]}])
def test_discrete_values_are_equally_likely(entry):
    values = parse_input(entry).from_unit_interval((np.arange(400) + 0.5) / 400)
    assert np.unique(values, return_counts=True)[1].tolist() == [100] * 4
    np.testing.assert_allclose(
        parse_input(entry).to_unit_interval(np.unique(values)), np.arange(1, 8, 2) / 8
    )


def test_a_wider_grid_of_the_same_step_shares_its_points_exactly():
    narrow, wide = (
        parse_input([-0.1, 0.7]).generate_levels(9),
        parse_input([-0.3, 1.1]).generate_levels(15),
    )
    assert set(narrow) < set(wide)
