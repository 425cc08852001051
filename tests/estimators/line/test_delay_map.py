import numpy as np

from rfann_cli.estimators.kriging.estimator import KrigingData
from rfann_cli.estimators.line.delay_map import DelayRegression
from rfann_cli.training.trainer import Trainer


def compute_delay(first, second, width):
    return (400 * first + 300 * second + 5) * np.sqrt(1 + 0.2 / np.sqrt(1 + 3 / width))


def test_lengths_times_a_slowness_are_predicted_to_a_part_in_100000(build_problem, rng):
    x, new_x = rng.uniform(0.2, 1, (3, 30)), rng.uniform(0.3, 0.9, (3, 50))
    delays = compute_delay(*x)
    problem = build_problem(dict(zip("abc", x, strict=True)), {"y": delays})
    regression = DelayRegression(
        problem.table, problem.inputs, KrigingData(problem).features, Trainer()
    )
    delay_map = regression.fit(delays[:, None])
    np.testing.assert_allclose(delay_map.graph.evaluate(new_x)[0], compute_delay(*new_x), rtol=1e-5)
    assert 0 < abs(delay_map.held_out[:, 0] / delays - 1).max() < 1e-4

    # A center is a row of the matrix that gives the squared distances, so its size shows them.
    hidden = regression.hide_designs(delay_map).graph
    np.testing.assert_allclose(hidden.evaluate(new_x)[0], compute_delay(*new_x), rtol=2e-5)
    assert len(delays) in {node.width for node in delay_map.graph.nodes}
    assert len(delays) not in {node.width for node in hidden.nodes}
