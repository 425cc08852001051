import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.data.table import Table
from rfann_cli.io.formats.csv_stream import read_blocks, write_csv
from rfann_cli.utils.errors import RfannError

# Instruments write about 9.9e37 for an overflow, and it is read as one.
NUMBERS = st.floats(allow_nan=False, allow_infinity=False).filter(
    lambda x: not 9e37 < abs(x) < 1e38
)


@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1))
def test_written_numbers_and_names_read_back_exactly(read_text, rows):
    table = Table(dict(zip(["=cmd()", "a,b"], np.array(rows).T, strict=True)))
    write_csv(stream := io.BytesIO(), [table, table])
    assert stream.getvalue().startswith(b"'=cmd(),")
    restored = read_text("a.csv", stream.getvalue())
    assert all(restored[name].tolist() == table[name].tolist() * 2 for name in table.columns)


def test_read_blocks_preserves_order_and_line_numbers(tmp_path):
    rows = [f"run {n};{n},5;{-n}" for n in range(150_000)]
    rows[70_000] += "\n"
    path = tmp_path / "long.csv"
    path.write_text("Title\nname;W [mm];y\n" + "\n".join(rows) + "\n")
    blocks = list(read_blocks(path, ["y", "w"]))
    assert len(blocks) > 1
    np.testing.assert_allclose(np.hstack([b["w"] for b in blocks]), np.arange(0.5, 150_000) / 1000)
    with path.open("a") as file:
        file.write("last;;1\n")
    with pytest.raises(RfannError, match="line 150004: column w"):
        list(read_blocks(path, ["w"]))
    with pytest.raises(RfannError, match="no column length"):
        list(read_blocks(path, ["length"]))


def test_failed_write_preserves_existing_file(tmp_path):
    def generate_blocks():
        yield Table({"x": np.ones(2)})
        raise RfannError("stopped")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(RfannError):
        write_csv(tmp_path / "out.csv", generate_blocks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
