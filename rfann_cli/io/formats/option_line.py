"""The option line of Touchstone and MDIF, `# GHz S MA R 50`, and the records that it describes."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table, concatenate
from rfann_cli.io.columns import apply_non_finite_policy
from rfann_cli.io.source_file import MAX_PORTS, SourceFile
from rfann_cli.io.value_parsing import scale_values
from rfann_cli.rf.conversions import pair_to_complex, renormalize_reflection

NOISE_RECORD_WIDTH = 5
"""Frequency, NFmin in dB, magnitude and angle of the optimum source reflection, and Rn."""
_FREQUENCY_SCALES = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "thz": 1e12}


@dataclass(frozen=True)
class OptionLine:
    frequency_scale: float = 1e9
    """The frequency unit, in Hz."""
    kind: str = "S"
    """The kind of network parameters: S, Y, Z, H or G."""
    number_format: str = "ma"
    """The notation of complex numbers: ri, ma or db."""
    resistances: tuple[complex, ...] = (50.0,)
    """The reference impedance of all ports, or of each port."""

    def to_complex(
        self, source: SourceFile, first_parts: Array, second_parts: Array, line_numbers: Array
    ) -> Array:
        """Return complex matrix entries from their two (records, entries) parts."""
        # At DC, some tools write a real number with its sign and a zero angle.
        is_negative = (first_parts < 0) & (second_parts != 0)
        if self.number_format == "ma" and is_negative.any():
            raise source.make_error(
                line_numbers[is_negative.any(axis=1).argmax()],
                "a magnitude is negative; should the option line say DB or RI rather than MA?",
            )
        return pair_to_complex(first_parts, second_parts, self.number_format)

    def build_table(
        self,
        source: SourceFile,
        records: Array,
        line_numbers: Array,
        columns: dict[str, Array],
        **units: str,
    ) -> Table:
        """Return `columns` as a sweep over the frequencies in the first column of `records`."""
        frequencies = scale_values(records[:, 0], self.frequency_scale)
        table = Table({}, swept=(FREQUENCY,), reference=source.options.reference)
        table = table.assign({FREQUENCY: frequencies, **columns}, {FREQUENCY: "Hz", **units})
        is_unique = _find_unique_records(source, records, line_numbers)
        if not is_unique.all():
            table = table.take(is_unique)
        return apply_non_finite_policy(source, table, line_numbers[is_unique])

    def build_noise_table(
        self, source: SourceFile, records: Array, line_numbers: Array, is_rn_normalized: bool = True
    ) -> Table:
        """Return the noise parameters of (records, `NOISE_RECORD_WIDTH`) `records`."""
        resistance = self.resistances[0].real
        gamma_opt = pair_to_complex(records[:, 2], records[:, 3], "ma")
        columns = {
            "nfmin_db": records[:, 1],
            "gamma_opt": renormalize_reflection(gamma_opt, resistance, source.options.reference),
            "rn": records[:, 4] * (resistance if is_rn_normalized else 1),
        }
        return self.build_table(source, records, line_numbers, columns, nfmin_db="dB", rn="ohm")


def parse_option_line(source: SourceFile, line_number: int, text: str) -> OptionLine:
    """Parse an option line. Options are optional, case-insensitive and in any order."""
    text = re.sub(r"^#|ohms?\b", "", text.lower())
    tokens = re.sub(r"\br(?=[\d.])", "r ", text).split(None, 1000)
    options: dict[str, Any] = {}
    while tokens:
        token = tokens.pop(0)
        value: float | str | tuple[complex, ...]
        if token in _FREQUENCY_SCALES:
            key, value = "frequency_scale", _FREQUENCY_SCALES[token]
        elif token in ("s", "y", "z", "h", "g"):
            key, value = "kind", token.upper()
        elif token in ("ri", "ma", "db"):
            key, value = "number_format", token
        elif token == "r":
            key, value = "resistances", pop_impedances(source, line_number, tokens)
        else:
            raise source.make_error(line_number, f"{token[:40]!r} is not valid on the option line")
        if options.setdefault(key, value) != value:
            raise source.make_error(
                line_number, f"'{token}' contradicts an earlier option on the option line"
            )
    return OptionLine(**options)


def pop_impedances(source: SourceFile, line_number: int, tokens: list[str]) -> tuple[complex, ...]:
    """Remove the leading numbers from `tokens`, and return them as reference impedances."""
    if len(tokens) > 2 * MAX_PORTS:
        source.check_port_count(line_number, len(tokens))
    impedances = []
    with suppress(ValueError):
        while tokens:
            impedances.append(complex(tokens[0]))
            del tokens[0]
    if tokens and re.fullmatch(r"\d+,\d+", tokens[0]):
        raise source.make_error(
            line_number, f"'{tokens[0]}' has a decimal comma; export with decimal points"
        )
    if not impedances or not all(np.isfinite(z) and z.real > 0 for z in impedances):
        raise source.make_error(line_number, "the reference impedance must be a positive number")
    return tuple(impedances)


def merge_noise_table(network: Table, noise: Table) -> Table:
    """Return the outer join of `network` and `noise` on frequency, in ascending order."""
    row_by_frequency = {value: row for row, value in enumerate(network[FREQUENCY].tolist())}
    rows = np.array([row_by_frequency.get(value, -1) for value in noise[FREQUENCY].tolist()], int)
    is_matched = rows >= 0
    merged = concatenate([network, noise.take(~is_matched)])
    for name in noise.columns:
        merged[name][rows[is_matched]] = noise[name][is_matched]
    return replace(merged.take(np.argsort(merged[FREQUENCY], kind="stable")), subsets=None)


def _find_unique_records(source: SourceFile, records: Array, line_numbers: Array) -> Array:
    """Return a mask that excludes the duplicate records where two segments of a sweep meet.

    Raises unless the frequencies of the other records are non-negative and strictly increasing.
    """
    steps = np.diff(records[:, 0], prepend=-np.inf)
    if records[0, 0] < 0:
        raise source.make_error(line_numbers[0], "the frequency is negative")
    for row in np.flatnonzero(steps[1:] <= 0) + 1:
        if steps[row] < 0:
            raise source.make_error(
                line_numbers[row], "the frequency decreases; do two sweeps overlap?"
            )
        if (records[row] != records[row - 1]).any():
            raise source.make_error(line_numbers[row], "duplicate frequency with different values")
    is_duplicate = np.asarray(steps == 0)
    if is_duplicate.any():
        source.add_warning(
            f"line {line_numbers[is_duplicate.argmax()]}: duplicate frequency with the same "
            f"values; skipped {np.count_nonzero(is_duplicate)} in total"
        )
    return ~is_duplicate
