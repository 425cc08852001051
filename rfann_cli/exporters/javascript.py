"""Export to an ECMAScript module that needs no library: the graph as data, and its interpreter."""

import json
from importlib.resources import files

from rfann_cli.exporters.formatting import ExportMetadata, format_comment, format_header
from rfann_cli.exporters.function_graph import build_function_graph
from rfann_cli.graph import Graph
from rfann_cli.models.base import Model

MODULE_TEMPLATE = """\
{header}

{runtime}
export const INPUTS = {inputs};
export const OUTPUTS = {outputs};
export const OPTIONS = Object.fromEntries({options}); // of the text inputs
export const GRAPH = [
{nodes}
];

/**
 * Return each output by name. An input is a number, a text input's option, or an array of those.
 * The outputs are numbers or, if any input is an array, Float64Arrays of its length.
 */
export const predict = createPredictor(GRAPH, INPUTS, OUTPUTS, OPTIONS);
"""


def export(model: Model, metadata: ExportMetadata) -> str:
    """Return the source of a module that exports `predict`, `INPUTS` and `OUTPUTS`."""
    graph, input_names, output_names, notes = build_function_graph(model)
    return MODULE_TEMPLATE.format(
        header="\n".join(format_comment("//", format_header(model, metadata, notes))),
        runtime=files(__package__).joinpath("javascript_runtime.js").read_text("utf-8"),
        inputs=format_literal(input_names),
        outputs=format_literal(output_names),
        options=format_literal([item for item in model.options.items() if item[0] in input_names]),
        nodes="\n".join(f"  {format_literal(node)}," for node in serialize_graph(graph)),
    )


def serialize_graph(graph: Graph) -> list[list[object]]:
    """Return the nodes after the input of a simplified `graph`, as `evaluateGraph` takes them."""
    nodes: list[list[object]] = []
    for node, argument_indices in zip(graph.nodes[1:], graph.argument_indices[1:], strict=True):
        nodes.append([node.op, argument_indices])
        if node.data is not None:
            nodes[-1].append((node.data.ravel() if node.op == "constant" else node.data).tolist())
    return nodes


def format_literal(value: object) -> str:
    """Return `value` as ASCII JavaScript, which cannot end an HTML element that contains it."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")
