"""The commented config that `rfann init` writes for a user's data files."""

import glob
import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from rfann_cli.data.column_names import FREQUENCY, list_part_names
from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.filename_pattern import compile_pattern, infer_pattern
from rfann_cli.io.formatting import format_list, format_range
from rfann_cli.io.inference.classification import is_varying
from rfann_cli.io.inference.counters import is_counter_name
from rfann_cli.io.inference.patterns import count_digits, is_monotonic
from rfann_cli.io.summary import ReadResult
from rfann_cli.rf import ports
from rfann_cli.rf.conversions import is_full_matrix
from rfann_cli.utils.errors import RfannError, UsageError
from rfann_cli.utils.files import atomic_write, to_relative_path
from rfann_cli.utils.progress import log

MAX_LISTED_NAMES = 20
MAX_PARAMETER_DIGITS = 4  # a value with more significant digits was computed, not typed
_CURRENTS_BY_DEVICE = {"fet": ("id", "ids"), "bjt": ("ic", "ib")}


class _ColumnSelection(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    """As a config names them, so `S` or `S21` stands for several columns."""
    unused_outputs: list[str]


def generate_config(data: DataFiles, config_directory: Path) -> str:
    """Read the files of `data`, and return the YAML text of a config in `config_directory`."""
    has_user_pattern = bool(data.pattern)
    data, read_result = _read_with_design_parameters(data)
    read_result.log_summary()
    columns = _select_columns(read_result)
    inferred_pattern = None if has_user_pattern else data.pattern
    assumptions = _list_assumptions(read_result, columns.inputs, inferred_pattern)
    for assumption in assumptions:
        log.warning("%s", assumption)

    lines = ["# Written by `rfann init`. Check the inputs and outputs, then use `rfann run`."]
    for assumption in assumptions:
        lines += _format_comment(assumption)
    lines.append("data:")
    for key, value in _serialize_data_section(data, config_directory).items():
        lines.append(f"  {key}: {_format_yaml(value)}")

    lines += ["", "# The model's inputs.", "inputs:"]
    width = max(len(_format_yaml(name)) for name in columns.inputs)
    for name in columns.inputs:
        lines.append(f"  - {_format_yaml(name):{width}}  # {format_range(read_result.table, name)}")

    lines += ["", "# Its outputs."]
    if "S" in columns.outputs:
        lines[-1] += " Also possible: S21, S21_db, Y, Z, L, Q and, for two ports, K and gmax_db."
    if columns.unused_outputs:
        names = format_list(columns.unused_outputs, MAX_LISTED_NAMES)
        lines += _format_comment(f"The files also hold {names}.")
    lines += [f"outputs: {_format_yaml(columns.outputs)}", ""]

    if hint := _format_circuit_hint(columns):
        lines.append(hint)
    lines += [
        "# train: {max_seconds: 60}",
        "# test: {max_average_error: 1%, max_worst_error: 10%}   # or `rfann test` exits with 3",
    ]
    return "\n".join(lines) + "\n"


def derive_config_name(data: DataFiles) -> str:
    """Return a file stem for the config: that of a single data file, or else their directory's."""
    paths = data.list_paths()
    name = paths[0].stem if len(paths) == 1 else paths[0].resolve().parent.name
    return re.sub(r"[^\w-]+", "_", name).strip("_-") or "model"


def write_new_files(contents: Mapping[Path, bytes]) -> None:
    """Write all files, or none if any path exists with other contents."""
    for path, content in contents.items():
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
            raise UsageError(f"{path} exists already; move it, or give another path with -o")
    for path, content in contents.items():
        if not path.exists():
            with atomic_write(path) as temporary_path:
                temporary_path.write_bytes(content)


def _read_with_design_parameters(data: DataFiles) -> tuple[DataFiles, ReadResult]:
    """Read `data`, adding a file name pattern if the contents do not distinguish the designs."""
    paths = [path for path in data.list_paths() if path not in (data.open, data.short)]
    if len(paths) == 1 or data.pattern or data.manifest:
        return data, data.load()
    pattern = infer_pattern(paths)
    match = compile_pattern(pattern).search(paths[0].absolute().as_posix()) if pattern else None
    parameters = match.groupdict() if match else {}
    # Without the pattern, a unit for one of its parameters would be refused as a misspelling.
    units = {name: unit for name, unit in data.units.items() if name not in parameters}
    read_result = data.model_copy(update={"units": units}).load()
    column_names = {name.lower() for name in read_result.table.columns}
    if parameters and not any(
        name.lower() in column_names or is_counter_name(name) for name in parameters
    ):
        has_units = all(
            name in data.units or text[-1].isalpha() for name, text in parameters.items()
        )
        if has_units or not _has_design_columns(read_result):
            data = data.model_copy(update={"pattern": pattern})
            return data, data.load()
    if not set(read_result.inputs) - {FREQUENCY}:
        raise UsageError("the files hold no design parameters; give --pattern or --manifest")
    return data, read_result if units == data.units else data.load()


def _has_design_columns(read_result: ReadResult) -> bool:
    """Return whether the files' own columns distinguish their rows, without the file names."""
    table, inputs, outputs = read_result.table, read_result.inputs, read_result.outputs
    if not set(inputs) - {FREQUENCY}:
        return False
    file_boundaries = np.cumsum([source.row_count for source in read_result.sources])[:-1]
    values_by_file = {name: np.split(table[name], file_boundaries) for name in inputs}
    per_file_constants = [
        name
        for name in inputs
        if not any(is_varying(values) for values in values_by_file[name] if len(values))
    ]
    if per_file_constants:
        # An extracted value, such as a threshold voltage, is constant in each file too. It has
        # many digits, and its column follows the first output.
        names = list(table.columns)
        trailing_names = names[names.index(outputs[0]) :] if outputs else []
        if all(
            name in trailing_names and count_digits(table[name]) > MAX_PARAMETER_DIGITS
            for name in per_file_constants
        ):
            return False
    else:
        # Files whose sweeps overlap are different designs, which no column distinguishes.
        for name in inputs:
            sweeps = [values for values in values_by_file[name] if len(values) > 2]
            if sweeps and all(map(is_monotonic, sweeps)):
                return max(map(np.min, sweeps)) >= min(map(np.max, sweeps))
    return table.count_groups(inputs) > len(table) / 2


def _select_columns(read_result: ReadResult) -> _ColumnSelection:
    """Select the outputs that the same rows have, and the inputs that vary in those rows."""
    table = read_result.table
    entries = list(ports.find_entries(table.columns))
    candidates = list_part_names(entries) or read_result.outputs
    has_output = ~np.isnan(table[candidates[0]]) if candidates else np.ones(len(table), bool)
    inputs = [
        name
        for name in read_result.inputs
        if not np.isnan(table[name][has_output]).any() and is_varying(table[name][has_output])
    ]
    if not candidates or not inputs:
        raise RfannError("a model needs an input and an output that vary, and the data lacks one")
    selected = dict.fromkeys(
        name for name in candidates if np.array_equal(~np.isnan(table[name]), has_output)
    )
    outputs = ["S"] if is_full_matrix(table.columns) else entries or list(selected)
    unused_outputs = [name for name in read_result.outputs if name not in selected]
    return _ColumnSelection(inputs, outputs, unused_outputs)


def _list_assumptions(
    read_result: ReadResult, inputs: list[str], inferred_pattern: str | None
) -> list[str]:
    """Return a sentence for each choice that the files themselves do not state."""
    assumptions = []
    if inferred_pattern:
        assumptions.append(
            f"Guessed from the files' names that they hold parameters, as {inferred_pattern}; "
            "check the names and units."
        )
    guesses = {
        name: evidence for name, evidence in read_result.inferred_inputs.items() if name in inputs
    }
    for evidence, names in _format_names_by_reason(guesses).items():
        assumptions.append(f"Guessed as input ({evidence}): {names}")
    if guesses:
        assumptions.append("The data does not declare its inputs, so check these guesses.")
    for reason, names in _format_names_by_reason(read_result.ignored_columns).items():
        assumptions.append(f"Neither input nor output ({reason}): {names}")
    return assumptions


def _format_names_by_reason(reason_by_name: Mapping[str, str]) -> dict[str, str]:
    """Return each distinct reason with the list of its column names, as text."""
    groups: dict[str, list[str]] = {}
    for name, reason in reason_by_name.items():
        groups.setdefault(reason, []).append(name)
    return {reason: format_list(names, MAX_LISTED_NAMES) for reason, names in groups.items()}


def _format_circuit_hint(columns: _ColumnSelection) -> str | None:
    """Return the commented config line that a model for a circuit simulator would need."""
    has_s_matrix = "S" in columns.outputs
    for kind, current_names in _CURRENTS_BY_DEVICE.items():
        currents = [
            name
            for name in columns.outputs + columns.unused_outputs
            if name.lower() in current_names
        ]
        if currents and currents != ["ib"]:
            outputs = _format_yaml([*currents, "S"] if has_s_matrix else currents)
            return f"# device: {kind}   # with `outputs: {outputs}`, a transistor for a simulator"
    if has_s_matrix:
        return "# model: {kind: state-space, dc: open}   # for SPICE; a coil has dc: short"
    return None


def _serialize_data_section(data: DataFiles, config_directory: Path) -> dict[str, Any]:
    """Return the keys that were set in `data`, with paths relative to `config_directory`."""

    def serialize_value(value: Any) -> Any:
        if isinstance(value, tuple):
            return [serialize_value(item) for item in value]
        if not isinstance(value, Path):
            return value
        if value.is_absolute() and not value.resolve().is_relative_to(Path.cwd()):
            return str(value)
        return to_relative_path(value.absolute(), config_directory.resolve())

    section = {"files": _collapse_to_glob(data.files)} if data.files else {}
    section |= {key: value for key, value in data if key in data.model_fields_set - {"files"}}
    return {key: serialize_value(value) for key, value in section.items()}


def _collapse_to_glob(paths: Sequence[Path]) -> tuple[Path, ...]:
    """Undo the shell's expansion of a glob, so that the config includes files added later."""
    directory, suffix = paths[0].parent, paths[0].suffix
    prefix = os.path.commonprefix([path.name for path in paths])  # noqa: RUF071
    for pattern in (f"*{suffix}", f"{glob.escape(prefix)}*{suffix}"):
        if len(paths) > 2 and set(directory.glob(pattern)) == set(paths):
            return (directory / pattern,)
    return tuple(paths)


def _format_comment(text: str) -> list[str]:
    """Return comment lines. A line break in a file or column name must not end the comment."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return [f"# {line}" for line in textwrap.wrap(printable, 98)]


def _format_yaml(value: Any) -> str:
    """Return `value` as one line of YAML, quoting any string that could parse as another type."""
    if isinstance(value, list):
        return f"[{', '.join(map(_format_yaml, value))}]"
    if isinstance(value, dict):
        items = (f"{_format_yaml(key)}: {_format_yaml(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if not isinstance(value, str):
        return repr(value)
    if re.fullmatch(r"(?i)(?!(true|false|null)$)[a-z_][\w./-]*", value, re.ASCII):
        return value
    return yaml.dump(value, default_style='"', allow_unicode=True, width=1 << 30).strip()
