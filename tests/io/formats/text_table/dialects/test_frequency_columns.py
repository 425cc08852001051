import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError

ROWS = "\n20,-1,-2,-3\n22,-4,-5,-6\n"
EXPECTED = [[20] * 3 + [22] * 3, [2e9, 2.5e9, 3e9] * 2, [-1, -2, -3, -4, -5, -6]]


@pytest.mark.parametrize(
    ("heading", "options"),
    [
        ("S11_dB_{}GHz", {}),
        ("S11_{}GHz_dB", {}),
        ("dB(S11) @ {} GHz", {}),
        ("S11 (dB) at {} GHz", {}),
        ("S11_db ({}GHz)", {}),
        ("{}GHz_S11_dB", {}),
        ("{} GHz", {"wide": "S11_db"}),
        ("{}e9", {"wide": "S11_db"}),
        ("{}", {"wide": "S11_db", "units": {"freq": "GHz"}}),
    ],
)
def test_headings_become_a_frequency_sweep(read_text, heading, options):
    text = ",".join(["arm", *map(heading.format, (2, 2.5, 3))]) + ROWS
    table = read_text("a.csv", text, **options)
    assert table.to_matrix(["arm", "freq", "S11_db"]).tolist() == EXPECTED


def test_numeric_headings_need_a_unit(read_text):
    with pytest.raises(RfannError, match=r"line 2: .*one column per frequency.*--unit freq=GHz"):
        read_text("a.csv", "Antenna\narm,2,2.5,3" + ROWS, wide="S11_db")


def test_columns_stay_if_the_config_names_them(write_files):
    write_files({"a.csv": "arm,g_1GHz,g_2GHz,g_3GHz" + ROWS})
    assert DataFiles(files="a.csv").load(["arm", "g_2GHz"]).table["g_2GHz"].tolist() == [-2, -5]
    assert "g_2GHz" in DataFiles(files="a.csv", wide=False).load().table
    assert DataFiles(files="a.csv").load().inputs == ["arm", "freq"]


@pytest.mark.parametrize("header", ["arm,g_1GHz,g_2GHz,h_3GHz", "arm,g_2_1GHz,g_2_2GHz,g_2_3GHz"])
def test_headings_that_are_no_clear_sweep_stay(read_text, header):
    assert list(read_text("a.csv", header + ROWS).columns) == header.split(",")
