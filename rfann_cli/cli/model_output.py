"""The text output of `test`, `run` and `info`, from the mappings that `--json` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from rfann_cli.cli.console import print_table
from rfann_cli.evaluation.formatting import (
    format_error_tables,
    format_heading,
    format_limit_check,
    format_summary_table,
    format_verdict,
)
from rfann_cli.evaluation.result import TestResult
from rfann_cli.utils.units import format_quantity

MAX_LISTED_FILES = 10


def print_test_result(results: Mapping[str, Any], is_full: bool = False) -> None:
    """Print a summary that fits one screen or, with `is_full`, the errors of every output."""
    result = TestResult.from_dict(results)
    click.echo(f"{format_heading(result)}\n")
    for header, rows in format_error_tables(result) if is_full else [format_summary_table(result)]:
        print_table(header, rows)
    for finding in result.findings:
        click.echo(finding)
    for check in result.limit_checks:
        click.secho(format_limit_check(check), fg="green" if check.is_met else "red")
    click.secho(format_verdict(result), bold=True)


def print_artifact_summary(summary: dict[str, Any]) -> None:
    for key, value in (summary | summary.get("training", {})).items():
        if not isinstance(value, dict) and key != "columns":
            click.echo(f"{key.replace('_', ' ')}: {_format_value(value)}")
    click.echo()
    _print_columns(summary["columns"])
    if "results" in summary:
        print_test_result(summary["results"])
    for name, digest in list(summary["input_hashes"].items())[:MAX_LISTED_FILES]:
        click.echo(f"made from: {name} (sha256 {digest[:12]})")
    click.echo("With --json, this also gives every input's hash and the whole config.")


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _print_columns(columns: Sequence[Mapping[str, Any]]) -> None:
    """Print each column's range and, if the artifact has them, its use and transform."""
    extra_keys = [key for key in ("use", "transform") if any(key in column for column in columns)]
    rows = []
    for column in columns:
        bounds = [
            format_quantity(column[key], column["unit"]) if key in column else ""
            for key in ("low", "high")
        ]
        if "options" in column:
            bounds = [", ".join(column["options"]), ""]
        rows.append([column["name"], *bounds, *(column.get(key, "") for key in extra_keys)])
    print_table(["Column", "From", "To", *map(str.capitalize, extra_keys)], rows)
