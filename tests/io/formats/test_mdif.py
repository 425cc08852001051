import numpy as np
import pytest

from rfann_cli.utils.errors import RfannError

BLOCK = "BEGIN {}\n% freq(real) S[1,1](complex)\n1e9 {} 0\nEND\n"
ACDATA = "BEGIN ACDATA\n# GHz S MA R 50\n% F {}\n1 {}\nEND\n"


def test_port_impedances_are_applied(read_text):
    text = "BEGIN SP\n% freq(real) S[1,1](complex) PortZ[1](complex)\n1e9 0 0 75 0\nEND\n"
    np.testing.assert_allclose(read_text("a.mdf", text)["S11_re"], 0.2)


def test_z_parameters_are_converted_to_s(read_text):
    table = read_text("a.mdf", "VAR L = 2 nH\nBEGIN SP\n% freq(1) Z[1,1](3)\n1e9 75 0\nEND\n")
    assert (table["L"], table.get_unit("L")) == (2e-9, "H")
    np.testing.assert_allclose(table["S11_re"], 0.2)


@pytest.mark.parametrize("options", ["AC( MHz S RI R 50 FC 1 0 )", "( MHz S RI R 50 )"])
def test_option_line_may_be_parenthesized(read_text, options):
    text = f"BEGIN ACDATA\n# {options}\n% F n11x n11y\n1 0.5 0\nEND\n"
    assert read_text("a.mdf", text)["freq"] == 1e6


def test_entry_heading_expands_to_two_columns(read_text):
    table = read_text("a.mdf", ACDATA.format("S11 S12 S[2,1](complex) S22", "0 0 0.2 0 0.3 90 0 0"))
    np.testing.assert_allclose([table["S12_re"], table["S21_im"]], [[0.2], [0.3]])


def test_text_variable_is_a_column_that_the_network_option_filters(read_text):
    text = "".join(
        f'VAR corner = "{corner}"\nVAR vg = 1\n' + ACDATA.format("n11x n11y", f"{s} 0")
        for corner, s in [("ff", 0.1), ("ss", 0.2)]
    )
    assert read_text("a.mdf", text).get_text("corner").tolist() == ["ff", "ss"]
    assert read_text("a.mdf", text, network="ss")["S11_re"].tolist() == [0.2]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (BLOCK.format("SP", 0.1) + BLOCK.format("SP", 0.2), "two blocks give different results"),
        (BLOCK.format("SP", 0.1) + "VAR vg = 1\n" + BLOCK.format("SP", 0.2), "line 1: .*for vg"),
        ("VAR vg = nan\n" + BLOCK.format("SP", 0.1), "vg is nan"),
        (ACDATA.format("n11x n11y", "0.1 0\n1 0.2 0"), "line 5: duplicate frequency"),
    ],
)
def test_invalid_file_raises(read_text, text, expected_message):
    with pytest.raises(RfannError, match=expected_message):
        read_text("a.mdf", text)


def test_cells_may_have_suffixes_and_units(read_text):
    text = "BEGIN A\n% freq(real) C(real) S[1,1](3)\n500 MHz 1.5p 500m 0\n2GHz 2p 0.25 -1m\nEND\n"
    table = read_text("a.mdf", text)
    assert table.to_matrix(["freq", "C"]).tolist() == [[5e8, 2e9], [1.5e-12, 2e-12]]
    assert table.get_complex("S11").tolist() == [0.5, 0.25 - 1e-3j]


def test_complex_variable_gives_two_columns(read_text):
    table = read_text("a.mdf", "VAR gamma(complex) = 0.5 -0.25\n" + BLOCK.format("SP", 0.1))
    assert table.get_complex("gamma") == 0.5 - 0.25j


def test_text_columns_and_attributes_are_read(read_text):
    header = 'BEGIN A\n# lot(string) = "B 7" idq(real) = 2m\n% n(int) die(string) y(real)\n'
    table = read_text("a.mdf", header + '1 "a ! b" 0.5 ! remark\n2 "a ! b" 0.25\nEND\n')
    assert (table.options["lot"], table.options["die"]) == (("B 7",), ("a ! b",))
    assert table.to_matrix(["idq", "y"]).tolist() == [[2e-3, 2e-3], [0.5, 0.25]]


def test_template_gives_header_parameters_and_missing_cells(read_text, cases):
    text = (cases / "loadpull-awr-mdif" / "t.mdf").read_text()
    table = read_text("a.mdf", text)
    assert (table["F1"][0], table["Z0_re"][0]) == (3e9, 50)
    np.testing.assert_array_equal(table["I2"], [0.11, np.nan, 0.12, np.nan])
    with pytest.raises(RfannError, match="line 19: 14 numbers expected, 9 found"):
        read_text("a.mdf", text.rstrip().rpartition("\n")[0] + "\n")
