"""Files that declare what they do not hold, and atomic replacement."""

import os
import shutil
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.data.table import Table
from rfann_cli.io import artifacts
from rfann_cli.io.artifacts import files
from rfann_cli.utils.files import write_text

RELEASED = Path(__file__).parents[2] / "released/format-1"


@pytest.fixture
def write_edited_copy(cli):
    """A function that copies a released artifact to x.h5, with one member deleted or replaced."""

    def write_copy(kind, name, **dataset):
        with h5py.File(shutil.copy(RELEASED / f"{kind}.h5", "x.h5"), "r+") as file:
            del file[name]
            if dataset:
                file.create_dataset(name, **dataset).attrs["unit"] = ""

    return write_copy


@pytest.mark.parametrize(
    ("kind", "name", "command"),
    [
        ("mlp", "graph/nodes", "info x.h5"),
        ("data", "columns/length", "import x.h5"),
        ("data", "columns/length", f"split '{RELEASED}/line.yaml' -i x.h5 -o y.h5"),
        ("data", "columns/length", f"predict '{RELEASED}/mlp.h5' x.h5 --at freq=1e9 -o y.h5"),
    ],
)
def test_small_file_that_declares_a_huge_dataset_is_refused(
    cli, write_edited_copy, kind, name, command
):
    write_edited_copy(kind, name, shape=(10**12,), dtype=float, chunks=(1000,))
    assert "8,000.0 GB of values, past the limit" in cli(command, status=1).stderr


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_artifact_that_is_open_in_h5py_is_readable(tmp_path, mode):
    path = shutil.copy(RELEASED / "mlp.h5", tmp_path)
    with h5py.File(path, mode) as file:
        assert rfann.load(path).input_names == ["length", "freq"]
        assert file.attrs["kind"] == "model"


@pytest.mark.parametrize("link", [h5py.ExternalLink("other.h5", "/x"), h5py.SoftLink("/swept")])
def test_nested_links_are_checked_unless_their_group_is_skipped(tmp_path, link):
    path = Path(shutil.copy(RELEASED / "data.h5", tmp_path))
    with h5py.File(path, "r+") as file:
        file["columns/nested/x"] = link
    with pytest.raises(rfann.RfannError, match="'columns/nested/x' is a link"):
        artifacts.read_table(path)
    for skip in ["columns"], None:
        with files.open_artifact(path, skip=skip) as file:
            assert file.attrs["kind"] == "data"


def test_compressed_columns_are_streamed(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("w", data=np.ones(200_000), compression="gzip")
    assert sum(block["w"].sum() for block in artifacts.read_blocks(tmp_path / "a.h5")) == 200_000


def test_virtual_dataset_is_refused(cli):
    layout = h5py.VirtualLayout((3,), float)
    layout[:] = h5py.VirtualSource("other.h5", "w", (3,))
    with h5py.File("x.h5", "w") as file:
        file.create_virtual_dataset("length", layout)
    command = f"predict '{RELEASED}/mlp.h5' x.h5 --at freq=1e9"
    assert "link to other data" in cli(command, status=1).stderr


@pytest.mark.parametrize(
    ("name", "dataset"),
    [("scaling", {}), ("roles", {"data": [0]}), ("columns/freq", {"data": [1.0]})],
)
def test_missing_or_short_member_is_reported_as_damage(cli, write_edited_copy, name, dataset):
    write_edited_copy("scaled", name, **dataset)
    command = f"test '{RELEASED}/line.yaml' -i '{RELEASED}/mlp.h5' -i x.h5 -o t.h5"
    assert "damaged" in cli(command, status=1).stderr


def test_pipe_or_write_protected_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "protected").touch(0o444)
    for name, cause in [("pipe", "not a regular file"), ("protected", "write-protected")]:
        with pytest.raises(rfann.RfannError, match=cause):
            write_text(tmp_path / name, "new")
    assert (tmp_path / "pipe").is_fifo()
    assert not (tmp_path / "protected").read_text()


def test_replacement_preserves_the_file_mode(tmp_path):
    (tmp_path / "a").touch(0o600)
    write_text(tmp_path / "a", "new")
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("is_streamed", [False, True])
def test_checksum_detects_a_flipped_bit(tmp_path, is_streamed):
    path, table = tmp_path / "a.h5", Table({"w": np.arange(20_000) + 0.1})
    if is_streamed:
        artifacts.write_blocks(path, "data", map(table.take, np.s_[:9000, 9000:]), {})
    else:
        artifacts.write_table(path, table, {})
    np.testing.assert_array_equal(artifacts.read_table(path)["w"], table["w"])
    content = bytearray(path.read_bytes())
    content[content.index(table["w"][12_345].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(artifacts.DamagedArtifactError):
        artifacts.read_table(path)
    with pytest.raises(artifacts.DamagedArtifactError):
        list(artifacts.read_blocks(path))


@pytest.mark.parametrize(
    ("kind", "name", "data", "cause"),
    [
        ("data", "roles", [0.5, -1], "roles"),
        ("data", "columns", [1.0], "columns"),
        ("data", "input_hashes", '["a"]', "input_hashes"),
        ("scaled", "scaling", '["a"]', "scaling"),
        ("scaled", "outputs", '["q"]', "lacks the column q"),
        ("scaled", "inputs", '["freq", "length"]', "its scaling"),
        ("test", "results/outputs", "[]", "results/outputs"),
        ("mlp", "record/design_by", "3", "record/design_by"),
        ("mlp", "outputs", '[{"name": "y", "low": 0, "high": 1}]', "damaged"),
    ],
)
def test_schema_violation_names_the_member(cli, write_edited_copy, kind, name, data, cause):
    write_edited_copy(kind, name, data=data)
    assert cause in cli("info x.h5", status=1).stderr


def test_reader_sees_complete_artifacts_during_writes(tmp_path):
    def write_version(version):
        artifacts.write_tree(tmp_path / "a.h5", "data", {"x": np.full(100_000, version)})

    write_version(1)
    writer = threading.Thread(target=lambda: [write_version(version) for version in range(2, 20)])
    writer.start()
    while writer.is_alive():
        values = artifacts.read_tree(tmp_path / "a.h5")["x"]
        assert values.min() == values.max() > 0


def test_failed_write_preserves_the_existing_artifact(tmp_path):
    artifacts.write_tree(tmp_path / "a.h5", "data", {"x": 1})
    with pytest.raises(TypeError):
        artifacts.write_tree(tmp_path / "a.h5", "data", {"x": 2, "y": object()})
    assert artifacts.read_tree(tmp_path / "a.h5")["x"] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == [".a.h5.rfann", "a.h5"]
