"""`rfann optimize` and `rfann yield`."""

from pathlib import Path
from typing import Any, Unpack

from rfann_cli.models.base import Model
from rfann_cli.pipeline.commands import design_study
from rfann_cli.pipeline.model_files import as_file
from rfann_cli.pipeline.runs import ConfigSource, RunOptions
from rfann_cli.utils.errors import import_optional


def optimize(
    model: Model | ConfigSource,
    spec: ConfigSource,
    pareto: bool = False,
    plot: Path | str | None = None,
    **options: Unpack[RunOptions],
) -> dict[str, Any]:
    """Find the design that best meets the goals of `spec`; `met` says whether it meets them.

    `model` is a model, a model file or a config, whose simulator then confirms the design. With
    `pareto`, `front` holds the trade-off between the objectives. `plot` names an image file for
    that front, or else for the history of the solver runs.
    """
    if plot:  # before any solver run
        import_optional("matplotlib", "plot")
        from rfann_cli.reporting import optimization

        optimization.check_plot_path(Path(plot))
    with as_file(model) as source, design_study.open_spec(source, spec, options) as arguments:
        results = design_study.run_optimization(*arguments, pareto)
    if plot:
        optimization.save_plot(results, Path(plot))
    return results


def estimate_yield(
    model: Model | ConfigSource,
    spec: ConfigSource,
    center: bool = False,
    **options: Unpack[RunOptions],
) -> dict[str, Any]:
    """Estimate the fraction of parts that meet the goals of `spec` under its tolerances.

    Inputs without a value under `design` are optimized first. With `center`, the design is moved
    to raise its yield, and `before` holds the results for the original design.
    """
    with as_file(model) as source, design_study.open_spec(source, spec, options) as arguments:
        return design_study.run_yield_analysis(design_study.load_study(*arguments), center)
