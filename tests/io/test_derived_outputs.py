import numpy as np
import pytest
import skrf

from rfann_cli.data.table import Table
from rfann_cli.io.derived_outputs import derive_outputs
from rfann_cli.rf.ports import from_matrices, to_matrices
from rfann_cli.utils.errors import SettingError

FREQ = np.linspace(1e9, 9e9, 50)
S = np.random.default_rng(0).normal(0, 0.25, (50, 2, 2, 2)).view(complex)[..., 0] * [
    [1, 0.4],
    [6, 1],
]
TABLE = Table({"freq": FREQ}, reference=75).assign(from_matrices(S))
SKRF_NETWORK = skrf.Network(frequency=skrf.Frequency.from_f(FREQ, unit="Hz"), s=S, z0=75)


def test_names_expand_in_order_without_duplicates():
    table, names = derive_outputs(TABLE, ["S21", "S_db", "S21_re", "Z11", "freq"])
    assert " ".join(names) == "S21_re S21_im S11_db S12_db S21_db S22_db Z11_re Z11_im freq"
    assert [table.get_unit(name) for name in ("S21_re", "S11_db", "Z11_im")] == ["", "dB", "ohm"]


@pytest.mark.parametrize("letter", "YZH")
def test_matrices_agree_with_scikit_rf(letter):
    table, names = derive_outputs(TABLE, [letter])
    np.testing.assert_allclose(
        to_matrices(table, letter), getattr(SKRF_NETWORK, letter.lower()), 1e-8
    )
    np.testing.assert_allclose(to_matrices(derive_outputs(table.select(names), ["S"])[0]), S, 1e-9)


def test_figures_agree_with_scikit_rf():
    table, _ = derive_outputs(TABLE, ["K", "mu", "gmax_db", "S21_deg"])
    np.testing.assert_allclose(table["K"], SKRF_NETWORK.stability)
    np.testing.assert_allclose(table["S21_deg"], SKRF_NETWORK.s_deg[:, 1, 0])
    passive_ports = (np.abs(S[:, [0, 1], [0, 1]]) < 1).all(axis=1)
    assert ((table["mu"] > 1) == (table["K"] > 1))[passive_ports].all()
    np.testing.assert_allclose(10 ** (table["gmax_db"] / 10), SKRF_NETWORK.max_gain)


def test_series_inductor_gives_its_l_r_c_and_q():
    z = 2 + 2j * np.pi * FREQ * 3e-9
    s = np.array([[z, 100 + 0 * z], [100 + 0 * z, z]]).T / (z + 100)[:, None, None]
    table, _ = derive_outputs(Table({"freq": FREQ}).assign(from_matrices(s)), [*"LRCQ"])
    np.testing.assert_allclose([table["L"], table["R"]], [[3e-9] * 50, [2] * 50])
    np.testing.assert_allclose(table["Q"], z.imag / 2)
    np.testing.assert_allclose(table["C"], (1 / z).imag / (2 * np.pi * FREQ))


@pytest.mark.parametrize(
    ("table", "name", "expected"),
    [
        (TABLE, "gmax", "'gmax_db'"),
        (TABLE, "S31", "'S31'"),
        (TABLE.select(["S11_re", "S11_im", "S21_re", "S21_im"]), "Y", "S12"),
        (Table({"S11_db": np.zeros(2)}), "S11", "S11_db"),
    ],
)
def test_unavailable_output_raises_setting_error(table, name, expected):
    with pytest.raises(SettingError, match=expected):
        derive_outputs(table, [name])


def test_polar_columns_give_the_same_outputs_as_cartesian():
    polar, names = derive_outputs(TABLE, ["S_db", "S_deg"])
    table, _ = derive_outputs(polar.select(names), ["S", "K"])
    np.testing.assert_allclose(to_matrices(table), S)
    np.testing.assert_allclose(table["K"], SKRF_NETWORK.stability)


def test_names_resolve_despite_letter_case_and_homonymous_inputs():
    table = TABLE.assign({"S": FREQ, "L": FREQ, "Id": FREQ})
    table, names = derive_outputs(table, ["s21", "s11_DB", "id", "inductance"])
    assert names == ["S21_re", "S21_im", "S11_db", "id", "inductance"]
    assert (table["inductance"] == derive_outputs(TABLE, ["L"])[0]["L"]).all()
    assert len(derive_outputs(table, ["S"])[1]) == 8
