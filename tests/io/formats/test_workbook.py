import io
from pathlib import Path
from xml.sax.saxutils import escape
from zipfile import ZipFile

import pytest

from rfann_cli.io.dispatch import read_file
from rfann_cli.utils.errors import RfannError

RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
TABLE = [["w [um]", "gain"], [1.5, 10], [2.5, 20.125]]


def format_cell(reference, value):
    if not isinstance(value, str):
        return f'<c r="{reference}"><v>{value!r}</v></c>'
    if value.startswith("#"):
        return f'<c r="{reference}" t="e"><v>{value}</v></c>'
    return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'


def format_relation(key, target, kind):
    return f'<Relationship Id="{key}" Target="{target}" Type="{RELATION}/{kind}"/>'


def format_workbook(**sheets):
    """Return an .xlsx file. A sheet whose name starts with `_` is hidden."""
    stream, entries, relations = io.BytesIO(), "", ""
    with ZipFile(stream, "w") as archive:
        for index, (name, rows) in enumerate(sheets.items(), 1):
            cells = [
                "".join(
                    format_cell(f"{c}{n}", v)
                    for c, v in zip("ABCDEFG", row, strict=False)
                    if v is not None
                )
                for n, row in enumerate(rows, 1)
            ]
            data = "".join(f'<row r="{n}">{row}</row>' for n, row in enumerate(cells, 1))
            archive.writestr(
                f"xl/worksheets/{index}.xml",
                f"<worksheet><sheetData>{data}</sheetData></worksheet>",
            )
            state = "hidden" if name[0] == "_" else "visible"
            entries += f'<sheet name="{name}" sheetId="{index}" state="{state}" r:id="r{index}"/>'
            relations += format_relation(f"r{index}", f"worksheets/{index}.xml", "worksheet")
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{RELATION}"><sheets>{entries}</sheets></workbook>',
        )
        archive.writestr(
            "xl/_rels/workbook.xml.rels", f"<Relationships>{relations}</Relationships>"
        )
        root = format_relation("r", "xl/workbook.xml", "officeDocument")
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
    return stream.getvalue()


def assert_is_table(table):
    assert table.to_matrix(["w", "gain"]).tolist() == [[1.5e-6, 2.5e-6], [10, 20.125]]


def test_excel_97_workbook_gives_its_only_table():
    assert_is_table(read_file(Path(__file__).with_name("excel97.xls")))


def test_titles_margins_and_other_sheets_are_skipped(read_text):
    rows = [[], [None, "Amplifier, run 2"], [], *([None, *row] for row in TABLE)]
    content = format_workbook(Notes=[["measured on Monday"]], Data=rows, Empty=[], _Old=TABLE)
    assert_is_table(read_text("a.xlsx", content))


def test_numeric_cells_ignore_the_decimal_option(read_text):
    content = format_workbook(Data=[["a", "b"], [1.234, "1.234,5"], [2.125, "0,5"]])
    table = read_text("a.xlsx", content, decimal="comma")
    assert table.to_matrix("ab").tolist() == [[1.234, 2.125], [1234.5, 0.5]]


def test_several_tables_need_the_table_option(read_text):
    content = format_workbook(cold=[["T", 250], *TABLE], hot=[["T", 350], *TABLE])
    with pytest.raises(RfannError, match="several sheets: 'cold', 'hot'"):
        read_text("a.xlsx", content)
    assert_is_table(read_text("a.xlsx", content, table="hot"))
    table = read_text("a.xlsx", content, table="*")
    assert table["T"].tolist() == [250, 250, 350, 350]
    assert table.get_text("sheet").tolist() == ["cold", "cold", "hot", "hot"]
    with pytest.raises(RfannError, match="did you mean 'cold'"):
        read_text("a.xlsx", content, table="colt")


def test_error_cell_is_reported_with_its_sheet_and_row(read_text):
    with pytest.raises(RfannError, match="sheet Data, row 5: '#DIV/0!' in column gain"):
        read_text("a.xlsx", format_workbook(Data=[[], *TABLE, [3.5, "#DIV/0!"]]))


def test_dialect_is_recognized_in_a_sheet(read_text):
    rows = [["SetupTitle", "IV"], ["DataName", "Vd", "Id"], ["DataValue", 0.5, 0.001]]
    assert read_text("a.xlsx", format_workbook(Data=rows))["Id"].tolist() == [0.001]


def test_text_file_named_xls_is_read_as_text(read_text):
    assert_is_table(read_text("a.xls", "w [um]\tgain\n1.5\t10\n2.5\t20.125\n"))


def test_truncated_workbook_raises(read_text):
    with pytest.raises(RfannError, match="cannot be read as a workbook"):
        read_text("a.xlsx", format_workbook(Data=TABLE)[:-60])
