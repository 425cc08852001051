"""The text output of `optimize` and `yield`, from the mappings that `--json` prints."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from rfann_cli.cli.console import print_table
from rfann_cli.design.formatting import format_difference, format_input
from rfann_cli.io.formatting import format_count
from rfann_cli.utils.units import format_quantity

Results = Mapping[str, Any]
Goal = Mapping[str, Any]
"""An entry of `goals` in the results."""
GoalColumns = dict[str, Callable[[Goal], str]]
"""For each table heading, the function that formats a goal's cell."""

# The optimizer aims for a margin equal to the uncertainty, and may stop slightly below it.
MIN_MARGIN_RATIO = 0.9


def print_optimum(results: Results) -> None:
    goals = results["goals"]
    if results.get("front"):
        _print_front(results)
    elif goals:
        _print_designs({"Value": results})
        simulated_columns: GoalColumns = {
            "Simulated": lambda goal: format_quantity(goal["simulated"]["value"], goal["unit"]),
            "Its margin": lambda goal: _format_margin(goal["simulated"]["margin"], goal["unit"]),
        }
        has_both = any(goal.get("simulated", goal)["value"] != goal["value"] for goal in goals)
        _print_goals(results, simulated_columns if has_both else {})
    click.secho(_format_conclusion(results), bold=True, fg="green" if results["met"] else "red")


def print_yield(results: Results) -> None:
    before = results.get("before")
    _print_designs({"Before": before, "Centred": results} if before else {"Nominal": results})
    _print_goals(results, {"Yield": lambda goal: f"{goal['yield']:.2%}"})
    if gains := results["gain_without"]:
        rows = [[name, f"{100 * gain:+.1f} points"] for name, gain in gains.items()]
        print_table(["Tolerance", "Yield without it"], rows)
    if "corners" in results:
        _print_corners(results["corners"])
    if before:
        click.echo(f"Before centring: {_format_yield(before)}.")
    click.secho(f"Yield: {_format_yield(results)}, from {results['trials']:,} trials.", bold=True)
    if results["goals"][0]["uncertainty"] is None:
        click.echo("This model has no error estimate, so the interval leaves out its error.")
    else:
        low, high = results["sampling_interval"]
        click.echo(f"If the model were exact, the interval would be {low:.2%} to {high:.2%}.")


def _print_designs(results_by_heading: Mapping[str, Results]) -> None:
    """Print a row for each design input, with a column of values for each heading."""
    first_results = next(iter(results_by_heading.values()))
    designs = [results["design"] for results in results_by_heading.values()]
    rows = [
        [name, *(format_input(design[name], unit) for design in designs)]
        for name, unit in first_results["units"].items()
        if name in first_results["design"]
    ]
    print_table(["Input", *results_by_heading], rows)


def _print_goals(results: Results, extra_columns: GoalColumns) -> None:
    units = results["units"]
    columns: GoalColumns = {
        "Goal": lambda goal: goal["goal"],
        "Worst value": lambda goal: format_quantity(goal["value"], goal["unit"]),
        "At": lambda goal: ", ".join(
            format_quantity(value, units.get(name, "")) for name, value in goal["at"].items()
        ),
        "Margin": lambda goal: _format_margin(goal["margin"], goal["unit"]),
        "Uncertainty": lambda goal: (
            _format_difference(goal["uncertainty"], goal["unit"]) or "unknown"
        ),
        **extra_columns,
    }
    rows = [[format_cell(goal) for format_cell in columns.values()] for goal in results["goals"]]
    print_table(list(columns), rows)


def _print_front(results: Results) -> None:
    """Print a row for each design on the front, with its objectives and then its inputs."""
    front, units = results["front"], results["units"]
    objectives = [goal["goal"] for goal in results["goals"] if goal["margin"] is None]
    rows = [
        [
            *(
                format_quantity(g["value"], g["unit"])
                for g in point["goals"]
                if g["margin"] is None
            ),
            *(format_input(value, units[name]) for name, value in point["design"].items()),
        ]
        for point in front
    ]
    print_table([*objectives, *results["design"]], rows)


def _print_corners(corners: Mapping[str, Results]) -> None:
    """Print a column for each corner, with each goal's margin there and the yield about it."""
    rows = [
        [goals[0]["goal"], *(_format_margin(goal["margin"], goal["unit"]) for goal in goals)]
        for goals in zip(*(corner["goals"] for corner in corners.values()), strict=True)
    ]
    rows.append(["Yield", *(f"{corner['yield']:.2%}" for corner in corners.values())])
    print_table(["Margin at the corner", *corners], rows)


def _format_conclusion(results: Results) -> str:
    goals, stop = results["goals"], results.get("stop")
    runs = format_count(results["simulations"], "run")
    advice = " Raise max_simulations to continue." if stop == "budget" else ""
    if stop == "proposed":
        return f"The search continues once the designs in {results['proposal']} have results."
    if front := results.get("front"):
        count = format_count(len(front), "design")
        source = f"each simulated, after {runs}" if results["confirmed"] else "on the model"
        return f"The front has {count}, {source}."
    if results["confirmed"]:
        return f"The simulator confirms that this design meets the goals, after {runs}.{advice}"
    if stop:
        return f"No simulated design meets the goals, after {runs}; this one comes nearest.{advice}"
    if not results["met"]:
        return "No design was found that meets the goals; this one comes nearest."
    if any(map(_is_margin_uncertain, goals)):
        return "On the model this design meets the goals, but by less than the model's uncertainty."
    return "On the model this design meets the goals."


def _is_margin_uncertain(goal: Goal) -> bool:
    margin, uncertainty = goal["margin"], goal["uncertainty"] or 0
    return margin is not None and margin < MIN_MARGIN_RATIO * uncertainty


def _format_yield(results: Results) -> str:
    low, high = results["interval"]
    return f"{results['yield']:.2%} (95% interval {low:.2%} to {high:.2%})"


def _format_difference(difference: float | None, unit: str) -> str:
    return "" if difference is None else format_difference(difference, unit)


def _format_margin(margin: float | None, unit: str) -> str:
    text = _format_difference(margin, unit)
    return f"MISSED {text}" if margin is not None and margin < 0 else text
