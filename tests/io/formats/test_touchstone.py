import numpy as np
import pytest
import skrf

from rfann_cli.rf.ports import to_matrices
from rfann_cli.utils.errors import RfannError

S = np.array([[[0.1 - 0.2j, 0.01 + 0.02j], [-3 + 4j, 0.3 - 0.4j]]])
ROW = "0.1 -0.2 -3 4 0.01 0.02 0.3 -0.4"
VERSION_2 = "[Version] 2.0\n# GHz {} RI R 75\n[Number of Ports] 2\n[Two-Port Data Order] 21_12\n"


def format_record(matrix):
    return "1 " + " ".join(f"{z.real} {z.imag}" for z in matrix[0].T.ravel()) + "\n"


FIXED_WIDTH = "# GHz S RI\n" + "".join(f"{n} 1.000e-01 2.000e-03\n" for n in range(30))


@pytest.mark.parametrize(
    ("kind", "normalization"),
    [("Z", 1 / 75), ("Y", 75), ("H", [[1 / 75, 1], [1, 75]]), ("G", [[75, 1], [1, 1 / 75]])],
)
def test_only_version_1_parameters_are_normalized(read_text, kind, normalization):
    h = skrf.network.s2h(S)
    matrix = {"Z": skrf.network.s2z(S), "Y": skrf.network.s2y(S), "H": h, "G": np.linalg.inv(h)}[
        kind
    ]
    old = read_text("a.s2p", f"# GHz {kind} RI R 75\n" + format_record(matrix * normalization))
    new = read_text("a.ts", VERSION_2.format(kind) + "[Network Data]\n" + format_record(matrix))
    np.testing.assert_allclose([to_matrices(old), to_matrices(new)], [S, S], atol=1e-9)


@pytest.mark.parametrize("waves", ["travelling", "power", "pseudo"])
def test_complex_impedances_agree_with_scikit_rf(read_text, waves):
    text = f"# GHz S RI\n1 {ROW}\n! Port Impedance 40 -6 62 9\n"
    z = skrf.network.s2z(S, np.array([[40 - 6j, 62 + 9j]]), waves.replace("ll", "l"))
    np.testing.assert_allclose(
        to_matrices(read_text("a.s2p", text, waves=waves)), skrf.network.z2s(z), 1e-9
    )


@pytest.mark.parametrize("line", ["# r 50 RI s GHZ", "#ri", "# GHz RI R50 ! x", "# R 5e1 Ohm ri"])
def test_option_line_accepts_any_order(read_text, line):
    table = read_text("a.s2p", f"{line}\n1 {ROW}\n")
    assert (to_matrices(table) == S).all()
    assert table["freq"] == 1e9


def test_upper_triangle_expands_to_symmetric_matrix(read_text):
    text = VERSION_2.format("S").replace("75", "50") + "[Matrix Format] Upper\n[Network Data]\n"
    assert to_matrices(read_text("a.ts", text + "1 1 0 2 0\n3 0\n")).tolist() == [[[1, 2], [2, 3]]]


def test_mixed_mode_entries_are_named_by_mode_order(read_text):
    text = VERSION_2.format("S").replace("75", "50") + "[Mixed-Mode Order] C2,1 D2,1\n"
    table = read_text("a.ts", text + "[Network Data]\n1 0.5 0 0.02 0 0.04 0 0.1 0\n")
    actual = [table[f"S{modes}11_re"][0] for modes in ("cc", "dc", "cd", "dd")]
    np.testing.assert_allclose(actual, [0.5, 0.02, 0.04, 0.1])
    np.testing.assert_allclose(table["S22_re"], (0.5 + 0.02 + 0.04 + 0.1) / 2)


def test_noise_has_its_own_frequencies_and_reference(read_text):
    table = read_text("a.s2p", f"# GHz S RI R 75\n1 {ROW}\n3 {ROW}\n2 0.7 0 0 0.2\n3 0.9 0 0 0.4\n")
    np.testing.assert_allclose(table["freq"], [1e9, 2e9, 3e9])
    np.testing.assert_allclose(table["rn"], [np.nan, 15, 30])
    np.testing.assert_allclose(table["gamma_opt_re"], [np.nan, 0.2, 0.2])
    assert np.isnan(table["S11_re"]).tolist() == [False, True, False]


def test_port_count_is_inferred_without_snp_suffix(read_text):
    assert (to_matrices(read_text("export.txt", f"# GHz S RI R 50\n1 {ROW}\n")) == S).all()


def test_minus_infinite_decibels_are_zero(read_text):
    assert read_text("a.s1p", "# GHz S DB\n1 -inf 0\n")["S11_re"] == 0


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("a.s2p", "#\n1 0 0\n2 0 0\n3 0 0\n", "line 2: wrong port count"),
        ("a.s1p", f"#\n1 {ROW}\n", "line 2: wrong port count"),
        ("a.s1p", "1 0 0\n", "line 1: an option line"),
        ("a.s1p", "# GHz MHz\n1 0 0\n", "contradicts"),
        ("a.s1p", "# GHz S RI R 0\n1 0 0\n", "positive"),
        ("a.s1p", "# GHz H RI\n1 0 0\n", "two ports"),
        ("a.s1p", "#\n1 0 0\n1 0.5 0\n", "line 3: duplicate frequency"),
        ("a.s1p", "#\n1 0 0\n! Port Impedance 40 0\n2 0 0\n", "line 4: each frequency"),
        ("a.s1p", FIXED_WIDTH[:-2], "truncated"),
        ("a.s1p", "#\n1 0.5 10\n2 -20 45\n", "line 3: a magnitude is negative"),
        ("a.s1p", "#\n1 0.5 0\n! Port Impedance nan 0\n", "line 2: .*not finite"),
        ("a.s9999p", "#\n1 0\n", "1 to 200 ports"),
        (
            "a.ts",
            VERSION_2.format("S") + f"[Number of Frequencies] 2\n1 {ROW}\n",
            "2 freq.*1 found",
        ),
        ("a.ts", f"[Version] 2.0\n# RI\n[Number of Ports] 2\n1 {ROW}\n", "Data Order"),
        ("a.ts", VERSION_2.format("S") + f"[Reference] 50\n[Network Data]\n1 {ROW}\n", "1 found"),
        ("a.ts", VERSION_2.format("S") + f"1 {ROW}\n[End]\n2 {ROW}\n", "after .End"),
        ("a.s2p", b"PK\x03\x04" + bytes(40), "not text"),
    ],
)
def test_invalid_file_raises(read_text, name, text, expected_message):
    with pytest.raises(RfannError, match=expected_message):
        read_text(name, text)
