"""Importing data files without a config: the `data:` section from options, and the output file."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.io import artifacts
from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.derived_outputs import derive_outputs
from rfann_cli.io.formats.csv_stream import write_csv
from rfann_cli.io.formatting import format_count
from rfann_cli.io.memory_tables import is_in_memory
from rfann_cli.io.overwriting import refuse_overwriting
from rfann_cli.io.summary import ReadResult
from rfann_cli.pipeline.config_loader import Document
from rfann_cli.rf.figures.requests import FigureRequest
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.outputs import compute_digest, replace_output
from rfann_cli.utils.progress import log

Files = Path | str | Iterable[Path | str]


def build_data_section(files: Files, settings: Mapping[str, Any]) -> DataFiles:
    """Return the `data:` section for `files` and `settings`, in which empty values are unset."""
    section = {k: v for k, v in settings.items() if is_in_memory(v) or v not in (None, (), {})}
    if is_in_memory(files):
        section["tables"] = files
    else:
        section["files"] = [files] if isinstance(files, Path | str) else list(files)
    return Document("options", Path(), section).validate(DataFiles)


def add_derived_columns(result: ReadResult, request: FigureRequest) -> Table:
    """Return the table with the requested columns, such as `Q`. Infinite values become NaN."""
    names, definitions = request.parse_names(result.table)
    try:
        table, derived_names = derive_outputs(result.table, names, definitions, result.inputs)
    except SettingError as error:
        raise SettingError("derive", error.problem) from error
    for name in derived_names:
        is_infinite = np.isinf(table[name])
        if row_count := np.count_nonzero(is_infinite):
            rows = format_count(int(row_count), "row")
            log.warning("%s is left empty in %s, where it has no finite value", name, rows)
            table = table.assign({name: np.where(is_infinite, np.nan, table[name])})
    return table


def write_imported_table(path: Path, table: Table, data: DataFiles) -> None:
    """Write `table` as CSV, or as a data artifact that records `data` as its provenance."""
    source_paths = data.list_paths()
    if path.suffix.lower() == ".csv":
        refuse_overwriting(path, source_paths)
        with replace_output(path) as temporary_path, temporary_path.open("wb") as stream:
            write_csv(stream, [table])
        if table.reference != 50:
            log.warning(
                "CSV cannot state a reference; read it with file_reference: %g", table.reference
            )
    else:
        refuse_overwriting(path, source_paths, "data", "-o")
        provenance = {
            "config": json.dumps({"data": data.model_dump()}, default=str),
            "input_hashes": [(str(source), compute_digest(source)) for source in source_paths],
        }
        artifacts.write_table(path, table, provenance)
