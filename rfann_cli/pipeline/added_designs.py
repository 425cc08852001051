"""Designs added to a run after its initial sample, by adaptive sampling or by the optimizer.

They are recorded in the run directory before they are simulated, so that an interrupted run
resumes with them. They are always training data, and do not change the other designs' test set.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from rfann_cli.data.options import Options, decode_text
from rfann_cli.data.table import Array, Subset, Table, concatenate
from rfann_cli.pipeline.config import Config
from rfann_cli.sampling import Input, expand_sweeps, select_design_inputs
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.files import write_text

BATCHES_FILE = "added.json"
ROUNDS_FILE = "rounds.json"
ROUND_COLUMN = "added_in_round"
"""The column that gives the round in which a design was added; 0 for the initial designs."""
MATCH_TOLERANCE = 0.005  # of an input's range, since files made by hand round a proposal's values
_MAX_VALIDATION_FRACTION = 0.5  # of the initial designs


@dataclass(frozen=True)
class Batch:
    """The designs of one round. The field names are the keys in `BATCHES_FILE`."""

    designs: dict[str, list[float | str]]
    """The values of each design input. Options are text, since their codes can change."""
    chosen_with: str
    """The digest of the model that selected them; empty for the designs of `rfann optimize`."""
    missed_by: dict[str, float] = field(default_factory=dict)
    """Not used; release 0.3.0 wrote it."""

    @classmethod
    def from_matrix(cls, inputs: Mapping[str, Input], designs: Array, chosen_with: str) -> Self:
        columns = {
            name: (decode_text(values, entry.options) if entry.options else values).tolist()
            for (name, entry), values in zip(inputs.items(), designs.T, strict=True)
        }
        return cls(columns, chosen_with)

    def to_matrix(self, options: Mapping[str, Options]) -> Array:
        """Return the designs as (designs, inputs); no designs if the run's inputs have changed.

        `options` has those of each design input, which are empty unless it is text.
        """
        if set(options) != set(self.designs):
            return np.empty((0, len(options)))
        return np.transpose(
            [[encode_value(x, each) for x in self.designs[name]] for name, each in options.items()]
        )


def encode_value(value: float | str | None, options: Options) -> float:
    """Return a recorded number, or the code of an option; NaN if the input cannot take it."""
    if isinstance(value, str):
        return float(options.index(value)) if value in options else np.nan
    return np.nan if options or value is None else value


class UniqueDesigns(NamedTuple):
    values: Array
    """(designs, inputs)"""
    first_rows: Array
    """The index of each design's first row."""
    labels: Array
    """The index of each row's design."""


def read_batches(run_directory: Path) -> list[Batch]:
    return read_records(run_directory / BATCHES_FILE, Batch)


def read_records[Record](path: Path, record_type: Callable[..., Record]) -> list[Record]:
    """Return the dataclasses in the JSON list at `path`; none if the file does not exist."""
    if not path.exists():
        return []
    try:
        return [record_type(**fields) for fields in json.loads(path.read_bytes())]
    except (ValueError, TypeError) as error:
        raise RfannError(f"{path} is damaged; delete it, which loses no simulation") from error


def write_records(path: Path, records: Sequence[object]) -> None:
    write_text(path, json.dumps([vars(record) for record in records]))


def find_unique_designs(table: Table, names: Sequence[str]) -> UniqueDesigns:
    """Return the distinct values of the columns `names`, which may be in another letter case."""
    by_lowercase = {name.lower(): name for name in table.columns}
    names = [name if name in table else by_lowercase[name.lower()] for name in names]
    _, first_rows, labels = np.unique(
        table.label_groups(names), return_index=True, return_inverse=True
    )
    return UniqueDesigns(table.take(first_rows).to_matrix(names).T, first_rows, labels)


def append_to_samples(samples: Table, config: Config, run_directory: Path) -> Table:
    """Return `samples` followed by the added designs that are within the config's ranges."""
    inputs = select_design_inputs(config.ranges)
    if not (inputs and (batches := read_batches(run_directory))):
        return samples
    parts = [samples]
    for batch in batches:
        designs = batch.to_matrix({name: each.options for name, each in inputs.items()})
        is_allowed = [
            input_range.is_allowed(values)
            for input_range, values in zip(inputs.values(), designs.T, strict=True)
        ]
        designs = designs[np.all(is_allowed, axis=0)]
        parts.append(expand_sweeps(config.ranges, designs, constraints=config.build_constraints()))
    rows = concatenate(parts)
    # A repeated design keeps the rows of its first occurrence, and so its subset.
    part_indices = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    _, first_rows, labels = find_unique_designs(rows, list(inputs))
    return rows.take(part_indices == part_indices[first_rows][labels])


def label_rounds(table: Table, config: Config, run_directory: Path) -> Table:
    """Return `table` with `ROUND_COLUMN`, if any of its designs was added."""
    if not (batches := read_batches(run_directory)):
        return table
    from scipy.spatial import KDTree

    names = list(batches[-1].designs)
    if not {name.lower() for name in names} <= {name.lower() for name in table.columns}:
        return table
    designs, _, labels = find_unique_designs(table, names)
    spans = np.nanmax(designs, axis=0) - np.nanmin(designs, axis=0)
    spans = np.where(spans, spans, 1)
    finite_indices = np.flatnonzero(np.isfinite(designs).all(axis=1))
    tree, design_rounds = KDTree(designs[finite_indices] / spans), np.zeros(len(designs))
    tolerance = MATCH_TOLERANCE if config.data else 0
    for round_number, batch in enumerate(batches, 1):
        points = batch.to_matrix({name: table.options.get(name, ()) for name in names}) / spans
        distances, nearest = tree.query(points[np.isfinite(points).all(axis=1)], p=np.inf)
        design_rounds[finite_indices[nearest[distances <= tolerance]]] = round_number
    row_rounds = np.where(table.get_subsets() == Subset.TEST, 0, design_rounds[labels])
    return table.assign({ROUND_COLUMN: row_rounds}) if row_rounds.any() else table


def is_added(table: Table) -> Array:
    """Return the mask of the rows of added designs."""
    return table[ROUND_COLUMN] > 0 if ROUND_COLUMN in table else np.zeros(len(table), bool)


def assign_subsets(
    table: Table, config: Config, inputs: Sequence[str], group_columns: Sequence[str]
) -> Array:
    """Return each row's `Subset`, by splitting the initial designs alone.

    Their validation fraction grows as designs are added, to keep its size relative to all rows.
    """
    subsets, is_initial, split = table.get_subsets().copy(), ~is_added(table), config.split
    if not (is_initial & (subsets != Subset.TEST)).any():  # the initial files have been removed
        is_initial[:] = True
    if not is_initial.all():
        fraction = min(
            split.validation * len(table) / is_initial.sum(),
            max(split.validation, _MAX_VALIDATION_FRACTION),
        )
        split = split.model_copy(update={"validation": fraction})
    initial_rows = table.select([*inputs, *group_columns]).take(is_initial)
    subsets[is_initial] = split.assign_subsets(initial_rows, inputs, group_columns, config.seed)
    return subsets
