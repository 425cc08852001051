"""A transistor or diode: currents and charges between terminals, as functions of voltages.

The inputs are the DC voltages at the external terminals, which include the drops across the series
resistances. So the model predicts measured curves directly, and is valid on the measured ranges.
A circuit recovers those voltages by adding each resistance's DC drop to its intrinsic node.
"""

import numpy as np
from numpy.typing import ArrayLike

from rfann_cli.data.table import Array
from rfann_cli.models.arguments import NO_INPUTS, Inputs, merge_inputs
from rfann_cli.models.base import Model, StoredGraph
from rfann_cli.models.device_noise import (
    CELSIUS_ZERO,
    NOMINAL_TEMPERATURE,
    NoiseTerm,
    compute_noise_parameters,
)
from rfann_cli.models.device_settings import Device
from rfann_cli.models.domain import Violation
from rfann_cli.models.scaling import Column
from rfann_cli.utils.errors import RfannError

MIN_UNITLESS_KELVIN = 200  # a temperature column without a unit is in kelvin if it reaches this


class DeviceModel(Model):
    form: str = "device"
    device: Device
    """With every default resolved."""
    transform_constants: str | None = None
    """What the graph holds besides its weights, as JSON, which `train.start_from` needs."""
    noise_terms: tuple[NoiseTerm, ...] = ()
    noise_graph: StoredGraph | None = None
    """Maps the inputs to the amplitude of each of `noise_terms`."""

    def get_device(self) -> Device:
        return self.device

    @property
    def has_full_matrix(self) -> bool:
        return bool(self.device.charges)

    @property
    def heat_coefficients(self) -> dict[str, str]:
        """As those of `device`; a model of release 0.3.0 has none."""
        return {k: y for k, y in self.device.heat_coefficients.items() if k in self.output_names}

    @property
    def temperature_column(self) -> Column | None:
        return next((c for c in self.inputs if c.name == self.device.temperature), None)

    @property
    def kelvin_offset(self) -> float:
        """The temperature in kelvin minus the value of the temperature input."""
        column = self.temperature_column
        if column and (
            column.unit == "K" or (not column.unit and column.high > MIN_UNITLESS_KELVIN)
        ):
            return 0.0
        return CELSIUS_ZERO

    @property
    def notes(self) -> list[str]:
        device, notes = self.device, []
        if not device.charges:
            notes.append("The model is DC only: it has no charges, and so no capacitances.")
        if device.dispersion:
            notes.append(
                f"Its currents relax from their RF to their DC values in {device.dispersion:g} s."
            )
        if device.temperature:
            unit = "degC" if self.kelvin_offset else "K"
            notes.append(
                f"The input {device.temperature}, in {unit}, is the circuit's temperature."
            )
        if thermal := device.thermal:
            notes.append(
                f"The voltage of the last pin is the temperature rise, with "
                f"{thermal.resistance:.4g} K/W and {thermal.capacitance:.4g} J/K to ambient. "
                "The pin may be left open."
            )
        return [*notes, self._describe_noise()]

    def get_kelvin(self, x: Array) -> Array:
        """Return the temperature of each row of the inputs `x`; the nominal one if they lack it."""
        if not (column := self.temperature_column):
            return np.full(x.shape[1], NOMINAL_TEMPERATURE)
        return np.asarray(x[self.inputs.index(column)] + self.kelvin_offset)

    def predict_s_parameters(self, inputs: Inputs, freq: ArrayLike) -> Array:
        """Return the small-signal S at the bias `inputs` and `freq`, as (rows, ports, ports)."""
        if not self.device.charges:
            raise RfannError("this model is DC only; to learn its charges, add S to its outputs")
        derivatives = self.compute_derivatives_at(self._stack_inputs(inputs)[0], np.ravel(freq))
        return self.device.convert_derivatives_to_s(derivatives, freq, self.reference)

    def predict_noise(self, inputs: Inputs, freq: ArrayLike) -> dict[str, Array]:
        """Return `nfmin_db`, `gamma_opt_re`, `gamma_opt_im` and `rn` at `inputs` and `freq`."""
        s, x = self.predict_s_parameters(inputs, freq), self._stack_inputs(inputs)[0]
        if s.shape[-1] != 2 or not self.noise_graph:
            raise RfannError("noise parameters need a model with two ports and noise sources")
        amplitudes, freq = self.noise_graph.evaluate(x), np.broadcast_to(np.ravel(freq), len(s))
        return compute_noise_parameters(
            self.device, self.noise_terms, amplitudes, s, freq, self.get_kelvin(x), self.reference
        )

    def compute_derivatives_at(self, x: Array, freq: ArrayLike) -> dict[tuple[str, str], Array]:
        """Return the derivatives at the inputs `x` by (output, input), for a signal at `freq`.

        An output with a heat coefficient k has the further term k (mean power - power), in which
        the difference is high-pass filtered. So the derivatives may be complex.
        """
        derivatives = {
            (output, name): values
            for name, gradients in zip(self.input_names, self.compute_jacobian(x), strict=True)
            for output, values in zip(self.output_names, gradients, strict=True)
        }
        if self.heat_coefficients:
            outputs = dict(zip(self.output_names, self.evaluate(x), strict=True))
            phase = np.arctan(2 * np.pi * np.asarray(freq) * (self.device.dispersion or 0))
            high_pass = np.sin(phase) * 1j * np.exp(-1j * phase)
            power = self.compute_power_derivatives(x)
            derivatives |= {
                (y, v): derivatives[y, v] - outputs[k] * power[v] * high_pass
                for k, y in self.heat_coefficients.items()
                for v in self.device.voltages
            }
        return derivatives

    def compute_power_derivatives(self, x: Array) -> dict[str, Array]:
        """Return the derivative of the DC power by each input, at the inputs `x`."""
        device, names = self.device, self.input_names
        values = dict(zip(names + self.output_names, [*x, *self.evaluate(x)], strict=True))
        derivatives = {}
        for name, gradients in zip(names, self.compute_jacobian(x), strict=True):
            currents = dict(zip(self.output_names, gradients, strict=True))
            voltages = {each: np.full(x.shape[1], each == name) for each in device.voltages}
            derivatives[name] = device.compute_power(values | currents) + device.compute_power(
                values | voltages
            )
        return derivatives

    def _describe_noise(self) -> str:
        if not self.noise_terms:
            has_resistances = any(self.device.resistances.values())
            return f"It is noiseless{', but for its series resistances' * has_resistances}."
        has_flicker = any(term.spectrum == "flicker" for term in self.noise_terms)
        flicker = "It has flicker noise." if has_flicker else "It has no flicker noise."
        if any(term.kind == "charge" for term in self.noise_terms):
            return f"Its noise is fitted to noise parameters. {flicker}"
        return f"Its shot and channel noise are estimated from its currents. {flicker}"

    def outside(self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike) -> dict[str, Array]:
        return super().outside(self._mirror_to_forward(inputs, keywords))

    def find_violations(
        self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike
    ) -> list[Violation]:
        return super().find_violations(self._mirror_to_forward(inputs, keywords))

    def describe_domain(self) -> list[str]:
        sentence = "Source and drain are symmetric, so it is also valid with the two exchanged."
        return super().describe_domain() + [sentence] * bool(self.device.symmetric)

    def _mirror_to_forward(self, inputs: Inputs, keywords: Inputs) -> Inputs:
        """Exchange source and drain in the rows that lie outside the ranges only in reverse."""
        inputs, names = merge_inputs(self.input_names, inputs, keywords), list(self.device.voltages)
        if not (self.device.symmetric and all(name in inputs for name in names)):
            return inputs
        voltages = np.array(np.broadcast_arrays(*(inputs[name] for name in names)), float)
        x = voltages.reshape(len(names), -1)
        low, high = np.array([(c.low, c.high) for c in self.inputs if c.name in names]).T[..., None]
        is_inside = ((x >= low) & (x <= high)).all(axis=0)
        forward = np.where(is_inside, x, self.device.mirror_to_forward(x, names))
        return dict(inputs) | dict(zip(names, forward.reshape(voltages.shape), strict=True))
