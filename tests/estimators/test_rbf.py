import numpy as np
import pytest

from rfann_cli.data.table import Table
from rfann_cli.estimators.rbf import Rbf
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer

A, B = np.random.default_rng(0).uniform(1, 2, (2, 300))


def build_problem(a, y):
    table = Table({"a": a, "y": y})
    input_column, output_column = (Column.fit(name, "", table[name], Scale()) for name in "ay")
    return Problem(table, (input_column,), (output_column,), ("a",))


@pytest.mark.parametrize(("kind", "quadratic_factor"), [("rbf", 0), ("wavelet", 0.5)])
def test_one_neuron_fits_a_narrow_kernel(run_on_columns, kind, quadratic_factor):
    squared_distance = ((A - 1.3) / 0.06) ** 2 + ((B - 1.6) / 0.1) ** 2
    y = (1 - quadratic_factor * squared_distance) * np.exp(-squared_distance / 2)
    _, model = run_on_columns(
        {"a": A, "b": B, "y": y},
        inputs=["a", "b"],
        outputs=["y"],
        model={"kind": kind, "neurons": 1},
        scale={"y": "linear"},
        train={"max_epochs": 100},
    )
    assert model.predict({"a": 1.3, "b": 1.6})["y"] == pytest.approx(1, abs=1e-3)


def test_initialization_accepts_missing_targets():
    problem = build_problem(A, np.where(B < 1.2, np.nan, np.exp(-50 * (A - 1.4) ** 2)))
    model = Rbf(neurons=1).fit(problem, Trainer().with_settings(max_epochs=100))
    assert model.predict({"a": 1.4})["y"] == pytest.approx(1, abs=1e-3)


def test_expired_budget_skips_center_selection(monkeypatch, expired_trainer):
    monkeypatch.setattr(Rbf, "_select_neuron", lambda *_: pytest.fail("a center was selected"))
    a = np.linspace(0, 1, 200)
    model = Rbf(neurons=30).fit(build_problem(a, np.sin(9 * a)), expired_trainer)
    np.testing.assert_allclose(model.predict({"a": a})["y"], np.sin(9 * a), atol=0.1)
