"""What `kind: auto` needs to know: whether data is electrically long, and a line model of it."""

from typing import NamedTuple

from rfann_cli.estimators.line import arrivals
from rfann_cli.estimators.line.data import LineData, get_unsupported_reason
from rfann_cli.estimators.line.fit import LineFit
from rfann_cli.estimators.line.resolution import ResolutionError
from rfann_cli.estimators.state_space.dc import Resistors
from rfann_cli.models.line import LineModel
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer

# Turns of phase. Below the first a lumped circuit needs few states, and above the second many.
MIN_LINE_TURNS, MIN_LONG_TURNS = 2.0, 4.0
# The RMS errors, as fractions of full scale, below which no other model is tried.
NEGLIGIBLE_ERROR, LONG_PART_ERROR, VERY_LONG_PART_ERROR = 3e-4, 0.01, 0.05
BUDGET_FRACTION = 0.5  # if other models may follow


class LineCandidate(NamedTuple):
    model: LineModel
    is_final: bool
    """Whether no other kind of model can be expected to do better."""
    summary: list[str]


def fit_if_electrically_long(
    problem: Problem,
    trainer: Trainer,
    effort: float,
    dc: Resistors | None,
    hides_designs: bool = False,
) -> LineCandidate | None:
    """Return a line model if the phase of `problem` shows a delay; None, quickly, if not."""
    if get_unsupported_reason(problem):
        return None
    data = LineData(problem, dc)
    turns = arrivals.count_delay_turns(data)
    if turns < MIN_LINE_TURNS or not data.is_passive or (dc is not None and data.is_band_pass):
        return None
    is_long, is_very_long = turns >= MIN_LONG_TURNS, turns > arrivals.MAX_LUMPED_TURNS
    fit = LineFit(
        data, trainer if is_long else trainer.split_budget(BUDGET_FRACTION), effort, hides_designs
    )
    if not fit.layouts:
        return None
    try:
        model, error = fit.run()
    except ResolutionError:
        if is_long:
            raise
        return None
    comments = ["The phase shows that the part is electrically long.", *model.describe_network()]
    is_final = error < (
        VERY_LONG_PART_ERROR if is_very_long else LONG_PART_ERROR if is_long else NEGLIGIBLE_ERROR
    )
    return LineCandidate(
        model, is_final, ["model: {kind: line}", *(f"# {line}" for line in comments)]
    )
