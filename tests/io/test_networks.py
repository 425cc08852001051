import numpy as np
import pytest

from rfann_cli.utils.errors import RfannError

BLOCK = "BEGIN {}\n% freq(real) S[1,1](complex)\n1e9 {} 0\nEND\n"
PACKAGE = (
    "CITIFILE A.01.00\nNAME {}\nVAR freq MAG 1\nDATA S[1,1] RI\n"
    "VAR_LIST_BEGIN\n1e9\nVAR_LIST_END\nBEGIN\n{},0\nEND\n"
)
MDM = """BEGIN_HEADER
 ICCAP_INPUTS
  freq F LIST 1 1 1e9
 ICCAP_OUTPUTS
  raw S G D GROUND NWA M
  cal S G D GROUND NWA M
 ICCAP_VALUES
  RG "1.500K"
END_HEADER
BEGIN_DB
 #freq R:raw(1,1) I:raw(1,1) R:cal(1,1) I:cal(1,1)
 1e9 0.1 0 0.2 0
END_DB
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mdf", BLOCK.format("raw", 0.1) + BLOCK.format("cal", 0.2)),
        ("a.cti", PACKAGE.format("raw", 0.1) + PACKAGE.format("cal", 0.2)),
        ("a.mdm", MDM),
    ],
)
def test_network_option_selects_one_of_several_sets(read_text, name, text):
    with pytest.raises(RfannError, match=r"raw, cal.*--network"):
        read_text(name, text)
    with pytest.raises(RfannError, match=r"cal"):
        read_text(name, text, network="call")
    assert read_text(name, text, network="cal")["S11_re"].tolist() == [0.2]
    assert read_text("renamed.txt", text, network="raw")["S11_re"].tolist() == [0.1]


def test_renormalization_requires_file_reference(read_text):
    with pytest.raises(RfannError, match="file_reference"):
        read_text("a.mdf", BLOCK.format("SP", 0), reference=75)
    table = read_text("a.mdf", BLOCK.format("SP", 0), reference=75, file_reference=50)
    np.testing.assert_allclose(table["S11_re"], -0.2)
    assert table.reference == 75
