from pathlib import Path

import numpy as np

from rfann_cli.io import artifacts
from rfann_cli.io.data_files import DataFiles


def test_stored_table_is_renormalized_on_reading(write_files):
    write_files({"a.s1p": "# GHz S RI R 75\n1 0 0\n"})
    artifacts.write_table(Path("a.h5"), DataFiles(files="a.s1p", reference=75).read(), {})
    np.testing.assert_allclose(DataFiles(files="a.h5").read()["S11_re"], 0.2)
