"""Reading a spreadsheet. Each sheet is read as the text table that it would be saved as."""

import csv
import io
from collections.abc import Iterable
from typing import Any
from zipfile import ZipFile, is_zipfile

from rfann_cli.io.formats.containers import check_unpacked_size, report_damage
from rfann_cli.io.formats.selection import select_tables
from rfann_cli.io.formats.text_table.reader import has_table, read_text_table
from rfann_cli.io.formatting import format_list
from rfann_cli.io.source_file import DataBlock, SourceFile


def read_workbook(source: SourceFile) -> list[DataBlock]:
    """Return the only sheet that has a table, or those that the option `table` selects."""
    texts = _read_sheets(source)
    names = list(texts)
    if len(names) > 1 and source.options.table is None:
        # If none has a table, the error in the longest is the most useful one.
        names = [name for name in names if has_table(source, texts[name])] or [
            max(names, key=lambda name: len(texts[name]))
        ]
        if other_names := [name for name in texts if name not in names]:
            source.add_warning(f"found no table in the sheet {format_list(other_names)}")
    selected_names, blocks = select_tables(source, names, "sheets"), []
    for name in selected_names:
        source.row_noun = f"sheet {name}, row"
        sheet_blocks = read_text_table(source, texts[name], [])
        if len(selected_names) == 1:
            return sheet_blocks
        # The parameters above a table apply to that sheet alone.
        variables, source.parameters = source.parameters | {"sheet": name}, {}
        blocks += [DataBlock(table, variables | dict(each)) for table, each in sheet_blocks]
        source.declare_inputs(*(each for each in variables if each != "sheet"))
    return blocks


def _read_sheets(source: SourceFile) -> dict[str, str]:
    """Return the text of each sheet that is not empty. A hidden one is read only by its name."""
    import python_calamine as calamine

    texts = {}
    with report_damage(source, "workbook"), source.path.open("rb") as stream:
        if is_zipfile(stream):
            with ZipFile(stream) as archive:
                check_unpacked_size(source, archive)
        stream.seek(0)
        try:
            workbook = calamine.CalamineWorkbook.from_filelike(stream)
        except calamine.PasswordError:
            raise source.make_error(None, "has a password; save a copy without one") from None
        for sheet in workbook.sheets_metadata:
            is_visible = sheet.visible == calamine.SheetVisibleEnum.Visible
            if not is_visible and sheet.name != source.options.table:
                source.add_note(f"skipped the hidden sheet {sheet.name}")
            elif sheet.typ == calamine.SheetTypeEnum.WorkSheet:
                cells = workbook.get_sheet_by_name(sheet.name)
                if cells.start:
                    rows = cells.to_python(preserve_errors=True)
                    texts[sheet.name] = "\n" * cells.start[0] + _format_rows(rows)
    return texts


def _format_rows(rows: Iterable[list[Any]]) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_format_cell, row) for row in rows)
    return stream.getvalue()


def _format_cell(cell: Any) -> str:
    if not isinstance(cell, float):
        # The value of an error is its text, such as #DIV/0!.
        return " ".join(str(getattr(cell, "value", cell)).split())
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps 1.234 from resembling a number with a thousands separator.
    return f"{text}0" if text[-4:-3] == "." else text
