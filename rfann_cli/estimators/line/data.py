"""A problem's rows as one sweep for each design, and the samples of them that are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.estimators.state_space.data import StateSpaceData
from rfann_cli.estimators.state_space.dc import Resistors
from rfann_cli.estimators.sweep_columns import get_column_mismatch
from rfann_cli.models.scaling import Column
from rfann_cli.rf import ports
from rfann_cli.rf.passivity import MAX_PASSIVITY_VIOLATION, compute_passivity_violation
from rfann_cli.training.problem import Problem

MAX_PORTS = 32
# Memory grows with designs times ports^4. A network with few ports is limited by time instead.
MAX_DESIGNS, MAX_DESIGN_PORTS, MIN_DESIGN_LIMIT = 150, 25_000, 40
MIN_FREQUENCIES = 12  # per design
MIN_BAND_PASS_RATIO = 0.4  # lowest over highest frequency, from which phase and delay are separate
MAX_EXCITATIONS = 4  # with more ports, S is fitted through this many random combinations of them


class Samples(NamedTuple):
    """The measurements E' S E of one design, for real excitations E at each frequency."""

    s: Array
    """(frequencies,)"""
    excitations: Array
    """(frequencies, ports, k), or (ports, k) if they are the same at every frequency."""
    entries: tuple[Array, Array]
    """The known entries on and below the diagonal of E' S E."""
    values: Array
    """(entries, frequencies)"""

    def truncate(self, count: int) -> Samples:
        """Return the `count` lowest frequencies."""
        excitations = self.excitations[:count] if self.excitations.ndim == 3 else self.excitations
        return Samples(self.s[:count], excitations, self.entries, self.values[:, :count])


def get_unsupported_reason(problem: Problem) -> str | None:
    """Return why a line model cannot fit `problem`, or None if it can."""
    if reason := get_column_mismatch(problem, "a line model", MAX_PORTS):
        return reason
    data = LineData(problem)
    if (data.table[FREQUENCY] < 0).any():
        return f"a line model needs `{FREQUENCY}` >= 0, not {data.table[FREQUENCY].min():g}"
    if 2 * sum(map(len, data.sweeps)) <= len(data.table):
        return (
            f"a line model needs at least {MIN_FREQUENCIES} frequencies per design; "
            f"give `{FREQUENCY}` a `sweep`"
        )
    return None


@dataclass(frozen=True, eq=False)
class LineData:
    problem: Problem
    dc_resistors: Resistors | None = None
    """The DC equivalent, for the designs that have no row at 0 Hz."""

    @cached_property
    def design_columns(self) -> tuple[Column, ...]:
        """The inputs other than frequency."""
        return tuple(column for column in self.problem.inputs if column.name != FREQUENCY)

    @cached_property
    def table(self) -> Table:
        """The rows that have every output. DC counts only if the band starts near it."""
        names = [column.name for column in self.problem.inputs + self.problem.outputs]
        table = self.problem.table.select(names)
        if self.dc_resistors is not None:
            table = StateSpaceData(self.problem, self.dc_resistors).table
        frequencies = table[FREQUENCY]
        is_used = ~np.any([np.isnan(table[name]) for name in names], axis=0)
        if np.all((frequencies == 0) | (frequencies > MIN_BAND_PASS_RATIO * frequencies.max())):
            is_used &= frequencies > 0
        return table if is_used.all() else table.take(is_used)

    @cached_property
    def passivity_violation(self) -> float:
        """The RMS change in S that would make the outputs passive and reciprocal."""
        return compute_passivity_violation(self.table, [c.name for c in self.problem.outputs])

    @property
    def is_passive(self) -> bool:
        return self.passivity_violation <= MAX_PASSIVITY_VIOLATION

    @cached_property
    def sweeps(self) -> list[Array]:
        """The rows of each design that has enough distinct frequencies, in ascending order."""
        frequencies = self.table[FREQUENCY]
        if not len(frequencies):
            return []
        labels = self.table.label_groups(column.name for column in self.design_columns)
        groups = [rows for rows in split_rows_by_group(labels) if len(rows) >= MIN_FREQUENCIES]
        sweeps = [rows[np.unique(frequencies[rows], return_index=True)[1]] for rows in groups]
        return [rows for rows in sweeps if len(rows) >= MIN_FREQUENCIES]

    @cached_property
    def design_rows(self) -> list[Array]:
        """The sweeps that are fitted. Of very many, those that are farthest from each other."""
        count = min(MAX_DESIGNS, max(MAX_DESIGN_PORTS // self.port_count**2, MIN_DESIGN_LIMIT))
        if len(self.sweeps) <= count:
            return self.sweeps
        designs = self.table.take(np.array([rows[0] for rows in self.sweeps]))
        points, selected = self.problem.scale_columns(self.design_columns, designs).T, [0]
        distances = np.full(len(points), np.inf)
        while len(selected) < count:
            distances = np.minimum(distances, np.linalg.norm(points - points[selected[-1]], axis=1))
            selected.append(int(np.argmax(distances)))
        return [self.sweeps[index] for index in sorted(selected)]

    @property
    def design_count(self) -> int:
        return len(self.design_rows)

    @cached_property
    def designs(self) -> Table:
        """One row for each design."""
        return self.table.take(np.array([rows[0] for rows in self.design_rows]))

    @cached_property
    def scaled_designs(self) -> Array:
        return self.scale_designs(self.design_columns)

    def scale_designs(self, columns: Sequence[Column]) -> Array:
        """Return the designs in the scaling of `columns`, as (designs, inputs)."""
        scaled = self.problem.scale_columns(tuple(columns), self.designs)
        return scaled.reshape(len(columns), self.design_count).T

    @cached_property
    def frequency_unit(self) -> float:
        return float(self.table[FREQUENCY].max())

    @cached_property
    def lowest(self) -> float:
        """The lowest frequency, relative to the highest."""
        return float(self.table[FREQUENCY].min()) / self.frequency_unit

    @property
    def center(self) -> float:
        return (1 + self.lowest) / 2

    @property
    def is_band_pass(self) -> bool:
        return self.lowest > MIN_BAND_PASS_RATIO

    @cached_property
    def is_known(self) -> Array:
        """(ports, ports): whether the data has that entry of S or its transpose."""
        return np.asarray(~np.isnan(self._get_matrices(np.arange(1))[0]))

    @property
    def port_count(self) -> int:
        return len(self.is_known)

    def get_frequencies(self, design_index: int) -> Array:
        """Return a design's frequencies, relative to `frequency_unit`."""
        return self.table[FREQUENCY][self.design_rows[design_index]] / self.frequency_unit

    def get_sweep(self, design_index: int) -> tuple[Array, Array]:
        """Return a design's normalized frequencies, and its S with zeros for unknown entries."""
        matrices = self._get_matrices(self.design_rows[design_index])
        return self.get_frequencies(design_index), np.nan_to_num(matrices)

    def draw_samples(self, design_index: int, point_count: int) -> Samples:
        """Return a design's lowest frequency, and a random one from each of equal bins of the rest.

        Regular steps would alias a delay.
        """
        rng, rows = np.random.default_rng(design_index), self.design_rows[design_index]
        if len(rows) > point_count:
            edges = np.r_[0, np.linspace(1, len(rows), point_count).astype(int)]
            indices: Array = rng.integers(edges[:-1], edges[1:])
            rows = rows[indices]
        matrices, is_known = self._get_matrices(rows), self.is_known
        excitations: Array = np.eye(self.port_count)
        if self.port_count > MAX_EXCITATIONS and is_known.all():
            directions = rng.normal(size=(len(rows), self.port_count, MAX_EXCITATIONS))
            excitations = np.linalg.qr(directions).Q
            matrices = excitations.mT @ matrices @ excitations
            is_known = is_known[:MAX_EXCITATIONS, :MAX_EXCITATIONS]
        entry_rows, entry_columns = np.nonzero(np.tril(is_known))
        s = 1j * self.table[FREQUENCY][rows] / self.frequency_unit
        values = np.ascontiguousarray(matrices[:, entry_rows, entry_columns].T)
        return Samples(s, excitations, (entry_rows, entry_columns), values)

    def _get_matrices(self, rows: Array) -> Array:
        matrices = ports.to_matrices(self.table.take(rows), reciprocal=True)
        return np.asarray(matrices + matrices.mT) / 2
