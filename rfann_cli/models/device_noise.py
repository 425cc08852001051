"""A device's noise sources, and the two-port noise parameters that they give."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from rfann_cli.data.column_names import NOISE_COLUMNS
from rfann_cli.data.table import Array
from rfann_cli.models.device_settings import Device, TerminalPair
from rfann_cli.utils.settings import Settings

BOLTZMANN = 1.380649e-23
CELSIUS_ZERO = 273.15
NOMINAL_CELSIUS = 27  # SPICE's temperature, which is assumed for data that has none
NOMINAL_TEMPERATURE = CELSIUS_ZERO + NOMINAL_CELSIUS
STANDARD_TEMPERATURE = 290.0  # of the source, in a noise figure


class NoiseTerm(Settings):
    """A current or a charge, which is a bias-dependent amplitude times a noise voltage."""

    source: str
    """The name of that voltage. Terms with the same source are fully correlated."""
    spectrum: Literal["thermal", "white", "flicker"]
    """In V^2/Hz: 4 k T at the circuit's temperature, the same at the nominal one, or 1 / f."""
    kind: Literal["current", "charge"] = "current"
    pair: TerminalPair


def compute_noise_parameters(
    device: Device,
    terms: Sequence[NoiseTerm],
    amplitudes: Array,
    s: Array,
    freq: Array,
    temperature: Array,
    reference: float,
) -> dict[str, Array]:
    """Return the NOISE_COLUMNS of a two-port device, with the noise of its series resistances.

    `amplitudes` is (terms, rows), `s` is (rows, 2, 2), and `temperature` is in kelvin.
    """
    identity, series = np.eye(2), device.compute_series_impedance(freq)
    y = np.linalg.solve(identity + s, identity - s) / reference
    densities: dict[str, Any] = {
        "thermal": 4 * BOLTZMANN * temperature,
        "white": 4 * BOLTZMANN * NOMINAL_TEMPERATURE,
        "flicker": 1 / freq,
    }
    sources = list(dict.fromkeys(term.source for term in terms))
    currents = np.zeros((len(s), 2, len(sources)), complex)
    for term, amplitude in zip(terms, amplitudes, strict=True):
        rate = 2j * np.pi * freq if term.kind == "charge" else 1
        incidence = device.build_incidence_matrix([term.pair], device.ports)
        values = amplitude * rate * np.sqrt(densities[term.spectrum])
        currents[..., sources.index(term.source)] += np.outer(values, incidence)
    # The correlation matrix of the short-circuit currents, and then that of the chain form.
    currents = (identity - y @ series) @ currents
    resistive = np.reshape(densities["thermal"], (-1, 1, 1)) * series.real
    correlation = currents @ currents.conj().mT + y @ resistive @ y.conj().mT
    chain = np.zeros_like(y)
    chain[:, 0, 1], chain[:, 1, 0], chain[:, 1, 1] = -1 / y[:, 1, 0], 1, -y[:, 0, 0] / y[:, 1, 0]
    c = chain @ correlation @ chain.conj().mT / (4 * BOLTZMANN * STANDARD_TEMPERATURE)
    resistance, cross = c[:, 0, 0].real, c[:, 0, 1]
    product = np.sqrt(np.maximum(resistance * c[:, 1, 1].real - cross.imag**2, 0))
    optimum = reference * (product + 1j * cross.imag) / resistance
    reflection = (1 - optimum) / (1 + optimum)
    min_figure_db = 10 * np.log10(1 + 2 * (cross.real + product))
    columns = min_figure_db, reflection.real, reflection.imag, resistance
    return dict(zip(NOISE_COLUMNS, columns, strict=True))
