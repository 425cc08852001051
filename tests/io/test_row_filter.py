"""`data.where` and `data.exclude`."""

import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.rf.figures import Definitions
from rfann_cli.utils.errors import SettingError

ONE_PORT = "# GHz S RI R 50\n1 0.1 0\n2 0.5 0\n3 0.5 0\n"
NAMES = ["em/w1_M5.s1p", "em/w2_M6.s1p", "em/w3_M7.s1p"]


def read_table(**settings):
    return DataFiles(files="em/**/*.s1p", pattern="w{w}_{metal}.s1p", **settings).read()


@pytest.mark.parametrize(
    ("where", "row_count", "options"),
    [
        ("freq <= 2 GHz", 6, ("M5", "M6", "M7")),
        (['metal != "M5"', "w * freq < 7e9"], 5, ("M6", "M7")),
        ("metal in [M5, M7] and S11_db > -10", 4, ("M5", "M7")),
        ("abs(S11) < 0.2", 3, ("M5", "M6", "M7")),
    ],
)
def test_where_selects_rows_and_their_options(write_files, where, row_count, options):
    write_files(dict.fromkeys(NAMES, ONE_PORT))
    table = read_table(where=where)
    assert (len(table), table.options["metal"]) == (row_count, options)
    assert [f"M{w + 4:.0f}" for w in table["w"]] == table.get_text("metal").tolist()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("freq < 40 Hz", "no row remains"),
        ("freq > 2", "2 means 2 Hz, but freq is 1 GHz to 3 GHz"),
        ("S_db > -10", "several quantities"),
        ("frq < 4 GHz", "did you mean 'freq'"),
        ("freq < 4 um", "Hz"),
        ("metal == M8", "never 'M8'"),
    ],
)
def test_invalid_condition_is_refused(write_files, where, message):
    write_files(dict.fromkeys(NAMES, ONE_PORT))
    with pytest.raises(SettingError, match=message):
        read_table(where=where)


def test_where_reads_the_figures_of_pairs_and_derive(write_files):
    write_files(dict.fromkeys(NAMES, ONE_PORT))
    data = DataFiles(files="em/*.s1p", pattern="w{w}_{metal}.s1p", where=["area > 2", "R1 > 100"])
    table = data.read(definitions=Definitions(((1, 0),), {"area": "w^2"}))
    assert table["w"].tolist() == [2, 2, 3, 3]  # R is 61 ohm at 1 GHz, and 150 ohm above


def test_where_keeps_rows_that_lack_its_column(write_files):
    write_files({"dc.csv": "v,i\n1,2\n", "rf.csv": "v,freq,c\n1,1e9,3\n1,5e9,4\n"})
    assert len(DataFiles(files="*.csv", where="freq < 2 GHz").read()) == 2


def test_exclude_leaves_files_unread(write_files):
    damaged = {"em/w1_M5_old.s1p": "?", "em/draft/w4_M5.s1p": "?"}
    write_files(dict.fromkeys(NAMES, ONE_PORT) | damaged)
    assert len(read_table(exclude=["*_old*", "draft/*"])) == 9
    with pytest.raises(SettingError, match="excluded"):
        read_table(exclude="*")
