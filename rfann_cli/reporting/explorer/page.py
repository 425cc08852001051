"""Assembling the explorer: one HTML file whose import map holds every script as a data URL."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any

import numpy as np

from rfann_cli import __version__
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Table
from rfann_cli.design.targets import Target
from rfann_cli.evaluation.formatting import format_heading, format_summary_table
from rfann_cli.evaluation.result import TestResult
from rfann_cli.exporters import javascript
from rfann_cli.exporters.formatting import ExportMetadata, format_header
from rfann_cli.exporters.function_graph import simplify_graph
from rfann_cli.graph import Graph, Node, concat
from rfann_cli.models.base import Model
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_figures import SPOT_FREQUENCY
from rfann_cli.models.figures import SWEEP_POINT_COUNT
from rfann_cli.models.scaling import scale_node, unscale_node
from rfann_cli.reporting.explorer import conditions, inputs, layout
from rfann_cli.reporting.explorer.catalog import Catalog
from rfann_cli.reporting.explorer.simulated_rows import serialize_rows
from rfann_cli.reporting.explorer.small_signal import build_small_signal_model, list_device_figures
from rfann_cli.reporting.templates import describe_model, render_template
from rfann_cli.rf import ports
from rfann_cli.rf.figures.evaluator import DELAY_STEP

DEFAULT_DEVICE_BAND = (1e8, 5e10)  # in Hz; a device's file does not record the data's band


@dataclass(frozen=True)
class Exploration:
    """What the page is made from."""

    model: Model
    """Any model without memory."""
    metadata: ExportMetadata
    result: TestResult | None = None
    table: Table | None = None
    """The simulated or measured rows."""
    group_columns: Sequence[str] = ()
    targets: Sequence[Target] = ()
    design: Mapping[str, float] = field(default_factory=dict)
    """Initial values of inputs."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit in which to show an input, such as mil."""


def render_explorer(exploration: Exploration) -> str:
    """Return the page. Text from the user's files reaches it only escaped, or as data."""
    model, result = exploration.model, exploration.result
    point = inputs.select_initial_point(model, exploration.design)
    with np.errstate(all="ignore"):
        part = layout.recognize_predicted_part(model, point)
    if isinstance(model, DeviceModel):
        low, high = _find_band(exploration.table)
        model = build_small_signal_model(model, (low, high))
        point[FREQUENCY] = min(max(SPOT_FREQUENCY, low), high)
    elif part and part.inferred_pairs:
        model = model.replace(definitions=replace(model.definitions, pairs=part.inferred_pairs))

    device = exploration.model.get_device()
    catalog = Catalog(model, list_device_figures(device) if device else ())
    plots = layout.list_plots(catalog, part, device)
    goals = [conditions.serialize_goal(catalog, each, bool(device)) for each in exploration.targets]
    for goal in goals:
        layout.add_goal_plots(plots, goal, catalog)
    description = {"plots": plots, "goals": goals, "figures": layout.list_figures(catalog, part)}
    description |= _describe_model(exploration, catalog, point)

    directory = files(__package__)
    modules = {
        "model": javascript.export(model, exploration.metadata),
        "page": f"export default {javascript.format_literal(description)};",
    }
    for path in sorted(directory.joinpath("static").iterdir(), key=lambda each: each.name):
        if path.name.endswith(".js"):
            modules[path.name.removesuffix(".js")] = path.read_text("utf-8")
    return render_template(
        "explorer/page.html",
        title=exploration.metadata.name,
        summary=describe_model(exploration.model, result.part if result else part and part.kind),
        result=result,
        error_heading=result and format_heading(result),
        error_table=result and format_summary_table(result),
        notes=[*exploration.model.describe_domain(), *exploration.model.notes],
        rows=description["rows"],
        has_interval=exploration.model.spread is not None,
        version=__version__,
        import_map={"imports": {f"#{name}": _to_data_url(text) for name, text in modules.items()}},
        read_file=lambda name: directory.joinpath(name).read_text("utf-8"),
    )


def _describe_model(
    exploration: Exploration, catalog: Catalog, point: Mapping[str, float]
) -> dict[str, Any]:
    """Return the data of the page's module `#page` that does not depend on the initial plots."""
    source, model, table = exploration.model, catalog.model, exploration.table
    for name in catalog.list_complex_names():
        catalog.add_complex(name)
    bounded_names = [column.name for column in source.bounded_inputs]
    return {
        "name": exploration.metadata.name,
        "header": format_header(source, exploration.metadata),
        "reference": model.reference,
        "inputs": [
            inputs.serialize_input(column, point[column.name], exploration.units.get(column.name))
            | {"isSwept": column.name in model.swept}
            for column in model.inputs
        ],
        "reflectionInputs": [each._asdict() for each in layout.find_reflection_inputs(model)],
        "sMatrix": _list_s_matrix(catalog),
        "violations": conditions.serialize_violations(catalog, bounded_names),
        "intervalGraph": _serialize_interval(source, len(model.inputs)),
        "intervalOutputCount": len(source.outputs),
        "sweepPointCount": SWEEP_POINT_COUNT,
        "delayStep": DELAY_STEP,
        "rows": table and serialize_rows(model, table, exploration.group_columns),
        # These come last, since the others add to them.
        "quantities": catalog.serialize_quantities(),
        "nodes": list(catalog.nodes),
    }


def _find_band(table: Table | None) -> tuple[float, float]:
    freq = table[FREQUENCY] if table and FREQUENCY in table else np.empty(0)
    freq = np.unique(freq[freq > 0])
    return (freq[0], freq[-1]) if len(freq) > 1 else DEFAULT_DEVICE_BAND


def _list_s_matrix(catalog: Catalog) -> list[list[str]] | None:
    """Return the name of each entry of S; None unless a Touchstone file can be written."""
    count, names = catalog.resolver.network.port_count, catalog.model.input_names
    try:
        matrix = [
            [catalog.add_complex(ports.format_entry_name("S", i, j, count)) for j in range(count)]
            for i in range(count)
        ]
    except ValueError:
        return None
    return matrix if count and FREQUENCY in names else None


def _serialize_interval(model: Model, input_count: int) -> list[list[object]] | None:
    """Return the graph from `input_count` inputs and the outputs to the lower and upper bounds."""
    if (spread := model.spread) is None:
        return None

    def trace_bounds(x: Node) -> Node:
        scaled, half_widths = (
            scale_node(model.outputs, x[input_count:]),
            spread(x[: len(model.inputs)]),
        )
        bounds = scaled - half_widths, scaled + half_widths
        return concat([unscale_node(model.outputs, bound) for bound in bounds])

    graph = Graph.trace(trace_bounds, input_count + len(model.outputs))
    return javascript.serialize_graph(simplify_graph(graph))


def _to_data_url(source: str) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(source.encode()).decode()}"
