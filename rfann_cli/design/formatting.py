"""Formatting designs and their margins."""

from rfann_cli.utils.units import format_quantity


def format_difference(difference: float, unit: str) -> str:
    """A difference of two values in dBm, or in any other dB unit, is in dB."""
    return format_quantity(difference, "dB" if unit.startswith("dB") else unit, 3)


def format_input(value: float | str, unit: str) -> str:
    """Return a design's value, with enough digits to build it, or its text option."""
    return value if isinstance(value, str) else format_quantity(value, unit, 6)
