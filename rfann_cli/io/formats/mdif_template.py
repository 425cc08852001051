"""AWR's compact MDIF for load-pull data: one template, then only the numbers of each block.

VAR<> iPower(0)          each block starts with a value for each VAR<>
BEGIN<> ABWAVES
% harm(1) a1(3) V1(1)
V V V                    then has these rows, without the cells that are marked M
V V M
END<>
"""

import re
from dataclasses import replace

import numpy as np

from rfann_cli.io.columns import build_network_table
from rfann_cli.io.formats.mdif_fields import Field, combine_cells, parse_field
from rfann_cli.io.formats.numeric_lines import NumericLines
from rfann_cli.io.formats.raw_blocks import check_cell_count
from rfann_cli.io.labels import make_column_names
from rfann_cli.io.source_file import DataBlock, SourceFile

_START = re.compile(r"(?im)^[ \t]*(VAR|BEGIN)<>")
_END = re.compile(r"(?im)^[ \t]*END<>.*")


def split_template(text: str) -> tuple[str, str]:
    """Return the ordinary blocks of `text`, and any template with the numbers that follow it."""
    match = _START.search(text) if "<>" in text else None
    return (text[: match.start()], text[match.start() :]) if match else (text, "")


def read_template(source: SourceFile, text: str, first_line_number: int) -> DataBlock:
    """Return all blocks as one table, in which a cell that is marked M is NaN."""
    text = re.sub(r"!.*", "", text)
    if not (end := _END.search(text)):
        raise source.make_error(first_line_number, "no END<> follows; the file is truncated")
    variables, fields, masks = _parse_template(source, text[: end.start()], first_line_number)
    widths = [field.width for field in fields]
    is_present = np.array(masks).repeat(widths, axis=1)
    variable_width = sum(variable.width for variable in variables)
    lines = NumericLines([text[end.end() :]], [first_line_number + text.count("\n", 0, end.end())])
    parsed = lines.parse(source)
    if not len(parsed.values):
        raise source.make_error(lines.line_numbers[0], "no data follows; the file is truncated")
    records, line_numbers = parsed.to_records(source, variable_width + int(is_present.sum()), True)
    check_cell_count(source, len(records) * (is_present.size + len(masks) * variable_width))
    cells = np.full((len(records), *is_present.shape), np.nan)
    cells[:, is_present] = records[:, variable_width:]
    columns = [
        *combine_cells(variables, records[:, :variable_width].repeat(len(masks), axis=0)),
        *combine_cells(fields, cells.reshape(-1, sum(widths))),
    ]
    names = make_column_names([field.label for field in (*variables, *fields)])
    input_names, field_names = names[: len(variables) + 1], names[len(variables) :]
    is_complete = np.all(masks, axis=0)
    source.sparse_names |= {
        name for name, each in zip(field_names, is_complete, strict=True) if not each
    }
    source.declare_inputs(*input_names)
    table = build_network_table(source, first_line_number, columns, line_numbers.repeat(len(masks)))
    return DataBlock(replace(table, swept=tuple(n for n in input_names[-1:] if n in table)), {})


def _parse_template(
    source: SourceFile, text: str, first_line_number: int
) -> tuple[list[Field], list[Field], list[list[bool]]]:
    """Return the variables, the columns, and for each row whether each column has a value."""
    variables: list[Field] = []
    fields: list[Field] = []
    masks: list[list[bool]] = []
    for line_number, line in enumerate(text.split("\n"), first_line_number):
        tokens = line.upper().split()
        if not tokens or tokens[0].startswith("BEGIN<>"):
            continue
        if tokens[0] == "VAR<>" and len(tokens) == 2:
            variables.append(parse_field(line.split()[1]))
        elif tokens[0].startswith("%") and not masks:
            fields += map(parse_field, line.strip()[1:].split())
        elif set(tokens) <= {"V", "M"} and tokens[0] == "V" and len(tokens) == len(fields):
            masks.append([token == "V" for token in tokens])
        else:
            raise source.make_error(
                line_number,
                f"VAR<>, % or a V or M for each column was expected, not {line.strip()[:40]!r}",
            )
    if not masks:
        raise source.make_error(first_line_number, "this template has no row of V and M")
    return variables, fields, masks
