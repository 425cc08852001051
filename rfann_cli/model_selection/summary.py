"""What the search selected and why, as lines that can be pasted into a config."""

from collections.abc import Iterator, Sequence

from rfann_cli.data.column_names import ColumnName
from rfann_cli.data.table import Array
from rfann_cli.estimators.ensemble.architecture import find_reciprocal_outputs
from rfann_cli.estimators.ensemble.features import InputFeatures
from rfann_cli.io.formatting import format_list
from rfann_cli.model_selection.members import Member
from rfann_cli.models.training_info import TrainingInfo
from rfann_cli.training.problem import Problem


def describe_scaling(problem: Problem) -> Iterator[str]:
    """Yield a `scale:` line for the log and asinh transforms that the user did not set."""
    entries = [
        f"{c.name}: log"
        if c.transform == "log"
        else f"{c.name}: {{kind: asinh, floor: {c.floor:g}}}"
        for c in problem.inputs + problem.outputs
        if c.transform in ("log", "asinh") and c.name not in problem.fixed_scales
    ]
    if entries:
        yield f"scale: {{{', '.join(entries)}}}"


def describe_blend(problem: Problem, weights: Array, network_summary: list[str]) -> Iterator[str]:
    """Yield `network_summary`, and the outputs in which kriging has a weight, if any."""
    parts = [
        column.name if weight == 1 else f"{weight:.0%} of {column.name}"
        for column, weight in zip(problem.outputs, weights, strict=True)
        if weight
    ]
    if not parts:
        yield from network_summary
        return
    yield from (
        line.replace("kind: auto,", "kind: auto, kriging: true,") for line in network_summary
    )
    yield f"# Kriging lowers the validation error, and gives {format_list(parts, 6)}."


def describe_size_and_error(info: TrainingInfo) -> Iterator[str]:
    if info.parameter_count:
        error = info.held_out_error
        estimate = "" if error is None else f"; expect an RMS error below about {error:.3%}"
        yield f"# {info.parameter_count:,} weights in all{estimate}."


def describe_ensemble(
    problem: Problem, members: Sequence[Member], candidate_count: int
) -> Iterator[str]:
    strength = members[0].regularization
    if isinstance(strength, float) and not problem.loss.regularisation:
        yield f"loss: {{regularisation: {strength:.1e}}}  # it lowered the validation error"
    yield f"model: {{kind: auto, {members[0].architecture}, members: {len(members)}}}"
    # The candidates' errors come from different rounds, so they cannot be compared.
    if candidate_count > 1:
        yield f"# The best of {candidate_count} architectures."
    if not problem.warm_start:
        yield from _describe_features(problem, members)
    if pairs := find_reciprocal_outputs(problem):
        names = [(ColumnName.parse(a), ColumnName.parse(b)) for a, b in pairs.items()]
        equations = [f"{a.quantity} = {b.quantity}" for a, b in names if a.form == "re"]
        ellipsis = ", ..." if len(equations) > 3 else ""
        yield f"# The data is reciprocal, so {', '.join(equations[:3])}{ellipsis}."


def _describe_features(problem: Problem, members: Sequence[Member]) -> Iterator[str]:
    feature_sets = {member.architecture.power_laws for member in members}
    features, phrases = InputFeatures(problem, any(feature_sets)), []
    if names := ", ".join(column.name for column in features.log_inputs):
        phrases.append(f"take the logarithm of {names}")
    if features.scaled_frequency:
        phrases.append("scale the frequency by a factor that depends on the design")
    if phrases:
        subject = "Half the networks" if len(feature_sets) > 1 else "The networks"
        yield f"# {subject} {' and '.join(phrases)}."
