"""`rfann import`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rfann_cli.data.table import Table
from rfann_cli.pipeline.commands import data_import
from rfann_cli.pipeline.commands.data_import import Files
from rfann_cli.rf.figures.requests import FigureRequest, PairOptions
from rfann_cli.utils.errors import UsageError
from rfann_cli.utils.files import HDF5_SUFFIXES
from rfann_cli.utils.progress import log


def import_files(
    files: Files | Any,
    output: Path | str | None = None,
    *,
    derive: Sequence[str] = (),
    pairs: PairOptions = (),
    **settings: Any,
) -> Table:
    """Read files, directories or globs as one table in SI units, and write it as `.h5` or `.csv`.

    `files` may also be data in memory, as for `fit`. `settings` are the keys of a config's `data:`.
    `derive` adds columns such as `Y`, `Q` or `n=sqrt(L2/L1)`, and `pairs` is as in a config.
    """
    data = data_import.build_data_section(files, settings)
    if output and Path(output).suffix.lower() not in (*HDF5_SUFFIXES, ".csv"):
        raise UsageError(f"{output}: name the output .h5 or .csv")
    request = FigureRequest(derive, pairs)
    result = data.load(definitions=request.parse_names(())[1])
    result.log_summary()
    table = data_import.add_derived_columns(result, request)
    if output:
        data_import.write_imported_table(Path(output), table, data)
        log.info("Wrote %s.", output)
    return table
