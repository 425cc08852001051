"""States and derivatives, against time stepping, an ODE solver and finite differences."""

from itertools import pairwise, starmap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from rfann_cli.data.table import Table, concatenate
from rfann_cli.estimators.waveform.objective import WaveformObjective
from rfann_cli.graph import Graph, concat, dense
from rfann_cli.models import trajectory
from rfann_cli.models.scaling import Column
from rfann_cli.models.waveform import DynamicModel, RecurrentModel
from rfann_cli.utils.errors import RfannError


def build_step_graph(tap_count, leak=0.0):
    """One output and two states."""
    rng = np.random.default_rng(0)

    def build_step(z):
        hidden = dense(z, rng.uniform(-1, 1, (4, tap_count + 3))).apply("tanh")
        result = dense(hidden, rng.uniform(-0.4, 0.4, (3, 5)))
        return concat([result[0], result[1:] - leak * z[tap_count:]])

    return Graph.trace(build_step, tap_count + 2)


def build_model(model_class, graph, **fields):
    time, u, y = (Column(name=name, low=-1, high=1) for name in ("time", "u", "y"))
    return model_class(
        inputs=(time, u), outputs=(y,), graph=graph, time="time", **{"states": 2} | fields
    )


RECURRENT = build_model(RecurrentModel, build_step_graph(3), delays=(-2, 0, 3))
DYNAMIC = build_model(DynamicModel, build_step_graph(1, leak=1.0))


def test_recurrent_model_matches_time_stepping_from_steady_state():
    u = np.random.default_rng(1).uniform(-1, 1, 1200)
    padded, x, expected = np.pad(u, (3, 2), "edge"), np.zeros(2), []
    for k in [0] * 200 + list(range(len(u))):
        y, *x = RECURRENT.graph.evaluate(np.r_[padded[[k + 5, k + 3, k]], x][:, None])[:, 0]
        expected.append(y)
    predicted = RECURRENT.predict({"time": np.arange(len(u)), "u": u})["y"]
    assert predicted == pytest.approx(expected[200:], abs=1e-9)


def test_dynamic_model_matches_solve_ivp_on_nonuniform_steps():
    def evaluate_step(t, x):
        return DYNAMIC.graph.evaluate(np.r_[np.cos(max(t, 0)), x][:, None])[:, 0]

    times = 10 * np.linspace(0, 1, 1500) ** 1.5
    solution = solve_ivp(
        lambda t, x: evaluate_step(t, x)[1:], (-40, 10), [0, 0], t_eval=times, rtol=1e-8
    )
    expected = [evaluate_step(t, x)[0] for t, x in zip(times, solution.y.T, strict=True)]
    predicted = DYNAMIC.predict({"time": times, "u": np.cos(times)})["y"]
    assert predicted == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("model", [RECURRENT, DYNAMIC], ids=["recurrent", "dynamic"])
@given(st.sets(st.integers(1, 39), max_size=6))
def test_prediction_is_independent_of_blocks_and_adjacent_waveforms(model, boundaries):
    u, time = np.sin(np.arange(40.0)).reshape(2, 20), np.arange(20.0)
    rows, ends = Table({"time": np.tile(time, 2), "u": u.ravel()}), [0, *sorted(boundaries), 40]
    streamed = concatenate(
        list(model.predict_blocks(map(rows.take, starmap(slice, pairwise(ends)))))
    )
    expected = [model.predict({"time": time, "u": signal})["y"] for signal in u]
    assert streamed["y"] == pytest.approx(np.ravel(expected), abs=1e-9)


@pytest.mark.parametrize("model", [RECURRENT, DYNAMIC], ids=["recurrent", "dynamic"])
def test_derivatives_match_finite_differences_of_a_signal_offset(model):
    time = np.arange(50.0)
    up, down = (model.predict({"time": time, "u": np.sin(time) + h})["y"] for h in (1e-5, -1e-5))
    derivatives = model.derivatives({"time": time, "u": np.sin(time)})
    assert list(derivatives) == ["dy_du"]
    assert derivatives["dy_du"] == pytest.approx((up - down) / 2e-5, abs=1e-6)


def test_unstable_model_raises():
    unstable = build_model(
        RecurrentModel, Graph.trace(lambda z: concat([z[1], 9 * z[1] + z[0]]), 2), states=1
    )
    with pytest.raises(RfannError, match="unstable"):
        unstable.predict({"time": np.arange(400), "u": np.sin(np.arange(400))})


@pytest.mark.parametrize("continuous", [False, True])
def test_normal_equations_match_finite_differences_of_the_simulation(continuous):
    rng, rows = np.random.default_rng(2), np.arange(600)
    graph, is_start, is_scored = (
        build_step_graph(1, leak=float(continuous)),
        rows % 350 == 0,
        rows % 350 > 20,
    )
    rule = (
        trajectory.build_trapezoidal_rule(is_start, rows / 2)
        if continuous
        else trajectory.build_recurrence_rule(is_start)
    )
    drive, targets = rng.uniform(-1, 1, (2, 1, 600))

    def compute_errors(weights):
        data = graph.get_node_data(weights)
        states = trajectory.solve_states(graph, data, drive, rule, np.zeros((2, 600)))
        return (graph.forward(data, np.vstack([drive, states]))[-1][0] - targets[0])[is_scored]

    w, count = graph.weights, is_scored.sum()
    jacobian = (
        np.array([compute_errors(w + h) - compute_errors(w - h) for h in 1e-5 * np.eye(len(w))])
        / 2e-5
    )
    objective = WaveformObjective(graph, drive, rule, targets, is_scored)
    loss, gradient, matrix = objective.compute_normal_equations(w)
    assert loss == pytest.approx(np.mean(compute_errors(w) ** 2) / 2)
    assert gradient == pytest.approx(jacobian @ compute_errors(w) / count, abs=1e-7)
    assert matrix == pytest.approx(jacobian @ jacobian.T / count, abs=1e-6)
    assert objective.compute_gradient(w)[1] == pytest.approx(gradient, abs=1e-10)
    assert objective.compute_chord_gradient(w, 1.1 * w)[1] == pytest.approx(
        jacobian @ compute_errors(1.1 * w) / count, abs=1e-7
    )
    second = objective.take(np.array([1]))
    assert second.compute_loss(w) == pytest.approx(np.mean(compute_errors(w)[329:] ** 2) / 2)


def test_interface_reports_memory_time_and_lookahead():
    assert (RECURRENT.has_memory, RECURRENT.time_input) == (True, "time")
    assert (RECURRENT.lookahead_sample_count, DYNAMIC.lookahead_sample_count) == (2, 0)


def test_evaluate_rejects_independent_rows():
    with pytest.raises(RfannError, match="static"):
        DYNAMIC.evaluate(np.zeros((2, 3)))


def test_predict_accepts_empty_inputs():
    assert DYNAMIC.predict({"time": [], "u": []})["y"].shape == (0,)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (np.zeros((2, 3)), "time, u"),
        ([0, 1], "time, u"),
        ({"time": [0, 1, 2], "u": [0, 1]}, "shape mismatch"),
        ({"time": 0, "u": "1 V"}, "'1 V'"),
        ({"time": np.zeros(2), "u": np.full(2, 1j)}, "complex"),
        ({"time": [0, 1], "u": [0, np.nan]}, "u is not finite"),
    ],
)
def test_predict_rejects_invalid_inputs(inputs, expected):
    with pytest.raises(RfannError, match=expected):
        DYNAMIC.predict(inputs)
