"""Plausibility checks of results that a solver wrote without reporting an error.

A defect is the message that says why a result is rejected.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rfann_cli.data.column_names import ColumnName, format_part_names, is_network_column
from rfann_cli.data.table import Array, Table
from rfann_cli.io.derived_outputs import derive_outputs
from rfann_cli.sources.designs import Design, group_rows_by_design
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.units import format_quantity

Check = Literal["identical", "truncated", "zeros", "magnitude"]
Results = Mapping[str, tuple[Design, Table]]
"""Each design and its result as `OutputSelector` returns it, by key."""

MIN_SWEEP_COVERAGE = 0.9
# Beyond what a circuit reaches without oscillating: its ports are never isolated that well.
_MAX_REFLECTION_DB = 60
_MAX_TRANSMISSION_DB = 100
_MIN_IDENTICAL_COUNT = 3
_MIN_NONZERO_COUNT = 5
_MAX_ZERO_GAP_RATIO = 3
_RELATIVE_TOLERANCE = 1e-6
_S_PARAMETER = re.compile(r"S(?:([1-9])([1-9])|(\d+)_(\d+))")


@dataclass
class OutputSelector:
    """Removes the columns that no output comes from, which would mask a defect in the others."""

    outputs: Sequence[str] = ()
    """The config's outputs; empty to keep every column."""
    _selections: dict[tuple[str, ...], list[str]] = field(default_factory=dict)

    def select_columns(self, design: Design, result: Table) -> Table:
        """Return the inputs in `result`, and the columns that `outputs` are derived from."""
        if (names := tuple(result.columns)) not in self._selections:
            candidates = _get_outputs(design, result)
            sources = self._find_source_columns(design, result) & candidates.keys()
            unused_names = candidates.keys() - sources if sources else set()
            self._selections[names] = [name for name in names if name not in unused_names]
        return result.select(self._selections[names])

    def _find_source_columns(self, design: Design, result: Table) -> set[str]:
        # A figure such as L needs the frequency, which a result may omit.
        first_row = result.take(slice(1)).assign(design.rows.take(slice(1)).columns)
        try:
            _, derived_names = derive_outputs(first_row, self.outputs)
        except SettingError:
            return set()  # The split reports it, and the results stay cached.
        sources = {name for name in derived_names if name in result}
        for derived_name in set(derived_names) - sources:
            # It is another form or spelling of a quantity, or else a function of the whole matrix.
            quantity = ColumnName.parse(derived_name).quantity.lower()
            forms = [
                name
                for name in _get_outputs(design, result)
                if ColumnName.parse(name).quantity.lower() == quantity
            ]
            sources.update(forms or filter(is_network_column, result.columns))
        return sources


def find_defect(
    design: Design, result: Table, uses_sweep: bool, skipped_checks: Collection[Check]
) -> str | None:
    """Return the first defect of `result` that shows without comparing it with other results."""
    defects: dict[Check, str | None] = {
        "magnitude": _check_s_magnitude(design, result),
        "zeros": _check_s_zeros(design, result),
        "truncated": _check_sweep_coverage(design, result) if uses_sweep else None,
    }
    for check, defect in defects.items():
        if defect and check not in skipped_checks:
            return _append_remedy(defect, check)
    return None


def compare_results(results: Results, skipped_checks: Collection[Check]) -> dict[str, str]:
    """Return the defects that show in a comparison of `results` with each other, by key."""
    checks: dict[Check, Callable[[Results], Iterator[tuple[str, str]]]] = {
        "truncated": _find_truncated_results,
        "zeros": _find_isolated_zeros,
        "identical": _find_identical_results,
    }
    return {
        key: _append_remedy(defect, check)
        for check, find_defects in checks.items()
        if results and check not in skipped_checks
        for key, defect in find_defects(results)
    }


def require_valid_results(
    samples: Table, table: Table, outputs: Sequence[str], skipped_checks: Collection[Check]
) -> None:
    """Raise if any design has a defect in `table`, which has one row per row of `samples`."""
    results = {
        str(index): (Design(samples.take(row_indices)), table.take(row_indices))
        for index, row_indices in enumerate(group_rows_by_design(samples))
    }
    selector = OutputSelector(outputs)
    selected_results = {
        key: (design, selector.select_columns(design, result))
        for key, (design, result) in results.items()
    }
    defects = compare_results(selected_results, [*skipped_checks, "truncated"])
    for key, (design, result) in results.items():
        if defect := find_defect(design, result, False, skipped_checks) or defects.get(key):
            raise RfannError(f"the result for {design} is rejected: {defect}")


def are_identical_curves(results: Results) -> bool:
    """Return whether all results are one non-constant curve, which saturation does not explain."""
    outputs = _get_outputs(*next(iter(results.values()))).values()
    return any(np.ptp(values) > 0 for values in outputs) and any(_find_identical_results(results))


def _append_remedy(defect: str, check: Check) -> str:
    return f"{defect} (if that is correct, add `{check}` to generate.skip_checks)"


def _get_outputs(design: Design, result: Table) -> dict[str, Array]:
    return {
        name: values
        for name, values in result.columns.items()
        if name not in design.rows and name not in result.swept
    }


def _find_s_columns(design: Design, result: Table) -> Iterator[tuple[ColumnName, bool]]:
    """Yield each S-parameter output other than a phase, and whether it is a reflection."""
    for column in map(ColumnName.parse, _get_outputs(design, result)):
        if (match := _S_PARAMETER.fullmatch(column.quantity)) and not column.is_phase:
            output_port, input_port = filter(None, match.groups())
            yield column, output_port == input_port


def _compute_peak(values: Array) -> float:
    """Return the largest absolute value, ignoring NaN."""
    return float(np.fmax.reduce(np.abs(values), initial=0))


def _compute_extent(values: Array) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _compute_linear_magnitude(result: Table, column: ColumnName) -> Array:
    values = result[str(column)]
    _, imaginary_name = format_part_names(column.quantity)
    if column.form == "db" or result.get_unit(str(column)) == "dB":
        with np.errstate(over="ignore"):
            return 10 ** (values / 20)
    if column.form == "re" and imaginary_name in result:
        return np.hypot(values, result[imaginary_name])
    return np.abs(values)


def _check_s_magnitude(design: Design, result: Table) -> str | None:
    for column, is_reflection in _find_s_columns(design, result):
        values = _compute_linear_magnitude(result, column)
        limit_db = _MAX_REFLECTION_DB if is_reflection else _MAX_TRANSMISSION_DB
        if (peak := _compute_peak(values)) > 10 ** (limit_db / 20):
            return (
                f"|{column.quantity}| reaches {peak:.3g}, above the plausible limit of "
                f"{limit_db} dB"
            )
    return None


def _check_s_zeros(design: Design, result: Table) -> str | None:
    is_reflection = dict(_find_s_columns(design, result))
    # 0 dB is an ideal through or an ideal reflection, but no network is both.
    has_both_kinds = len(set(is_reflection.values())) == 2
    if has_both_kinds and not any(result[str(column)].any() for column in is_reflection):
        return "every S-parameter column is zero"
    magnitudes = [_compute_linear_magnitude(result, column) for column in is_reflection]
    return "every S-parameter is zero" if magnitudes and not any(map(np.any, magnitudes)) else None


def _check_sweep_coverage(design: Design, result: Table) -> str | None:
    """Return a defect if `result` misses more than one step and a tenth of a requested sweep."""
    for name in design.rows.swept:
        if name not in result:
            continue
        requested = np.unique(design.rows[name])
        low, high = _compute_extent(result[name])
        # A result wholly outside the sweep indicates a wrong unit, which has its own message.
        has_overlap = high >= requested[0] and low <= requested[-1]
        covered_span = min(high, requested[-1]) - max(low, requested[0])
        # A solver that steps from the start may stop up to one step before the end.
        max_step = np.diff(requested).max(initial=0) * (1 + _RELATIVE_TOLERANCE)
        tolerance = max(max_step, (1 - MIN_SWEEP_COVERAGE) * np.ptp(requested))
        if has_overlap and np.ptp(requested) - covered_span > tolerance:
            return _describe_incomplete_sweep(design, result, name)
    return None


def _describe_incomplete_sweep(design: Design, result: Table, name: str) -> str:
    unit = design.rows.get_unit(name)
    low, high = (format_quantity(bound, unit) for bound in _compute_extent(result[name]))
    return f"the sweep is incomplete: {len(result)} rows, with {name} from {low} to {high}"


def _find_truncated_results(results: Results) -> Iterator[tuple[str, str]]:
    """Yield the results that end before most others, or whose points are a prefix of another's."""
    longest_design, longest_result = max(results.values(), key=lambda pair: len(pair[1]))
    names = [
        name
        for name in longest_design.rows.swept
        if all(name in result for _, result in results.values())
    ]
    longest_points = longest_result.to_matrix(names)
    for index, name in enumerate(names):
        extents = {key: _compute_extent(result[name]) for key, (_, result) in results.items()}
        (common_low, common_high), common_count = Counter(extents.values()).most_common(1)[0]
        for key, (design, result) in results.items():
            start, stop = _compute_extent(design.rows[name])
            tolerance = _RELATIVE_TOLERANCE * max(abs(start), abs(stop))
            low, high = extents[key]
            ends_early = common_count > len(results) / 2 and (
                low > max(start, common_low) + tolerance
                or high < min(stop, common_high) - tolerance
            )
            remainder = longest_points[index, len(result) :]
            is_prefix = ((remainder >= start) & (remainder <= stop)).any() and np.array_equal(
                result.to_matrix(names), longest_points[:, : len(result)]
            )
            if ends_early or is_prefix:
                yield key, _describe_incomplete_sweep(design, result, name)


def _find_isolated_zeros(results: Results) -> Iterator[tuple[str, str]]:
    """Yield all-zero results, unless the others approach zero, as a current does at cutoff."""
    outputs = {key: _get_outputs(design, result) for key, (design, result) in results.items()}
    # An output that is the same in all designs, such as a reference impedance, is no evidence.
    constant_names = _find_constant_outputs(list(outputs.values()))
    peaks = {
        key: max(
            (_compute_peak(columns[name]) for name in columns.keys() - constant_names),
            default=np.nan,
        )
        for key, columns in outputs.items()
    }
    nonzero_peaks = np.sort([peak for peak in peaks.values() if 0 < peak < np.inf])
    if len(nonzero_peaks) < _MIN_NONZERO_COUNT:
        return
    min_peak, max_gap = nonzero_peaks[0], np.diff(nonzero_peaks).max()
    if min_peak > _MAX_ZERO_GAP_RATIO * max_gap:
        defect = (
            f"every varying output is zero, while all other designs reach {min_peak:.3g} or more"
        )
        yield from ((key, defect) for key, peak in peaks.items() if peak == 0)


def _find_constant_outputs(all_outputs: Sequence[Mapping[str, Array]]) -> set[str]:
    """Return the names of the outputs that have the same set of values in every result."""
    return {
        name
        for name, values in all_outputs[0].items()
        if all(
            name in outputs
            and np.array_equal(np.unique(outputs[name]), np.unique(values), equal_nan=True)
            for outputs in all_outputs
        )
    }


def _find_identical_results(results: Results) -> Iterator[tuple[str, str]]:
    """Yield all results if they are all equal."""
    all_outputs = (_get_outputs(design, result) for design, result in results.values())
    first = next(all_outputs)
    if len(results) >= _MIN_IDENTICAL_COUNT and all(
        outputs.keys() == first.keys()
        and all(np.array_equal(outputs[name], first[name], equal_nan=True) for name in first)
        for outputs in all_outputs
    ):
        defect = "all designs gave identical results; check that the solver uses its inputs"
        yield from ((key, defect) for key in results)
