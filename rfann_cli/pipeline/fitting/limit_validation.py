"""Validating the `test:` section before training, so that a misspelt name costs no training run."""

from rfann_cli.evaluation.comparison import Comparison
from rfann_cli.evaluation.evaluate import select_test_rows
from rfann_cli.models.base import Model
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.dataset import Dataset


class _UntrainedModel(Model):
    """The columns of a model, without a graph."""

    @property
    def has_full_matrix(self) -> bool:
        """Training decides whether a triangle of S is the whole matrix, so assume that it is."""
        return True


def validate_limits(dataset: Dataset, config: Config) -> None:
    """Raise SettingError if a limit has an unknown name, a wrong unit or a band without test rows.

    The limits are checked with the scaled `dataset` as its own prediction. The figures of a device
    or a waveform model depend on the trained model, so only `test` validates their limits.
    """
    if config.device or config.model.is_waveform_estimator:
        return
    input_count, (_, rows) = len(dataset.inputs), select_test_rows(dataset.table)
    model = _UntrainedModel.model_construct(  # type: ignore[call-arg]  # it needs no graph
        inputs=tuple(dataset.scaling[:input_count]),
        outputs=tuple(dataset.scaling[input_count:]),
        reference=rows.reference,
        definitions=config.definitions,
    )
    predicted = rows.select([*dataset.inputs, *dataset.outputs])
    comparison = Comparison(predicted, rows, dataset.inputs, dataset.group_columns)
    config.test.check_limits(model, comparison, comparison)
