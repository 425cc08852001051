import re
from pathlib import Path

import numpy as np
import pytest

from rfann_cli.io import artifacts
from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError


def test_missing_columns_are_nan_and_log_a_warning(write_files, caplog):
    write_files({"dc.csv": "VG,id\n1,0.5\n", "rf.csv": "vg,freq,S11_re,S11_im\n1,1e9,0.2,0\n"})
    table = DataFiles(files=["rf.csv", "dc.csv"]).read()
    np.testing.assert_equal([table["vg"], table["id"]], [[1, 1], [np.nan, 0.5]])
    assert re.search(r"dc\.csv: .*freq, S11_re, S11_im", caplog.text)


def test_empty_cell_limit_is_checked_before_allocation(write_files):
    write_files({f"{n}.csv": f"x{n},y{n}\n" + "1,2\n" * 1000 for n in range(400)})
    with pytest.raises(RfannError, match="empty cells, past the limit"):
        DataFiles(files=".").read()


def test_dropped_rows_are_an_exclusion_after_joining_and_storing(write_files):
    write_files(
        {"a.csv": "x,y\n1,2\n2,nan\n", "b.csv": "x,y\n3,\n4,5\n", "c.s1p": "#\n1 nan 0\n2 1 0\n"}
    )
    table = DataFiles(files=["a.csv", "b.csv", "c.s1p"], non_finite="drop").read()
    artifacts.write_table(Path("all.h5"), table, {})
    for each in table, DataFiles(files="all.h5").read():
        [exclusion] = each.exclusions
        assert (exclusion.reason, exclusion.row_count) == ("non_finite", 3)
        assert "a.csv line 3, b.csv line 2, c.s1p line 2" in exclusion.message
