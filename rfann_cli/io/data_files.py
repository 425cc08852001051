"""The config's `data:` section, which reads many files as one table."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate, filterfalse
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import field_validator, model_validator

from rfann_cli.data.column_names import ColumnName
from rfann_cli.data.table import Subset, Table
from rfann_cli.io.deembedding import deembed_table
from rfann_cli.io.dispatch import parse_file
from rfann_cli.io.file_discovery import check_total_size, find_files
from rfann_cli.io.filename_pattern import compile_pattern, parse_filenames
from rfann_cli.io.formats.comments import parse_parameters
from rfann_cli.io.inference.classification import classify_columns
from rfann_cli.io.joining import join_files
from rfann_cli.io.manifest import Manifest, Parameters, read_manifest
from rfann_cli.io.memory_tables import MemoryTables, is_in_memory, parse_tables
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.io.row_filter import list_condition_names, select_rows
from rfann_cli.io.source_file import ParsedFile, SourceFile
from rfann_cli.io.summary import ReadResult
from rfann_cli.io.value_parsing import parse_value
from rfann_cli.rf.figures.definitions import NO_DEFINITIONS, Definitions
from rfann_cli.utils.errors import RfannError, SettingError, format_suggestion
from rfann_cli.utils.progress import log, report_progress
from rfann_cli.utils.settings import ConfigPath, KeyedError, Names, OneOrMore


class DataFiles(ReadOptions):
    files: Annotated[tuple[ConfigPath, ...], OneOrMore] = ()
    """Files, directories or globs such as `sweep/*.s2p`."""
    test_files: Annotated[tuple[ConfigPath, ...], OneOrMore] = ()
    """Files, directories or globs whose rows are used for testing only."""
    tables: MemoryTables = ()
    """From Python: dictionaries of arrays, DataFrames or scikit-rf Networks."""
    test_tables: MemoryTables = ()
    """From Python: such objects whose rows are used for testing only."""
    exclude: Names = ()
    """Files to leave out: patterns such as `*_old*`, for a name or the end of a path."""
    where: Names = ()
    """Conditions that a row must satisfy, such as `freq <= 40 GHz` or `metal == "M5"`."""
    pattern: str | None = None
    """A file name pattern that gives parameters, such as `w{w}_l{l}.s2p`; `*` matches any text."""
    manifest: ConfigPath | None = None
    """A table of file names and their parameters. Without `files`, all listed files are read."""
    open: ConfigPath | None = None
    """The measurement of an open dummy structure, whose admittance is de-embedded."""
    short: ConfigPath | None = None
    """The measurement of a shorted dummy structure, whose impedance is de-embedded."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if is_in_memory(value):
            return {"tables": value}
        return {"files": value} if isinstance(value, str | Path | list | tuple) else value

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            compile_pattern(pattern)
        return pattern

    @field_validator("where")
    @classmethod
    def _check_conditions(cls, conditions: tuple[str, ...]) -> tuple[str, ...]:
        list_condition_names(conditions)
        return conditions

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if not (self.files or self.manifest or self.tables):
            raise KeyedError("files", "name the files to read, or a manifest")
        return self

    def list_paths(self) -> list[Path]:
        """Return every file that the table depends on."""
        subsets, _ = self._assign_subsets(self._read_manifest())
        return [*subsets, *self._list_auxiliary_paths()]

    def read(
        self, used_columns: Collection[str] = (), definitions: Definitions = NO_DEFINITIONS
    ) -> Table:
        """Return the table of `load`, and log its summary."""
        result = self.load(used_columns, definitions)
        result.log_summary()
        return result.table

    def load(
        self, used_columns: Collection[str] = (), definitions: Definitions = NO_DEFINITIONS
    ) -> ReadResult:
        """Return all files as one table, with its diagnostics, which are not logged.

        If `used_columns` is not empty, invalid cells in other columns are read as NaN.
        `where` may name the figures of `definitions`.
        """
        used_columns = used_columns and [*used_columns, *list_condition_names(self.where)]
        manifest = self._read_manifest(used_columns)
        subsets, skipped_paths = self._assign_subsets(manifest)
        check_total_size(subsets)
        files = self._parse_files(subsets, manifest, used_columns)
        files += parse_tables("data", self.tables, self, used_columns)
        test_tables = parse_tables("test_tables", self.test_tables, self, used_columns)
        files += map(_assign_test_subset, test_tables)
        _promote_candidate_parameters(files)
        sources, table = [file.source for file in files], join_files(files)
        if not len(table):
            raise RfannError("every row has a non-finite value, so none remains")
        if manifest:
            for message in manifest.source.notes | manifest.source.warnings:
                for source in sources:
                    source.add_warning(f"in its manifest {manifest.source.path}, {message}")
        self._check_unit_keys(table, sources)
        if self.open or self.short:
            table = deembed_table(table, self.open, self.short, self)
        if self.where:
            table = _filter_rows(table, sources, self.where, definitions)
        table = replace(table, file_ends=_list_file_ends(sources))
        return ReadResult(table, sources, skipped_paths, *classify_columns(table, sources))

    def _list_auxiliary_paths(self) -> list[Path]:
        return [path for path in (self.manifest, self.open, self.short) if path]

    def _read_manifest(self, used_columns: Collection[str] = ()) -> Manifest | None:
        if not self.manifest:
            return None
        options = ReadOptions(units=self.units, decimal=self.decimal, text=self.text)
        return read_manifest(self.manifest, options, used_columns)

    def _is_excluded(self, path: Path) -> bool:
        """Return whether a pattern of `exclude` matches the end of `path`."""
        path = path.absolute()
        return any(path.full_match(Path("**", pattern)) for pattern in self.exclude)

    def _assign_subsets(self, manifest: Manifest | None) -> tuple[dict[Path, Subset], list[Path]]:
        """Return each data file's subset, and the files in directories that are not data.

        A test file, dummy structure or manifest is never a training file.
        """
        listed_paths = filterfalse(self._is_excluded, manifest.entries if manifest else ())
        paths, skipped_paths = find_files(self.files or listed_paths)
        test_paths, skipped_test_paths = find_files(self.test_files)
        paths, test_paths, skipped_paths = (
            [path for path in each if not self._is_excluded(path)]
            for each in (paths, test_paths, skipped_paths + skipped_test_paths)
        )
        if reserved := {path.resolve() for path in (*test_paths, *self._list_auxiliary_paths())}:
            paths = [path for path in paths if path.resolve() not in reserved]
            skipped_paths = [path for path in skipped_paths if path.resolve() not in reserved]
        if not (paths or self.tables):
            raise SettingError(
                "data.files", "each of these is excluded, or is a test file, dummy or manifest"
            )
        subsets = dict.fromkeys(paths, Subset.TRAINING) | dict.fromkeys(test_paths, Subset.TEST)
        return subsets, skipped_paths

    def _parse_files(
        self, subsets: dict[Path, Subset], manifest: Manifest | None, used_columns: Collection[str]
    ) -> list[ParsedFile]:
        """Parse the files, in order of subset and then of the parameters in their names."""
        parameters: dict[Path, Parameters] = {path: {} for path in subsets}
        if self.pattern:
            parameters = parse_filenames(self.pattern, subsets, self)
        paths = sorted(
            subsets,
            key=lambda path: (
                subsets[path],
                [
                    each if isinstance(each, str) else each.value
                    for each in parameters[path].values()
                ],
            ),
        )
        if manifest:
            for path, entry in manifest.match_paths(subsets).items():
                parameters[path] |= entry
        files = []
        for file_count, path in enumerate(paths, 1):
            file = parse_file(SourceFile(path, self, used_columns))
            _assign_parameters(file, parameters[path])
            files.append(_assign_test_subset(file) if subsets[path] == Subset.TEST else file)
            if len(paths) > 1:
                report_progress("Reading", file_count, len(paths), path.name)
        return files

    def _check_unit_keys(self, table: Table, sources: list[SourceFile]) -> None:
        """Raise if a key of `units` matches no column or parameter."""
        matched_keys = {key for source in sources for key in source.matched_unit_keys}
        for key in self.units:
            if not (key in matched_keys or key in table or str(ColumnName(key, "re")) in table):
                suggestion = format_suggestion(key, table.columns)
                raise SettingError("data.units", f"the data has no '{key}'; {suggestion}")


def _assign_parameters(file: ParsedFile, parameters: Parameters) -> None:
    """Add `parameters` from the pattern or manifest, which precede and override the file's own."""
    source = file.source
    for name in parameters:
        if name in source.declared_inputs or any(name in block.table for block in file.blocks):
            raise source.make_error(
                None, f"{name} is in the file; rename it in the pattern or manifest"
            )
        if name in source.parameters:
            source.add_note(f"the pattern or manifest overrides the file's own value of {name}")
    source.metadata_names -= set(parameters)
    source.parameters = parameters | source.parameters | parameters


def _list_file_ends(sources: list[SourceFile]) -> tuple[tuple[str, int], ...]:
    """Return `Table.file_ends`. A name includes its directory only if another file shares it."""
    name_counts = Counter(source.path.name for source in sources)
    names = (
        "/".join(source.path.parts[-1 if name_counts[source.path.name] == 1 else -2 :])
        for source in sources
    )
    return tuple(zip(names, accumulate(source.row_count for source in sources), strict=True))


def _filter_rows(
    table: Table, sources: list[SourceFile], conditions: Sequence[str], definitions: Definitions
) -> Table:
    """Return the rows that satisfy `conditions`, and update the row count of each source."""
    is_selected = select_rows(table, conditions, definitions)
    file_ends = np.cumsum([source.row_count for source in sources])
    for source, mask in zip(sources, np.split(is_selected, file_ends[:-1]), strict=True):
        source.row_count = int(mask.sum())
    log.info("data.where selects %s of %s rows.", f"{is_selected.sum():,}", f"{len(table):,}")
    return table.take(is_selected).drop_unused_options()


def _assign_test_subset(file: ParsedFile) -> ParsedFile:
    blocks = []
    for block in file.blocks:
        subsets = np.full(len(block.table), Subset.TEST, np.int8)
        blocks.append(block._replace(table=replace(block.table, subsets=subsets)))
    return ParsedFile(file.source, blocks)


def _promote_candidate_parameters(files: list[ParsedFile]) -> None:
    """Make a comment such as `! w = 2 mm` a parameter if all files have it and it varies."""
    sources = [file.source for file in files]
    existing_names = {
        name.lower() for source in sources for name in (*source.parameters, *source.declared_inputs)
    }
    existing_names |= {
        name.lower() for file in files for block in file.blocks for name in block.table.columns
    }
    for name in sources[0].candidate_parameters:
        values = {parse_value(source.candidate_parameters.get(name, "")) for source in sources}
        if len(values) > 1 and None not in values and name.lower() not in existing_names:
            for source in sources:
                assignment = name, source.candidate_parameters[name]
                source.parameters |= parse_parameters(source, [assignment])
                source.metadata_names.add(name)
