import pytest

from rfann_cli.utils.errors import RfannError

HEADER = """BEGIN_HEADER
 ICCAP_INPUTS
  vd V D GROUND SMU1 0.1 LIST 1 1 0.5
  vg V G GROUND SMU2 0.1 LIST 2 2 1 2
 ICCAP_OUTPUTS
  id I D GROUND SMU1 M
 ICCAP_VALUES
  RG "1.500K"
END_HEADER
"""
BLOCK = "BEGIN_DB\n ICCAP_VAR vg {0}\n #vd id\n 0.5 {0}e-3\nEND_DB\n"


def test_header_gives_units_and_spice_style_parameters(read_text):
    table = read_text("a.mdm", HEADER + BLOCK.format(1) + BLOCK.format(2))
    assert table.to_matrix(["RG", "vg", "id"]).tolist() == [[1500, 1500], [1, 2], [1e-3, 2e-3]]
    assert table.units == {"vg": "V", "vd": "V", "id": "A"}


def test_missing_block_raises(read_text):
    with pytest.raises(RfannError, match=r"2 blocks.*1 found"):
        read_text("a.mdm", HEADER + BLOCK.format(1))
