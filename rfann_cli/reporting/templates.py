"""What the HTML pages share: the template engine, and the sentence that introduces a model."""

from pathlib import Path
from typing import Any

import jinja2

from rfann_cli.data.column_names import ColumnName, is_network_column
from rfann_cli.io.formatting import format_list
from rfann_cli.models.base import Model
from rfann_cli.rf.figures.network import parse_matrix_name
from rfann_cli.utils.errors import UsageError
from rfann_cli.utils.outputs import refuse_modified_output

MAX_LISTED_ENTRIES = 3
MAX_LISTED_NAMES = 6


def check_page_path(output: Path | str) -> Path:
    """Return `output`, or raise an error if a page cannot be written there."""
    path = Path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{output}: the page is HTML, so end its name in .html")
    refuse_modified_output(path)
    return path


def render_template(name: str, /, **variables: Any) -> str:
    """Return the template `name` of this package. It escapes every variable."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rfann_cli.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(name).render(variables)


def describe_model(model: Model, part_kind: str | None) -> str:
    """Return a sentence such as "Filter: 2-port S-parameters against w, l and freq."."""
    matrices: dict[str, dict[str, int]] = {}
    others = []
    for name in model.output_names:
        column = ColumnName.parse(name)
        if is_network_column(name) and (parsed := parse_matrix_name(column.quantity)):
            matrices.setdefault(parsed[0], {})[column.quantity] = 1 + max(parsed[1])
        else:
            others.append(column.quantity if column.is_complex_part else name)
    outputs: list[str] = []
    for matrix, entries in matrices.items():
        is_short = len(entries) <= MAX_LISTED_ENTRIES
        outputs += entries if is_short else [f"{max(entries.values())}-port {matrix}-parameters"]
    if device := model.get_device():
        part_kind = {"fet": "FET", "bjt": "bipolar transistor"}.get(device.kind, device.kind)
        others = [*device.currents, *device.charges]
    kind = part_kind or "model"
    return (
        f"{kind[0].upper()}{kind[1:]}: "
        f"{format_list(dict.fromkeys([*outputs, *others]), MAX_LISTED_NAMES)} "
        f"against {format_list(model.input_names)}."
    )
