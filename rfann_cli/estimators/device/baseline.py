"""The closed-form current of one branch, which a network corrects.

With the overdrive q = slope softplus((control - threshold) / slope), a branch at the voltage v has

    i = gain q knee tanh(v / knee) + leakage v,   knee = 2 Vt + knee_ratio q.

Below the threshold that is Shockley's exponential, and above it a square law or a straight line.
It has the sign of v whatever the corrections are, so the branch is passive.
"""

from typing import Any, NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Node, affine
from rfann_cli.graph.rules import FUNCTIONS
from rfann_cli.models.scaling import Column

THERMAL_VOLTAGE = 0.026
MIN_SLOPE, MAX_SLOPE = 0.01, 0.5  # volts per e-fold of the current
MIN_KNEE_RATIO, MAX_KNEE_RATIO = 0.05, 2.0
MAX_THRESHOLD_MARGIN = 0.05  # volts above the data; from there on, a current grows linearly
GMIN = 1e-12  # siemens; the leakage where the data shows none
PRIOR_WEIGHT = 1e-3  # decides the constants that the data leaves free
MAX_FITTED_ROWS = 600

Values = Any
"""An array or a graph node."""


def apply_function(x: Values, function: str) -> Values:
    return x.apply(function) if isinstance(x, Node) else FUNCTIONS[function].value(x)


def multiply_matrix(matrix: Array, x: Values) -> Values:
    return affine(x, matrix) if isinstance(x, Node) else matrix @ x


def compute_ramp(voltage: Values) -> Values:
    """Return max(voltage, 0), smoothed so that the baseline is Shockley's equation."""
    return apply_function(voltage / THERMAL_VOLTAGE, "softplus") * THERMAL_VOLTAGE


class BranchBias(NamedTuple):
    voltage: Values
    control: Values
    """The voltage that turns the branch on, which is positive in that direction."""


class Baseline(NamedTuple):
    """The constants of one branch, or arrays with those of several."""

    threshold: Any
    slope: Any
    gain: Any
    knee_ratio: Any
    leakage: Any
    size_exponents: Array
    """The whole current is multiplied by exp(size_exponents @ the parameters' features)."""

    def compute_overdrive(self, control: Values) -> Values:
        return apply_function((control - self.threshold) / self.slope, "softplus") * self.slope

    def compute_effective_voltage(self, voltage: Values, overdrive: Values) -> Values:
        """Return `voltage`, saturating at the knee."""
        knee = overdrive * self.knee_ratio + 2 * THERMAL_VOLTAGE
        return apply_function(voltage / knee, "tanh") * knee

    def compute_current(self, bias: BranchBias) -> Array:
        """Return the uncorrected current at unit size."""
        overdrive = self.compute_overdrive(bias.control)
        voltage = self.compute_effective_voltage(bias.voltage, overdrive)
        return np.asarray(self.gain * overdrive * voltage + self.leakage * bias.voltage)

    @classmethod
    def fit(
        cls,
        column: Column,
        current: Array,
        bias: BranchBias,
        size_features: Array,
        has_knee: bool,
    ) -> Baseline:
        """Return the constants with which the branches at `bias` sum to `current`, on its scale.

        `bias` has (branches, rows) arrays, and `size_features` is (parameters, rows).
        """
        from scipy.optimize import least_squares

        control = bias.control.max(axis=0)
        rows = np.random.default_rng(0).permutation(len(current))[:MAX_FITTED_ROWS]
        sample = BranchBias(bias.voltage[:, rows], bias.control[:, rows])
        targets, peak = column.scale(current[rows]), abs(current).max() + 1e-30
        voltage_peak = abs(bias.voltage).max() + THERMAL_VOLTAGE

        def unpack(values: Array) -> Baseline:
            slope, gain, knee_ratio, leakage = np.exp(values[1:5]).tolist()
            return cls(float(values[0]), slope, gain, knee_ratio * has_knee, leakage, values[5:])

        threshold = float(control[abs(current) >= 0.02 * peak].min(initial=control.max()))
        overdrive = control.max() - threshold + THERMAL_VOLTAGE
        gain = peak / overdrive / (2 * THERMAL_VOLTAGE + 0.5 * overdrive * has_knee)
        constants = [1.3 * THERMAL_VOLTAGE, gain, 0.5, min(GMIN, 1e-6 * peak)]
        prior = np.r_[threshold, np.log(constants), np.zeros(len(size_features))]
        # The leakage starts where it shows in the data, since at GMIN it may have no gradient.
        initial = prior.copy()
        initial[4] = max(prior[4], np.log(np.quantile(abs(current), 0.05) / voltage_peak + 1e-30))
        low, high = np.full((2, len(prior)), [[-np.inf], [np.inf]])
        low[:5] = (
            control.min() - np.ptp(control) - 1,
            np.log(MIN_SLOPE),
            prior[2] - 30,
            np.log(MIN_KNEE_RATIO),
            prior[4] - 5,
        )
        high[:5] = (
            control.max() + MAX_THRESHOLD_MARGIN,
            np.log(MAX_SLOPE),
            prior[2] + 30,
            np.log(MAX_KNEE_RATIO),
            initial[4] + 30,
        )

        def compute_residuals(values: Array) -> Array:
            baseline = unpack(values)
            size = np.exp(baseline.size_exponents @ size_features[:, rows])
            errors = column.scale(size * baseline.compute_current(sample).sum(axis=0)) - targets
            return np.r_[errors / np.sqrt(len(rows)), PRIOR_WEIGHT * (values - prior)]

        solution = least_squares(
            compute_residuals, initial, bounds=(low, high), ftol=1e-4, max_nfev=60
        )
        return unpack(solution.x)
