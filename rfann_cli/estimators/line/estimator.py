"""The `model: {kind: line}` section of a config."""

from typing import Annotated, Literal

from pydantic import Field

from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.line.data import LineData, get_unsupported_reason
from rfann_cli.estimators.line.fit import LineFit
from rfann_cli.estimators.state_space.dc import Resistors
from rfann_cli.models.line import LineModel
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log
from rfann_cli.utils.settings import Number


class Line(Estimator):
    """Lossy lines between lumped elements, for electrically long parts; causal and passive."""

    kind: Literal["line"] = "line"
    dc: Resistors | None = None
    """The DC equivalent: `open`, `short`, or resistances such as `{1-2: 2 ohm, 2: 1 kohm}`."""
    kriging: bool = True
    """`false` keeps the inputs of the training designs out of the model and its exports."""
    effort: Annotated[Number, Field(gt=0, le=1000)] = 1.0
    """Scales the number of attempts at the topology, and of rounds on all designs."""

    def fit(self, problem: Problem, trainer: Trainer) -> LineModel:
        if reason := get_unsupported_reason(problem):
            raise SettingError("model.kind", reason)
        data = LineData(problem.extend_input_ranges(), self.dc)
        if not data.is_passive:
            raise SettingError(
                "model.kind",
                "a line model is passive and reciprocal, and the data is not, by "
                f"{data.passivity_violation:.2g} RMS in S; use `kind: auto`",
            )
        if self.dc is not None and data.is_band_pass:
            raise SettingError(
                "model.dc",
                "a line model of a band far from DC cannot also fit DC; remove this key, or extend "
                "the sweep down to a third of its highest frequency",
            )
        fit = LineFit(data, trainer, self.effort, hides_designs=not self.kriging)
        if not fit.layouts:
            raise SettingError(
                "outputs",
                "a line model needs the transmission of each conductor, or the reflection at each "
                "port; use `outputs: [S]`",
            )
        model, _ = fit.run()
        log.info("%s", "\n".join(model.describe_network()))
        return model
