"""The figures of `rfann optimize`: the history of its solver runs, and the Pareto front.

`results` is the mapping that `--json` prints.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from rfann_cli.design.formatting import format_input
from rfann_cli.reporting import plotting
from rfann_cli.reporting.page import encode_data_url, use_report_style
from rfann_cli.reporting.plotting import BLUE, GRAY, GREEN, RED, Figure
from rfann_cli.reporting.templates import render_template
from rfann_cli.utils.errors import UsageError
from rfann_cli.utils.outputs import refuse_modified_output, replace_output
from rfann_cli.utils.progress import log

Results = Mapping[str, Any]
MAX_PANEL_COUNT = 12
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def draw_optimization(results: Results) -> list[Figure]:
    """Return the figures that `results` has data for: the front, and then the history."""
    with use_report_style():
        return [*_draw_front(results), *_draw_history(results)]


def render_search_html(title: str, results: Results, figures: list[Figure]) -> str:
    """Return the report of a run that has a search, but no model."""
    design = ", ".join(
        f"{name} = {format_input(value, results['units'][name])}"
        for name, value in results["design"].items()
    )
    variables = {"met": results["met"], "design": design, "encode_data_url": encode_data_url}
    return render_template("optimization.html", title=title, figures=figures, **variables)


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise UsageError(f"{path}: end the plot's name in one of {', '.join(_PLOT_SUFFIXES)}")
    refuse_modified_output(path)


def save_plot(results: Results, path: Path) -> None:
    """Save the first of the figures of `results` in `path`."""
    if not (figures := draw_optimization(results)):
        log.warning("%s is not written, since there is neither a front nor a solver run", path)
        return
    with use_report_style(), replace_output(path) as temporary_path:
        figures[0].canvas.savefig(temporary_path, format=path.suffix.lower()[1:])
    log.info("Wrote %s.", path)


def _draw_history(results: Results) -> Iterator[Figure]:
    if not (runs := _list_fine_runs(results)):
        return
    goals = results["goals"][:MAX_PANEL_COUNT]
    canvas, panels = plotting.create_panels(len(goals))
    numbers = [run["number"] for run in runs]
    colors = [GREEN if run["met"] else BLUE for run in runs]
    for index, (axes, goal) in enumerate(zip(panels, goals, strict=True)):
        key = "value" if goal["margin"] is None else "margin"
        values = [run["goals"][index][key] for run in runs]
        axes.plot(numbers, values, color=GRAY, linewidth=0.7, zorder=1)
        axes.scatter(numbers, values, s=16, c=colors)
        if key == "margin":
            axes.axhline(0, color=RED, linewidth=1)
        axes.set_title(goal["goal"], wrap=True)
        axes.set_xlabel("Solver run")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        unit = "dB" if key == "margin" and goal["unit"].startswith("dB") else goal["unit"]
        plotting.label_axis(axes.yaxis, key.capitalize(), unit)
    caption = (
        "Each limit's smallest margin, and each objective's worst value, for every solver run. "
        "A green design meets all the limits."
    )
    yield Figure("optimization-history", "Search for a design", caption, canvas)


def _draw_front(results: Results) -> Iterator[Figure]:
    if not (front := results.get("front")):
        return
    objectives = [index for index, goal in enumerate(results["goals"]) if goal["margin"] is None]
    pairs = list(combinations(objectives, 2))[:MAX_PANEL_COUNT]
    canvas, panels = plotting.create_panels(len(pairs))
    others = [run for run in _list_fine_runs(results) if run["met"]]
    for axes, pair in zip(panels, pairs, strict=True):
        _plot_points(axes, others, pair, color=GRAY, linestyle="none", markersize=3)
        _plot_points(axes, front, pair, color=BLUE, linestyle=":" if len(pairs) == 1 else "none")
        for axis, index in zip((axes.xaxis, axes.yaxis), pair, strict=True):
            goal = results["goals"][index]
            plotting.label_axis(axis, goal["goal"], goal["unit"])
    source = "Each is simulated." if results["confirmed"] else "They are the model's predictions."
    caption = (
        f"The blue designs meet the limits, and no other is better in every objective. {source}"
    )
    yield Figure("pareto-front", "Trade-off between the objectives", caption, canvas)


def _list_fine_runs(results: Results) -> list[Results]:
    return [run for run in results.get("history", ()) if run["source"] == "fine" and run["goals"]]


def _plot_points(axes: Axes, designs: list[Results], pair: tuple[int, int], **style: Any) -> None:
    values = [[design["goals"][index]["value"] for index in pair] for design in designs]
    axes.plot(*np.reshape(values, (-1, 2)).T, marker="o", **style)
