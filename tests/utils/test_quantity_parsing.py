import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.utils.units import format_quantity, parse_quantity


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("2.4 GHz", 2.4e9, "Hz"),
        ("2.4ghz", 2.4e9, "Hz"),
        ("1.1 mm", 1.1e-3, "m"),
        ("3 m", 3, "m"),
        ("2 \N{MICRO SIGN}m", 2e-6, "m"),
        ("10 mil", 254e-6, "m"),
        ("10 min", 600, "s"),
        ("0.5%", 0.005, ""),
        ("1 kOhm", 1000, "ohm"),
        ("1e17 cm^-3", 1e23, "m^-3"),
    ],
)
def test_parse_quantity_returns_si_value_and_unit(text, value, unit):
    assert parse_quantity(text) == (value, unit)


@given(st.floats(1e-14, 1e14), st.sampled_from(["Hz", "m", "F", "ohm", "dB", ""]))
def test_parse_quantity_inverts_format_quantity(value, unit):
    assert parse_quantity(format_quantity(value, unit, 12)) == (pytest.approx(value, 1e-10), unit)
