import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError

ONE_PORT = "# GHz S RI R 50\n1 0.2 0\n2 0.3 0\n"


def test_only_used_columns_are_validated(write_files, caplog):
    write_files({"a.csv": "W,y,spare\n1,2,\n3,,oops\n5,6,7\n"})
    assert DataFiles(files="a.csv", non_finite="drop").read(["w", "y"])["W"].tolist() == [1, 5]
    assert "dropped 1 row" in caplog.text
    with pytest.raises(RfannError, match="line 3: column y"):
        DataFiles(files="a.csv").read(["w", "y"])


@pytest.mark.parametrize(
    ("files", "settings", "expected_message"),
    [
        ({"a.s1p": ONE_PORT, "b.s2p": "#\n1" + " 0" * 8}, {}, "b.s2p: wrong port count"),
        ({"a.csv": "w [mm],y\n1,2\n", "b.csv": "w,y\n1,2\n"}, {}, "b.csv: w has no unit"),
        ({"a.csv": "w [mm],y\n1,2\n"}, {"units": {"w": "V"}}, "w is in m here"),
        ({"a.csv": "width,y\n1,2\n"}, {"units": {"widht": "um"}}, "did you mean 'width'"),
        ({"a.s1p": ONE_PORT}, {"pattern": "w{w}.s1p"}, "a.s1p: the name does not match"),
        ({"w1.csv": "w,y\n1,2\n"}, {"pattern": "w{w}"}, "w is in the file"),
        ({}, {}, "no file matches"),
    ],
)
def test_inconsistent_files_and_settings_raise(write_files, files, settings, expected_message):
    write_files(files)
    with pytest.raises(RfannError, match=expected_message):
        DataFiles(files="*", **settings).read()
