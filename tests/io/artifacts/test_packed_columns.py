"""A table that is too wide for one dataset per column."""

import h5py
import numpy as np
import pytest

from rfann_cli.data.table import Table
from rfann_cli.io import artifacts
from rfann_cli.io.artifacts.packed_columns import MAX_UNPACKED_COLUMNS


@pytest.fixture
def table(rng):
    columns = {f"y/{index}": rng.normal(size=3) for index in range(MAX_UNPACKED_COLUMNS)}
    return Table({}).assign({"metal": ["M6", "M5", "M6"], **columns}, {"y/7": "V"})


def test_wide_table_round_trips(tmp_path, table):
    path = tmp_path / "a.h5"
    artifacts.write_table(path, table, {"predicted": table.columns})
    whole, (block,) = artifacts.read_table(path), artifacts.read_blocks(path, ["y/7", "metal"])
    assert list(whole.columns) == list(table.columns)
    np.testing.assert_array_equal(whole.to_matrix(table.columns), table.to_matrix(table.columns))
    for each in (whole, block):
        assert each.get_text("metal").tolist() == ["M6", "M5", "M6"]
        assert (each.get_unit("y/7"), each["y/7"].tolist()) == ("V", table["y/7"].tolist())
    assert artifacts.read_tree(path)["predicted"]["y/9"].tolist() == table["y/9"].tolist()


def test_matrix_that_lacks_a_column_is_reported_as_damage(tmp_path, table):
    artifacts.write_table(path := tmp_path / "a.h5", table, {})
    with h5py.File(path, "r+") as file:
        file["columns"]["values"] = file["columns"].pop("values")[1:]
    with pytest.raises(artifacts.DamagedArtifactError, match="does not match"):
        artifacts.read_table(path)
