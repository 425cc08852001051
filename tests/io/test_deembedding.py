import numpy as np

from rfann_cli.io.data_files import DataFiles
from rfann_cli.rf.ports import to_matrices


def test_open_short_deembedding_recovers_the_device(write_files):
    def format_one_port(impedance):
        y = 2e-3j + 1 / (3 + 5j + impedance) if impedance is not None else 2e-3j
        return f"# GHz Y RI R 1\n1 {y.real} {y.imag}\n"

    write_files(
        {
            "dut.s1p": format_one_port(75),
            "open.s1p": format_one_port(None),
            "short.s1p": format_one_port(0),
        }
    )
    table = DataFiles(files="*.s1p", open="open.s1p", short="short.s1p").read()
    np.testing.assert_allclose(to_matrices(table), [[[0.2]]], atol=1e-12)
