import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError

QUANTITIES = {
    "dB(S(1,1))": "S11_db",
    "re(Z(2,1))": "Z21_re",
    "dB(GainTotal)": "GainTotal_db",
    "Q": "Q",
    "V_1": "V_1",
    "V_2": "V_2",
}


@given(st.lists(st.sampled_from(list(QUANTITIES)), min_size=1, unique=True), st.integers(2, 12))
def test_hfss_trace_numbers_give_one_column_per_quantity(read_text, quantities, design_count):
    traces = [(quantity, design) for quantity in quantities for design in range(design_count)]
    header = ",".join(f"\"{q}{f'_{d}' if d else ''} [] - w='{d}'\"" for q, d in traces)
    cells = ",".join(str(100 * quantities.index(q) + d) for q, d in traces)
    table = read_text("a.csv", f"Freq [GHz],{header}\n1,{cells}\n")
    assert list(table.columns) == ["w", "freq", *(QUANTITIES[q] for q in quantities)]
    for index, quantity in enumerate(quantities):
        np.testing.assert_equal(table[QUANTITIES[quantity]], 100 * index + table["w"])


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("VSWR1 ({})", "VSWR1"),
        ("Tot. Efficiency [1] ({}) [Real]", "Tot. Efficiency [1]_re"),
        ("SZmax(1),Zmax(1) ({}) [Re]", "SZmax(1),Zmax(1)_re"),
        ("S1,1 ({})/abs,dB", "S11_db"),
    ],
)
def test_cst_run_numbers_give_one_column_across_blocks_and_files(write_files, heading, name):
    block = '#Parameters = {{w={0}}}\n#"Frequency / GHz"\t"{1}"\n#---\n1\t{0}\n'
    blocks = [block.format(run, heading.format(run)) for run in (1, 2, 3)]
    write_files({"a.txt": blocks[0] + blocks[1], "b.txt": blocks[2]})
    table = DataFiles(files=".").read()
    assert (list(table.columns), table[name].tolist()) == (["w", "freq", name], [1, 2, 3])


def test_traces_without_a_distinguishing_parameter_are_refused(read_text):
    with pytest.raises(RfannError, match="traces of one quantity"):
        read_text("a.csv", "Freq [GHz];dB(S(1,1)) [];dB(S(1,1))_1 []\n1;-3;-4\n")


@pytest.mark.parametrize("names", [["S11_db_1", "S11_db_2"], ["x", "x_1"], ["x", "y (2)"]])
def test_numbered_columns_of_a_plain_table_keep_their_names(read_text, names):
    assert list(read_text("a.csv", ",".join(names) + "\n1,2\n").columns) == names
