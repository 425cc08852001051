from pathlib import Path

import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError

ONE_PORT = "# GHz S RI R 50\n1 0.2 0\n2 0.3 0\n"


def test_manifest_assigns_parameters_and_rejects_unlisted_files(write_files):
    write_files(
        {"d/a.s1p": ONE_PORT, "d/b.s1p": ONE_PORT, "d/m.csv": "w [um];file\n1,5;b.s1p\n2;a.s1p\n"}
    )
    data = DataFiles(manifest="d/m.csv")
    assert data.read()["w"].tolist() == [1.5e-6, 1.5e-6, 2e-6, 2e-6]
    assert Path("d/m.csv") in data.list_paths()
    write_files({"d/c.s1p": ONE_PORT})
    with pytest.raises(RfannError, match=r"c\.s1p: the manifest"):
        DataFiles(files="d", manifest="d/m.csv").read()


def test_manifest_gives_text_options(write_files):
    rows = "file,metal,note\na.s1p,M6,first\nb.s1p,M5,\nc.s1p,M6,again\n"
    write_files({"a.s1p": ONE_PORT, "b.s1p": ONE_PORT, "c.s1p": ONE_PORT, "m.csv": rows})
    table = DataFiles(manifest="m.csv").read()
    assert table.get_text("metal")[::2].tolist() == ["M6", "M5", "M6"]
    assert "note" not in table
    with pytest.raises(RfannError, match="line 3: note is empty"):
        DataFiles(manifest="m.csv").read(["note", "freq"])


def test_manifest_reports_text_columns_and_refuses_repeated_names(write_files, caplog):
    write_files({"a.csv": "x,y\n1,2\n", "m.txt": "file,w,corner\na.csv,1,ff\n"})
    DataFiles(manifest="m.txt").read()
    assert any("m.txt" in message and "corner" in message for message in caplog.messages)
    assert "column file" not in caplog.text
    write_files({"m.txt": "file,w,w\na.csv,1,2\n"})
    with pytest.raises(RfannError, match="two columns are named w"):
        DataFiles(manifest="m.txt").read()
