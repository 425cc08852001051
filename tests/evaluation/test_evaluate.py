import numpy as np
import pytest

from rfann_cli.data.table import Subset, Table
from rfann_cli.evaluation.evaluate import evaluate_model, select_test_rows
from rfann_cli.evaluation.limits import Limits
from rfann_cli.graph import Graph, affine
from rfann_cli.models import Model
from rfann_cli.models.scaling import Column


@pytest.mark.parametrize("expected_subset", list(Subset))
def test_select_test_rows_falls_back_to_validation_and_then_training(expected_subset):
    subsets = np.arange(expected_subset + 1)
    subset, rows = select_test_rows(Table({"x": subsets}, subsets=subsets))
    assert subset == expected_subset
    assert rows["x"].tolist() == [expected_subset]


def test_coverage_compares_phases_modulo_360_degrees(freq):
    class UnitIntervalModel(Model):
        def interval(self, inputs):
            return {name: (y - 1, y + 1) for name, y in self.predict(inputs).items()}

    graph = Graph.trace(lambda x: affine(x, np.c_[[200.0]]), 1)
    model = UnitIntervalModel(
        inputs=[Column(name="freq", low=1, high=4)],
        outputs=[Column(name="S21_deg", low=200, high=800)],
        graph=graph,
        spread=graph,
    )
    measured = np.angle(np.exp(1j * np.radians(200 * freq + 2 * (freq == 4))), deg=True)
    subsets = np.repeat([Subset.TRAINING, Subset.TEST], 4)
    table = Table({"freq": freq, "S21_deg": measured}, subsets=subsets)
    result, _ = evaluate_model(model, table, ["freq"], Limits())
    assert result.coverage == 0.75
