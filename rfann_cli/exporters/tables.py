"""Export of a model's predictions on a grid, as a Touchstone or MDIF file."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, NOISE_COLUMNS
from rfann_cli.data.grid import iterate_grid_blocks
from rfann_cli.data.table import Array, Table
from rfann_cli.exporters.formatting import ExportMetadata, format_header
from rfann_cli.exporters.mdif import format_mdif
from rfann_cli.io.formats.touchstone_writer import write_touchstone
from rfann_cli.models.base import Model
from rfann_cli.models.sweep import SweepModel
from rfann_cli.rf import ports
from rfann_cli.utils.errors import RfannError, UsageError
from rfann_cli.utils.outputs import replace_output
from rfann_cli.utils.progress import log

DEFAULT_FREQUENCY_COUNT = 201


def export_table(
    model: Model, file_format: str, path: Path, axes: Mapping[str, Array], metadata: ExportMetadata
) -> None:
    """Write the predictions at every combination of `axes`, as `touchstone` or `mdif`.

    `axes` needs every input but the frequency, which by default spans its training range.
    """
    if model.has_memory:
        raise RfannError(
            f"a waveform model cannot be exported --to {file_format}; "
            "use `rfann predict`, or --to python"
        )
    axes = dict(axes)
    for column in model.inputs:
        if column.name == FREQUENCY:
            frequencies = np.linspace(column.low, column.high, DEFAULT_FREQUENCY_COUNT)
            axes.setdefault(FREQUENCY, frequencies)
    if file_format == "touchstone" and FREQUENCY not in axes:
        remedy = "give --at freq=..." if model.get_device() else "export it --to mdif"
        raise RfannError(f"Touchstone needs S-parameters over frequency; {remedy}")
    if missing := [name for name in model.input_names if name not in axes]:
        raise UsageError(f"give --at for each of {', '.join(missing)}")
    names = sorted(
        axes, key=lambda name: (name == FREQUENCY, name not in model.options)
    )  # the last is the sweep
    export = _export_mdif if file_format == "mdif" else _export_touchstone
    export(model, path, {name: np.unique(axes[name]) for name in names}, metadata)


def restrict_to_domain(model: Model, table: Table) -> tuple[Table, list[str]]:
    """Return the predictions that a Touchstone file may hold, and comments about the others."""
    domain_filter = DomainFilter(model, has_noise_block=True)
    return domain_filter.filter_rows(table), domain_filter.report_violations([table])


@dataclass(frozen=True)
class DomainFilter:
    """Removes predictions outside the domain, for file formats that have no `in_range` column.

    Rows beyond the input ranges stay, since only an explicit request puts them there.
    """

    model: Model
    has_noise_block: bool
    """Whether the format lists noise parameters separately, so that they can be omitted alone."""

    def filter_rows(self, table: Table) -> Table:
        """Return `table` without the rows in excluded regions, and with NaN for invalid noise."""
        noise_outputs = self._noise_outputs
        has_noise = self.model.is_in_domain(table.columns, noise_outputs)
        table = table.assign({n: np.where(has_noise, table[n], np.nan) for n in noise_outputs})
        return table.take(~self._find_omitted_rows(table))

    def report_violations(self, blocks: Iterable[Table]) -> list[str]:
        """Log and return a sentence for each violation. Raises RfannError if no row remains."""
        row_counts, has_remaining_rows = Counter[tuple[str, str]](), False
        for block in blocks:
            is_omitted = self._find_omitted_rows(block)
            has_remaining_rows |= not is_omitted.all()
            for description, outputs, mask in self.model.find_violations(block.columns):
                action = "Omitted" if is_omitted[mask].all() else "EXTRAPOLATED"
                if self._noise_outputs.issuperset(outputs):
                    action = "Noise omitted"
                row_counts[action, description] += int(mask.sum())
        if not has_remaining_rows:
            cause = next(cause for action, cause in row_counts if action == "Omitted")
            raise RfannError(
                f"no row is in the model's domain: these inputs are {cause}; "
                "choose other values, or train with data there"
            )
        sentences = [
            f"{action}: {count:,} {'rows' if count > 1 else 'row'} {cause}."
            for (action, cause), count in row_counts.items()
        ]
        for sentence in sentences:
            log.warning("%s", sentence)
        return sentences

    @property
    def _noise_outputs(self) -> set[str]:
        """The outputs that can be omitted without their rows."""
        if not self.has_noise_block:
            return set()
        return set(NOISE_COLUMNS).intersection(self.model.output_names)

    def _find_omitted_rows(self, table: Table) -> Array:
        required_outputs = set(self.model.output_names) - self._noise_outputs
        is_extrapolated = np.any(list(self.model.outside(table.columns).values()), axis=0)
        return ~(self.model.is_in_domain(table.columns, required_outputs) | is_extrapolated)


def _export_touchstone(
    model: Model, path: Path, axes: Mapping[str, Array], metadata: ExportMetadata
) -> None:
    design = {name: values for name, values in axes.items() if name != FREQUENCY}
    if swept := [name for name, values in design.items() if len(values) > 1]:
        raise UsageError(f"Touchstone holds one design; to sweep {swept[0]}, export --to mdif")
    table, comments = restrict_to_domain(model, next(_predict_sweeps(model, axes)))
    comments += model.notes
    if design:  # in HFSS's notation, which `rfann import` reads
        comments += ["Variables:", *(f"{name} = {_format_value(table, name)}" for name in design)]
    write_touchstone(path, table, format_header(model, metadata, comments))


def _format_value(table: Table, name: str) -> str:
    return str(table.get_text(name)[0]) if name in table.options else repr(float(table[name][0]))


def _export_mdif(
    model: Model, path: Path, axes: Mapping[str, Array], metadata: ExportMetadata
) -> None:
    first_sweep = next(_predict_sweeps(model, axes))
    is_two_port = FREQUENCY in axes and len(ports.find_entries(first_sweep.columns)) == 4
    domain_filter = DomainFilter(model, has_noise_block=is_two_port)
    notes = [*model.notes, *domain_filter.report_violations(iterate_grid_blocks(axes))]
    sweeps = filter(len, map(domain_filter.filter_rows, _predict_sweeps(model, axes)))
    lines = format_mdif(sweeps, list(axes), format_header(model, metadata, notes))
    with replace_output(path) as temporary_path, temporary_path.open("w", encoding="ascii") as file:
        file.writelines(f"{line}\n" for line in lines)


def _predict_sweeps(model: Model, axes: Mapping[str, Array]) -> Iterator[Table]:
    """Yield the predictions along the last of `axes`, for each combination of the others."""
    *design_inputs, sweep_input = axes
    sweep = Table(
        {sweep_input: axes[sweep_input]}, reference=model.reference, options=model.options
    )
    for design in itertools.product(*(axes[name] for name in design_inputs)):
        design_columns = {
            name: np.full(len(sweep), value)
            for name, value in zip(design_inputs, design, strict=True)
        }
        with np.errstate(all="ignore"):
            table = _predict_rows(model, sweep.assign(design_columns))
        if not np.isfinite(table.to_matrix(table.columns)).all():
            raise RfannError(
                "a prediction is not finite; check that the --at values are in the training range"
            )
        yield table


def _predict_rows(model: Model, rows: Table) -> Table:
    """Return `rows` with the outputs; for a device over frequency, with its S-parameters."""
    if model.get_device() and FREQUENCY in rows:
        s = model.predict_s_parameters(rows.columns, rows[FREQUENCY])
        return rows.assign(ports.from_matrices(s))
    table = model.predict_table(rows)
    if isinstance(model, SweepModel) and model.has_full_matrix:
        # A reciprocal circuit may have been trained on one triangle of S.
        return table.assign(ports.from_matrices(ports.to_matrices(table, reciprocal=True)))
    return table
