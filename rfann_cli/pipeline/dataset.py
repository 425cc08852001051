"""The content of a split or scaled artifact: a table with its subsets, columns and scaling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import ValidationError

from rfann_cli.data.table import Subset, Table
from rfann_cli.io import artifacts
from rfann_cli.io.derived_outputs import derive_outputs
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import Column, Scale, check_positive, fit_columns
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.preprocessing.input_types import (
    build_constraints,
    check_declared_inputs,
    set_input_types,
)
from rfann_cli.pipeline.tasks import create_task
from rfann_cli.sampling import select_design_inputs
from rfann_cli.training.problem import Problem
from rfann_cli.utils.errors import SettingError, format_suggestion
from rfann_cli.utils.progress import log


@dataclass(frozen=True)
class Dataset:
    table: Table
    inputs: Sequence[str]
    outputs: Sequence[str]
    group_columns: Sequence[str]
    """The columns whose values identify a design."""
    device: Device | None = None
    """For a device task, the device with its extracted parasitics."""
    scaling: Sequence[Column] = ()
    """The scaling of each input and then of each output; empty until it is fitted."""
    fixed_scales: Sequence[str] = ()
    """The columns whose transform the config sets."""

    @classmethod
    def read(cls, path: Path, config: Config) -> Self:
        """Read a split or scaled artifact, or read a data artifact and split it."""
        table = artifacts.read_table(path, "scaled", "split", "data")
        tree = artifacts.read_metadata(path)
        if tree["kind"] == "data":
            return cls(*create_task(config).split_data(check_declared_inputs(table, config)))
        try:
            device = Device.model_validate_json(tree["device"]) if "device" in tree else None
            scaling = [Column.model_validate(column) for column in tree["scaling"]]
        except ValidationError as error:
            raise artifacts.DamagedArtifactError(
                f"{path} is damaged: its `device` or `scaling` is invalid; "
                "rerun the stage that wrote it with --force"
            ) from error
        names = tree["inputs"], tree["outputs"], tree["design_by"]
        return cls(table, *names, device, scaling, tree["fixed_scales"])

    def to_tree(self) -> artifacts.Tree:
        """Return the members of the artifact."""
        with np.errstate(invalid="ignore", divide="ignore"):
            scaled_columns = {
                column.name: column.scale(self.table[column.name]) for column in self.scaling
            }
        return {
            **artifacts.table_to_tree(self.table),
            "inputs": self.inputs,
            "outputs": self.outputs,
            "design_by": self.group_columns,
            "device": self.device and self.device.model_dump_json(),
            "scaling": [column.model_dump() for column in self.scaling],
            "fixed_scales": self.fixed_scales,
            "scaled": scaled_columns or None,
        }

    def fit_scaling(self, config: Config) -> Self:
        """Return the dataset with each column's scaling fitted to the training rows."""
        scales = self._resolve_scales(config)
        for name, scale in scales.items():
            if scale.kind == "log":
                check_positive(name, self.table[name])
        training_rows = self.table.select_subsets(Subset.TRAINING)
        columns = fit_columns(training_rows, self.inputs, self.outputs, scales)
        sampled_inputs = select_design_inputs(config.ranges) if config.generate else {}
        for index, column in enumerate(columns):
            if column.low == column.high:
                value = column.format_value(column.low)
                log.warning("%s is constant (%s) in the training rows", column.name, value)
            elif column.name in sampled_inputs:
                # Scattered designs stop just short of the ends of the range that they cover.
                low, high = sampled_inputs[column.name].training_range
                columns[index] = column.model_copy(update={"low": low, "high": high})
        input_count = len(self.inputs)
        columns[:input_count] = set_input_types(columns[:input_count], self.table, config)
        return replace(self, scaling=columns, fixed_scales=list(scales))

    def build_problem(self, config: Config) -> Problem:
        """Return the problem of fitting the training and validation rows of a scaled dataset."""
        task, input_count = create_task(config), len(self.inputs)
        problem = Problem(
            self.table.select_subsets(Subset.TRAINING, Subset.VALIDATION),
            tuple(self.scaling[:input_count]),
            tuple(self.scaling[input_count:]),
            tuple(self.group_columns),
            frozenset(self.fixed_scales),
            sweep_inputs=task.select_sweep_inputs(self.table, self.inputs),
            constraints=build_constraints(self.scaling[:input_count], self.table, config),
            definitions=config.definitions,
        )
        return task.prepare_problem(problem, self.device)

    def _resolve_scales(self, config: Config) -> dict[str, Scale]:
        """Return `config.scale` by column. `S21` names several, and overrides the shorter `S`."""
        model_columns = [*self.inputs, *self.outputs]
        scales: dict[str, Scale] = {}
        for key in sorted(config.scale, key=len):
            try:
                names = [key] if key in model_columns else derive_outputs(self.table, [key])[1]
            except SettingError:
                names = []
            if not (names := [name for name in names if name in model_columns]):
                raise SettingError(
                    f"scale.{key}", f"no such column; {format_suggestion(key, model_columns)}"
                )
            scales |= dict.fromkeys(names, config.scale[key])
        return scales
