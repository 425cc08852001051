"""Prediction time of `Model.predict` and ONNX Runtime: float64, one thread, minimum of five runs.

Both evaluate the same 7-24-24-8 network with its scaling, each on inputs in its native layout.
"""

import logging
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from training_problems import BIAS_RANGES, FREQUENCY_RANGE, GATE_RANGES, S_ENTRIES, sample_component

from rfann_cli import models
from rfann_cli.api.export import export
from rfann_cli.data.table import Table
from rfann_cli.estimators.mlp import Mlp
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.training.budget import Budget
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer

CHANNEL_RANGES = {"thickness": (0.18e-6, 0.24e-6), "doping": (1.5e23, 2e23)}
INPUT_RANGES = GATE_RANGES | CHANNEL_RANGES | BIAS_RANGES | FREQUENCY_RANGE


def train_model() -> models.Model:
    (x, y), _ = sample_component("mesfet", 1000, S_ENTRIES, INPUT_RANGES)
    output_names = [f"{entry}_{part}" for entry in S_ENTRIES.split() for part in ("re", "im")]
    names = [*INPUT_RANGES, *output_names]
    table = Table(dict(zip(names, [*x, *y], strict=True)))
    columns = tuple(Column.fit(name, "", table[name], Scale()) for name in names)
    problem = Problem(table, columns[: len(x)], columns[len(x) :], ())
    return Mlp(hidden=(24, 24)).fit(problem, Trainer(budget=Budget(gradient_count=200)))


def create_onnx_session(model: models.Model) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as directory:
        models.save(model, Path(directory, "model.h5"))
        export(Path(directory, "model.h5"), "onnx", Path(directory, "model.onnx"))
        return onnxruntime.InferenceSession(Path(directory, "model.onnx"), options)


def measure_call_seconds(function: Callable[[], object], call_count: int) -> float:
    return min(timeit.repeat(function, number=call_count, repeat=5)) / call_count


def compare_runtimes(
    model: models.Model, session: onnxruntime.InferenceSession, row_count: int
) -> None:
    """Check that both runtimes agree on `row_count` random rows, and print their times."""
    rng, call_count = np.random.default_rng(0), max(1, 1000 // row_count)
    inputs = {name: rng.uniform(*bounds, row_count) for name, bounds in INPUT_RANGES.items()}
    input_feed = {session.get_inputs()[0].name: np.column_stack(list(inputs.values()))}
    expected = np.column_stack(list(model.predict(inputs).values()))
    np.testing.assert_allclose(session.run(None, input_feed)[0], expected, atol=1e-11)
    if row_count == 1:
        inputs = {name: values.item() for name, values in inputs.items()}
    rfann_seconds = measure_call_seconds(lambda: model.predict(inputs), call_count)
    onnx_seconds = measure_call_seconds(lambda: session.run(None, input_feed), call_count)
    ratio = onnx_seconds / rfann_seconds
    print(f"{row_count:9} {1e6 * rfann_seconds:12.1f} {1e6 * onnx_seconds:18.1f} {ratio:7.2f}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # `export` warns that the model is untested
    model = train_model()
    session = create_onnx_session(model)
    print("     rows   rfann (us)  ONNX Runtime (us)   ratio")
    for row_count in (1, 100, 10_000, 1_000_000):
        compare_runtimes(model, session, row_count)
