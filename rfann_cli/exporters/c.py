"""Export to C99 that needs only math.h, and that is also valid C++."""

from collections.abc import Iterator

from rfann_cli.exporters.formatting import (
    ExportMetadata,
    format_comment,
    format_header,
    make_identifiers,
    wrap_line,
)
from rfann_cli.exporters.function_graph import build_function_graph, get_system_shape
from rfann_cli.graph import Node
from rfann_cli.models.base import Model

EXPRESSIONS = {
    **{name: name + "({0}[i])" for name in ("tanh", "atan", "exp", "log", "sin", "cos", "sqrt")},
    "sinh": "sinh({0}[i])",
    "asinh": "asinh({0}[i])",
    "reciprocal": "1 / {0}[i]",
    "softplus": "fmax({0}[i], 0) + log1p(exp(-fabs({0}[i])))",
    "add": "{0}[i] + {1}[i]",
    "multiply": "{0}[i] * {1}[i]",
    "take": "{0}[{data}[i]]",
}
"""The template for element i of each elementwise operation's result."""
PREAMBLE = """
#include <math.h>

#ifdef __cplusplus
#define NN_RESTRICT
extern "C"
#else
#define NN_RESTRICT restrict
#endif
{signature};
"""
HELPER_FUNCTIONS = {
    "affine": """\
/* w has a row of weights for each input, and then a row of biases. */
static void {name}_affine(int inputs, int outputs, const double *w, const double *NN_RESTRICT x,
    double *NN_RESTRICT y)
{{
    for (int i = 0; i < outputs; i++) y[i] = w[inputs * outputs + i];
    for (int j = 0; j < inputs; j++)
        for (int i = 0; i < outputs; i++) y[i] += w[j * outputs + i] * x[j];
}}
""",
    "solve": """\
/* Solve A x = B by Gaussian elimination. a holds the n rows of [A B], and is overwritten. */
static void {name}_solve(int n, int width, double *a, double *x)
{{
    const int m = width - n;
    for (int k = 0; k < n; k++) {{
        int pivot = k;
        for (int i = k; i < n; i++)
            if (fabs(a[i * width + k]) > fabs(a[pivot * width + k])) pivot = i;
        for (int j = k; j < width; j++) {{
            const double swapped = a[k * width + j];
            a[k * width + j] = a[pivot * width + j];
            a[pivot * width + j] = swapped;
        }}
        for (int i = k + 1; i < n; i++) {{
            const double factor = a[i * width + k] / a[k * width + k];
            if (factor == 0) continue;
            for (int j = k; j < width; j++) a[i * width + j] -= factor * a[k * width + j];
        }}
    }}
    for (int i = n - 1; i >= 0; i--)
        for (int j = 0; j < m; j++) {{
            double residual = a[i * width + n + j];
            for (int k = i + 1; k < n; k++) residual -= a[i * width + k] * x[k * m + j];
            x[i * m + j] = residual / a[i * width + i];
        }}
}}
""",
}


def export(model: Model, metadata: ExportMetadata) -> str:
    """Return C source that defines `void NAME_predict(const double x[], double y[])`."""
    graph, _, _, notes = build_function_graph(model)
    (name,) = make_identifiers([metadata.name])
    input_count, output_count = graph.input.width, graph.output.width
    signature = f"void {name}_predict(const double x[{input_count}], double y[{output_count}])"
    variables = {node: f"v{index}" for index, node in enumerate(graph.nodes)} | {graph.input: "x"}
    body = [line for node in graph.nodes[1:] for line in _format_statements(node, variables, name)]
    body += ["(void)x;", _format_loop(output_count, "y[i]", f"{variables[graph.output]}[i]")]
    ops = {node.op for node in graph.nodes}
    notes = [*notes, f"{name}_predict reads the inputs from x and writes the outputs to y."]
    return "\n".join(
        [
            *format_comment("//", format_header(model, metadata, notes)),
            PREAMBLE.format(signature=signature),
            *(source.format(name=name) for op, source in HELPER_FUNCTIONS.items() if op in ops),
            f"{signature}\n{{",
            *(wrap_line(f"    {line}", " " * 8) for line in body),
            "}\n",
        ]
    )


def _format_statements(node: Node, variables: dict[Node, str], prefix: str) -> Iterator[str]:
    """Yield the statements that compute `node`. `prefix` starts each helper function's name."""
    result, args = variables[node], [variables[arg] for arg in node.args]
    data = result if node.op == "constant" else f"{result}_data"
    if node.data is not None and node.op != "solve":
        c_type = "int" if node.op == "take" else "double"
        numbers = ", ".join(map(repr, node.data.T.ravel().tolist()))
        yield f"static const {c_type} {data}[] = {{{numbers}}};"
    if node.op == "constant":
        return
    yield f"double {result}[{node.width}];"
    match node.op:
        case "affine":
            widths = f"{node.args[0].width}, {node.width}"
            yield f"{prefix}_affine({widths}, {data}, {args[0]}, {result});"
        case "solve":
            row_count, column_count = get_system_shape(node)
            yield f"{prefix}_solve({row_count}, {column_count}, {args[0]}, {result});"
        case "concat":
            offset = 0
            for arg in node.args:
                yield _format_loop(arg.width, f"{result}[{offset} + i]", f"{variables[arg]}[i]")
                offset += arg.width
        case _:
            expression = EXPRESSIONS[node.op].format(*args, data=data)
            yield _format_loop(node.width, f"{result}[i]", expression)


def _format_loop(count: int, target: str, expression: str) -> str:
    """Return the assignment `target = expression` for each index i below `count`."""
    if count == 1:  # thousands of trivial loops would slow the compiler
        return f"{target} = {expression};".replace(" + i]", "]").replace("[i]", "[0]")
    return f"for (int i = 0; i < {count}; i++) {target} = {expression};"
