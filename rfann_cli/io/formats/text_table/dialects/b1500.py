"""The CSV export of Keysight's EasyEXPERT (B1500, B1505, B2900), whose rows start with tags."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.io.formats.numeric_lines import check_count, parse_count
from rfann_cli.io.formats.raw_blocks import RawBlock
from rfann_cli.io.formats.selection import select_tables
from rfann_cli.io.formats.sweeps import add_outer_sweep
from rfann_cli.io.formats.text_table.column_parser import parse_column
from rfann_cli.io.formats.text_table.tokenizer import split_rows
from rfann_cli.io.labels import Label, LabeledColumn, parse_label
from rfann_cli.io.source_file import Parameter, SourceFile
from rfann_cli.io.value_parsing import Quantity, parse_value

_SIGNATURE = re.compile(r'(?m)^ *"?(?:SetupTitle|DataName)"? *([,;\t])')
_NAMED_SETTINGS = ("TestParameter", "MetaData")
"""The tags that are followed by the name of a setting."""


@dataclass
class _Record:
    """One test: its settings by name, then its rows by line number."""

    settings: dict[str, list[str]] = field(default_factory=dict)
    header_line: int = 0
    rows: dict[int, list[str]] = field(default_factory=dict)

    def get_text(self, name: str, index: int = 0) -> str:
        return next(iter(self.settings.get(name, [])[index:]), "")

    def get_number(self, name: str, index: int = 0) -> float | None:
        quantity = parse_value(self.get_text(name, index).replace(",", "."))
        return quantity.value if quantity else None

    def find_sources(self, function: str) -> Iterator[tuple[int, Label]]:
        """Yield the index and forced quantity of each channel with `function`, such as VAR1."""
        for index, text in enumerate(self.settings.get("Channel.Func", [])):
            mode = (self.get_text("Channel.Mode", index) or "V")[0]
            name = self.get_text(f"Channel.{mode}Name", index)
            if text == function and name:
                yield index, Label(name, name, unit="V" if mode == "V" else "A")


def matches(head: str) -> bool:
    return ("SetupTitle" in head or "DataName" in head) and bool(_SIGNATURE.search(head))


def parse(source: SourceFile, text: str) -> list[RawBlock]:
    """Return each test, or those whose setup title the option `table` selects."""
    records = [record for record in _scan_records(source, text) if record.header_line]
    if not records:
        raise source.make_error(None, "holds no data: there is no DataName row")
    # An application test is followed by the classic tests that it ran, which repeat its data.
    records = [
        r for r in records if r.get_text("TestRecord.EntryPoint").lower() != "false"
    ] or records
    if source.options.table:
        titles = select_tables(
            source, dict.fromkeys(r.get_text("SetupTitle") for r in records), "tests"
        )
        records = [record for record in records if record.get_text("SetupTitle") in titles]
    blocks = [_build_block(source, record) for record in records]
    if len(blocks) == 1:
        return blocks
    source.add_note(f"numbered the {len(blocks)} tests in the column record")
    source.metadata_names.add("record")
    return [
        block._replace(variables={**block.variables, "record": Quantity(float(number))})
        for number, block in enumerate(blocks, 1)
    ]


def _scan_records(source: SourceFile, text: str) -> Iterator[_Record]:
    signature = _SIGNATURE.search(text)
    assert signature
    record = _Record()
    for line_number, (tag, *cells) in split_rows(text, signature[1]):
        tag = tag.strip()
        if tag == "DataValue":
            if not record.header_line:
                raise source.make_error(line_number, "no DataName row precedes these values")
            record.rows[line_number] = cells
            continue
        if tag == "SetupTitle" or (record.rows and tag in ("Dimension1", "DataName")):
            yield record
            record = _Record()
        cells = [cell.strip() for cell in cells]
        if tag == "DataName":
            record.header_line = line_number
        if cells and tag in (*_NAMED_SETTINGS, "DutParameter"):
            name = cells.pop(0)
            tag = name if tag in _NAMED_SETTINGS else f"{tag}.{name}"
        record.settings[tag] = cells
    yield record


def _build_block(source: SourceFile, record: _Record) -> RawBlock:
    if not record.rows:
        raise source.make_error(record.header_line, "no DataValue rows follow; it is truncated")
    inner_count, outer_count = (
        max((parse_count(source, record.header_line, n) for n in counts if n), default=0)
        for counts in (record.settings.get(f"Dimension{axis}", []) for axis in (1, 2))
    )
    row_count, outer_count = len(record.rows), outer_count or 1
    inner_count = inner_count or max(1, row_count // outer_count)
    check_count(source, record.header_line, "rows", inner_count * outer_count, row_count)
    columns = _parse_columns(source, record)
    # The primary sweep is first, unless the user has reordered the columns.
    primary_names = [label.stem for _, label in record.find_sources("VAR1")]
    inputs = [columns.pop(name) for name in primary_names if name in columns]
    if not inputs and columns:
        inputs = [columns.pop(next(iter(columns)))]
    sweep_indices = np.arange(row_count) // inner_count
    label, levels = _find_secondary_sweep(record, outer_count)
    if label and levels is not None:
        columns.setdefault(label.stem, (label, levels[sweep_indices]))
    if label and label.stem in columns:
        inputs.insert(0, columns.pop(label.stem))
        sweep_indices = np.zeros_like(sweep_indices)
    names = {label.stem for label, _ in inputs} | columns.keys()
    variables = {n: value for n, value in _parse_constants(source, record) if n not in names}
    block = RawBlock(
        record.header_line,
        [*inputs, *columns.values()],
        np.array(list(record.rows)),
        variables,
        len(inputs),
    )
    return add_outer_sweep(source, block, sweep_indices)


def _parse_columns(source: SourceFile, record: _Record) -> dict[str, LabeledColumn]:
    """Return the columns by name, in the units of their channels or user functions."""
    settings, names = record.settings, record.settings["DataName"]
    for line_number, cells in record.rows.items():
        if len(cells) != len(names) and any(
            map(str.strip, [*cells[len(names) :], *names[len(cells) :]])
        ):
            raise source.make_error(
                line_number, f"{len(names)} values expected, {len(cells)} found"
            )
    units = dict(
        zip(
            settings.get("Function.User.Name", []),
            settings.get("Function.User.Unit", []),
            strict=False,
        )
    )
    channel_units = {
        name: unit
        for key, unit in (("VName", "V"), ("IName", "A"), ("Time", "s"))
        for name in settings.get(f"Channel.{key}", [])
    }
    columns = {}
    for name, column in zip(names, zip(*record.rows.values(), strict=False), strict=False):
        if not name or not "".join(column).strip():
            continue
        label = parse_label(name)
        unit = (
            channel_units.get(name)
            or units.get(name)
            or ("Hz" if label.stem == FREQUENCY else None)
        )
        columns[label.stem] = parse_column(
            source, label._replace(unit=unit or label.unit), column, record.rows
        )
        # A derivative has no value at the ends of a sweep, and an extracted scalar has only one.
        if name not in channel_units:
            source.sparse_names.add(label.stem)
    return columns


def _find_secondary_sweep(record: _Record, count: int) -> tuple[Label | None, Array | None]:
    """Return the label of the secondary sweep, and its `count` values if the settings give them."""
    frequencies = [record.get_number("Measurement.Secondary.Frequency", n) for n in range(count)]
    if None not in frequencies:
        return Label(FREQUENCY, FREQUENCY, unit="Hz"), np.array(frequencies)
    label = next((label for _, label in record.find_sources("VAR2")), None)
    start, step = (record.get_number(f"Measurement.Secondary.{key}") for key in ("Start", "Step"))
    if start is None or step is None:
        return label, None
    # Rounding to a billionth of a step makes 0.1 + 2 * 0.1 equal to the 0.3 of another file.
    decimals = 9 - int(np.log10(abs(step))) if step else 30
    return label, np.array([round(start + index * step, decimals) for index in range(count)])


def _parse_constants(source: SourceFile, record: _Record) -> Iterator[tuple[str, Parameter]]:
    """Yield the bias of each constant source, and the device's parameters such as Lg."""
    for index, label in record.find_sources("CONST"):
        if (value := record.get_number("Measurement.Bias.Source", index)) is not None:
            yield label.stem, Quantity(value, label.unit)
    for index, name in enumerate(record.settings.get("DutParameter.Name", [])):
        if name and (value := record.get_number("DutParameter.Value", index)) is not None:
            source.metadata_names.add(name)
            yield name, Quantity(value)
