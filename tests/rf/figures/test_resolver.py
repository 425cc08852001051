import numpy as np
import pytest
import skrf

from rfann_cli.data.table import Table, concatenate
from rfann_cli.io.derived_outputs import create_resolver, derive_outputs
from rfann_cli.rf.conversions import convert_parameters
from rfann_cli.rf.figures import Definitions, PredictingEvaluator
from rfann_cli.rf.figures.registry import FIGURES
from rfann_cli.rf.ports import from_matrices
from rfann_cli.utils.errors import SettingError

FREQ = np.linspace(0.1e9, 20e9, 400)
OMEGA = 2 * np.pi * FREQ
WINDINGS = Definitions(((1, 2), (3, 4)))


def build_table(y, freq=FREQ):
    return Table({"freq": freq}).assign(from_matrices(convert_parameters(y, "Y", "S", 50)))


def build_transformer():
    """Floating windings of 1 nH with 2 ohm and 4 nH with 3 ohm, and k = 0.6."""
    z = np.diag([2, 3]) + 1j * OMEGA[:, None, None] * np.array([[1, 1.2], [1.2, 4]]) * 1e-9
    incidence = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])
    return build_table(incidence.T @ np.linalg.inv(z) @ incidence)


def build_coil(capacitance, freq=FREQ):
    """A one-port: 2 nH and 2 ohm in series, in parallel with `capacitance`."""
    s = 2j * np.pi * freq
    table = build_table((1 / (2 + s * 2e-9) + s * capacitance)[:, None, None], freq)
    return table.assign({"c": capacitance + 0 * freq})


@pytest.mark.parametrize("is_triangle", [False, True])
def test_winding_figures_of_transformer(is_triangle):
    table = build_transformer()
    if is_triangle:
        table = table.select(n for n in table.columns if n == "freq" or n[1] >= n[2])
    table, names = derive_outputs(table, ["L", "R2", "Q", "k", "M"], WINDINGS)
    assert names == ["L1", "L2", "R2", "Q1", "Q2", "k", "M"]
    expected = [1e-9, 4e-9, 3, OMEGA * 1e-9 / 2, OMEGA * 4e-9 / 3, 0.6, 1.2e-9]
    for name, values in zip(names, expected, strict=True):
        np.testing.assert_allclose(table[name], values, 1e-9)


def test_grounded_windings():
    table = build_table(np.linalg.inv(1 + 1j * OMEGA[:, None, None] * [[1e-9, 1e-9], [1e-9, 4e-9]]))
    table, _ = derive_outputs(table, ["L2", "k"], Definitions(((1, 0), (2, 0))))
    np.testing.assert_allclose([table["L2"] / 4e-9, table["k"] / 0.5], 1)


def test_mixed_mode_agrees_with_scikit_rf():
    s = np.random.default_rng(0).normal(0, 0.2, (len(FREQ), 5, 5, 2)).view(complex)[..., 0]
    network = skrf.Network(frequency=skrf.Frequency.from_f(FREQ, unit="Hz"), s=s)
    network.se2gmm(2)  # the order is d1, d2, c1, c2 and then port 5
    indices = {"Sdd21": (1, 0), "Scd21": (3, 0), "Sdc12": (0, 3), "Scc11": (2, 2), "Ssd31": (4, 0)}
    table = Table({"freq": FREQ}).assign(from_matrices(s))
    table, _ = derive_outputs(table, [*indices, "insertion_loss"], WINDINGS)
    for name, (row, column) in indices.items():
        np.testing.assert_allclose(table.get_complex(name), network.s[:, row, column], 1e-6)
    np.testing.assert_allclose(table["insertion_loss"], -network.s_db[:, 1, 0], 1e-6)


def test_sweep_figures_of_shuffled_designs_match_closed_form():
    table = concatenate([build_coil(c) for c in (1e-13, 4e-13, 4e-13, 1e-15)])
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    table, _ = derive_outputs(table, ["srf", "Q_peak", "Q_peak_freq"])
    is_resonant = table["c"] > 1e-14
    assert np.isnan(table["srf"][~is_resonant]).all()
    table = table.take(is_resonant)
    omega = np.sqrt(1 / (2e-9 * table["c"]) - (2 / 2e-9) ** 2)
    np.testing.assert_allclose(table["srf"], omega / (2 * np.pi), 1e-4)
    np.testing.assert_allclose(table["Q_peak_freq"], table["srf"] / np.sqrt(3), 1e-3)
    peak = 2e-9 * omega / np.sqrt(3) / 2 * (2 / 3) * (1 - table["c"] * 4 / 2e-9)
    np.testing.assert_allclose(table["Q_peak"], peak, 1e-5)


def test_bandwidth_and_delay_of_resonator():
    detuning = (FREQ - 8.01e9) / 1e9  # the half-power width is 2 GHz
    table = Table({"freq": FREQ}).assign({"S21": 1 / (1 + 1j * detuning)})
    table = table.assign({"S11": 1 - table.get_complex("S21")})
    expected = {
        "bandwidth": 2e9 * np.sqrt(10**0.3 - 1),
        "center_freq": 8.01e9,
        "S11_dip_freq": 8.01e9,
        "S11_dip_bandwidth": 2e9,
        "S11_match_bandwidth": 2e9 / 3,
        "group_delay": 1 / (1 + detuning**2) / (2e9 * np.pi),
    }
    table, _ = derive_outputs(table, list(expected))
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, 0.01, err_msg=name)


def test_predicting_evaluator_is_independent_of_queried_frequencies():
    def predict(rows):
        return build_coil(rows["c"], rows["freq"])

    rows = predict(Table({"c": np.array([4e-13, 1e-13]), "freq": np.array([1e9, 2e9])}))
    evaluator, resolver = PredictingEvaluator(rows, ["c"], predict, FREQ), create_resolver(rows)
    srf, delay = (evaluator.evaluate(resolver.resolve(n)[n]) for n in ("srf", "S11_delay"))
    np.testing.assert_allclose(srf, 1 / (2 * np.pi * np.sqrt(2e-9 * rows["c"])), 1e-3)
    sweep = derive_outputs(build_coil(4e-13), ["S11_delay"])[0]
    assert delay[0] == pytest.approx(np.interp(1e9, FREQ, sweep["S11_delay"]), 1e-3)


def test_formulas_use_figures_columns_and_each_other():
    derive = {"ratio": "sqrt(L2 / primary)", "primary": "L1", "z": "Zdd11 - R1", "x": "k * L"}
    table = build_transformer().assign({"L": FREQ})
    table, names = derive_outputs(table, [*derive, "z_deg"], Definitions(WINDINGS.pairs, derive))
    assert names == ["ratio", "primary", "z_re", "z_im", "x", "z_deg"]
    assert [table.get_unit(name) for name in names] == ["", "H", "ohm", "ohm", "", "deg"]
    np.testing.assert_allclose([table["ratio"] / 2, table["z_deg"] / 90], 1)
    np.testing.assert_allclose(table["x"], 0.6 * FREQ)


def test_column_named_like_figure_does_not_change_other_figures():
    table = build_transformer().assign({"L1": FREQ, "M21": FREQ})
    np.testing.assert_allclose(derive_outputs(table, ["k"], WINDINGS)[0]["k"], 0.6)


@pytest.mark.parametrize(
    ("name", "definitions", "pattern"),
    [
        ("L", Definitions(), "ambiguous on 4 ports.*pairs.*L1 or L2.*L_se1"),
        ("k", Definitions(), "needs two windings"),
        ("Sdd21", Definitions(), "needs `pairs`"),
        ("Q3", WINDINGS, "number of windings in `pairs` is 2"),
        ("L", Definitions(((1, 5),)), "port 5"),
        ("x", Definitions(WINDINGS.pairs, {"x": "2 * Q"}), "name one of Q1, Q2"),
        ("x", Definitions((), {"x": "y", "y": "x"}), "x depends on itself"),
        ("x", Definitions((), {"x": "peak(S21)"}), "needs real values"),
        ("x", Definitions((), {"x": "frq"}), "did you mean 'freq'"),
    ],
)
def test_invalid_name_is_refused(name, definitions, pattern):
    with pytest.raises(SettingError, match=pattern):
        derive_outputs(build_transformer(), [name], definitions)


@pytest.mark.parametrize(
    "figure", [f for f in FIGURES if f.scope not in ("any", "envelope")], ids=lambda f: f.name
)
def test_every_figure_is_real_and_has_its_unit(figure):
    table = build_table(np.linalg.inv(1 + 1j * OMEGA[:, None, None] * [[1e-9, 1e-9], [1e-9, 4e-9]]))
    definitions = Definitions(((1, 0), (2, 0)) if figure.scope == "coupling" else ())
    table, names = derive_outputs(table, [figure.example_name], definitions)
    assert {table.get_unit(name) for name in names} == {figure.unit}
    assert not any(name.endswith("_im") for name in names)
