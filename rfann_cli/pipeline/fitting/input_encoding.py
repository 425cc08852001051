"""Fitting an estimator to encoded inputs, so that it needs no code for options or phases."""

from collections.abc import Iterable
from dataclasses import replace

from rfann_cli.data.table import Subset
from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.knowledge.estimators import KnowledgeBased
from rfann_cli.graph import create_input
from rfann_cli.models.base import Model
from rfann_cli.models.encoding import add_encoding, build_encoder, build_features, remove_encoding
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError


def fit_on_encoded_inputs(estimator: Estimator, problem: Problem, trainer: Trainer) -> Model:
    """Return the model of `problem`, whose graphs start with any encoding of its inputs."""
    # A coarse model names the inputs as the user does, and a waveform's graph takes delayed rows.
    takes_raw_inputs = isinstance(estimator, KnowledgeBased) or estimator.is_waveform_estimator
    encoded = problem if takes_raw_inputs else _encode_problem(problem)
    model = estimator.fit(encoded, trainer)
    if encoded is problem:
        return model
    # The estimator may have widened the ranges to those of the validation rows.
    fitted = {column.name: column for column in model.inputs}
    inputs = [fitted.get(c.name) or c.extend_range(problem.table[c.name]) for c in problem.inputs]
    return add_encoding(model.replace(swept=problem.sweep_inputs), inputs)


def _encode_problem(problem: Problem) -> Problem:
    """Return `problem` with the encoded inputs, which its table has beside the original ones."""
    columns = {column.name: column for column in problem.inputs}
    features = build_features(problem.inputs, create_input(len(columns)))
    names = [feature.name for feature in features]
    if names == list(columns):
        return problem
    values = build_encoder(problem.inputs).evaluate(problem.table.to_matrix(columns))
    table = problem.table.assign(
        {name: row for name, row in zip(names, values, strict=True) if name not in columns}
    )
    training = table.select(names).select_subsets(Subset.TRAINING)
    inputs = [columns.get(name) or Column.fit(name, "", training[name], Scale()) for name in names]
    warm_start = problem.warm_start and remove_encoding(problem.warm_start)
    if warm_start:
        if warm_start.input_names != names:
            raise SettingError(
                "train.start_from",
                f"that model was fitted to {', '.join(warm_start.input_names)}, "
                f"not {', '.join(names)}; train without this setting",
            )
        inputs = [
            stored.model_copy(update={"low": column.low, "high": column.high})
            for stored, column in zip(warm_start.inputs, inputs, strict=True)
        ]

    def encode_names(sources: Iterable[str]) -> tuple[str, ...]:
        encoded = ([f.name for f in features if f.source == name] or [name] for name in sources)
        return tuple(name for group in encoded for name in group)

    return replace(
        problem,
        table=table,
        inputs=tuple(inputs),
        group_columns=encode_names(problem.group_columns),
        sweep_inputs=encode_names(problem.sweep_inputs),
        warm_start=warm_start,
    )
