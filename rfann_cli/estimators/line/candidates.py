"""Initial coefficients: for the first design, for a larger network, and for the next design."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.line.arrivals import (
    Arrival,
    compute_impulse_response,
    find_arrivals,
    find_line_ends,
    find_mode_patterns,
)
from rfann_cli.estimators.line.data import MIN_FREQUENCIES, LineData
from rfann_cli.estimators.line.topology import Topology
from rfann_cli.models.line_modes import Modes

MAX_ALL_PASS_COUNT = 5
ECHO_COUNT, SPLIT_TRIAL_COUNT = 6, 2
MAX_SMALL_PORT_COUNT = 4  # with more ports a trial takes seconds, so there are fewer of them
ALL_PASS_TRIALS = [(1.0, 1.0), (1.0, -0.5), (0.5, 0.3)]  # width and detuning
MAX_STAR_PORT_COUNT = 8
MAX_BLOCK_FREQUENCY = 0.05  # a residual that peaks below it may come from a DC block
SUB_BAND_COUNT = 4
FEED_MARGINS = (0.6, 1.5, 0.0)  # in rad across the band; an echo includes some delay of the core
SCAN_OFFSETS = np.array([0.7, -0.7, 1.4, -1.4, 2.1, -2.1])  # in rad


class Peak(NamedTuple):
    """The largest peak of a residual, as a resonance."""

    frequency: float
    damping: float


@dataclass(frozen=True, eq=False)
class Layout(ABC):
    """A family of topologies, with the delays that the data shows for its lines."""

    data: LineData

    @property
    @abstractmethod
    def pass_count(self) -> int:
        """The number of times that a measured arrival has traveled along its line."""

    @cached_property
    def arrivals(self) -> Arrival:
        """The one-way delays and phases, each as (designs, lines)."""
        designs = [self._measure(index) for index in range(self.data.design_count)]
        delay, phase, coherence = np.array(designs).swapaxes(0, 1)
        return Arrival(delay / self.pass_count, phase / self.pass_count, coherence)

    @abstractmethod
    def _measure(self, design_index: int) -> Arrival: ...

    @abstractmethod
    def generate_initial_topologies(self, design_index: int) -> Iterator[Topology]: ...

    @abstractmethod
    def generate_extensions(
        self, topology: Topology, design_index: int, peak: Peak, rng: np.random.Generator
    ) -> Iterator[Topology]:
        """Yield larger networks to try."""

    @abstractmethod
    def generate_delays(self, topology: Topology, source: int, target: int) -> Iterator[Array]:
        """Yield (lines, 1 or 2) delays and phases for `target`, from the fit to `source`."""

    @abstractmethod
    def generate_delay_changes(self, topology: Topology) -> Iterator[Array]:
        """Yield groups of alternative changes, as (changes, lines, 1 or 2), to scan in turn."""

    def _create_modes(self) -> Modes:
        loss_scale = 2 / max(float(np.median(self.arrivals.delay)), 1.0)
        return Modes(
            lowest=self.data.lowest, loss_scale=loss_scale, has_shifter=self.data.is_band_pass
        )

    def _set_measured_delays(
        self, topology: Topology, design_index: int, margin: float
    ) -> Topology:
        delays, phases, _ = (values[design_index] for values in self.arrivals)
        for line, delay, phase in zip(topology.lines, delays, phases, strict=True):
            line[topology.modes.slices.delay] = delay - margin
            line[topology.modes.slices.phase] = phase
        return topology

    def _list_measured_changes(self, source: int, target: int) -> list[Array]:
        """Return the changes in each arrival from `source` to `target`, as (arrivals, 1 or 2)."""
        delay, phase, _ = (values[target] - values[source] for values in self.arrivals)
        if self.data.is_band_pass:
            return [np.column_stack([delay, phase])]
        # The phase is more precise than the envelope, unless the elements change it too.
        excess = np.angle(np.exp(1j * self.pass_count * (phase - self.data.center * delay)))
        return [np.c_[delay + excess / (self.pass_count * self.data.center)], np.c_[delay]]

    def _generate_resonators(
        self, topology: Topology, junction: int, peak: Peak, rng: np.random.Generator
    ) -> Iterator[Topology]:
        yield topology.add_resonator(junction, *peak, rng)
        half_bandwidth = topology.modes.half_bandwidth
        yield topology.add_resonator(junction, 1 + 0.7 * half_bandwidth, 0.1 * half_bandwidth, rng)


@dataclass(frozen=True, eq=False)
class Chain(Layout):
    near: Array
    far: Array
    max_section_count: int

    @property
    def pass_count(self) -> int:
        return 1

    @cached_property
    def patterns(self) -> Array:
        return find_mode_patterns(self.data, self.near, self.far)

    def generate_initial_topologies(self, design_index: int) -> Iterator[Topology]:
        chain = Topology.create_chain(self._create_modes(), self.near, self.far, self.patterns)
        yield self._set_measured_delays(chain, design_index, 0.0)

    def generate_extensions(
        self, topology: Topology, design_index: int, peak: Peak, rng: np.random.Generator
    ) -> Iterator[Topology]:
        is_small = self.data.port_count <= MAX_SMALL_PORT_COUNT
        yield topology.add_ladder()
        if topology.modes.all_pass_count < MAX_ALL_PASS_COUNT:
            for width, detuning in ALL_PASS_TRIALS[: None if is_small else 1]:
                yield topology.add_all_pass(width, detuning)
        if not self.data.is_band_pass and len(topology.sections) < self.max_section_count:
            splits = self._generate_splits(topology, design_index)
            yield from itertools.islice(splits, SPLIT_TRIAL_COUNT if is_small else 1)
        if peak.frequency < MAX_BLOCK_FREQUENCY:
            for junction in range(len(topology.junctions)):
                yield topology.add_series_capacitors(junction, peak.frequency + peak.damping)
        if is_small:
            for junction in range(len(topology.junctions)):
                yield from self._generate_resonators(topology, junction, peak, rng)

    def generate_delays(self, topology: Topology, source: int, target: int) -> Iterator[Array]:
        delays, sections = topology.delays, np.array(topology.sections)
        totals = [
            delays[sections].sum(axis=0) + change
            for change in self._list_measured_changes(source, target)
        ]
        if len(sections) == 1:
            yield from totals
            return
        echoes = itertools.combinations(np.sort(self._find_echoes(target)), len(sections) - 1)
        for total, cuts in itertools.product(totals, [_get_cuts(topology)[1:-1], *echoes]):
            result = np.empty_like(delays)
            result[sections] = np.diff([0, *cuts, 1])[:, None, None] * total
            yield result

    def generate_delay_changes(self, topology: Topology) -> Iterator[Array]:
        for before, after in itertools.pairwise(topology.sections):
            direction = np.zeros_like(topology.delays)
            direction[before], direction[after] = 1, -1
            yield SCAN_OFFSETS[:, None, None] * direction

    def _measure(self, design_index: int) -> Arrival:
        omega, matrices = self.data.get_sweep(design_index)
        blocks = self.patterns @ matrices[:, self.far][:, :, self.near]
        return find_arrivals(omega, np.sum(blocks * self.patterns, axis=-1).T, self.data.center)

    def _generate_splits(self, topology: Topology, design_index: int) -> Iterator[Topology]:
        cuts = _get_cuts(topology)
        resolution = np.pi / (1 - self.data.lowest) / self.arrivals.delay[design_index].mean()
        for echo in self._find_echoes(design_index):
            if abs(cuts - echo).min() > resolution / 2:
                index = int(np.searchsorted(cuts, echo)) - 1
                yield topology.split_section(index, (echo - cuts[index]) / np.diff(cuts)[index])

    def _find_echoes(self, design_index: int) -> Array:
        """Return where both ends see a reflection, as fractions of the delay, strongest first."""
        omega, matrices = self.data.get_sweep(design_index)
        delay = max(self.arrivals.delay[design_index].mean(), 1.0)
        fractions = np.linspace(0, 1, int(4 * delay) + 5)
        # The taper suppresses the sidelobes of the strong reflections at the ends.
        taper, profile = (
            np.sin(np.pi * (omega - omega[0]) / np.ptp(omega)) ** 2,
            np.ones(len(fractions)),
        )
        for ports, distances in [(self.near, fractions), (self.far, 1 - fractions)]:
            traces = matrices[:, ports, ports].T * taper
            if traces.any():
                times, response = compute_impulse_response(omega, traces)
                period = len(times) * (times[1] - times[0])
                envelope = np.linalg.norm(response, axis=0)
                profile *= np.interp(2 * delay * distances, times, envelope, period=period)
        peaks = 1 + np.flatnonzero((profile[1:-1] > profile[:-2]) & (profile[1:-1] > profile[2:]))
        heights: Array = profile[peaks]
        order: Array = np.argsort(-heights)
        positions: Array = fractions[peaks]
        return positions[order[:ECHO_COUNT]]


@dataclass(frozen=True, eq=False)
class Star(Layout):
    @property
    def pass_count(self) -> int:
        return 2

    def generate_initial_topologies(self, design_index: int) -> Iterator[Topology]:
        for margin in FEED_MARGINS:
            star = Topology.create_star(self._create_modes(), self.data.port_count)
            yield self._set_measured_delays(star, design_index, margin / (1 - self.data.lowest))

    def generate_extensions(
        self, topology: Topology, design_index: int, peak: Peak, rng: np.random.Generator
    ) -> Iterator[Topology]:
        core, modes = len(topology.junctions) - 1, topology.modes
        yield from self._generate_resonators(topology, core, peak, rng)
        yield topology.add_resonator(core, peak.frequency, peak.damping / 4, rng)
        below_band = max(modes.lowest - 0.7 * modes.half_bandwidth, modes.lowest / 2)
        yield topology.add_resonator(core, below_band, 0.1 * modes.half_bandwidth, rng)

    def generate_delays(self, topology: Topology, source: int, target: int) -> Iterator[Array]:
        for change in self._list_measured_changes(source, target):
            yield topology.delays + change

    def generate_delay_changes(self, topology: Topology) -> Iterator[Array]:
        # An echo gives a phase only up to half a turn.
        offsets = np.append(SCAN_OFFSETS, [2.8, -2.8]) if self.data.is_band_pass else SCAN_OFFSETS
        for line in range(len(topology.lines)):
            changes = np.zeros((len(offsets), *topology.delays.shape))
            changes[:, line, -1] = offsets
            yield changes

    def _measure(self, design_index: int) -> Arrival:
        omega, matrices = self.data.get_sweep(design_index)
        traces, results = np.diagonal(matrices, axis1=1, axis2=2).T, []
        # The core adds delay wherever it resonates, so the least delay of a strong echo counts.
        count = max(len(omega) // SUB_BAND_COUNT, MIN_FREQUENCIES)
        for start in np.linspace(0, len(omega) - count, 2 * SUB_BAND_COUNT - 1).astype(int):
            band = np.s_[start : start + count]
            arrival = find_arrivals(omega[band], traces[:, band], self.data.center)
            power: Array = np.mean(abs(traces[:, band]) ** 2, axis=1)
            results.append([*arrival, arrival.coherence * power])
        stacked: Array = np.array(results).swapaxes(0, 1)
        parts, powers = stacked[:-1], stacked[-1]
        bands = np.argmin(np.where(powers >= powers.max(axis=0) / 2, parts[0], np.inf), axis=0)
        return Arrival(*(part[bands, np.arange(len(traces))] for part in parts))


def list_layouts(data: LineData, max_section_count: int) -> list[Layout]:
    """Return the layouts for which the data has the entries that show the delays."""
    layouts: list[Layout] = []
    if ends := find_line_ends(data):
        layouts.append(Chain(data, *ends, max_section_count))
    if data.is_known.diagonal().all() and data.port_count <= MAX_STAR_PORT_COUNT:
        layouts.append(Star(data))
    return layouts


def _get_cuts(topology: Topology) -> Array:
    """Return the positions of a chain's junctions, from 0 to 1."""
    lengths = abs(topology.delays[topology.sections, 0].mean(axis=1))
    return np.asarray(np.r_[0, np.cumsum(lengths)] / lengths.sum())
