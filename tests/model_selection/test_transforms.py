from dataclasses import replace

import numpy as np
import pytest

from rfann_cli.graph import Graph
from rfann_cli.model_selection.transforms import keep_outputs_positive, select_output_transforms
from rfann_cli.training.budget import UNLIMITED


@pytest.fixture
def problem(build_problem, rng):
    a, b, noise = rng.uniform(-1, 1, (3, 120))
    wave = np.sin(2 * a) * b
    outputs = {"multiplicative": np.exp(3 * wave + 0.02 * noise), "additive": wave + 0.02 * noise}
    outputs["additive"] += 0.005 - outputs["additive"].min()
    return build_problem({"a": a, "b": b}, outputs | {"signed": wave})


def test_scale_is_that_on_which_the_noise_is_uniform(problem):
    selected = select_output_transforms(problem, UNLIMITED)
    assert [column.transform for column in problem.outputs] == ["linear"] * 3
    assert [column.transform for column in selected.outputs] == ["log", "linear", "linear"]


def test_scale_from_the_config_is_unchanged(problem):
    problem = replace(problem, fixed_scales=frozenset({"multiplicative"}))
    assert select_output_transforms(problem, UNLIMITED).outputs[0] == problem.outputs[0]


def test_output_that_spans_decades_is_positive_and_unchanged_within_its_range(problem):
    model = problem.build_model(Graph.trace(lambda x: x[[0, 0, 0]], 2))
    x = {"a": np.r_[-1e6, -2, np.linspace(problem.inputs[0].low, 1, 9)], "b": 0}
    before, after = model.predict(x), keep_outputs_positive(model, problem).predict(x)
    assert before["additive"][:2].max() < 0 < after["additive"].min()
    np.testing.assert_allclose(after["additive"][2:], before["additive"][2:], rtol=1e-7)
    np.testing.assert_array_equal(after["signed"], before["signed"])
