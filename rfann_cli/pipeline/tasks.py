"""The three types of modelling task, and every way in which the pipeline treats them differently.

A static task maps each row's inputs to its outputs. A device task fits the currents and charges
of a transistor or diode. A waveform task fits rows that are consecutive samples in time.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from rfann_cli.data import waveforms
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.quantities import find_sweep_inputs
from rfann_cli.data.table import Table
from rfann_cli.estimators.device import DeviceProblem, deembed_device, prepare_device_data
from rfann_cli.estimators.device.bias_lines import hold_out_bias_lines
from rfann_cli.estimators.device.data import find_zero_voltage_readings
from rfann_cli.estimators.device.terminals import complete_device
from rfann_cli.io.derived_outputs import check_definitions, derive_outputs
from rfann_cli.models.base import Model
from rfann_cli.models.device_settings import Device
from rfann_cli.pipeline import added_designs
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.preprocessing import grouping, selection
from rfann_cli.pipeline.preprocessing.duplicates import warn_of_duplicates
from rfann_cli.pipeline.preprocessing.gross_errors import exclude_gross_errors
from rfann_cli.pipeline.preprocessing.waveforms import split_waveforms
from rfann_cli.rf.phase import unwrap_phases
from rfann_cli.training import warm_start
from rfann_cli.training.problem import Problem
from rfann_cli.utils.errors import SettingError, format_suggestion


class SplitData(NamedTuple):
    """A table whose rows are assigned to subsets, with the names of the model's columns."""

    table: Table
    inputs: Sequence[str]
    outputs: Sequence[str]
    group_columns: Sequence[str]
    device: Device | None = None
    """For a device task, the device with its extracted parasitics."""


def create_task(config: Config) -> Task:
    """Return the task that `config` describes."""
    if config.model.is_waveform_estimator:
        return WaveformTask(config)
    if config.device:
        return DeviceTask(config, config.device)
    return StaticTask(config)


@dataclass(frozen=True)
class Task(ABC):
    config: Config
    has_independent_rows: ClassVar[bool]
    """Whether a row's outputs depend on its own inputs alone."""

    @abstractmethod
    def split_data(self, table: Table) -> SplitData:
        """Select the model's columns and usable rows, and assign each row to a subset."""

    @abstractmethod
    def prepare_problem(self, problem: Problem, device: Device | None) -> Problem:
        """Return `problem` as the estimator needs it; `device` is that of the split data."""

    @abstractmethod
    def exclude_seen_test_rows(self, table: Table, model: Model) -> Table:
        """Return `table` without the test rows of designs that `model` was trained on."""

    @abstractmethod
    def _infer_sweep_inputs(self, table: Table, inputs: Sequence[str]) -> Sequence[str]:
        """Return the operating conditions, for a config without `split.sweep_inputs`."""

    def select_data(self, table: Table) -> tuple[Table, list[str], list[str]]:
        """Return the usable rows with any derived columns, the input names and the output names."""
        inputs = self._list_inputs(table)
        table = selection.require_columns(table, inputs, "inputs")
        table = selection.require_columns(table, self.config.split.by or (), "split.by")
        table = selection.require_columns(table, self.config.model.get_extra_inputs(), "model")
        check_definitions(table, self.config.definitions)
        table, outputs = self._select_outputs(selection.add_row_numbers(table), inputs)
        if common_names := set(inputs) & set(outputs):
            raise SettingError(
                "outputs", f"'{min(common_names)}' is an input too; keep it in one list"
            )
        return table, inputs, outputs

    def select_sweep_inputs(self, table: Table, inputs: Sequence[str]) -> tuple[str, ...]:
        """Return the `inputs` that are operating conditions."""
        declared_names = self.config.split.sweep_inputs
        for name in declared_names or ():
            if name not in inputs:
                raise SettingError(
                    "split.sweep_inputs", f"no input '{name}'; {format_suggestion(name, inputs)}"
                )
        names = (
            self._infer_sweep_inputs(table, inputs) if declared_names is None else declared_names
        )
        return tuple(name for name in inputs if name in names)

    def _list_inputs(self, table: Table) -> list[str]:
        inputs = selection.resolve_input_names(self.config.input_names, table.columns)
        if self.config.generate:  # a simulator's deck may sweep frequency by itself
            inputs += [name for name in table.swept if name not in self.config.inputs]
        return inputs

    def _select_outputs(self, table: Table, inputs: list[str]) -> tuple[Table, list[str]]:
        """Return the rows that have outputs, with derived columns, and the output names."""
        table, outputs = derive_outputs(table, self.config.outputs, self.config.definitions, inputs)
        if self.config.generate:
            table = selection.exclude_unconverged_rows(table, inputs, outputs)
        all_inputs = inputs + self.config.model.get_extra_inputs()
        return selection.select_complete_rows(table, all_inputs, outputs), outputs


@dataclass(frozen=True)
class StaticTask(Task):
    has_independent_rows = True

    def split_data(self, table: Table) -> SplitData:
        config = self.config
        table, inputs, outputs = self.select_data(table)
        table, group_columns = grouping.group_designs(table, inputs, outputs, config)
        subsets = added_designs.assign_subsets(table, config, inputs, group_columns)
        table = replace(table, subsets=subsets)
        if config.split.gross_errors == "exclude":
            declared = config.ranges if config.data is None else ()
            table = exclude_gross_errors(table, inputs, outputs, declared)
        warn_of_duplicates(table, inputs, outputs)
        table = selection.drop_row_numbers(table)
        device, table = self._deembed_data(table, inputs, group_columns)
        table = unwrap_phases(table, inputs, outputs, group_columns)
        sweep_inputs = self.select_sweep_inputs(table, inputs)
        grouping.log_split_summary(table, inputs, group_columns, sweep_inputs)
        inputs = list(dict.fromkeys(inputs + config.model.get_extra_inputs()))
        return SplitData(table, inputs, outputs, group_columns, device)

    def prepare_problem(self, problem: Problem, device: Device | None) -> Problem:
        # The model's kind decides whether rows form waveforms, and may add inputs.
        inputs = [column.name for column in problem.inputs]
        expected_inputs = set(selection.resolve_input_names(self.config.input_names, inputs))
        expected_inputs.update(self.config.model.get_extra_inputs())
        mismatches = (expected_inputs ^ set(inputs)) - {*problem.table.swept, FREQUENCY}
        declared_columns = {*expected_inputs, *(self.config.split.by or ())}
        has_waveforms = waveforms.INDEX_COLUMN in set(problem.group_columns) - declared_columns
        if mismatches or has_waveforms:
            raise SettingError("model", "the data was split for another model; run `split` again")
        return problem

    def exclude_seen_test_rows(self, table: Table, model: Model) -> Table:
        return warm_start.exclude_seen_test_rows(table, model)

    def _infer_sweep_inputs(self, table: Table, inputs: Sequence[str]) -> Sequence[str]:
        if self.config.data is None:
            return table.swept
        voltages = self._list_terminal_voltages(table, inputs)
        return [*find_sweep_inputs(table, inputs, voltages), *self.config.declared_sweep_inputs]

    def _list_terminal_voltages(self, table: Table, inputs: Sequence[str]) -> Sequence[str]:
        return ()

    def _deembed_data(
        self, table: Table, inputs: Sequence[str], group_columns: Sequence[str]
    ) -> tuple[Device | None, Table]:
        """Extract any parasitics. This follows the split, so that no test row influences them."""
        return None, table


@dataclass(frozen=True)
class DeviceTask(StaticTask):
    device: Device
    """The `device:` section as the config gives it."""

    def split_data(self, table: Table) -> SplitData:
        config = self.config
        if config.data and config.split.by is None and config.split.test is None:
            inputs = self._list_inputs(table)
            table = selection.require_columns(table, inputs, "inputs")
            device = complete_device(self.device, table, inputs, config.outputs)
            table = hold_out_bias_lines(device, table, inputs, config.seed)
        return super().split_data(table)

    def prepare_problem(self, problem: Problem, device: Device | None) -> Problem:
        problem = super().prepare_problem(problem, device)
        if device is None:  # the split artifacts of release 0.3.0 do not store it
            inputs = [column.name for column in problem.inputs]
            device, table = self._deembed_data(problem.table, inputs, problem.group_columns)
            problem = replace(problem, table=table)
        return DeviceProblem.from_device(problem, device)

    def _list_inputs(self, table: Table) -> list[str]:
        # A device's charges determine its response at every frequency.
        return [name for name in super()._list_inputs(table) if name != FREQUENCY]

    def _select_outputs(self, table: Table, inputs: list[str]) -> tuple[Table, list[str]]:
        rows, outputs = prepare_device_data(self.device, table, inputs, self.config.outputs)
        is_selected = np.isin(table[selection.ROW_NUMBER], rows[selection.ROW_NUMBER])
        device = complete_device(self.device, table, inputs, self.config.outputs)
        is_selected |= find_zero_voltage_readings(device, table)  # which have their own message
        return selection.record_dropped_rows(rows, table, is_selected, inputs, outputs), outputs

    def _list_terminal_voltages(self, table: Table, inputs: Sequence[str]) -> Sequence[str]:
        return list(complete_device(self.device, table, inputs, self.config.outputs).voltages)

    def _deembed_data(
        self, table: Table, inputs: Sequence[str], group_columns: Sequence[str]
    ) -> tuple[Device, Table]:
        return deembed_device(self.device, table, inputs, self.config.outputs, group_columns)


@dataclass(frozen=True)
class WaveformTask(Task):
    has_independent_rows = False

    def split_data(self, table: Table) -> SplitData:
        table, inputs, outputs = self.select_data(table)
        table = selection.drop_row_numbers(table)
        table, inputs = split_waveforms(table, inputs, self.config.split, self.config.seed)
        return SplitData(table, inputs, outputs, [waveforms.INDEX_COLUMN])

    def prepare_problem(self, problem: Problem, device: Device | None) -> Problem:
        return problem  # a waveform estimator checks the layout of its rows itself

    def exclude_seen_test_rows(self, table: Table, model: Model) -> Table:
        return table  # a waveform's index does not identify it in another data set

    def _infer_sweep_inputs(self, table: Table, inputs: Sequence[str]) -> Sequence[str]:
        return inputs
