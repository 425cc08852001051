import numpy as np
import pytest
import skrf

from rfann_cli.data.table import Table
from rfann_cli.io.dispatch import read_file
from rfann_cli.io.formats.touchstone_writer import write_touchstone
from rfann_cli.rf.ports import from_matrices, to_matrices
from rfann_cli.utils.errors import RfannError

S = np.array([[[0.1 - 0.2j, 0.01 + 0.02j], [-3 + 4j, 0.3 - 0.4j]]])


@pytest.mark.parametrize("name", ["a.s2p", "a.ts"])
def test_written_file_reads_back_in_rfann_and_scikit_rf(tmp_path, name):
    noise = {
        "nfmin_db": np.array([0.5, 0.7]),
        "gamma_opt": np.array([0.6j, 0.5]),
        "rn": np.r_[9, 8],
    }
    table = Table({"freq": np.array([1e9, 2e9])}).assign(from_matrices(np.r_[S, S / 2]) | noise)
    write_touchstone(tmp_path / name, table, ["two\n# lines"])
    restored = read_file(tmp_path / name)
    for column in table.columns:
        np.testing.assert_allclose(restored[column], table[column], atol=1e-15)
    assert (skrf.io.Touchstone(tmp_path / name).s == to_matrices(table)).all()


def test_magnitude_without_phase_raises(tmp_path):
    with pytest.raises(RfannError, match="S11 has no phase"):
        write_touchstone(tmp_path / "a.s1p", Table({"freq": np.ones(1), "S11_db": np.ones(1)}))
    assert not list(tmp_path.iterdir())
