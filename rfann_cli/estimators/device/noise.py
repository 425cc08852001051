"""A device's noise: what its currents imply, corrected by any measured noise parameters.

A junction has its shot noise. A channel has 4 k T I / v, where v is its voltage saturating at the
baseline's knee: that is Nyquist's noise at 0 V, and shot noise below the threshold. Noise
parameters also determine a noise charge on the gate or base, of which a part is correlated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, NOISE_COLUMNS
from rfann_cli.data.table import Array, Table
from rfann_cli.estimators.device.baseline import (
    THERMAL_VOLTAGE,
    Values,
    apply_function,
    multiply_matrix,
)
from rfann_cli.estimators.device.output_transform import OutputTransform
from rfann_cli.graph import Graph, Node, concat, constant
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_noise import NoiseTerm, compute_noise_parameters
from rfann_cli.models.scaling import scale_node
from rfann_cli.utils.progress import log

MIN_CONDUCTANCE, MIN_CURRENT = 1e-15, 1e-15  # a root of zero would have no derivative
MAX_FITTED_ROWS = 1000
RIDGE = 1e-3  # the residual of a coefficient of 1, beside the RMS of relative errors
MAX_FLICKER_COST_RATIO = 0.5  # the data shows flicker noise if it lowers the misfit this far
CORRECTION_COUNT = 4  # of the channel, the junctions, and the two parts of the noise charge


def add_noise(
    model: DeviceModel,
    transform: OutputTransform,
    build_corrections: Callable[[Node], Node],
    rows: Table,
) -> DeviceModel:
    """Return `model` with noise sources, fitted to any noise parameters in `rows`."""
    noise = _NoiseModel(model, transform, build_corrections)
    coefficients, settings = None, model.device.noise
    flicker = np.array([settings.kf, settings.af]) if settings.kf else None
    if len(rows):
        coefficients, flicker = noise.fit(rows, flicker)

    def build_amplitudes(x: Node) -> Node:
        return concat(noise.compute_amplitudes(noise.build_bias(x), coefficients, flicker))

    return model.replace(
        noise_terms=noise.list_terms(coefficients is not None, flicker is not None),
        noise_graph=Graph.trace(build_amplitudes, len(model.inputs)),
    )


@dataclass(frozen=True)
class _NoiseModel:
    model: DeviceModel
    transform: OutputTransform
    build_corrections: Callable[[Node], Node]

    @cached_property
    def flicker_current(self) -> str:
        """As in SPICE, a bipolar transistor's flicker noise is that of its base current."""
        device = self.model.device
        names = [name for name, pair in device.currents.items() if {*pair} == {*device.control}]
        is_base = device.kind == "bjt" and names
        return names[0] if is_base else device.main_current or next(iter(device.currents))

    def list_terms(self, has_charges: bool, has_flicker: bool) -> tuple[NoiseTerm, ...]:
        device, layout = self.model.device, self.transform.branches.layout
        terms = [
            NoiseTerm(
                source=" ".join(pair),
                spectrum="thermal" if is_channel and device.kind == "fet" else "white",
                pair=pair,
            )
            for pair, is_channel in zip(layout.owners, layout.is_channel, strict=True)
        ]
        if has_charges:
            charge = terms[0].model_copy(update={"kind": "charge", "pair": device.control})
            terms += [charge, charge.model_copy(update={"source": "charge"})]
        if has_flicker:
            pair = device.currents[self.flicker_current]
            terms.append(NoiseTerm(source="flicker", spectrum="flicker", pair=pair))
        return tuple(terms)

    def build_bias(self, x: Node) -> list[Node]:
        """Return the arguments of `compute_amplitudes` that depend on the physical inputs `x`."""
        transform, device = self.transform, self.model.device
        y = self.build_corrections(x)
        (index,) = transform.get_output_indices([self.flicker_current])
        current = transform.build_outputs(y, x)[index]
        # Bounded features keep the corrections finite at any voltage.
        scaled = (scale_node(transform.inputs, transform.fold_inputs(x)) * 0.5).apply("tanh") * 2.0
        pairs = combinations_with_replacement(range(scaled.width), 2)
        features = concat([constant(1.0), scaled, *(scaled[i] * scaled[j] for i, j in pairs)])
        voltage = transform.build_forward_voltage(x) / (2 * THERMAL_VOLTAGE)
        sign = voltage.apply("tanh") if device.symmetric else constant(1.0)
        conductances = transform.build_noise_conductances(y, x)
        return [conductances, current, transform.build_sizes(x)[0], sign, features]

    def compute_amplitudes(
        self, bias: list[Values], coefficients: Array | None, flicker: Array | None
    ) -> list[Values]:
        """Return the amplitudes of `list_terms`, in blocks of rows.

        `coefficients` is (CORRECTION_COUNT, features), and `flicker` holds kf and af.
        """
        conductances, current, size, sign, features = bias
        roots = _compute_power(conductances, 0.5, MIN_CONDUCTANCE)
        channel, junctions = roots[:1] * np.sqrt(self.model.device.noise.gamma), roots[1:]
        amplitudes = [channel, junctions]
        if coefficients is not None:
            corrections = multiply_matrix(coefficients, features)
            channel = channel * apply_function(corrections[:1], "exp")
            charge = channel * self._time_scale
            amplitudes = [
                channel,
                junctions * apply_function(corrections[1:2], "exp"),
                charge * corrections[2:3] * sign,
                charge * corrections[3:],
            ]
        if flicker is not None:
            kf, af = flicker.tolist()
            scale = apply_function(size * kf, "sqrt")
            amplitudes.append(_compute_power(current / size, af / 2, MIN_CURRENT) * scale)
        return amplitudes

    def fit(self, rows: Table, flicker: Array | None) -> tuple[Array, Array | None]:
        """Return the coefficients and, if it is given or the data shows it, the flicker noise."""
        from scipy.optimize import least_squares

        model = self.model
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:MAX_FITTED_ROWS])
        x, freq = rows.to_matrix(model.input_names), rows[FREQUENCY]
        graph = Graph.trace(lambda node: concat(self.build_bias(node)), len(x))
        branch_count = len(self.transform.branches.layout.owners)
        bias = np.split(graph.evaluate(x), branch_count + np.arange(4))
        s, kelvin = model.predict_s_parameters(rows.columns, freq), model.get_kelvin(x)
        shape, measured = (CORRECTION_COUNT, len(bias[-1])), rows.to_matrix(NOISE_COLUMNS)
        initial = np.zeros(shape)
        initial[3, 0] = 0.1  # at zero, an uncorrelated source has no gradient

        def unpack(values: Array) -> tuple[Array, Array | None]:
            log_kf, af = values[initial.size :] if len(values) > initial.size else (None, None)
            fitted = None if log_kf is None else np.array([np.exp(log_kf), af])
            return values[: initial.size].reshape(shape), flicker if fitted is None else fitted

        def compute_residuals(values: Array) -> Array:
            coefficients, constants = unpack(values)
            amplitudes = np.vstack(self.compute_amplitudes(bias, coefficients, constants))
            terms = self.list_terms(True, constants is not None)
            predicted = compute_noise_parameters(
                model.device, terms, amplitudes, s, freq, kelvin, model.reference
            )
            nfmin_db, real, imaginary, rn = predicted.values()
            errors = np.array([nfmin_db, real, imaginary]) - measured[:3]
            errors = np.r_[errors[0] / (1 + measured[0]), *errors[1:], np.log(rn / measured[3]) / 2]
            return np.r_[np.nan_to_num(errors) / np.sqrt(len(rows)), RIDGE * coefficients.ravel()]

        solution = least_squares(compute_residuals, initial.ravel(), ftol=1e-4, max_nfev=40)
        if flicker is None:
            # It starts as large as the channel's white noise at the lowest frequency.
            white = 1.7e-20 * bias[0][0] / (abs(bias[1][0]) + MIN_CURRENT)
            start = np.r_[solution.x, np.log(np.median(white) * freq.min()), 1.0]
            candidate = least_squares(compute_residuals, start, ftol=1e-4, max_nfev=40)
            if candidate.cost < MAX_FLICKER_COST_RATIO * solution.cost:
                solution = candidate
                log.info(
                    "The noise parameters give kf: %.3g, af: %.3g.",
                    np.exp(solution.x[-2]),
                    solution.x[-1],
                )
        return unpack(solution.x)

    @cached_property
    def _time_scale(self) -> float:
        """A typical charge over a typical current, which is the size of a transit time."""
        device, ranges = self.model.device, {c.name: c.high - c.low for c in self.transform.outputs}
        return float(
            max(map(ranges.__getitem__, device.charges))
            / max(map(ranges.__getitem__, device.currents))
        )


def _compute_power(x: Values, exponent: float, minimum: float) -> Values:
    """Return |x| ^ exponent, smoothly. In SPICE, a Newton step may make `x` negative."""
    return apply_function(apply_function(x * x + minimum**2, "log") * (exponent / 2), "exp")
