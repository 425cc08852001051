import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError


@given(st.lists(st.floats(-np.pi, np.pi), min_size=1, max_size=5).filter(any))
def test_unitless_radians_are_never_read_as_degrees(read_text, phases):
    text = "abs(S21),arg(S21)\n" + "".join(f"0.5,{phase}\n" for phase in phases)
    with pytest.raises(RfannError, match="radians or degrees"):
        read_text("a.csv", text)
    for key in "arg(S21)", "S21_deg":
        table = read_text("a.csv", text, units={key: "rad"})
        np.testing.assert_allclose(table.get_complex("S21"), 0.5 * np.exp(1j * np.array(phases)))


def test_one_phase_in_degrees_implies_degrees_for_all(read_text):
    assert read_text("a.csv", "S11_Phase,S21_Phase\n170,2\n")["S21_deg"] == 2
    assert (
        read_text("a.csv", "S11_Phase,S21_Phase\n1,2\n", units={"S11_Phase": "deg"})["S21_deg"] == 2
    )
    with pytest.raises(RfannError, match="radians or degrees"):
        read_text("a.csv", "S11_Phase,S21_Phase\n-9999,2\n")


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": "x,S21_Magnitude\n1,18\n"},
        {"a.csv": "x,S11_Magnitude,S21_Magnitude\n1,-12,0.5\n"},
        {"a.csv": "x,S21_Magnitude\n1,0.5\n", "b.csv": "x,S21_Magnitude\n2,-3\n"},
    ],
)
def test_ambiguous_magnitude_requires_a_unit(write_files, files):
    write_files(files)
    with pytest.raises(RfannError, match=r"a\.csv: .*S21_Magnitude .*dB or linear"):
        DataFiles(files=".").read()
    for key in "S21_Magnitude", "S21":
        assert "S21_mag" not in DataFiles(files=".", units={key: "dB"}).read()
    assert "S21_mag" in DataFiles(files="a.csv", units={"S21_Magnitude": "linear"}).read()


def test_linear_magnitudes_stay_linear(read_text):
    assert read_text("a.csv", "S11_Magnitude,S21_Magnitude\n0.2,18\n")["S21_mag"] == 18
    assert read_text("a.csv", "x,mag(S21)\n1,18\n2,-9999\n")["S21_mag"][0] == 18


def format_phases(phases):
    return "mag(S21),arg(S21)\n" + "".join(f"1,{phase}\n" for phase in phases)


@pytest.mark.parametrize(
    "phases", [[-3, -6, -9], [-30, -33, -36], np.arange(0, -150, -0.5), [*range(0, -200, -2)] * 2]
)
def test_unwrapped_radians_require_a_unit(read_text, phases):
    with pytest.raises(RfannError, match="--unit"):
        read_text("a.csv", format_phases(phases))
    table = read_text("a.csv", format_phases(phases), units={"arg(S21)": "rad"})
    np.testing.assert_allclose(table.get_complex("S21"), np.exp(1j * np.array(phases)))


@pytest.mark.parametrize(
    "phases", [(np.arange(0, 400, 2) + 180) % 360 - 180, [100, 170, -120], [0, -40, -80], [88, 87]]
)
def test_unambiguous_degrees_need_no_unit(read_text, phases):
    table = read_text("a.csv", format_phases(phases))
    np.testing.assert_allclose(table.get_complex("S21"), np.exp(1j * np.radians(phases)))
