"""The `train:` section: the optimizers, and the limits that stop them."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from rfann_cli.training.optimizers.adam import Adam
from rfann_cli.training.optimizers.annealing import Annealing
from rfann_cli.training.optimizers.auto import Auto
from rfann_cli.training.optimizers.backprop import Backprop
from rfann_cli.training.optimizers.conjugate_gradient import ConjugateGradient
from rfann_cli.training.optimizers.genetic import Genetic
from rfann_cli.training.optimizers.levenberg_marquardt import LevenbergMarquardt
from rfann_cli.training.optimizers.quasi_newton import QuasiNewton
from rfann_cli.utils.settings import (
    ConfigPath,
    Fraction,
    KeyedError,
    Seconds,
    Settings,
    discriminate_by,
)

AnyOptimizer = (
    Auto
    | QuasiNewton
    | LevenbergMarquardt
    | ConjugateGradient
    | Backprop
    | Adam
    | Annealing
    | Genetic
)
Stage = Annotated[AnyOptimizer, discriminate_by("method", default="auto")]


class TrainingSettings(Settings):
    """Either one `method` with its own keys, or `stages` for a chain of methods."""

    stages: tuple[Stage, ...] = Field(default=(Auto(),), min_length=1)
    """Optimizers to run one after another."""
    max_seconds: Seconds | None = None
    """The time limit of all fitting, including model selection."""
    max_epochs: PositiveInt | None = None
    """The step limit of one fit. With neither limit, a fit gets up to 10,000 gradients."""
    target_error: Fraction | None = None
    """Stop at this RMS validation error, as a fraction of the outputs' range."""
    patience: PositiveInt | None = None
    """Stop after this many steps without a lower validation error; by default it adapts."""
    start_from: ConfigPath | None = None
    """A `model.h5` of the same kind and size, as a warm start after data has been added."""
    seed: NonNegativeInt | None = None
    """A seed for training alone, which gives other initial weights on the same designs."""

    @model_validator(mode="wrap")
    @classmethod
    def _expand_method(cls, section: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        """Move `method` and the optimizer's keys from the top of `section` into `stages`."""
        if not isinstance(section, dict):
            return handler(section)
        if "method" in section and "stages" in section:
            raise KeyedError("method", "give `method` or `stages`, not both")
        stage = {key: value for key, value in section.items() if _list_methods_with_key(key)}
        fields = {key: value for key, value in section.items() if key not in stage}
        is_chain = "stages" in section or isinstance(section.get("method"), list)
        for key in (key for key in stage if key != "method"):
            if is_chain:
                raise KeyedError(key, "in a chain, give it to one method under `stages`")
            if "method" not in section and key not in Auto.model_fields:
                options = [f"`method: {method}`" for method in _list_methods_with_key(key)]
                raise KeyedError(key, f"needs {' or '.join(options)}")
        if stage:
            fields["stages"] = stage["method"] if is_chain else [stage]
        return handler(fields)


def _list_methods_with_key(key: str) -> list[str]:
    """Return the `method` name of each optimizer that has the setting `key`."""
    return [
        optimizer.model_fields["method"].default
        for optimizer in AnyOptimizer.__args__
        if key in optimizer.model_fields
    ]
