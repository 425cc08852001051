import numpy as np
import pytest

from rfann_cli.model_selection.auto import Automatic
from rfann_cli.model_selection.output_basis import OutputBasis
from rfann_cli.training.trainer import Trainer

ANGLES = np.linspace(-1, 1, 200)


def draw_patterns(rng, row_count, noise):
    a, b = rng.uniform(1, 2, (2, row_count))
    y = np.cos(np.outer(ANGLES, a) + b) + noise * rng.normal(size=(len(ANGLES), row_count))
    return {"a": a, "b": b}, {f"p{index}": values for index, values in enumerate(y)}


def test_basis_has_the_rank_of_the_outputs(build_problem, rng):
    a, b = rng.uniform(-1, 1, (2, 50))
    outputs = {f"p{index}": a * np.sin(index) + a * b * index for index in range(200)}
    basis = OutputBasis.fit(build_problem({"a": a, "b": b}, outputs))
    assert basis.vectors.shape == (200, 2)
    assert np.abs(basis.truncation).max() < 1e-12


@pytest.mark.parametrize("noise", [0, 0.01])
def test_model_of_many_outputs_matches_closed_form_and_states_its_error(build_problem, rng, noise):
    problem = build_problem(*draw_patterns(rng, 60, noise))
    model = Automatic(effort=0.1).fit(problem, Trainer())
    x, expected = draw_patterns(rng, 100, noise)
    y = np.array(list(expected.values()))
    residuals = np.array(list(model.predict(x).values())) - y
    assert np.std(residuals) < 0.002 + 1.5 * noise
    if noise:
        ranges = np.array([[column.high - column.low] for column in model.outputs])
        error = np.sqrt(np.mean((residuals / ranges) ** 2))
        assert model.training_info.held_out_error == pytest.approx(error, rel=0.4)
        low, high = np.array(list(model.interval(x).values())).swapaxes(0, 1)
        assert 0.9 < np.mean((low <= y) & (y <= high)) < 0.995
