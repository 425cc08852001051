import numpy as np
import pytest

from rfann_cli.data.table import Subset, Table
from rfann_cli.evaluation.evaluate import evaluate_model
from rfann_cli.evaluation.limits import Limits
from rfann_cli.graph import Graph, affine
from rfann_cli.models import Model
from rfann_cli.models.scaling import Column
from rfann_cli.rf.figures import Definitions


@pytest.fixture
def freq():
    """The input of four training designs, and then of four test designs."""
    return np.tile([1.0, 2, 3, 4], 2)


@pytest.fixture
def evaluate_linear_model(freq):
    """Test the model `output = coefficient * freq`, whose outputs have a range of 4."""

    def evaluate(measured, coefficients, limits=None, exclusions=(), **column_fields):
        model = Model(
            inputs=[Column(name="freq", low=1, high=4)],
            outputs=[
                Column(name=name, **{"low": 1, "high": 5} | column_fields) for name in measured
            ],
            graph=Graph.trace(lambda x: affine(x, np.c_[coefficients]), 1),
        )
        table = Table(
            {"freq": freq, "die": np.arange(8), **measured},
            subsets=np.repeat([Subset.TRAINING, Subset.TEST], 4),
            exclusions=exclusions,
        )
        return evaluate_model(model, table, ["die"], Limits.model_validate(limits or {}))[0]

    return evaluate


@pytest.fixture
def evaluate_function():
    """Test a model against data, where each is a function from (size, freq) to named columns.

    Of twelve designs with `size` from 1 to 2, every second one is for testing.
    """

    def evaluate(data_function, model_function, freq, limits=None, pairs=(), max_size=2):
        class FunctionModel(Model):
            def evaluate(self, x):
                return Table({}).assign(model_function(*x)).to_matrix(self.output_names)

        size, freq = (a.ravel() for a in np.meshgrid(np.linspace(1, 2, 12), freq, indexing="ij"))
        outputs = Table({}).assign(data_function(size, freq))
        model = FunctionModel(
            inputs=[
                Column(name="size", low=1, high=max_size),
                Column(name="freq", unit="Hz", low=freq.min(), high=freq.max()),
            ],
            outputs=[
                Column(name=name, low=values.min(), high=values.max())
                for name, values in outputs.columns.items()
            ],
            graph=Graph.trace(lambda x: x, 2),
            definitions=Definitions(pairs),
        )
        subsets = np.tile([Subset.TRAINING, Subset.TEST], 6).repeat(len(freq) // 12)
        table = Table({"size": size, "freq": freq, **outputs.columns}, subsets=subsets)
        return evaluate_model(model, table, ["size"], Limits.model_validate(limits or {}))[0]

    return evaluate
