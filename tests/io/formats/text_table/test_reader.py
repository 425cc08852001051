import numpy as np
import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError


@pytest.mark.parametrize(("unit", "expected"), [("MHz", 2.4e9), ("Hz", 2400)])
def test_low_unitless_network_frequency_needs_a_unit(read_text, unit, expected):
    text = "Frequency,S11_db\n2400,-3\n"
    with pytest.raises(RfannError, match="--unit freq="):
        read_text("a.csv", text)
    assert read_text("a.csv", text, units={"freq": unit})["freq"] == expected


@pytest.mark.parametrize(
    "row", ["w,{}mm", "w,{},mm", "w [mm],{},", "Solver,HFSS\nw,{} mm", "w,{}mm\n"]
)
def test_rows_above_the_header_are_parameters(write_files, row):
    write_files({f"{w}.csv": row.format(w) + "\nx,y,z\n1,2,3\n2,3,4\n" for w in (1, 2)})
    assert DataFiles(files=".").read()["w"].tolist() == [1e-3, 1e-3, 2e-3, 2e-3]


@pytest.mark.parametrize(
    "cell", ["(-2.0e+01dB,1.8e+02°)", "(1.0e-01,180°)", "-1.0e-01,0.0e+00", "(-0.1+0j)"]
)
def test_ltspice_ac_cells_are_complex(read_text, cell):
    table = read_text("a.txt", f"Freq.\tV(out)\n1.0e+01\t{cell}\n2.0e+01\t{cell}\n")
    assert table["freq"].tolist() == [10, 20]
    np.testing.assert_allclose(table.get_complex("V(out)"), -0.1, atol=1e-15)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("w,y\n1,0.1\n2,NaN\n3,\n4,inf\n", r"line 3: column y .*3 non-finite"),
        ("w;y\n1;1,234\n", "line 2: .*thousands separator"),
        ("w,y\n1,5,2,5\n", "decimal comma"),
        ("w,y\n1,2\n#REF!,3\n4,5\n", "line 3: '#REF!' in column w"),
        ("w,y,z\n1,2,3\n4,5\n", "line 3: 3 cells expected, 2 found"),
        ("w,y,w\n1,2,3\n", "two columns are named w"),
        ("1,2\n3,4\n", "no header"),
        ("part,w,y\na,1,2\nb,3,4\nTotal,4,6\n", "line 4: .*summary"),
        ("w [mm],y\n1 GHz,2\n", "not in m"),
        ("w,y\n1 mm,2\n2m,3\n", "line 3: .*another unit"),
        ("w,y\n1 mm,2\n2 V,3\n", "line 3: .*another unit"),
        ("w,y\n1,2\n\nl,z\n3,4\n", "line 4"),
        ("w,y\n", "no data"),
        ("w;ang_rad(S(1,1))\n1;1+2j\n", "has complex cells"),
        ("w\0,y\n1,2\n", "zero bytes"),
        ("w,y\n1,2\n".encode("utf-16-le"), "zero bytes"),
        ("dB(S(1,1));ang_deg(S(1,1))\n(20);90\n3;4\n", r"line 2: '\(20\)' in column S11_db"),
        ("w,y\n1,2\n2,9.91e37\n", "line 3: column y .*not finite"),
        ("w,y\n1,0.123456\n2,0.234567\n3,0.3", "ends within the number 0.3"),
        ("w;y\n1;1,20e-03\n2;1,30e-03\n3;1,40e-0", "ends within the number"),
        ("BEGIN CH1_DATA\nw,y\n1,2\n3,4\n", "no END"),
        ("x,y\n1,2\n# w = 1\n1,3\n# w = 2\n1,4\n", "line 3: w is set here"),
        ("w = 1\nx,y\n1,2\nw = 2\n", "line 4: .*truncated"),
        ("w = 1\nx,y\n1,2\nw = 1\n1,3\n", "different results for w = 1"),
        ("Title\n1,2\n3,4\n", "no header"),
        ("freq;S1,1 [Re];Ref.Imp. [Re]\n1;0;75\n", "Ref.Imp. is not 50 ohm"),
    ],
)
def test_invalid_table_raises(read_text, text, expected_message):
    with pytest.raises(RfannError, match=expected_message):
        read_text("a.csv", text)


def test_options_resolve_ambiguous_input(read_text):
    assert read_text("a.csv", "w;y\n1;1,234\n", decimal="comma")["y"] == 1.234
    assert read_text("a.csv", "w;y\n1;1,234\n", decimal="point")["y"] == 1234
    assert read_text("a.txt", "1 2\n3 4\n", columns=["Freq [GHz]", "y"])["freq"].tolist() == [
        1e9,
        3e9,
    ]
    gaps = "w,y\n1,0.1\n2,inf\n"
    assert read_text("a.csv", gaps, non_finite="drop")["w"].tolist() == [1]
    np.testing.assert_equal(read_text("a.csv", gaps, non_finite="keep")["y"], [0.1, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        "x,y\nR = 1 kohm, l = 5\n1,2\n2,3\nR = 2 kohm\n1,4\n",
        "# l=5\n# R=1000\nx,y\n1,2\n2,3\n\n# R=2000\nx,y\n1,4\n",
        "l=5;\nR=1e3;\nx;y\n1;2\n2;3\nR=2e3;\nx;y\n1;4\n",
        "x\ty\nStep Information: R=1K l=5  (Run: 1/2)\n1\t2\n2\t3\n"
        "Step Information: R=2K l=5  (Run: 2/2)\n1\t4\n",
    ],
)
def test_assignments_among_rows_are_parameters(read_text, text):
    table = read_text("a.txt", text)
    assert table.to_matrix("Rlxy").T.tolist() == [[1e3, 5, 1, 2], [1e3, 5, 2, 3], [2e3, 5, 1, 4]]


def test_cst_curve_blocks_are_merged_by_design(read_text):
    block = '#Parameters = {{a={}}}\n#"Frequency / GHz"\t"S{} [Magnitude]"\n#---\n1\t{}\n2\t0.9\n'
    curves = [(1, "1,1", 0.1), (2, "1,1", 0.2), (1, "2,1", 0.3), (2, "2,1", 0.4)]
    table = read_text("a.txt", "".join(block.format(*curve) for curve in curves))
    assert table["a"].tolist() == [1, 1, 2, 2]
    assert table["S21_mag"].tolist() == [0.3, 0.9, 0.4, 0.9]


@pytest.mark.parametrize(("frequency", "unit"), [(2.4, "GHz"), (2400, "MHz")])
def test_low_unitless_frequency_needs_a_unit_without_a_network(read_text, frequency, unit):
    text = f"freq,Q\n1,10\n{frequency},20\n"
    with pytest.raises(RfannError, match="--unit freq="):
        read_text("a.csv", text)
    assert read_text("a.csv", text, units={"freq": unit})["freq"][1] == 2.4e9


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [("freq", "2.4e9", 2.4e9), ("freq", "1e5", 1e5), ("freq", "4k", 4e3), ("Freq.", "100", 100)],
)
def test_unambiguous_frequency_is_in_hertz(read_text, heading, cell, expected):
    assert read_text("a.csv", f"{heading},Q\n{cell},10\n")["freq"] == expected
