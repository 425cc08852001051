import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from line_models import build_line_model, build_topology

from rfann_cli import models
from rfann_cli.models.line import Grid
from rfann_cli.models.line_constants import add_line_constants
from rfann_cli.utils.errors import RfannError

KINDS = ["pair", "cascade", "star"]


@given(st.sampled_from(KINDS), st.integers(0, 1000), st.sampled_from([0.1, 1.0, 5.0]))
def test_any_coefficients_give_a_causal_passive_reciprocal_network(kind, seed, deviation):
    rng = np.random.default_rng(seed)
    network = build_topology(kind, rng).build_network()
    coefficients = rng.normal(0, deviation, (1, network.coefficient_count))
    # A response that is bounded by 1 in the whole right half-plane is causal as well as passive.
    s = 1j * np.r_[0, np.geomspace(1e-6, 100, 39)] + rng.exponential(1, 40) * (rng.random(40) < 0.5)
    (response,) = network.compute_response(coefficients, s[None], np.eye(network.port_count))
    assert np.linalg.norm(response, 2, axis=(1, 2)).max() <= 1 + 1e-7
    np.testing.assert_allclose(response, response.mT, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_jacobian_in_the_coefficients_matches_central_differences(kind, rng):
    topology = build_topology(kind, rng)
    network, identity = topology.build_network(), np.eye(topology.port_count)
    coefficients = topology.coefficients + rng.normal(0, 0.2, network.coefficient_count)
    s, entries = 1j * np.array([0, 0.1, 0.85, 1]), np.tril_indices(topology.port_count)
    fields = network.solve_fields(coefficients[None], s[None], identity)
    jacobian = network.compute_jacobian(coefficients, s, fields, entries)
    steps, sweeps = 1e-5 * np.eye(len(coefficients)), np.tile(s, (len(coefficients), 1))
    above, below = (
        network.compute_response(coefficients + h, sweeps, identity) for h in (steps, -steps)
    )
    np.testing.assert_allclose(jacobian, ((above - below) / 2e-5)[..., *entries].mT, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_saved_model_has_the_derivatives_of_central_differences(kind, rng, tmp_path):
    build_line_model(kind, rng).save(tmp_path / "model.h5")
    model = models.load(tmp_path / "model.h5")
    x = np.array([[1.2, 1.2, 1.7], [8.5e9, 9.5e9, 9e9]])
    for derivatives, step in zip(model.compute_jacobian(x), np.diag([1e-6, 1e3]), strict=True):
        differences = model.evaluate(x + step[:, None]) - model.evaluate(x - step[:, None])
        np.testing.assert_allclose(2 * step.max() * derivatives, differences, atol=1e-11)


def test_values_between_the_steps_of_an_aliasing_grid_are_outside_the_domain(rng):
    model = build_line_model("star", rng).replace(grids=(Grid("w", 1.0, 0.25),))
    assert model.is_in_domain(w=[1.25, 1.3, 2.0], freq=9e9).tolist() == [True, False, True]
    assert "between the steps of 0.25 in w" in model.describe_domain()[-1]


@pytest.mark.parametrize(("kind", "cause"), [("cascade", "one uniform line"), ("pair", "length")])
def test_line_constants_need_a_uniform_line_with_a_length(kind, cause, rng):
    with pytest.raises(RfannError, match=cause):
        add_line_constants(build_line_model(kind, rng), None)
