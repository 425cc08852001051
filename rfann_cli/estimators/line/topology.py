"""The layouts of a line network, and the steps by which one grows.

A *chain* is one multiconductor line, or several in cascade, between two sets of ports. A *star*
has a feed line from each port to a lumped core. Every step keeps the response almost unchanged.
"""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.models.line_modes import Modes
from rfann_cli.models.line_network import FIXED, LineNetwork, Stamp

INITIAL_STORAGE, INITIAL_DISSIPATION, INITIAL_LINE_LOSS = 0.15, 0.02, 0.15  # roots of the values
RESONATOR_COUPLING = 0.3
MAX_FULLY_COUPLED = 4  # beyond this many conductors, only neighbors have mutual elements


class Junction(NamedTuple):
    """The unknowns at one point, to which a resonator may couple."""

    nodes: list[int]
    branches: list[int]


@dataclass
class Topology:
    """A network under construction, with the coefficients of one design."""

    port_count: int
    modes: Modes
    is_branch: list[bool]
    lines: list[Array] = field(default_factory=list)
    line_ends: list[tuple[int, int]] = field(default_factory=list)
    elements: list[float] = field(default_factory=list)
    is_squared: list[bool] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)
    junctions: list[Junction] = field(default_factory=list)
    sections: list[list[int]] = field(default_factory=list)
    """The lines of each section of a chain, from the near end; empty for a star."""
    first_core_element: int | None = None
    """The elements of a star's core are this one and all later ones."""

    @classmethod
    def create_chain(cls, modes: Modes, near: Array, far: Array, patterns: Array) -> Self:
        """Return lines of the reference impedance, with the mode `patterns` on the conductors."""
        chain = cls(2 * len(near), modes, [False] * (2 * len(near)))
        ends = [chain._add_line() for _ in near]
        for (mode, conductor), pattern in np.ndenumerate(patterns):
            pairs = [(ends[mode][0], int(near[conductor])), (ends[mode][1], int(far[conductor]))]
            chain._add_transformer(pattern, pairs, [1, 1])
            chain._add_transformer(0.0, pairs, [1, -1])  # zero if the line is uniform
        for nodes, branches in zip((near, far), zip(*ends, strict=True), strict=True):
            chain._add_junction(nodes.tolist(), list(branches))
        chain.sections.append(list(range(len(near))))
        return chain

    @classmethod
    def create_star(cls, modes: Modes, port_count: int) -> Self:
        """Return feed lines of the reference impedance, which end at matched loads."""
        star = cls(port_count, modes, [False] * port_count)
        nodes, inner_ends = star._add_unknowns(port_count, is_branch=False), []
        for port, node in enumerate(nodes):
            outer, inner = star._add_line()
            star._add_transformer(1.0, [(outer, port), (inner, node)], [1, 1])
            star._add_junction([port], [outer])
            inner_ends.append(inner)
        star.first_core_element = len(star.elements)
        star._add_junction(nodes, inner_ends, dissipation=1.0)
        return star

    @property
    def coefficients(self) -> Array:
        return np.concatenate([*self.lines, self.elements])

    @property
    def pattern_indices(self) -> tuple[tuple[int, ...], ...]:
        """The elements that hold a chain's mode patterns, which `create_chain` adds first."""
        count = len(self.sections[0]) if self.sections else 0
        return tuple(map(tuple, (2 * np.arange(count**2)).reshape(count, count).tolist()))

    @property
    def core_indices(self) -> Array | None:
        """The indices of the coefficients of a star's core, and of its feeds' phases."""
        if self.first_core_element is None:
            return None
        lines = np.arange(np.size(self.lines)).reshape(len(self.lines), -1)
        elements = lines.size + np.arange(self.first_core_element, len(self.elements))
        return np.append(lines[:, self.modes.slices.phase], elements)

    @property
    def delays(self) -> Array:
        """Each line's delay and, with a phase shifter, its phase: (lines, 1 or 2)."""
        return np.array(self.lines)[:, : self.modes.slices.phase.stop]

    def build_network(self) -> LineNetwork:
        return LineNetwork(
            port_count=self.port_count,
            modes=self.modes,
            is_branch=tuple(self.is_branch),
            line_ends=tuple(self.line_ends),
            is_squared=tuple(self.is_squared),
            stamps=tuple(self.stamps),
        )

    def with_coefficients(self, coefficients: Array) -> Self:
        result, count = copy.deepcopy(self), len(self.lines) * self.modes.coefficient_count
        result.lines = np.split(coefficients[:count].copy(), len(self.lines))
        result.elements = coefficients[count:].tolist()
        return result

    def add_ladder(self) -> Self:
        """Return a copy with a small series inductor and shunt capacitor before each port."""
        result = copy.deepcopy(self)
        moved = dict(enumerate(result._add_unknowns(self.port_count, is_branch=False)))
        result.stamps = [
            stamp._replace(
                row=moved.get(stamp.row, stamp.row), column=moved.get(stamp.column, stamp.column)
            )
            for stamp in self.stamps
        ]
        for junction in result.junctions:
            junction.nodes[:] = [moved.get(node, node) for node in junction.nodes]
        for port, node in moved.items():
            (branch,) = result._add_unknowns(1, is_branch=True)
            result.stamps += [
                Stamp(FIXED, 0, branch, port, 1.0),
                Stamp(FIXED, 0, branch, node, -1.0),
            ]
            result._add_parasitics([port])
            result._add_parasitics([branch])
        return result

    def add_resonator(
        self, junction_index: int, frequency: float, damping: float, rng: np.random.Generator
    ) -> Self:
        """Return a copy with a resonator near s = -`damping` + j `frequency`, weakly coupled."""
        result = copy.deepcopy(self)
        junction = result.junctions[junction_index]
        (node,), (branch,) = (result._add_unknowns(1, is_branch) for is_branch in (False, True))
        result.stamps += [Stamp(FIXED, 1, node, node, 0.5), Stamp(FIXED, 1, branch, branch, -0.5)]
        result._add_transformer(frequency, [(branch, node)], [1])
        for other in junction.nodes:
            result._add_transformer(
                RESONATOR_COUPLING * np.sqrt(damping) * rng.normal(), [(branch, other)], [1]
            )
        for other in junction.branches:
            result._add_transformer(0.0, [(other, node)], [1])
        for unknown in (node, branch):
            result._add_element(np.sqrt(damping), 0, [unknown], [1])
        junction.nodes.append(node)
        return result

    def add_series_capacitors(self, junction_index: int, corner: float) -> Self:
        """Return a copy in which a junction's lines are blocked below the frequency `corner`."""
        result = copy.deepcopy(self)
        for branch in self.junctions[junction_index].branches:
            (node,) = result._add_unknowns(1, is_branch=False)
            result.stamps.append(Stamp(FIXED, 1, node, node, 0.5))
            result._add_transformer(np.sqrt(2 * corner), [(branch, node)], [1])
        return result

    def add_all_pass(self, width: float, detuning: float) -> Self:
        """Return a copy with one more all-pass section in each line, and that much less delay."""
        result, old = copy.deepcopy(self), self.modes
        result.modes = Modes(**old.model_dump() | {"all_pass_count": old.all_pass_count + 1})
        pole = 1j * old.center + old.half_bandwidth * (1j * detuning - width)
        omega = np.linspace(old.lowest, 1, 21)
        lag = 2 * np.unwrap(np.angle((1j * omega - pole) * (1j * omega - pole.conjugate())))
        slope, center_lag = np.polyfit(omega - old.center, lag, 1)
        if not old.has_shifter:
            slope = omega @ lag / (omega @ omega)
        for index, line in enumerate(self.lines):
            parts = old.split_coefficients(line)
            result.lines[index] = np.hstack(
                parts._replace(
                    delay=parts.delay - slope,
                    phase=parts.phase - center_lag,
                    widths=np.append(parts.widths, np.log(width)),
                    detunings=np.append(parts.detunings, detuning),
                )
            )
        return result

    def split_section(self, section_index: int, fraction: float) -> Self:
        """Return a copy in which a section is cut by a junction, at a `fraction` of its delay."""
        result, old_lines = copy.deepcopy(self), self.sections[section_index]
        nodes, new_lines = result._add_unknowns(len(old_lines), is_branch=False), []
        inner_ends = []
        for line, node in zip(old_lines, nodes, strict=True):
            (near, far), (left, right) = self.line_ends[line], result._add_line()
            result.line_ends[line], result.line_ends[-1] = (near, left), (right, far)
            result.lines[-1] = self.lines[line].copy()
            result.lines[line][0] *= fraction
            result.lines[-1][0] *= 1 - fraction
            result.stamps.append(Stamp(FIXED, 0, left, node, 1.0))
            for other in nodes:
                result._add_transformer(float(other == node), [(right, other)], [1])
            new_lines.append(len(result.lines) - 1)
            inner_ends.append(right)
        result._add_junction(nodes, inner_ends)
        result.sections.insert(section_index + 1, new_lines)
        return result

    def _add_unknowns(self, count: int, is_branch: bool) -> list[int]:
        self.is_branch += [is_branch] * count
        return list(range(len(self.is_branch) - count, len(self.is_branch)))

    def _add_line(self) -> tuple[int, int]:
        """Add a line without delay, and return its ends."""
        first, second = self._add_unknowns(2, is_branch=True)
        line = np.zeros(self.modes.coefficient_count)
        line[self.modes.slices.series] = line[self.modes.slices.shunt] = INITIAL_LINE_LOSS
        self.lines.append(line)
        self.line_ends.append((first, second))
        return first, second

    def _add_junction(
        self, nodes: list[int], branches: list[int], dissipation: float = INITIAL_DISSIPATION
    ) -> None:
        self._add_parasitics(nodes, dissipation)
        self._add_parasitics(branches)
        self.junctions.append(Junction(nodes, branches))

    def _add_parasitics(
        self, unknowns: list[int], dissipation: float = INITIAL_DISSIPATION
    ) -> None:
        """Add C and G at nodes, or L and R in branches, and mutual terms between them."""
        for unknown in unknowns:
            self._add_element(INITIAL_STORAGE, 1, [unknown], [1])
            self._add_element(dissipation, 0, [unknown], [1])
        is_small = len(unknowns) <= MAX_FULLY_COUPLED
        pairs = itertools.combinations(unknowns, 2) if is_small else itertools.pairwise(unknowns)
        for pair in pairs:
            for sign in (-1, 1) if self.is_branch[pair[0]] else (-1,):
                self._add_element(INITIAL_STORAGE / 3, 1, pair, [1, sign])

    def _add_element(
        self, root: float, order: int, unknowns: Sequence[int], signs: Sequence[int]
    ) -> None:
        """Add root^2 s^order u u' to G + s C or to R + s L, where u has `signs` at `unknowns`."""
        element, factor = len(self.elements), -1.0 if self.is_branch[unknowns[0]] else 1.0
        terms = list(zip(unknowns, signs, strict=True))
        for (row, first), (column, second) in itertools.combinations_with_replacement(terms, 2):
            weight = 0.5 if row == column else first * second
            self.stamps.append(Stamp(element, order, row, column, factor * weight))
        self.elements.append(root)
        self.is_squared.append(True)

    def _add_transformer(
        self, ratio: float, pairs: Sequence[tuple[int, int]], signs: Sequence[int]
    ) -> None:
        """Add `ratio` times `signs` to T, at each of the `pairs` of a branch and a node."""
        for (branch, node), sign in zip(pairs, signs, strict=True):
            self.stamps.append(Stamp(len(self.elements), 0, branch, node, float(sign)))
        self.elements.append(float(ratio))
        self.is_squared.append(False)
