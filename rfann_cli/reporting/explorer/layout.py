"""The plots and the figures that the page starts with, which suit the kind of part."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rfann_cli.data.arrays import generate_points
from rfann_cli.data.column_names import (
    FREQUENCY,
    ColumnName,
    find_complex_inputs,
    find_complex_quantities,
    is_network_column,
    list_part_names,
)
from rfann_cli.data.table import Table
from rfann_cli.evaluation.limits import DEFAULT_FLOOR_DB
from rfann_cli.evaluation.parts import Part, recognize_part
from rfann_cli.models.base import Model
from rfann_cli.models.device_settings import Device
from rfann_cli.reporting.explorer.catalog import Catalog
from rfann_cli.reporting.explorer.inputs import is_continuous
from rfann_cli.reporting.part_curves import MAX_CURVES_PER_PLOT, group_part_curves
from rfann_cli.rf.figures.network import parse_matrix_name

MAX_PLOTS = 6
MAX_CONTOUR_PLOTS = 3
MAX_FIGURES = 8
RECOGNITION_POINT_COUNT = 101
MAX_REFLECTION = 1.05  # a tuner's calibrated reflection may exceed 1 slightly
Plot = dict[str, Any]
"""As `static/state.js` describes it."""


class ReflectionInput(NamedTuple):
    """Two inputs that are the coordinates of a reflection coefficient."""

    x: str
    y: str
    form: str
    """That of `x`: re, mag or db."""
    period: float | None
    """Of `y`, if it is a phase."""


def recognize_predicted_part(model: Model, point: Mapping[str, float]) -> Part | None:
    """Return the kind of part that `model` predicts at `point`, since its file has no data."""
    column = next((column for column in model.inputs if column.name == FREQUENCY), None)
    if not (column and is_continuous(column)):
        return None
    count = RECOGNITION_POINT_COUNT
    rows = {name: np.full(count, value) for name, value in point.items()}
    rows[FREQUENCY] = generate_points(column.low, column.high, count, column.transform == "log")
    design_names = [name for name in point if name != FREQUENCY]
    return recognize_part(model, model.predict_table(Table(rows)), design_names, DEFAULT_FLOOR_DB)


def find_reflection_inputs(model: Model) -> list[ReflectionInput]:
    """Return the pairs of inputs that stay within the unit circle, such as a load's reflection."""
    columns = {column.name: column for column in model.inputs if is_continuous(column)}
    pairs = list(find_complex_inputs(columns).values())
    pairs += [(n, f"{n[:-1]}y") for n in columns if n.endswith("_x") and f"{n[:-1]}y" in columns]
    inputs = []
    for x, y in ((columns[first], columns[second]) for first, second in pairs):
        form = ColumnName.parse(x.name).form or "re"
        magnitudes = {"re": [-x.low, x.high, -y.low, y.high], "mag": [x.high]}
        is_bounded = max(magnitudes[form]) <= MAX_REFLECTION if form != "db" else x.high <= 0
        if is_bounded and x.unit in ("", "dB") and (form == "re" or y.period):
            inputs.append(ReflectionInput(x.name, y.name, form, y.period))
    return inputs


def list_plots(catalog: Catalog, part: Part | None, device: Device | None) -> list[Plot]:
    """Return the initial plots. Their quantities are in `catalog`."""
    model = catalog.model
    axis_names = _list_axis_names(model)
    complex_parts = list_part_names(find_complex_quantities(model.output_names))
    real_names = [
        name
        for name in model.output_names
        if name in catalog.entries and name not in complex_parts and not is_network_column(name)
    ]
    plots: list[Plot] = []
    for pair in find_reflection_inputs(model)[:1]:
        plots += [
            {"kind": "contours", "quantities": [name], "x": pair.x, "y": pair.y}
            for name in real_names[:MAX_CONTOUR_PLOTS]
        ]
        axis_names = [name for name in axis_names if name not in (pair.x, pair.y)]
    if not axis_names:
        return plots
    if device:
        plots += _list_device_plots(catalog, device, axis_names)
    plots += _list_network_plots(catalog, part, axis_names[0])
    if not (device and plots):
        plots += [_create_curves([name], axis_names[0]) for name in real_names]
    return plots[:MAX_PLOTS]


def list_figures(catalog: Catalog, part: Part | None) -> list[str]:
    """Return the quantities that the page's table has, besides the plotted ones."""
    names = [
        catalog.add_quantity(name, quantity)
        for criterion in (part.criteria if part else ())
        for name, quantity in zip(criterion.names, criterion.quantities, strict=True)
        if quantity.is_per_design
    ]
    model = catalog.model
    others = [*model.definitions.derive, *model.output_names]
    names += [n for n in others if n in catalog.entries and not is_network_column(n)]
    return names[:MAX_FIGURES]


def add_goal_plots(plots: list[Plot], goal: Mapping[str, Any], catalog: Catalog) -> None:
    """Add a plot that shows the mask of `goal`, unless `plots` has one."""
    model, name = catalog.model, goal["quantity"]
    conditioned_names = {model.input_names[index] for index, _ in goal["points"]}
    axis_names = [each for each in _list_axis_names(model) if each in conditioned_names]
    is_plotted = any(p["kind"] == "curves" and name in p["quantities"] for p in plots)
    if axis_names and not (is_plotted or catalog.entries[name].quantity.is_per_design):
        plots.append(_create_curves([name], axis_names[0]))


def _list_axis_names(model: Model) -> list[str]:
    """Return the continuous inputs: the frequency, other swept inputs, and then the rest."""
    names = [column.name for column in model.inputs if is_continuous(column)]
    return sorted(names, key=lambda name: (name != FREQUENCY, name not in model.swept))


def _create_curves(names: Sequence[str], x: str, **settings: Any) -> Plot:
    return {"kind": "curves", "quantities": list(names), "x": x, **settings}


def _list_device_plots(catalog: Catalog, device: Device, axes: Sequence[str]) -> Iterator[Plot]:
    """Yield the output and transfer characteristics, gm and the transit frequency."""
    voltages = {pair[0]: name for name, pair in device.voltages.items() if name in axes}
    output, control = voltages.get(device.channel[0]), voltages.get(device.control[0])
    currents = sorted(device.currents, key=lambda name: name != device.main_current)
    if output and currents:
        step = {"step": control} if control and control != output else {}
        yield _create_curves(currents[:1], output, **step)
    if control and currents:
        yield _create_curves(currents[:MAX_CURVES_PER_PLOT], control, isLog=True)
        names = (name for name in ("gm", "ft") if name in catalog.entries)
        yield from (_create_curves([name], control) for name in names)


def _list_network_plots(catalog: Catalog, part: Part | None, x: str) -> Iterator[Plot]:
    """Yield the part's own curves, or else magnitudes; then a Smith chart, and the phases."""
    groups = [
        [catalog.add_quantity(*curve) for curve in curves.items()]
        for curves in (group_part_curves(part) if part else {}).values()
    ]
    columns = [ColumnName.parse(name) for name in catalog.model.output_names]
    stems = list(
        dict.fromkeys(c.quantity for c in columns if c.is_complex_part or is_network_column(str(c)))
    )
    # The first column of the matrix has S21.
    stems.sort(key=lambda stem: (parse_matrix_name(stem) or ("", ()))[1][::-1])

    def list_forms(form: str) -> list[str]:
        names = (f"{stem}_{form}" for stem in stems)
        return [name for name in names if name in catalog.entries][:MAX_CURVES_PER_PLOT]

    groups = groups or [list_forms("db")]
    yield from (_create_curves(names, x) for names in groups[: MAX_PLOTS - 1] if names)
    reflections = [
        name
        for name in catalog.list_complex_names()
        if (parsed := parse_matrix_name(name)) and parsed[0] == "S" and len(set(parsed[1])) == 1
    ]
    if reflections:
        yield {"kind": "smith", "quantities": reflections[:2], "x": x}
    if len(groups) < 3 and (phases := list_forms("deg")[:2]):
        yield _create_curves(phases, x)
