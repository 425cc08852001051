"""Text columns of tables: which are read, and how they are joined and written."""

from pathlib import Path

import pytest

from rfann_cli.data.table import Table
from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.formats.csv_stream import write_csv
from rfann_cli.utils.errors import RfannError


@pytest.mark.parametrize("repeat_count", [2, 5000])  # Arrow parses the longer file
def test_options_are_read_and_labels_are_skipped(write_files, repeat_count):
    options = ["none", '"poly,\xa0n+"', " metal "]
    rows = [f"{option},{i},run {i} {option[1]}" for option in options for i in range(repeat_count)]
    write_files({"a.csv": "\n".join(["shield,w,label", *rows])})
    table = DataFiles(files="a.csv").read()
    assert list(table.columns) == ["shield", "w"]
    assert table.get_text("shield")[::repeat_count].tolist() == ["none", "poly, n+", "metal"]


def test_files_with_different_options_share_codes(write_files):
    write_files({"a.csv": "Metal,w\nM6,1\nM6,2\n", "b.csv": "metal,w\nM5,3\nM6,4\n"})
    table = DataFiles(files="*.csv").read(["metal", "w"])
    assert table.get_text("Metal").tolist() == ["M6", "M6", "M5", "M6"]


def test_column_that_is_text_in_one_file_only_is_refused(write_files):
    write_files({"a.csv": "metal,w\n6,1\n", "b.csv": "metal,w\nM5,3\n"})
    with pytest.raises(RfannError, match="text in some files"):
        DataFiles(files="*.csv").read(["metal", "w"])
    assert DataFiles(files="*.csv", text="metal").read(["metal"]).options["metal"] == ("6", "M5")


def test_unreadable_numbers_do_not_become_options(write_files):
    write_files({"a.csv": "w,y\n1.5 umm,1\n2.5 umm,2\n1.5 umm,3\n2.5 umm,4\n"})
    with pytest.raises(RfannError, match=r"'1\.5 umm' in column w is not a number"):
        DataFiles(files="a.csv").read(["w", "y"])
    assert "w" not in DataFiles(files="a.csv").read()


def test_text_is_never_inferred_to_be_an_output(write_files):
    rows = [f"{x},{x**2 + 0.123},{'pass' if x < 12 else 'fail'}" for x in range(20)]
    write_files({"a.csv": "\n".join(["x,y,status", *rows])})
    result = DataFiles(files="a.csv").load()
    assert (result.inputs, result.outputs) == (["x"], ["y"])


def test_written_options_are_not_formulas_and_read_back(write_files):
    options = ["=1+1", 'a "b", c', "-ve"]
    write_csv(Path("a.csv"), [Table({}).assign({"kind": options, "w": [1, 2, 3]})])
    assert "'=1+1" in Path("a.csv").read_text()
    assert DataFiles(files="a.csv").read(["kind", "w"]).get_text("kind").tolist() == options
