import pytest

from rfann_cli.io.data_files import DataFiles

ONE_PORT = "# GHz S RI R 50\n1 0.2 0\n2 0.3 0\n"


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("s1p", "! Variables:\n!\n! w = {} mm\n" + ONE_PORT),
        ("s1p", "! Variables: w={}mm h=3mm\n" + ONE_PORT),
        ("s1p", "! T = 25\n! w = {}mm\n" + ONE_PORT),
        ("csv", "w = {} mm\nfreq [GHz],y\n1,2\n2,3\n"),
    ],
)
def test_varying_comment_assignments_become_parameters(write_files, suffix, text):
    write_files({f"a.{suffix}": text.format(1), f"b.{suffix}": text.format(2)})
    result = DataFiles(files=".").load()
    assert result.table["w"].tolist() == [1e-3, 1e-3, 2e-3, 2e-3]
    assert (result.inputs, "T" in result.table) == (["w", "freq"], False)


def test_comment_parameter_may_have_a_prefix_in_only_some_files(write_files):
    write_files({"a.csv": "# r = 500\nx,y\n1,2\n", "b.csv": "# r = 1k\nx,y\n1,3\n"})
    assert DataFiles(files=".").read()["r"].tolist() == [500, 1000]


def test_unnamed_parameter_is_skipped(read_text):
    assert list(read_text("a.txt", "#Parameters = {a=1; =2}\nx y\n1 2\n").columns) == [
        "a",
        "x",
        "y",
    ]
