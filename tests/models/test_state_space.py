import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rfann_cli import models
from rfann_cli.data.table import Table
from rfann_cli.exporters.function_graph import simplify_graph
from rfann_cli.graph import Graph, concat, create_input, dense
from rfann_cli.models.circuit import MIN_MODAL_POINTS, Circuit
from rfann_cli.models.rlc_network import RlcNetwork
from rfann_cli.models.scaling import Column
from rfann_cli.models.state_space import StateSpaceModel
from rfann_cli.rf import ports

FORMS = [(True, True), (False, True), (False, False)]
RLC = ("rlc", True)
seeds, port_counts, resonator_counts = st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 8)


def build_random_model(
    port_count=2, resonators=3, passive=True, reciprocal=True, seed=0, weight_scale=1.0
):
    """Inputs a, freq and b, trained on a band up to 1 GHz."""
    rng = np.random.default_rng(seed)
    if passive == "rlc":  # ports 1 and 2 are joined, 3 is grounded, and any others are open
        branches = [pair for pair in [(2, 1), (3, 0)] if pair[0] <= port_count]
        circuit = RlcNetwork(
            ports=port_count,
            branches=branches,
            resonators=resonators,
            series_terms=2,
            shunt_terms=1,
        )
    else:
        circuit = Circuit(
            ports=port_count, resonators=resonators, passive=passive, reciprocal=reciprocal
        )
    hidden, last = (
        rng.normal(size=(4, 3)),
        weight_scale * rng.normal(size=(circuit.coefficient_count, 5)),
    )
    names = (
        Table({})
        .assign(ports.from_matrices(np.zeros((1, port_count, port_count), complex)))
        .columns
    )
    return StateSpaceModel(
        inputs=[Column(name=name, low=0, high=1) for name in ("a", "freq", "b")],
        outputs=[Column(name=name, low=-1, high=1) for name in names],
        graph=Graph.trace(lambda x: dense(dense(x, hidden).apply("tanh") + x[0], last), 2),
        circuit=circuit,
        frequency_unit=5e8,
    )


def predict_matrices(model, a, b, freq):
    return model.predict_s_parameters({"a": a, "b": b}, freq)


def evaluate_equations(model, a, b):
    """Return W, E and L of the exported equations."""
    design = create_input(2)
    size, *matrices = model.build_equations(design)
    dense_matrices = np.zeros((3, size, size))
    for matrix, (rows, columns, values) in zip(dense_matrices, matrices, strict=True):
        graph = simplify_graph(Graph(design, concat([design, values])))
        matrix[rows, columns] = graph.evaluate(np.array([[a], [b]]))[2:, 0]
    return dense_matrices


@pytest.mark.parametrize("passive", [True, "rlc"])
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seeds, port_counts, resonator_counts, st.floats(-2, 1), st.floats(-10, 10), st.floats(-10, 10)
)
def test_passive_form_is_passive_and_reciprocal_for_any_weights(
    passive, seed, port_count, resonators, exponent, a, b
):
    model = build_random_model(
        port_count, resonators, passive, seed=seed, weight_scale=10**exponent
    )
    s = predict_matrices(model, a, b, np.linspace(0, 1e10, 51))
    assert np.linalg.svd(s, compute_uv=False).max() <= 1 + 1e-9
    np.testing.assert_allclose(s, s.mT, atol=1e-9)
    np.testing.assert_allclose(s[0].imag, 0, atol=1e-9)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seeds, st.integers(1, 3), resonator_counts, st.sampled_from(FORMS), st.floats(-10, 10))
def test_every_form_is_stable(seed, port_count, resonators, form, a):
    system, _, _ = evaluate_equations(
        build_random_model(port_count, resonators, *form, seed), a, 0.5
    )
    assert np.linalg.eigvals(-system[port_count:, port_count:]).real.max() < 0


@pytest.mark.parametrize("form", [*FORMS, RLC])
def test_equations_match_predicted_response(form):
    model, freq = build_random_model(3, 4, *form), np.linspace(0, 2e9, 20)
    system, storage, _ = evaluate_equations(model, 0.3, 0.7)
    w = system + 1j * freq[:, None, None] / model.frequency_unit * storage
    y = w[:, :3, :3] - w[:, :3, 3:] @ np.linalg.solve(w[:, 3:, 3:], w[:, 3:, :3])
    expected = np.linalg.solve(np.eye(3) + y, np.eye(3) - y) if model.is_passive else y
    np.testing.assert_allclose(predict_matrices(model, 0.3, 0.7, freq), expected, atol=1e-9)
    assert np.allclose(expected, expected.mT) == form[1]


@pytest.mark.parametrize("passive", [True, "rlc"])
def test_noise_sources_satisfy_bosmas_theorem(passive):
    model = build_random_model(passive=passive)
    system, storage, noise = evaluate_equations(model, 0.3, 0.7)
    (s,) = predict_matrices(model, 0.3, 0.7, [4e8])
    loaded = system + 4e8j / model.frequency_unit * storage + np.diag(np.arange(len(noise)) < 2)
    waves = np.linalg.solve(loaded, noise)[:2]
    np.testing.assert_allclose(4 * waves @ waves.conj().T, np.eye(2) - s @ s.conj().T, atol=1e-7)


def test_rlc_network_conducts_at_dc_only_through_its_branches():
    (s,) = predict_matrices(build_random_model(4, 3, *RLC), 0.3, 0.7, [0.0])
    for open_pattern in ([1, 1, 0, 0], [0, 0, 0, 1]):
        np.testing.assert_allclose(s @ open_pattern, open_pattern, atol=1e-13)
    assert s[2, 2].real < 0.999


@pytest.mark.parametrize("form", [*FORMS, RLC])
@pytest.mark.parametrize("point_count", [2, 30])
def test_jacobian_matches_finite_differences(form, point_count):
    model = build_random_model(2, 3, *form)
    x = np.array([[0.2] * point_count, np.linspace(1e8, 1e9, point_count), [0.6] * point_count])
    for derivative, step in zip(model.compute_jacobian(x), np.diag([1e-6, 1e3, 1e-6]), strict=True):
        change = (model.evaluate(x + step[:, None]) - model.evaluate(x - step[:, None])) / 2
        np.testing.assert_allclose(derivative * step.sum(), change, atol=1e-11)


def test_evaluate_is_independent_of_row_order_and_sweep_length():
    model, rng = build_random_model(), np.random.default_rng(1)
    designs = np.repeat(rng.random((2, 5)), [1, 3, 40, 40, 5000], axis=1)
    x = np.insert(designs, 1, 1e9 * rng.random(designs.shape[1]), axis=0)
    x = x[:, rng.permutation(x.shape[1])]
    expected = np.hstack([model.evaluate(x[:, [row]]) for row in range(200)])
    np.testing.assert_allclose(model.evaluate(x)[:, :200], expected, atol=1e-10)
    assert model.evaluate(x[:, :0]).shape == (8, 0)


@pytest.mark.parametrize("passive", [True, "rlc"])
def test_nan_design_affects_only_its_own_rows(passive):
    s11 = build_random_model(passive=passive).predict(
        {"a": [[0.1], [np.nan]], "b": 0, "freq": range(20)}
    )["S11_re"]
    assert np.isfinite(s11[0]).all()
    assert np.isnan(s11[1]).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("point_count", [1, MIN_MODAL_POINTS - 1, MIN_MODAL_POINTS])
def test_circuit_without_resonators_is_constant_over_frequency(form, point_count):
    model, freq = build_random_model(2, 0, *form), np.linspace(0, 1e9, point_count)
    w, _, _ = evaluate_equations(model, 0.3, 0.7)
    expected = np.linalg.solve(np.eye(2) + w, np.eye(2) - w) if model.is_passive else w
    np.testing.assert_allclose(predict_matrices(model, 0.3, 0.7, freq), [expected] * point_count)
    assert not model.derivatives({"a": 0.3, "b": 0.7, "freq": freq})["dS21_re_dfreq"].any()


@pytest.mark.parametrize("passive", [True, "rlc"])
def test_save_and_load_preserve_predictions(tmp_path, passive):
    model = build_random_model(passive=passive)
    models.save(model, tmp_path / "model.h5")
    loaded = models.load(tmp_path / "model.h5")
    assert loaded.is_passive
    assert loaded.has_full_matrix
    assert not loaded.dc_known
    np.testing.assert_array_equal(
        predict_matrices(loaded, 1, 2, [3e8]), predict_matrices(model, 1, 2, [3e8])
    )
