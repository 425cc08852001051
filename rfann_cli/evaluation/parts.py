"""Recognising the kind of part from its data, and listing the figures that it is judged by."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, ColumnName, is_network_column
from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.evaluation.criteria import Criterion, StepResponseCriterion
from rfann_cli.evaluation.s_parameters import MAX_DATA_ERROR
from rfann_cli.models.base import Model
from rfann_cli.models.figures import create_model_resolver
from rfann_cli.rf.figures import Definitions, Evaluator, Resolver
from rfann_cli.rf.figures.definitions import GROUND, Pairs
from rfann_cli.rf.figures.network import parse_matrix_name

MIN_COIL_Q = 2  # below it, or near self-resonance, a coil is not used as an inductor
MAX_COIL_Q = 1000  # a higher Q is that of a lossless part, in which it is rounding error
MAX_COIL_SIGN_CHANGES = 2  # of the reactance; a line has one in each quarter of a wavelength
MIN_COIL_IMPEDANCE_RATIO = 1.3  # sqrt(L / C) over the reference; about 1 for a line or a low-pass
MIN_CONNECTION_DB = -10  # between the ports of a winding, at the lowest frequency
MAX_MATCH_DB = -6  # the deepest reflection of an antenna or a resonator
STOPBAND_DEPTH_DB = 15  # below the peak
MIN_INSERTION_DB = -20  # weaker transmission is judged as crosstalk is
# The depth of a better match is of no consequence.
REFLECTION_FLOOR_DB, INTERCONNECT_REFLECTION_FLOOR_DB = -20, -30
# Accepted RMS errors. The worst error may be WORST_TOLERANCE_RATIO times as large.
FINE_TOLERANCE, COARSE_TOLERANCE = 0.01, 0.02
FINE_TOLERANCE_DB, COARSE_TOLERANCE_DB = 0.2, 1.0

Entries = dict[tuple[int, ...], tuple[str, Array]]
"""The name and the values in dB of each entry of a matrix, by row and column."""


class Part(NamedTuple):
    kind: str
    """A noun, such as "filter"."""
    criteria: list[Criterion]
    inferred_pairs: Pairs = ()
    """The ports of the windings, if the config does not give them."""


def recognize_part(
    model: Model, table: Table, sweep_columns: Sequence[str], floor_db: float
) -> Part | None:
    """Return the kind of part that the data in `table` shows; None if it is of no known kind."""
    if model.has_memory:
        return _recognize_envelope(create_model_resolver(model))
    if FREQUENCY not in model.input_names or model.get_device():
        return None
    # Without the other columns, a length that is named L does not hide the figure.
    units = {c.name: c.unit for c in model.outputs if is_network_column(c.name)}
    resolver = Resolver(
        units | {FREQUENCY: "Hz"},
        model.reference,
        Definitions(model.definitions.pairs),
        is_reciprocal=model.has_full_matrix,
    )
    table = table.take(np.isfinite(table.to_matrix(units)).any(axis=0) & (table[FREQUENCY] > 0))
    if not len(table):
        return None
    network = _NetworkData(resolver, Evaluator(table, sweep_columns), floor_db)
    return network.recognize_coil() or network.recognize_by_magnitudes()


def _recognize_envelope(resolver: Resolver) -> Part | None:
    if not resolver.signals:
        return None
    criteria = [
        _build_criterion(resolver, "ACPR", ["acpr"], tolerance=COARSE_TOLERANCE_DB),
        _build_criterion(resolver, "EVM", ["evm"], tolerance=0.1),
    ]
    return Part("power amplifier", [criterion for criterion in criteria if criterion])


def _build_criterion(
    resolver: Resolver,
    title: str,
    formulas: Sequence[str],
    conditions: Iterable[str] = (),
    tolerance: float | None = None,
    floor: float | None = None,
    kind: type[Criterion] = Criterion,
) -> Criterion | None:
    """Return the criterion of `formulas`; None if there are none, or the data cannot give them."""
    with suppress(ValueError):
        if quantities := list(map(resolver.resolve_formula, formulas)):
            masks = list(map(resolver.resolve_formula, conditions))
            return kind(title, quantities, masks, tolerance, floor, names=formulas)
    return None


@dataclass(frozen=True)
class _NetworkData:
    resolver: Resolver
    evaluator: Evaluator
    floor_db: float

    @cached_property
    def sweeps(self) -> list[Array]:
        """The rows of each sweep, in ascending order of frequency."""
        table = self.evaluator.table
        sweeps = split_rows_by_group(table.label_groups(self.evaluator.design_columns))
        return [rows[np.argsort(table[FREQUENCY][rows])] for rows in sweeps]

    def evaluate_formula(self, formula: str, resolver: Resolver | None = None) -> Array:
        return self.evaluator.evaluate((resolver or self.resolver).resolve_formula(formula))

    def read_magnitudes(self, matrix: str) -> Entries:
        entries = {}
        with suppress(ValueError):
            for name, quantity in self.resolver.resolve(f"{matrix}_db").items():
                if parsed := parse_matrix_name(entry := ColumnName.parse(name).quantity):
                    entries[parsed[1]] = entry, self.evaluator.evaluate(quantity)
        return entries

    def recognize_coil(self) -> Part | None:
        declared_pairs = self.resolver.definitions.pairs
        port_count = self.resolver.network.port_count
        resolver = self.resolver
        try:
            inferred_pairs = self._infer_windings() if port_count > 2 and not declared_pairs else ()
            if inferred_pairs:
                resolver = Resolver(resolver.units, resolver.reference, Definitions(inferred_pairs))
            windings = resolver.definitions.pairs or ((1, 2 if port_count == 2 else GROUND),)
            if not all(self._is_coil(resolver, n, *ports) for n, ports in enumerate(windings, 1)):
                return None
        except ValueError:  # the outputs are not a whole matrix
            return None
        criteria = [each for each in _list_coil_criteria(resolver, len(windings)) if each]
        return Part("transformer" if len(windings) > 1 else "coil", criteria, inferred_pairs)

    def _infer_windings(self) -> Pairs:
        """Return the ends of each group of two or three ports that conduct at low frequencies."""
        from scipy.sparse.csgraph import connected_components

        first_rows = [rows[0] for rows in self.sweeps]
        levels = np.full((self.resolver.network.port_count,) * 2, -np.inf)
        for index, (_, values) in self.read_magnitudes("S").items():
            levels[index] = levels[index[::-1]] = np.median(values[first_rows])
        labels = connected_components(levels > MIN_CONNECTION_DB)[1]
        groups = [rows.tolist() for rows in split_rows_by_group(labels)]
        if not all(len(group) in (2, 3) for group in groups):
            return ()

        def compute_asymmetry(ports: tuple[int, int]) -> float:
            first, second = (f"S{port + 1}_{port + 1}" for port in ports)
            return float(np.nanmedian(self.evaluate_formula(f"abs({first} - {second})")))

        # The ends of a winding are alike, and its centre tap differs from both.
        ends = (min(combinations(group, 2), key=compute_asymmetry) for group in groups)
        return tuple(sorted((first + 1, second + 1) for first, second in ends))

    def _is_coil(self, resolver: Resolver, number: int, positive: int, negative: int) -> bool:
        """Whether most sweeps start as a series inductor, and are electrically short."""
        q = self.evaluate_formula(f"Q{number}", resolver)
        reflection = self.evaluate_formula(f"S{positive}_{positive}", resolver)
        if negative == GROUND:
            is_coil = [
                abs(reflection[rows]).min() > 10 ** (MAX_MATCH_DB / 20) for rows in self.sweeps
            ]
        else:
            # Near DC, Im(S11) / -Im(S21) = (r^2 - 1) / (r^2 + 1), where r = sqrt(L / C) / Z0.
            transmission = self.evaluate_formula(f"S{negative}_{positive}", resolver)
            ratio = (MIN_COIL_IMPEDANCE_RATIO**2 - 1) / (MIN_COIL_IMPEDANCE_RATIO**2 + 1)
            is_series = (transmission.imag < 0) & (reflection.imag > -ratio * transmission.imag)
            is_series &= abs(transmission) > 10 ** (MIN_CONNECTION_DB / 20)
            is_series &= abs(transmission) < 1 + MAX_DATA_ERROR
            is_coil = [is_series[rows[0]] for rows in self.sweeps]
        is_inductive = [
            q[rows[0]] > 0
            and (q[rows] > MIN_COIL_Q).any()
            and np.count_nonzero(np.diff(q[rows] > 0)) <= MAX_COIL_SIGN_CHANGES
            for rows in self.sweeps
        ]
        return bool(np.mean(is_coil) >= 0.75 and np.mean(is_inductive) >= 0.5)

    def recognize_by_magnitudes(self) -> Part | None:
        """Tell an antenna, an amplifier, a filter and any other passive network apart."""
        entries = self.read_magnitudes("S") or self.read_magnitudes("Sdd")
        reflections = [entry for (row, column), entry in entries.items() if row == column]
        paths = self._find_through_paths(entries)
        if not paths:
            if not any(self._find_extreme(np.fmin, v) < MAX_MATCH_DB for _, v in reflections):
                return None
            kind, criteria = "resonant load", self._list_resonator_criteria(entries)
        elif any(np.nanmax(v) > 20 * np.log10(1 + MAX_DATA_ERROR) for _, v in paths.values()):
            kind, criteria = "amplifier", self._list_amplifier_criteria(entries)
        elif self._has_stopband(entries, paths):
            kind, criteria = "filter", self._list_filter_criteria(entries, paths)
        else:
            kind, criteria = "passive network", self._list_network_criteria(entries, "")
        all_criteria = list(criteria)
        if len(self.resolver.definitions.pairs) > 1 and self.resolver.network.letter:
            all_criteria += self._list_mixed_mode_criteria()
        return Part(kind, [criterion for criterion in all_criteria if criterion])

    def _find_extreme(self, extreme: np.ufunc, values: Array) -> float:
        """Return the median over the sweeps of their `np.fmin` or `np.fmax`."""
        return float(np.median([extreme.reduce(values[rows]) for rows in self.sweeps]))

    def _find_through_paths(self, entries: Entries) -> Entries:
        """Return the transmissions within 6 dB of the strongest at their ports, in mean power."""
        powers = {
            index: np.nanmean(10 ** (values / 10))
            for index, (_, values) in entries.items()
            if index[0] != index[1] and self._find_extreme(np.fmax, values) > MIN_INSERTION_DB
        }
        strongest: dict[int, float] = {}
        for index, power in powers.items():
            strongest |= {port: max(power, strongest.get(port, 0)) for port in index}
        return {
            index: entries[index]
            for index, power in powers.items()
            if 4 * power >= max(strongest[port] for port in index)
            # Of two equal directions, one is enough.
            and not (index[0] < index[1] and 2 * powers.get(index[::-1], 0) > power)
        }

    def _has_stopband(self, entries: Entries, paths: Entries) -> bool:
        """Whether a path has a stopband that reflects. A lossy line absorbs instead."""
        for (_, port), (_, values) in paths.items():
            peak = self._find_extreme(np.fmax, values)
            if self._find_extreme(np.fmin, values) < peak - STOPBAND_DEPTH_DB:
                if (port, port) not in entries:
                    return True
                reflection = entries[port, port][1]
                if np.nanmedian(reflection[values < peak - STOPBAND_DEPTH_DB]) > MAX_MATCH_DB:
                    return True
        return False

    def _build_db_criterion(
        self, title: str, names: Sequence[str], condition: str, tolerance: float, floor: float
    ) -> Criterion | None:
        """Return the criterion of the entries `names`; `{}` in `condition` is an entry in dB."""
        formulas = [f"{name}_db" for name in names]
        conditions = [condition.format(formula) for formula in formulas if condition]
        criterion = _build_criterion(self.resolver, title, formulas, conditions, tolerance, floor)
        return criterion and replace(criterion, is_loss=title.endswith("loss"))

    def _build_reflection_criterion(
        self, entries: Entries, title: str = "Return loss", floor: float = REFLECTION_FLOOR_DB
    ) -> Criterion | None:
        names = [name for (row, column), (name, _) in entries.items() if row == column]
        return self._build_db_criterion(title, names, "", COARSE_TOLERANCE_DB, floor)

    def _list_resonator_criteria(self, entries: Entries) -> Iterator[Criterion | None]:
        names = [name for (row, column), (name, _) in entries.items() if row == column]
        yield self._build_reflection_criterion(entries)
        yield _build_criterion(self.resolver, "Resonance", [f"{n}_dip_freq" for n in names])
        yield _build_criterion(
            self.resolver, "-10 dB bandwidth", [f"{name}_match_bandwidth" for name in names]
        )

    def _list_amplifier_criteria(self, entries: Entries) -> Iterator[Criterion | None]:
        names = [name for name, _ in self._find_through_paths(entries).values()]
        condition = "{0} > peak({0}) - 10"
        yield self._build_db_criterion("Gain", names, condition, FINE_TOLERANCE_DB, self.floor_db)
        yield self._build_reflection_criterion(entries)
        yield _build_criterion(self.resolver, "Stability factor mu", ["mu"])

    def _list_filter_criteria(self, entries: Entries, paths: Entries) -> Iterator[Criterion | None]:
        names, floor = [name for name, _ in paths.values()], self.floor_db
        passband, stopband = "{0} >= peak({0}) - 3", f"{{0}} < peak({{0}}) - {STOPBAND_DEPTH_DB}"
        yield self._build_db_criterion("Passband loss", names, passband, FINE_TOLERANCE_DB, floor)
        yield self._build_db_criterion("Stopband loss", names, stopband, COARSE_TOLERANCE_DB, floor)
        yield self._build_reflection_criterion(entries)
        yield _build_criterion(
            self.resolver,
            "Passband group delay",
            [f"{name}_delay" for name in names],
            [passband.format(f"{name}_db") for name in names],
        )
        # Only a band-pass filter has both edges.
        yield _build_criterion(self.resolver, "Centre", [f"{name}_center_freq" for name in names])
        yield _build_criterion(self.resolver, "Bandwidth", [f"{name}_bandwidth" for name in names])

    def _list_network_criteria(self, entries: Entries, prefix: str) -> Iterator[Criterion | None]:
        paths, resolver, floor = self._find_through_paths(entries), self.resolver, self.floor_db
        names = [name for name, _ in paths.values()]
        others = [
            name
            for index, (name, _) in entries.items()
            if index[0] != index[1] and index not in paths and index[::-1] not in paths
        ]
        is_strong = f"{{0}} > {MIN_INSERTION_DB}"

        def format_title(title: str) -> str:
            return f"{prefix}{title}".capitalize()

        yield self._build_db_criterion(
            format_title("insertion loss"), names, is_strong, FINE_TOLERANCE_DB, floor
        )
        yield self._build_reflection_criterion(
            entries, format_title("return loss"), INTERCONNECT_REFLECTION_FLOOR_DB
        )
        yield self._build_db_criterion(
            format_title("crosstalk"), others, "", COARSE_TOLERANCE_DB, floor
        )
        yield _build_criterion(
            resolver,
            format_title("group delay"),
            [f"{name}_delay" for name in names],
            [is_strong.format(f"{name}_db") for name in names],
        )
        yield _build_criterion(
            resolver,
            format_title("step response"),
            names,
            tolerance=FINE_TOLERANCE,
            kind=StepResponseCriterion,
        )

    def _list_mixed_mode_criteria(self) -> Iterator[Criterion | None]:
        yield from self._list_network_criteria(self.read_magnitudes("Sdd"), "differential ")
        names = [name for name, _ in self.read_magnitudes("Scd").values()]
        yield self._build_db_criterion(
            "Mode conversion", names, "", COARSE_TOLERANCE_DB, self.floor_db
        )


def _list_coil_criteria(resolver: Resolver, winding_count: int) -> Iterator[Criterion | None]:
    numbers = range(1, winding_count + 1)
    is_usable = {n: f"Q{n} > {MIN_COIL_Q} and not freq > 0.8 * srf{n}" for n in numbers}
    for figure, tolerance in ("L", FINE_TOLERANCE), ("Q", COARSE_TOLERANCE):
        for n in numbers:
            title = f"{figure}{n}" if winding_count > 1 else figure
            condition = is_usable[n] + (f" and Q{n} < {MAX_COIL_Q}" if figure == "Q" else "")
            yield _build_criterion(resolver, title, [f"{figure}{n}"], [condition], tolerance)
    couplings = list(combinations(numbers, 2))
    yield _build_criterion(
        resolver,
        "k",
        [f"k{m}{n}" for n, m in couplings],
        [f"{is_usable[n]} and {is_usable[m]}" for n, m in couplings],
        COARSE_TOLERANCE,
    )
    yield _build_criterion(resolver, "Peak Q", [f"Q{n}_peak" for n in numbers])
    yield _build_criterion(resolver, "Self-resonance", [f"srf{n}" for n in numbers])
