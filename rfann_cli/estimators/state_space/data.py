"""Converting a problem's rows to sweeps, and a trained coefficient map to a model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.column_names import FREQUENCY, ColumnName
from rfann_cli.data.table import Array, Subset, Table, concatenate, split_rows_by_group
from rfann_cli.estimators.intervals import calibrate_leverage_interval
from rfann_cli.estimators.state_space import dc
from rfann_cli.estimators.state_space.sweeps import CircuitMap, Sweeps
from rfann_cli.estimators.sweep_columns import get_column_mismatch
from rfann_cli.graph import Graph, Node
from rfann_cli.models.rlc_network import RlcNetwork
from rfann_cli.models.scaling import Column, scale_node
from rfann_cli.models.state_space import StateSpaceModel
from rfann_cli.models.training_info import TrainingInfo
from rfann_cli.rf import ports
from rfann_cli.rf.passivity import (
    MAX_PASSIVITY_VIOLATION,
    compute_passivity_violation,
    is_reciprocal,
)
from rfann_cli.training.problem import Problem

MAX_PORTS, MAX_RESONATOR_CIRCUIT_PORTS = 40, 8
MIN_FREQUENCIES = 5  # per design
MAX_FREQUENCIES = 400  # per design; a denser sweep adds time and almost no information
MIN_DESIGNS_FOR_VALIDATION = 5
MAX_SEARCH_DESIGNS, MAX_SEARCH_ROWS, MIN_SEARCH_FREQUENCIES = 200, 30_000, 150
DC_WEIGHT = 10.0  # relative to a whole sweep
MIN_RELATIVE_RANGE = 0.01  # an entry is scaled as if its range were at least this, of the largest


def get_unsupported_reason(problem: Problem) -> str | None:
    """Return why a state-space model cannot fit `problem`, or None if it can."""
    if reason := get_column_mismatch(problem, "a state-space model", MAX_PORTS):
        return reason
    inputs = [column.name for column in problem.inputs]
    outputs = [column.name for column in problem.outputs]
    entries = ports.find_entries(outputs)
    port_count = 1 + max(map(max, entries.values()))
    rows = _drop_incomplete_rows(problem.training, outputs)
    if port_count > MAX_RESONATOR_CIRCUIT_PORTS and not (
        len(set(map(frozenset, entries.values()))) == port_count * (port_count + 1) // 2
        and compute_passivity_violation(rows, outputs) <= MAX_PASSIVITY_VIOLATION
    ):
        return (
            f"beyond {MAX_RESONATOR_CIRCUIT_PORTS} ports, a state-space model needs all of S or "
            "its triangle, from a passive and reciprocal part; use `kind: auto`"
        )
    if problem.warm_start and not isinstance(problem.warm_start, StateSpaceModel):
        return "the `train.start_from` model is not a state-space model; use its `model:` section"
    if (rows[FREQUENCY] < 0).any():
        return f"a state-space model needs `{FREQUENCY}` >= 0, not {rows[FREQUENCY].min():g}"
    design_labels = rows.label_groups(name for name in inputs if name != FREQUENCY)
    points = np.column_stack([design_labels, rows[FREQUENCY]])[rows[FREQUENCY] > 0]
    frequency_counts = np.bincount(np.unique(points, axis=0)[:, 0].astype(int))
    if not len(points) or np.median(frequency_counts) < MIN_FREQUENCIES:
        return (
            f"a state-space model needs at least {MIN_FREQUENCIES} frequencies per design; "
            f"give `{FREQUENCY}` a `sweep`, or use `kind: auto`"
        )
    return None


@dataclass(frozen=True, eq=False)
class StateSpaceData:
    problem: Problem
    dc_resistors: dict[str, float] | None
    """The DC equivalent, for the designs that have no row at 0 Hz."""

    @cached_property
    def design_columns(self) -> tuple[Column, ...]:
        """The inputs other than frequency."""
        return tuple(column for column in self.problem.inputs if column.name != FREQUENCY)

    @cached_property
    def table(self) -> Table:
        """The rows that count, and DC rows computed from `dc_resistors`."""
        table, lowest_rows = self._data_rows, self._lowest_rows
        if self._resistors is None:
            return table
        dc_s = dc.compute_s_matrix(self._resistors, self.port_count, table.reference)
        dc_rows = lowest_rows.take(lowest_rows[FREQUENCY] > 0)
        entries = ports.find_entries(table.columns).items()
        values = {name: np.full(len(dc_rows), dc_s[index], complex) for name, index in entries}
        return concatenate([table, dc_rows.assign(values | {FREQUENCY: np.zeros(len(dc_rows))})])

    @cached_property
    def port_count(self) -> int:
        return 1 + max(map(max, ports.find_entries(self._output_names).values()))

    @property
    def warm_start(self) -> StateSpaceModel | None:
        model = self.problem.warm_start
        return model if isinstance(model, StateSpaceModel) else None

    @cached_property
    def dc_branches(self) -> list[tuple[dc.Pair, float]] | None:
        """The branches of `dc_resistors` with their resistances, if it applies to every design."""
        if self._resistors is None or not self._lowest_rows[FREQUENCY].all():
            return None
        return dc.list_branches(self._resistors, self.port_count)

    @cached_property
    def design_rows(self) -> list[Array]:
        """The indices in `table` of each design's rows, by ascending frequency."""
        return self._group_by_design(self.table)

    @cached_property
    def frequency_unit(self) -> float:
        """Half the bandwidth, so that coefficients vary by about 1 in a narrow or a wide band."""
        if self.warm_start:
            return self.warm_start.frequency_unit
        frequencies = self.table[FREQUENCY]
        return float(np.ptp(frequencies[frequencies > 0])) / 2

    @cached_property
    def s_matrices(self) -> Array:
        """(rows, ports, ports), in which a missing Sij is taken from Sji."""
        return ports.to_matrices(self.table, reciprocal=True)

    @cached_property
    def passivity_violation(self) -> float:
        """The RMS change in S that would make the outputs passive and reciprocal."""
        rows = _drop_incomplete_rows(self.problem.table, self._output_names)
        return compute_passivity_violation(rows, self._output_names)

    @cached_property
    def is_reciprocal(self) -> bool:
        """Whether Sij = Sji. A missing entry is assumed equal only if the part is passive."""
        is_active = self.passivity_violation > MAX_PASSIVITY_VIOLATION
        return is_reciprocal(ports.to_matrices(self.table) if is_active else self.s_matrices)

    @property
    def has_validation_designs(self) -> bool:
        return len(self.design_rows) >= MIN_DESIGNS_FOR_VALIDATION

    @cached_property
    def output_weights(self) -> Array | None:
        """The factors of `loss.weights`, as (outputs, rows), with those that figures imply."""
        if not self.problem.loss.weights:
            return None
        weights = self.problem.compute_sample_weight(self.table)
        assert weights is not None
        return np.where(self.table[FREQUENCY] > 0, weights, 1)

    @cached_property
    def band_weights(self) -> Array | None:
        """`output_weights` for an error that is relative already, so a figure weights its band."""
        loss, names = self.problem.loss, self._output_names
        if not loss.weights:
            return None
        weights = loss.compute_sample_weight(names, self.table)
        for rule in loss.weights:
            if rule.resolve_figures(names, self.problem.create_resolver()):
                weights += rule.weight * rule.find_rows_in_band(self.table)
        return np.where(self.table[FREQUENCY] > 0, weights, 1)

    @cached_property
    def unsymmetrized_split(self) -> tuple[Sweeps, Sweeps]:
        """The split on which candidates are scored: Sij is not averaged with Sji."""
        return self.split_sweeps(False, self.output_weights)

    def split_sweeps(self, symmetrize: bool, weights: Array | None) -> tuple[Sweeps, Sweeps]:
        """Return the training and validation sweeps, subsampled to the size that a search needs."""
        training = self.build_sweeps(symmetrize, weights, Subset.TRAINING)
        validation = self.build_sweeps(symmetrize, weights, Subset.VALIDATION)
        # A split by rows has the same designs on both sides, so it cannot validate the map.
        has_overlap = len(training) + len(validation) > len(self.design_rows)
        if has_overlap or not len(validation) or not self.has_validation_designs:
            training = validation = self.build_sweeps(
                symmetrize, weights, Subset.TRAINING, Subset.VALIDATION
            )
            if self.has_validation_designs:
                is_held_out = np.arange(len(training)) % 6 == 2  # a sixth, but not the first design
                training, validation = training[~is_held_out], training[is_held_out]
        training, validation = (
            sweeps[subsample_randomly(len(sweeps), MAX_SEARCH_DESIGNS)]
            for sweeps in (training, validation)
        )
        point_count = max(MIN_SEARCH_FREQUENCIES, MAX_SEARCH_ROWS // len(training))
        return training.decimate(point_count), validation.decimate(point_count)

    def build_sweeps(self, symmetrize: bool, weights: Array | None, *subsets: Subset) -> Sweeps:
        """Return the sweeps in `subsets`; with `symmetrize`, the lower triangle of (S + S') / 2.

        `weights` is (outputs, rows).
        """
        if symmetrize:
            matrices = (self.s_matrices + self.s_matrices.mT) / 2
            entry_rows, entry_columns = np.nonzero(np.tril(~np.isnan(matrices[0])))
        else:
            matrices = ports.to_matrices(self.table)
            entry_rows, entry_columns = np.nonzero(~np.isnan(matrices[0]))
        values, frequencies = matrices[:, entry_rows, entry_columns], self.table[FREQUENCY]
        in_band_values = values[frequencies > 0]
        ranges = (np.ptp(in_band_values.real, axis=0) + np.ptp(in_band_values.imag, axis=0)) / 2
        gains = 2 / np.maximum(ranges, MIN_RELATIVE_RANGE * ranges.max() or 1)

        is_selected = np.isin(self.table.get_subsets(), subsets)
        row_weight, entry_weight = np.ones(len(frequencies)), None
        if weights is not None:
            by_entry = self._average_by_entry(weights, symmetrize)[:, entry_rows, entry_columns]
            row_weight = by_entry.mean(axis=1)
            is_selected &= row_weight > 0
            if np.ptp(by_entry, axis=1).any():
                entry_weight = by_entry / np.where(row_weight > 0, row_weight, 1)[:, None]
        designs = [rows[is_selected[rows]] for rows in self.design_rows]
        designs = [rows for rows in designs if frequencies[rows].any()]
        lengths = np.array([len(rows) for rows in designs], int)
        max_length = lengths.max(initial=1)
        padded = [np.pad(rows, (0, max_length - len(rows)), "edge") for rows in designs]
        indices = np.array(padded, int).reshape(-1, max_length)
        mean_weight = float(np.mean(row_weight, where=frequencies > 0))
        dc_weight: Array = DC_WEIGHT * mean_weight * lengths[:, None]
        is_in_band: Array = frequencies[indices] > 0
        band_weight: Array = row_weight[indices]
        sample_weight = np.where(is_in_band, band_weight, dc_weight)
        scaled = self.problem.scale_columns(self.design_columns, self.table.take(indices[:, 0]))
        return Sweeps(
            designs=scaled.reshape(len(self.design_columns), len(indices)).T,
            s=1j * frequencies[indices] / self.frequency_unit,
            values=values[indices].mT,
            sample_weight=sample_weight * (np.arange(max_length) < lengths[:, None]),
            gains=gains,
            entry_indices=(entry_rows, entry_columns),
            entry_weight=None if entry_weight is None else entry_weight[indices].mT,
        ).decimate(MAX_FREQUENCIES)

    def calibrate_interval(self, coefficient_map: CircuitMap) -> Graph | None:
        """Return the interval half-widths for a map that was trained without validation designs.

        Return None if there are no such designs, or if an output has a nonlinear scale.
        """
        inputs, outputs = self.problem.inputs, self.problem.outputs
        is_linear = all(column.transform in ("linear", "none") for column in outputs)
        if not (self.has_validation_designs and is_linear):
            return None
        training, validation = self.unsymmetrized_split
        coefficients = coefficient_map.compute_coefficients(validation.designs)
        residuals = coefficient_map.circuit.compute_response(coefficients, validation.s)
        residuals[:, *validation.entry_indices] -= validation.values
        entries = ports.find_entries(column.name for column in outputs)
        by_output = [residuals[:, *entries[ColumnName.parse(c.name).quantity]] for c in outputs]

        def build_features(x: Node) -> Node:
            design = x[[inputs.index(column) for column in self.design_columns]]
            return coefficient_map.build_features(scale_node(self.design_columns, design))

        return calibrate_leverage_interval(
            Graph.trace(build_features, len(inputs)),
            training_features=coefficient_map.compute_features(training.designs),
            validation_features=coefficient_map.compute_features(validation.designs),
            residuals=np.array(by_output)[:, validation.is_in_band],
            design_indices=np.nonzero(validation.is_in_band)[0],
            outputs=outputs,
        )

    def build_model(
        self, coefficient_map: CircuitMap, interval: Graph | None, info: TrainingInfo
    ) -> StateSpaceModel:
        columns, problem = self.design_columns, self.problem

        def build_coefficients(x: Node) -> Node:
            return coefficient_map.build_coefficients(scale_node(columns, x) if columns else x)

        lowest_rows, is_rlc = self._lowest_rows, isinstance(coefficient_map.circuit, RlcNetwork)
        # An RLC network keeps its lowest frequency's resistances down to DC.
        reaches_dc = is_rlc and dc.is_static(
            ports.to_matrices(lowest_rows, reciprocal=True),
            lowest_rows[FREQUENCY].max() / self.table[FREQUENCY].max(),
        )
        return StateSpaceModel(
            inputs=tuple(c.extend_range(problem.table[c.name]) for c in problem.inputs),
            outputs=problem.outputs,
            graph=Graph.trace(build_coefficients, len(columns)),
            spread=interval,
            reference=problem.table.reference,
            swept=problem.sweep_inputs,
            training_info=info,
            circuit=coefficient_map.circuit,
            frequency_unit=self.frequency_unit,
            dc_known=reaches_dc or bool((self.table[FREQUENCY] == 0).any()),
        )

    @cached_property
    def _output_names(self) -> list[str]:
        return [column.name for column in self.problem.outputs]

    @cached_property
    def _data_rows(self) -> Table:
        names = [column.name for column in self.problem.inputs] + self._output_names
        return _drop_incomplete_rows(self.problem.table.select(names), names)

    @cached_property
    def _lowest_rows(self) -> Table:
        """Each design's row at its lowest frequency."""
        designs = self._group_by_design(self._data_rows)
        return self._data_rows.take(np.array([rows[0] for rows in designs]))

    @cached_property
    def _resistors(self) -> dict[str, float] | None:
        if self.dc_resistors is None:
            return None
        lowest_s = ports.to_matrices(self._lowest_rows, reciprocal=True)
        return dc.infer_topology(self.dc_resistors, lowest_s)

    def _average_by_entry(self, weights: Array, symmetrize: bool) -> Array:
        """Map (outputs, rows) to (rows, ports, ports): the mean over parts and transposes."""
        table = Table(dict(zip(self._output_names, weights, strict=True)))
        parts = ports.to_matrices(table, reciprocal=True)
        matrices: Array = (parts.real + parts.imag) / 2
        return (matrices + matrices.mT) / 2 if symmetrize else matrices

    def _group_by_design(self, table: Table) -> list[Array]:
        labels = table.label_groups(column.name for column in self.design_columns)
        groups = split_rows_by_group(labels)
        return [rows[np.argsort(table[FREQUENCY][rows], stable=True)] for rows in groups]


def _drop_incomplete_rows(table: Table, names: list[str]) -> Table:
    return table.take(~np.any([np.isnan(table[name]) for name in names], axis=0))
