"""The samples that a run has drawn so far, so that a changed range reuses the simulated designs.

Each new design that lies within an earlier sample's ranges is replaced by the next design of that
sample. The density stays uniform, and drawing the same config again gives the same designs.

The fields of `History`, `Sample` and `Input` are the keys of `designs.json`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from rfann_cli.data.table import Array, Table
from rfann_cli.models.constraints import Constraint, satisfies_constraints
from rfann_cli.sampling.inputs import Input
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.files import write_text


@dataclass(frozen=True)
class Sample:
    sequence: str
    """The subset, method and seed. Reuse requires equality, so no test design is trained on."""
    inputs: dict[str, Input]
    designs: list[list[float]]
    constraints: tuple[Constraint, ...] = ()

    def is_compatible(self, sequence: str, inputs: Mapping[str, Input]) -> bool:
        """Return whether `sequence`, and the names and `log` settings of `inputs`, are the same."""
        return self.sequence == sequence and _get_log_flags(self.inputs) == _get_log_flags(inputs)

    def to_matrix(self, inputs: Mapping[str, Input]) -> Array:
        """Return the designs with shape (designs, inputs), as values of `inputs`."""
        return _convert_designs(np.array(self.designs), self.inputs, inputs)

    def could_contain(self, designs: Array, inputs: Mapping[str, Input]) -> Array:
        """Return whether each of the `designs` of `inputs` is in the space of this sample."""
        designs = _convert_designs(designs, inputs, self.inputs)
        return _is_feasible(self.inputs, self.constraints, designs)


@dataclass
class SampleHistory:
    samples: list[Sample] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Return the history in the file `path`, or an empty one if there is no such file."""
        try:
            return TypeAdapter(cls).validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError as error:
            raise RfannError(f"{path} is damaged; delete it to draw new designs") from error

    def write(self, path: Path) -> None:
        write_text(path, TypeAdapter(SampleHistory).dump_json(self, exclude_defaults=True).decode())

    def reuse_designs(
        self,
        sequence: str,
        inputs: Mapping[str, Input],
        constraints: Sequence[Constraint],
        new_designs: Array,
    ) -> Array:
        """Return `new_designs`, with as many rows as possible replaced by earlier designs."""
        designs, is_replaced = new_designs.copy(), np.zeros(len(new_designs), bool)
        for sample in self.samples:
            if not sample.is_compatible(sequence, inputs):
                continue
            reusable = sample.to_matrix(inputs)
            reusable = reusable[_is_feasible(inputs, constraints, reusable)]
            reusable = drop_duplicates(reusable, excluded=designs[is_replaced])
            is_replaceable = ~is_replaced & sample.could_contain(new_designs, inputs)
            indices = np.flatnonzero(is_replaceable)[: len(reusable)]
            designs[indices] = reusable[: len(indices)]
            is_replaced[indices] = True
        return designs

    def has_sample_of(self, inputs: Mapping[str, Input]) -> bool:
        """Return whether a sample was drawn from exactly these `inputs`."""
        return any(sample.inputs == inputs for sample in self.samples)

    def add_sample(
        self,
        sequence: str,
        inputs: Mapping[str, Input],
        constraints: Sequence[Constraint],
        designs: Array,
    ) -> None:
        sample = Sample(sequence, dict(inputs), designs.tolist(), tuple(constraints))
        if len(designs) and sample not in self.samples:
            self.samples.append(sample)


def drop_duplicates(designs: Array, excluded: Array) -> Array:
    """Return the first occurrence of each row of `designs` that is not in `excluded`, in order."""
    rows = np.vstack([excluded, designs])
    table = Table({str(index): column for index, column in enumerate(rows.T)})
    first_indices = np.sort(np.unique(table.label_groups(table.columns), return_index=True)[1])
    return rows[first_indices[first_indices >= len(excluded)]]


def _get_log_flags(inputs: Mapping[str, Input]) -> dict[str, bool]:
    return {name: input.log for name, input in inputs.items()}


def _convert_designs(
    designs: Array, source: Mapping[str, Input], target: Mapping[str, Input]
) -> Array:
    """Return the `designs` of `source` with the column order and the text codes of `target`."""
    columns = dict(zip(source, designs.T, strict=True))
    return np.column_stack(
        [input.convert_codes(columns[name], source[name].options) for name, input in target.items()]
    )


def _is_feasible(
    inputs: Mapping[str, Input], constraints: Sequence[Constraint], designs: Array
) -> Array:
    """Return, for each row of `designs`, whether all `inputs` and `constraints` allow it."""
    columns = dict(zip(inputs, designs.T, strict=True))
    is_allowed = [input.is_allowed(columns[name]) for name, input in inputs.items()]
    return np.all([*is_allowed, satisfies_constraints(constraints, columns)], axis=0)
