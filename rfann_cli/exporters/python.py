"""Export to a Python module that needs only NumPy."""

from rfann_cli.exporters.formatting import ExportMetadata, format_header, wrap_line
from rfann_cli.exporters.function_graph import build_function_graph
from rfann_cli.models.base import Model

MAX_BLOCK_SAMPLES = 1024
MAX_BLOCK_VALUES = 4_000_000  # intermediate values in memory at once
EXPRESSIONS = {
    **{name: f"np.{name}({{0}})" for name in ("tanh", "exp", "log", "sin", "cos", "sqrt", "sinh")},
    "atan": "np.arctan({0})",
    "asinh": "np.arcsinh({0})",
    "reciprocal": "1 / {0}",
    "softplus": "np.logaddexp(0, {0})",
    "add": "{0} + {1}",
    "multiply": "{0} * {1}",
    "constant": "np.broadcast_to({data}, (len({data}), v0.shape[1]))",
    "affine": "{data}[:, :-1] @ {0} + {data}[:, -1:]",
    "take": "{0}[{data}]",
    "concat": "np.concatenate([{args}])",
    "solve": "_solve({0}, *{data})",
}
SOLVE_FUNCTION = '''

def _solve(system, rows, columns):
    """Return the solution X of A X = B, for each sample's augmented matrix [A B]."""
    system = system.T.reshape(-1, rows, columns)
    return np.linalg.solve(system[..., :rows], system[..., rows:]).reshape(len(system), -1).T
'''
MODULE_TEMPLATE = '''\
"""{header}
"""

import numpy as np

INPUTS = {inputs!a}
OUTPUTS = {outputs!a}
OPTIONS = {options!a}  # of the text inputs
_BLOCK = {block}  # samples per evaluation


def predict(inputs=(), /, **named):
    """Return each output by name. The inputs, a mapping or keywords, are broadcast together."""
    values = dict(inputs, **named)
    for name, options in OPTIONS.items():
        codes = {{option: code for code, option in enumerate(options)}}
        if unknown := set(np.ravel(values[name]).tolist()) - {{*options, *codes.values()}}:
            raise ValueError(f"{{name}} is one of {{options}}, not {{unknown.pop()!r}}")
        values[name] = np.vectorize(lambda cell: codes.get(cell, cell), [float])(values[name])
    x = np.array(np.broadcast_arrays(*(values[name] for name in INPUTS)), float)
    shape, x = x.shape[1:], x.reshape(len(INPUTS), -1)
    y = np.empty((len(OUTPUTS), x.shape[1]))
    for start in range(0, x.shape[1], _BLOCK):
        y[:, start : start + _BLOCK] = _evaluate(x[:, start : start + _BLOCK])
    return dict(zip(OUTPUTS, y.reshape(len(OUTPUTS), *shape)))


@np.errstate(invalid="ignore")  # a design that does not exist gives NaN
def _evaluate(v0):
{body}
{helpers}

{arrays}
'''


def export(model: Model, metadata: ExportMetadata) -> str:
    """Return the source of a module that defines `predict`, `INPUTS` and `OUTPUTS`."""
    graph, input_names, output_names, notes = build_function_graph(model)
    statements, arrays = [], []
    for index, node in enumerate(graph.nodes[1:], 1):
        args, data = [f"v{arg}" for arg in graph.argument_indices[index]], f"_DATA{index}"
        if node.data is not None:
            arrays.append(wrap_line(f"{data} = np.array({node.data.tolist()})", "    "))
        expression = EXPRESSIONS[node.op].format(*args, args=", ".join(args), data=data)
        statements.append(wrap_line(f"    v{index} = {expression}", " " * 8))
    values_per_sample = sum(node.width for node in graph.nodes)
    return MODULE_TEMPLATE.format(
        header="\n".join(format_header(model, metadata, notes)),
        inputs=input_names,
        outputs=output_names,
        options={name: options for name, options in model.options.items() if name in input_names},
        block=max(1, min(MAX_BLOCK_SAMPLES, MAX_BLOCK_VALUES // values_per_sample)),
        body="\n".join([*statements, f"    return v{len(statements)}"]),
        helpers=SOLVE_FUNCTION if any(node.op == "solve" for node in graph.nodes) else "",
        arrays="\n".join(arrays),
    )
