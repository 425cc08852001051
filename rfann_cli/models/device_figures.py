"""The figures of a transistor or diode, from its curves and S-parameters or from its model."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.models.base import Model
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import Column
from rfann_cli.rf import ports
from rfann_cli.rf.figures.definitions import parse_figure_formula

SPOT_FREQUENCY = 1e9  # at which a model gives its small-signal figures
THRESHOLD_POINT_COUNT = 40
MIN_GM_FRACTION = 0.5  # of its peak; on a flatter part of a curve, a tangent is dominated by noise
DIFFERENCE_STEP = 1e-6  # as a fraction of an input's range


def list_figure_columns(device: Device) -> dict[str, tuple[str, str]]:
    """Return the title and the unit of each figure that `device` has, by name."""
    figures: dict[str, tuple[str, str]] = {}
    drain, gate = device.terminals[:2]
    if get_sweep_voltage(device, "gm"):
        current = f"I{drain}"
        figures |= {"gm": ("gm", "S"), f"gm_i{drain}": (f"gm/{current}", "1/V")}
        figures |= {"vth": ("Threshold", "V")} if device.kind == "fet" else {}
    if get_sweep_voltage(device, "gds"):
        figures["gds"] = "Output conductance", "S"
    if get_base_current(device):
        figures["beta"] = "Beta", ""
    if device.charges and device.kind == "diode":
        figures["cj"] = "Capacitance", "F"
    elif device.charges and device.ports[:2] == (gate, drain):
        figures |= {f"c{gate}{t}": (f"C{gate}{t}", "F") for t in (gate, drain)}
        figures["ft"] = "fT", "Hz"
        if device.resistances.get(gate):  # without it, the power gain has no limit
            figures["fmax"] = "fmax", "Hz"
    return figures


def get_sweep_voltage(device: Device, figure: str) -> str | None:
    """Return the input by which a transistor's `gm` or `gds` is the main current's derivative."""
    if device.kind == "diode" or not device.main_current:
        return None
    pair = device.control if figure == "gm" else device.channel
    return next((name for name, each in device.voltages.items() if each == pair), None)


def get_base_current(device: Device) -> str | None:
    names = (name for name, pair in device.currents.items() if pair == device.control)
    return next(names, None) if device.kind == "bjt" and device.main_current else None


def list_small_signal_formulas(device: Device) -> dict[str, str]:
    """Return the capacitances, fT and fmax as formulas of `freq` and the entries of Y.

    fT is f / Im(1 / h21), without the reciprocal part of Y21. It is at most 10 f |h21|, so that it
    vanishes for a device that is off. fmax is f sqrt(U), for Mason's gain U. Further ports are
    grounded.
    """
    drain, gate = device.terminals[:2]
    if device.kind == "diode":
        return {"cj": "im(Y11) / (2*pi*freq)"}
    gain = "abs(Y21 - Y12)^2 / (4 * (re(Y11) * re(Y22) - re(Y12) * re(Y21)))"
    return {
        f"c{gate}{gate}": "im(Y11) / (2*pi*freq)",
        f"c{gate}{drain}": "-im(Y12) / (2*pi*freq)",
        "ft": "freq * min(1 / abs(im(Y11 / (Y21 - Y12))), 10 * abs((Y21 - Y12) / Y11))",
        "fmax": f"freq * sqrt({gain})",
    }


def compute_small_signal_figures(
    device: Device, s: Array, freq: Array | float, reference: float
) -> dict[str, Array]:
    """Return `list_small_signal_formulas` for `s`, (rows, ports, ports); NaN where undefined."""
    identity = np.eye(s.shape[-1])
    y = np.linalg.solve(identity + s, identity - s) / reference
    values = ports.from_matrices(y, "Y") | {"freq": np.ravel(freq)}
    formulas = list_small_signal_formulas(device)
    with np.errstate(all="ignore"):
        return {
            name: parse_figure_formula(text).evaluate(values) for name, text in formulas.items()
        }


def compute_threshold(voltage: Array, current: Array, gm: Array, sign: int) -> Array:
    """Return where the steepest tangent to each curve, along the last axis, meets zero current.

    That tangent has the highest intercept, which varies smoothly with the curve.
    """
    is_steep = abs(gm) >= MIN_GM_FRACTION * np.nanmax(abs(gm), axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        intercepts = np.where(is_steep, sign * (voltage - current / gm), -np.inf)
    return np.asarray(sign * intercepts.max(axis=-1))


def add_device_figures(model: Model, texts: Iterable[str]) -> Model:
    """Return `model` with a further output for each figure of a device that `texts` mention.

    Any other model, and a device for which none is mentioned, is returned unchanged.
    """
    if not (device := model.get_device()):
        return model
    words = set(re.findall(r"\w+", " ".join([*texts, *model.definitions.derive.values()])))
    words -= {*model.input_names, *model.output_names}
    columns = [
        Column(name=name, unit=unit, low=0, high=1)
        for name, (_, unit) in list_figure_columns(device).items()
        if name in words
    ]
    if not columns:
        return model
    fields = {name: getattr(model, name) for name in Model.model_fields}
    fields |= {"outputs": (*model.outputs, *columns), "spread": None}
    return _FigureModel(**fields, device_model=model, device=device)


class _FigureModel(Model):
    """A view of a device whose outputs end with some of its figures."""

    device_model: Model
    device: Device

    def evaluate(self, x: Array) -> Array:
        outputs = self.device_model.evaluate(x)
        values = dict(zip(self.input_names + self.output_names, [*x, *outputs], strict=False))
        with np.errstate(all="ignore"):
            figures = self._compute_figures(values)
        return np.vstack([outputs, *(figures[name] for name in self._figure_names)])

    def compute_jacobian(self, x: Array) -> Array:
        steps = np.array([DIFFERENCE_STEP * (c.high - c.low or 1.0) for c in self.inputs])
        shifts = np.hstack([np.diag(steps), -np.diag(steps)])
        points = x[:, None, :] + shifts[..., None]  # in one call, which has a large overhead
        values = self.evaluate(points.reshape(len(x), -1)).reshape(-1, 2, *x.shape)
        differences: Array = values[:, 0] - values[:, 1]
        return differences.swapaxes(0, 1) / (2 * steps.reshape(-1, 1, 1))

    @cached_property
    def _figure_names(self) -> list[str]:
        return self.output_names[len(self.device_model.outputs) :]

    def _compute_figures(self, values: Mapping[str, Array]) -> dict[str, Array]:
        device, model, figures = self.device, self.device_model, {}
        x = np.array([values[name] for name in self.input_names])
        if device.main_current:
            index, current = (
                model.output_names.index(device.main_current),
                values[device.main_current],
            )
            gradient = dict(zip(self.input_names, model.compute_jacobian(x)[:, index], strict=True))
            for name in "gm", "gds":
                figures[name] = gradient.get(
                    get_sweep_voltage(device, name) or "", np.nan * current
                )
            figures[f"gm_i{device.terminals[0]}"] = abs(figures["gm"] / current)
            figures["beta"] = current / values.get(get_base_current(device) or "", np.nan)
        if "vth" in self._figure_names:
            figures["vth"] = self._compute_threshold(values)
        if not figures.keys() >= set(self._figure_names):
            s = model.predict_s_parameters({n: values[n] for n in self.input_names}, SPOT_FREQUENCY)
            figures |= compute_small_signal_figures(device, s, SPOT_FREQUENCY, self.reference)
        return figures

    def _compute_threshold(self, values: Mapping[str, Array]) -> Array:
        """Sweep the gate over its range, at each row's other inputs."""
        name = get_sweep_voltage(self.device, "gm") or ""
        column = self.inputs[self.input_names.index(name)]
        voltage = np.linspace(column.low, column.high, THRESHOLD_POINT_COUNT)
        inputs = {each: values[each][:, None] for each in self.input_names} | {name: voltage}
        current = self.device_model.predict(inputs)[self.device.main_current or ""]
        gm = np.gradient(current, voltage, axis=-1)
        return compute_threshold(voltage, current, gm, self.device.sign)
