"""The result of reading data files, its logged summary, and warnings about suspect data."""

import bisect
import itertools
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, format_part_names
from rfann_cli.data.grouping import find_group_columns
from rfann_cli.data.table import Array, Table
from rfann_cli.io.formatting import format_count, format_list, format_range
from rfann_cli.io.inference.classification import find_repeated_rows, is_varying
from rfann_cli.io.source_file import SourceFile
from rfann_cli.rf import ports
from rfann_cli.utils.progress import log

_MAX_LISTED_ITEMS = 40
_MAX_PHASE_STEP = 120
"""Degrees between adjacent frequencies, above which the phase between them is undetermined."""
_MIN_PHASE_STEP_MAGNITUDE = 0.25
"""The phase also reverses where a small value passes through zero, which is harmless."""


class ReadResult(NamedTuple):
    table: Table
    sources: list[SourceFile]
    skipped_paths: list[Path]
    """The files in the given directories that are not data files."""
    inputs: list[str]
    """The varying columns that are declared or inferred to be inputs."""
    outputs: list[str]
    """The varying columns that are neither inputs nor ignored."""
    inferred_inputs: dict[str, str]
    """The evidence for each input that no file declares."""
    ignored_columns: dict[str, str]
    """The reason for each column that varies, but is neither input nor output."""

    def log_summary(self) -> None:
        """Log the table's size and column ranges, then all notes and warnings."""
        log.info("%s", "\n".join([self._format_headline(), *self._format_ranges()]))
        if self.skipped_paths:
            log.info("Skipped, as not data: %s", format_list(self.skipped_paths))
        sources = self.sources
        _log_by_message(logging.INFO, ((source.path, source.notes) for source in sources))
        _log_by_message(logging.WARNING, ((source.path, source.warnings) for source in sources))
        if dropped_count := sum(len(source.dropped_lines) for source in sources):
            log.warning("dropped %s with non-finite values", format_count(dropped_count, "row"))
        for warning in _diagnose_table(self.table, self.inputs, sources):
            log.warning("%s", warning)

    def _format_headline(self) -> str:
        table, swept = self.table, self._find_swept_inputs()
        design_count = len(table)
        if swept:
            parameters = [name for name in self.inputs if name not in swept]
            designs = table.select(parameters).take(~find_repeated_rows(table, parameters))
            design_count = int(designs.label_groups(parameters).max(initial=0)) + 1
        items = [format_count(design_count, "design"), format_count(len(table), "row")]
        if swept:
            items.append(f"swept over {', '.join(swept)}")
        if ports.find_entries(table.columns):
            items.append(f"S at {table.reference:g} ohm")
        return f"Read {format_count(len(self.sources), 'file')}: {', '.join(items)}."

    def _find_swept_inputs(self) -> Sequence[str]:
        """Return the inputs that vary within a design, as the `split` stage will group them."""
        if set(self.table.swept) <= {FREQUENCY} or not self.inputs:
            return self.table.swept
        group_columns = find_group_columns(self.table, self.inputs)
        return [name for name in self.inputs if name not in group_columns] or self.table.swept

    def _format_ranges(self) -> Iterator[str]:
        table = self.table
        parameters = {name for source in self.sources for name in source.parameters}
        constants = {
            name: format_range(table, name)
            for name in table.columns
            if name in parameters and not is_varying(table[name])
        }
        names = [name for name in table.columns if name not in constants]
        listed_names, other_names = names[:_MAX_LISTED_ITEMS], names[_MAX_LISTED_ITEMS:]
        width = max(map(len, listed_names), default=0)
        for name in listed_names:
            yield f"  {name:{width}}  {format_range(table, name)}"
        if other_names:
            yield f"  also {format_list(other_names)}"
        if constants:
            assignments = (f"{name} = {value}" for name, value in constants.items())
            yield f"  constant: {format_list(assignments, 6)}"


def _log_by_message(level: int, file_messages: Iterable[tuple[Path, Iterable[str]]]) -> None:
    """Log each distinct message once, with the files that it applies to."""
    paths_by_message = defaultdict[str, list[Path]](list)
    for path, messages in file_messages:
        for message in messages:
            paths_by_message[message].append(path)
    for message, paths in list(paths_by_message.items())[:_MAX_LISTED_ITEMS]:
        log.log(level, "%s: %s", format_list(paths, 1), message)
    if len(paths_by_message) > _MAX_LISTED_ITEMS:
        log.log(level, "and %d more such messages", len(paths_by_message) - _MAX_LISTED_ITEMS)


def _diagnose_table(
    table: Table, inputs: Sequence[str], sources: Sequence[SourceFile]
) -> Iterator[str]:
    """Yield warnings about all-zero S-parameters, undersampled phases and truncated sweeps."""
    entries = ports.find_entries(table.columns)
    zero_entries = [
        entry for entry in entries if not any(table[n].any() for n in format_part_names(entry))
    ]
    if zero_entries:
        yield f"{format_list(zero_entries)}: all zero, and perhaps not measured"
    if FREQUENCY not in inputs:
        return
    parameters = [name for name in inputs if name != FREQUENCY]
    is_sweep_step = find_repeated_rows(table, parameters)[1:] & (np.diff(table[FREQUENCY]) > 0)
    if undersampled := [entry for entry in entries if _has_phase_jump(table, entry, is_sweep_step)]:
        yield (
            f"{format_list(undersampled)}: a phase step of over {_MAX_PHASE_STEP} degrees between "
            "neighbouring points; with a frequency grid too coarse, a model cannot interpolate "
            "between them"
        )
    sweep_starts = np.flatnonzero(np.r_[True, ~is_sweep_step])
    if truncated_rows := _find_truncated_sweeps(table[FREQUENCY], sweep_starts):
        file_ends = list(itertools.accumulate(source.row_count for source in sources))
        paths = dict.fromkeys(sources[bisect.bisect(file_ends, row)].path for row in truncated_rows)
        yield (
            f"{format_list(paths, 3)}: perhaps truncated, since a sweep has only the first "
            "frequencies of the grid that most others share"
        )


def _find_truncated_sweeps(frequencies: Array, sweep_starts: Array) -> list[int]:
    """Return the first row of each sweep that is a proper prefix of the majority's grid."""
    lengths = np.diff(sweep_starts, append=len(frequencies))
    modal_length = np.bincount(lengths).argmax()
    if 2 * np.count_nonzero(lengths == modal_length) <= len(lengths):
        return []
    grid = frequencies[sweep_starts[(lengths == modal_length).argmax()] :]
    is_short = lengths < modal_length
    return [
        int(start)
        for start, length in zip(sweep_starts[is_short], lengths[is_short], strict=True)
        if (frequencies[start : start + length] == grid[:length]).all()
    ]


def _has_phase_jump(table: Table, entry: str, is_sweep_step: Array) -> bool:
    """Return whether `entry` turns by more than `_MAX_PHASE_STEP` within a sweep.

    `is_sweep_step` is (rows - 1,), and says whether a row and the next belong to one sweep.
    """
    real, imaginary = (table[name] for name in format_part_names(entry))
    with np.errstate(all="ignore"):
        dot_products = real[1:] * real[:-1] + imaginary[1:] * imaginary[:-1]
        rows = np.flatnonzero((dot_products < 0) & is_sweep_step)
        before, after = (
            np.hypot(real[indices], imaginary[indices]) for indices in (rows, rows + 1)
        )
        is_large = np.minimum(before, after) > _MIN_PHASE_STEP_MAGNITUDE
        is_jump = dot_products[rows] < np.cos(np.radians(_MAX_PHASE_STEP)) * before * after
        return bool((is_large & is_jump).any())
