"""Column names: the frequency, the forms of a complex quantity, and derivatives."""

import re
from collections.abc import Collection, Container, Iterable
from typing import NamedTuple, Self

FREQUENCY = "freq"
FORMS = ("re", "im", "mag", "db", "deg")
"""Suffixes for the real part, imaginary part, magnitude, 20 log10 magnitude and phase."""
NOISE_COLUMNS = ("nfmin_db", "gamma_opt_re", "gamma_opt_im", "rn")
"""The noise parameters of a two-port."""
_PHASE_SUFFIXES = ("deg", "phase", "angle", "ang", "arg", "rad")
_MATRIX_COLUMN = re.compile(rf"(S[dcs]{{2}}|[SYZHG])\d[\d_]+_({'|'.join(FORMS)})")


class ColumnName(NamedTuple):
    """A column name as a quantity and a form: `S21_db` is `ColumnName("S21", "db")`."""

    quantity: str
    form: str = ""
    """One of `FORMS`, or empty if the name has no such suffix."""

    @classmethod
    def parse(cls, name: str) -> Self:
        quantity, separator, form = name.rpartition("_")
        return cls(quantity, form) if separator and form in FORMS else cls(name)

    def __str__(self) -> str:
        return f"{self.quantity}_{self.form}" if self.form else self.quantity

    @property
    def is_complex_part(self) -> bool:
        """Whether the column is a real or an imaginary part."""
        return self.form in ("re", "im")

    @property
    def is_magnitude(self) -> bool:
        """Whether the column is a magnitude, linear or in dB."""
        return self.form in ("mag", "db")

    @property
    def is_phase(self) -> bool:
        """Whether the column is a phase in degrees."""
        return self.form == "deg"


def format_part_names(quantity: str) -> tuple[str, str]:
    """Return the names of the real and imaginary parts of `quantity`: `S21_re` and `S21_im`."""
    return f"{quantity}_re", f"{quantity}_im"


def list_part_names(quantities: Iterable[str]) -> list[str]:
    """Return the names of the real and imaginary parts of each of `quantities`, in turn."""
    return [name for quantity in quantities for name in format_part_names(quantity)]


def has_complex_parts(names: Container[str], quantity: str) -> bool:
    """Return whether `names`, which may be a table, has both parts of `quantity`."""
    return all(name in names for name in format_part_names(quantity))


def find_complex_quantities(names: Iterable[str]) -> list[str]:
    """Return the quantities that have both parts in `names`, in the order of their real parts."""
    unique_names = dict.fromkeys(names)
    return [
        quantity
        for quantity, form in map(ColumnName.parse, unique_names)
        if form == "re" and has_complex_parts(unique_names, quantity)
    ]


def find_complex_inputs(names: Collection[str]) -> dict[str, tuple[str, str]]:
    """Return the two `names` that make up each complex quantity, by that quantity.

    They are its real and imaginary parts, or its magnitude and phase.
    """
    pairs = {quantity: format_part_names(quantity) for quantity in find_complex_quantities(names)}
    for quantity, form in map(ColumnName.parse, names):
        phases = [name for suffix in _PHASE_SUFFIXES if (name := f"{quantity}_{suffix}") in names]
        if form in ("mag", "db") and phases:
            pairs.setdefault(quantity, (f"{quantity}_{form}", phases[0]))
    return pairs


def is_network_column(name: str) -> bool:
    """Return whether `name` is a noise parameter, or any form of an entry of a network matrix."""
    return name in NOISE_COLUMNS or bool(_MATRIX_COLUMN.fullmatch(name))


def format_derivative_name(output: str, input: str) -> str:
    """Return the name of the derivative of `output` with respect to `input`: `did_dvgs`."""
    return f"d{output}_d{input}"
