from pathlib import Path

import pytest

from rfann_cli.data.table import Subset
from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError

ONE_PORT = "# GHz S RI R 50\n1 0.2 0\n2 0.3 0\n"


def test_directories_and_globs_expand_to_training_and_test_files(write_files, caplog):
    write_files({f"d [1]/w{n}.s1p": ONE_PORT for n in (10, 2, 3)} | {"d [1]/log.txt": "done"})
    data = DataFiles(files="d [1]", test_files="d [1]/w3*", pattern="w{w}")
    assert [path.name for path in data.list_paths()] == ["w2.s1p", "w10.s1p", "w3.s1p"]
    assert data.read().select_subsets(Subset.TEST)["w"].tolist() == [3, 3]
    assert "3 files: 3 designs, 6 rows" in caplog.text
    assert "log.txt" in caplog.text


def test_directory_of_workbooks_omits_lock_files(write_files):
    write_files({"d/a.xlsx": "", "d/~$a.xlsx": "", "e/a.aedt": ""})
    assert [path.name for path in DataFiles(files="d").list_paths()] == ["a.xlsx"]
    with pytest.raises(RfannError, match="Ansys"):
        DataFiles(files="e").list_paths()


def test_size_limit_is_checked_before_reading(write_files):
    with Path("huge.csv").open("wb") as file:
        file.truncate(5_000_000_000)
    with pytest.raises(RfannError, match="up to 4 GB"):
        DataFiles(files="huge.csv").read()
    Path("huge.csv").unlink()
