import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.data.table import Table
from rfann_cli.sources.syntax.placeholders import expand_argument, substitute_placeholders

DESIGN = Table(
    {"w": np.full(3, 1.1e-3), "n": np.full(3, 4.0), "freq": np.array([1e9, 1.5e9, 2e9])},
    {"w": "m"},
    ("freq",),
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{w} {w:mm} {w:um} {n}", "0.0011 1.1 1100 4"),
        ("{freq.count} {freq.start:GHz} {freq.stop} {freq.step:MHz}", "3 1 2000000000 500"),
        ("{freq:GHz}", "1 1.5 2"),
        ("{rload} {w*2} ${w} {{w}} {{other}}", "{rload} {w*2} ${w} {w} {{other}}"),
        ('{"a": {"w": {w}}} {{n}*2}', '{"a": {"w": 0.0011}} {4*2}'),
    ],
)
def test_only_known_unescaped_names_are_substituted(text, expected):
    assert substitute_placeholders(text, DESIGN, {}) == expected


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_substituted_value_round_trips_exactly(value):
    assert float(substitute_placeholders("{x}", Table({"x": np.array([value])}), {})) == value


def test_only_a_sweep_expands_to_several_arguments():
    assert expand_argument("{freq:GHz}", DESIGN, {}) == ["1", "1.5", "2"]
    assert expand_argument("{config_dir}", DESIGN, {"config_dir": "a b;{w}"}) == ["a b;{w}"]
    assert expand_argument("{{print}}", DESIGN, {}) == ["{print}"]
