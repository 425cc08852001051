import numpy as np
import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.derived_outputs import derive_outputs


@pytest.mark.parametrize(
    ("heading", "units", "name", "expected"),
    [
        ("T [C]", {"T": "degC"}, "T", (2, "degC")),
        ("R [K]", {"R": "kohm"}, "R", (2000, "ohm")),
        ("w [Mikrometer]", {"w": "um"}, "w", (2e-6, "m")),
        ("Frequency", {"Frequency": "GHz"}, "freq", (2e9, "Hz")),
        ("mag(I(R7))", {"mag(I(R7))": "mA"}, "I(R7)_mag", (2e-3, "A")),
        ("re(S(1,1))", {"S": "um"}, "S11_re", (2, "")),
        ("re(V(out)) (mV)", {}, "V(out)_re", (2e-3, "V")),
        ("mag(V(out)) (dB)", {}, "V(out)_db", (2, "dB")),
        ("Magnitude (mA)", {}, "Magnitude", (2e-3, "A")),
        ("phase(V(out)) [rad]", {}, "V(out)_deg", (np.degrees(2), "deg")),
        ("V(a)", {}, "V(a)", (2, "")),
    ],
)
def test_heading_and_units_option_give_si_values(write_files, heading, units, name, expected):
    write_files({"a.csv": f"S;{heading}\n1;2\n"})
    table = DataFiles(files="a.csv", units=units).read()
    assert (table[name][0], table.get_unit(name)) == expected


def test_columns_may_be_named_by_their_headings(write_files):
    write_files({"a.csv": "w [mm],dB(S21)\n1,-3\n,-4\n"})
    table = DataFiles(files="a.csv", non_finite="drop").read(["w [mm]", "dB(S21)"])
    assert (len(table), derive_outputs(table, ["dB(S21)"])[1]) == (1, ["S21_db"])


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("dB(S(2,1));ang_deg(S(2,1))", "-20;90"),
        ("mag(St(Port2,Port1)) [];ang_rad(St(Port2,Port1)) [rad]", f"0.1;{np.pi / 2}"),
        ("Db(S(2,1));Ang Deg(S(2,1))", "-20;90"),
        ("S21(DB);S21(DEG)", "-20;90"),
        ("S21 Log Mag(dB);S21 Phase (°)", "-20;90"),
        ("|S21|;phase(S21)", "0.1;90"),
        ("ReS21;ImS21", "0;0.1"),
        ("s21_RE;s21_IM", "0;0.1"),
        ("S2,1 [Magnitude in dB];S2,1 [Phase in Degrees]", "-20;90"),
        ("S2,1 (3) [Re];S2,1 (3) [Im];Ref.Imp. [Re];Ref.Imp. [Im]", "0;0.1;50;0"),
        ("S2(1),1(1) [Re];S2(1),1(1) [Im]", "0;0.1"),
        ("re:Trc1_S21;im:Trc1_S21", "0;0.1"),
        ("S2,1 [Magnitude];S2,1 [Phase]", "-20;90"),
        ("S(2,1)", "0.0+0.1j"),
        ("S21", "0.100 / 90.000"),
    ],
)
def test_heading_notations_give_the_same_entry(read_text, header, cells):
    table = read_text("a.csv", f"freq [GHz];{header}\n1;{cells}\n")
    assert list(table.columns) == ["freq", "S21_re", "S21_im"]
    np.testing.assert_allclose(table.get_complex("S21"), 0.1j, atol=1e-15)


@pytest.mark.parametrize("name", ["v(in)", "s12", "h01", "gain (min)", "x[1]", "phase", "gain_db"])
def test_other_headings_are_unchanged(read_text, name):
    table = read_text("a.csv", f"{name},y\n3,4\n")
    assert (table[name], table.get_unit(name)) == (3, "")
