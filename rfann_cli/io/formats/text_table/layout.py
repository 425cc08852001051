"""Detecting a text table's separator, header and numeric columns, among titles and comments."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from rfann_cli.io.formats.text_table.cells import (
    NumberFormat,
    detect_number_format,
    is_empty,
    is_number,
    resembles_number,
)
from rfann_cli.io.formats.text_table.tokenizer import (
    SEPARATORS,
    WHITESPACE,
    is_comment,
    split_cells,
    split_headings,
)
from rfann_cli.io.labels import Label, parse_label
from rfann_cli.io.source_file import MAX_COLUMNS, SourceFile
from rfann_cli.io.value_parsing import parse_unit

_NUMERIC_LINE = re.compile(r"[-+\d.,;|eE\s]+")


class Layout(NamedTuple):
    separator: str
    labels: list[Label]
    numeric_indices: list[int]
    """The indices of the named columns that hold numbers."""
    number_format: NumberFormat
    header_cells: list[str]
    header_line: int
    data_line: int
    """The line number at which the rows start."""
    text_indices: list[int]
    """The indices of the named columns that hold text."""
    unnamed_indices: list[int]
    """The indices of the columns that have cells but no name."""
    titles: dict[int, list[str]]
    """By line number, the non-empty cells of the lines above the header that are not comments."""


class _Candidate(NamedTuple):
    """The first data rows, as split by one candidate separator."""

    separator: str
    column_count: int
    rows: dict[int, list[str]]
    """The cells of each row, by line number."""
    score: float
    """The number of numeric cells, minus 1/16 for each text cell."""


class _Header(NamedTuple):
    line_number: int
    cells: list[str]
    data_line: int
    units: tuple[str, ...] = ()


def detect_layout(source: SourceFile, text: str, first_line_number: int = 1) -> Layout:
    """Return the layout for the separator that yields the most numbers under a matching header."""
    lines = dict(enumerate(text.split("\n", 5000), first_line_number))
    sample = dict(_sample_lines(lines))
    candidates = [_score_separator(sample, separator) for separator in SEPARATORS]
    candidates.sort(key=lambda candidate: -candidate.score)
    best = candidates[0]
    if not best.rows:
        raise source.make_error(None, "holds no data: no row of numbers was found")
    for candidate in candidates:
        if candidate.score > best.score / 2 and (header := _find_header(source, lines, candidate)):
            titles = _split_titles(source, lines, header.line_number, candidate.separator)
            return _build_layout(source, header, candidate, titles)
    raise source.make_error(
        min(best.rows),
        f"no header names the {best.column_count} columns of this row; add one, or give the names "
        "as columns (with a decimal comma, separate the cells by semicolons)",
    )


def report_unnamed_columns(source: SourceFile, layout: Layout) -> None:
    for index in layout.unnamed_indices:
        source.add_note(f"skipped column {index + 1}, which has no name")


def _sample_lines(lines: dict[int, str]) -> Iterator[tuple[int, str]]:
    """Yield the first lines that are not comments, enough to include data after a long title."""
    line_count = numeric_run_length = character_count = 0
    for line_number, line in lines.items():
        if is_comment(line):
            continue
        yield line_number, line
        line_count += 1
        character_count += len(line)
        numeric_run_length = numeric_run_length + 1 if _NUMERIC_LINE.fullmatch(line) else 0
        is_long = line_count >= 300 or (character_count >= 30_000 and line_count >= 10)
        if is_long or numeric_run_length >= 20:
            return


def _score_separator(sample: dict[int, str], separator: str) -> _Candidate:
    rows, scores, number_counts_by_width = {}, {}, Counter[int]()
    for line_number, line in sample.items():
        if separator != WHITESPACE and separator not in line:
            continue
        cells = split_cells(line, separator)
        filled_cells = [cell for cell in cells[:200] if not is_empty(cell)]
        if number_count := sum(map(is_number, filled_cells)):
            rows[line_number] = cells
            scores[line_number] = number_count - (len(filled_cells) - number_count) / 16
            number_counts_by_width[len(cells)] += number_count
    column_count = max(
        number_counts_by_width, key=lambda width: (number_counts_by_width[width], width), default=0
    )
    # A title such as 'Temperature,25,,' has fewer numbers than a typical data row.
    score_counts = Counter(scores[n] for n, cells in rows.items() if len(cells) == column_count)
    typical_score = max(score_counts, key=lambda s: (score_counts[s] * s, s), default=0)
    data_line = min((n for n, score in scores.items() if score >= typical_score), default=0)
    rows = {line_number: cells for line_number, cells in rows.items() if line_number >= data_line}
    return _Candidate(separator, column_count, rows, sum(scores[n] for n in rows))


def _find_header(
    source: SourceFile, lines: dict[int, str], candidate: _Candidate
) -> _Header | None:
    """Return the nearest text row above the data that has enough cells to name its columns."""
    preceding_rows = {
        line_number: split_headings(lines[line_number], candidate.separator)
        for line_number in reversed(range(min(lines), min(candidate.rows)))
        if re.search(r"[^\W_]", lines[line_number])
    }
    text_rows = {n: cells for n, cells in preceding_rows.items() if not any(map(is_number, cells))}
    column_count = candidate.column_count
    if source.options.columns:
        data_line = max(text_rows, default=min(lines) - 1) + 1
        if _is_plausible_header(text_rows.get(data_line - 1, []), column_count):
            return _Header(data_line, list(source.options.columns), data_line)
        return _build_user_header(source, lines, candidate, data_line)
    plausible_lines = [n for n in text_rows if _is_plausible_header(text_rows[n], column_count)]
    if not plausible_lines:
        return None
    last_line = max(text_rows)
    if last_line - 1 in plausible_lines and _is_unit_row(text_rows[last_line]):
        source.add_note(f"read line {last_line} as the columns' units")
        units = tuple(text_rows[last_line])
        return _Header(last_line - 1, text_rows[last_line - 1], last_line + 1, units)
    # A complete row that is not a comment is more likely the header than a comment below it.
    header_line = next((n for n in text_rows if not is_comment(lines[n])), 0)
    if header_line not in plausible_lines or len(text_rows[header_line]) != column_count:
        header_line = plausible_lines[0]
    return _Header(header_line, text_rows[header_line], header_line + 1)


def _build_user_header(
    source: SourceFile, lines: dict[int, str], candidate: _Candidate, data_line: int
) -> _Header:
    """Return the header of the `columns` option, for the rows from `data_line` on.

    It replaces a header that only numbers the columns, as pandas' `0,1,2` does.
    """
    names = list(source.options.columns)
    line_number = next(n for n in lines if n >= data_line and not is_comment(lines[n]))
    cells = [cell.strip() for cell in split_cells(lines[line_number], candidate.separator)]
    numbers = [cell for cell in cells if cell]
    counts_from_zero, counts_from_one = (
        numbers == [str(start + index) for index in range(len(numbers))] for start in (0, 1)
    )
    last_cells = [row[len(cells) - 1] for row in candidate.rows.values() if len(row) >= len(cells)]
    is_unlike_data = len(numbers) > 2 and not all(cell.strip().isdigit() for cell in last_cells)
    if counts_from_zero and is_unlike_data:
        source.add_note(f"read line {line_number}, which numbers the columns, as a header")
        has_index_column = not cells[0] and len(names) == len(numbers)
        return _Header(line_number, ["", *names] if has_index_column else names, line_number + 1)
    if (counts_from_zero and len(numbers) > 1) or (counts_from_one and is_unlike_data):
        raise source.make_error(
            line_number,
            f"{lines[line_number].strip()[:40]!r} may be a header that numbers the columns, or "
            "data; delete the line if it is a header, and otherwise put the column names above it",
        )
    return _Header(data_line, names, data_line)


def _is_plausible_header(cells: list[str], column_count: int) -> bool:
    """Return whether `cells` name at least half of the columns, and are at most one too few."""
    name_count = sum(not is_empty(cell) for cell in cells)
    min_cell_count = column_count - 1 if column_count > 2 else column_count
    return len(cells) >= min_cell_count and (column_count - 1) / 2 < name_count <= column_count


def _is_unit_row(cells: list[str]) -> bool:
    """Return whether `cells` are mostly units. Letters such as w, h and s are more likely names."""
    tokens = [cell.strip() for cell in cells if not is_empty(cell)]
    units = [
        token
        for token in tokens
        if token[0] in "[(" or (parse_unit(token) and (len(token) > 1 or token in "VAF%"))
    ]
    return 2 * len(units) > len(tokens) or (len(units) > 0 and all(map(parse_unit, tokens)))


def _build_layout(
    source: SourceFile, header: _Header, candidate: _Candidate, titles: dict[int, list[str]]
) -> Layout:
    if len(header.cells) > MAX_COLUMNS:
        raise source.make_error(header.line_number, f"rfann reads up to {MAX_COLUMNS:,} columns")
    labels = [parse_label(cell) for cell in header.cells]
    for index, cell in enumerate(header.units[: len(labels)]):
        if not is_empty(unit := cell.strip().strip("[]()")) and not labels[index].unit:
            labels[index] = parse_label(f"{header.cells[index]} [{unit}]")
    numeric_indices, numeric_cells, text_indices, unnamed_indices = [], [], [], []
    for index, label in enumerate(labels):
        cells = [row[index] for row in candidate.rows.values() if index < len(row)]
        # Among numbers, `none` is an empty cell. Alone it is an option, as in `shield: none`.
        is_none = {cell.strip().lower() for cell in cells} == {"none"}
        is_text = is_none or label.stem.lower() in map(str.lower, source.options.text)
        cells = [cell for cell in cells if not is_empty(cell)]
        numbers = list(filter(resembles_number, cells))
        if label.text and not is_text and 2 * len(numbers) >= len(cells):
            numeric_indices.append(index)
            numeric_cells += numbers
        elif label.text:
            text_indices.append(index)
        elif cells:
            unnamed_indices.append(index)
    return Layout(
        candidate.separator,
        labels,
        numeric_indices,
        detect_number_format(numeric_cells, source.options.decimal),
        header.cells,
        header.line_number,
        header.data_line,
        text_indices,
        unnamed_indices,
        titles,
    )


def _split_titles(
    source: SourceFile, lines: dict[int, str], header_line: int, separator: str
) -> dict[int, list[str]]:
    """Return `Layout.titles`. Raises for a row of numbers, which would otherwise be lost."""
    titles = {}
    for line_number in range(min(lines), header_line):
        if is_comment(lines[line_number]):
            continue
        cells = [cell for cell in split_cells(lines[line_number], separator) if not is_empty(cell)]
        if len(cells) > 1 and all(map(is_number, cells)):
            raise source.make_error(
                line_number, f"these numbers do not fit the table at line {header_line}"
            )
        titles[line_number] = cells
    return titles
