"""The results of `rfann compare` as sentences and a table, for the terminal and for a page."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from rfann_cli.evaluation.formatting import TextTable, format_error, format_metric
from rfann_cli.io.formatting import format_count

MAX_OUTPUT_COUNT = 8
BEST_MARK = "*"
_STATISTIC_NAMES = {"rms": "RMS", "worst": "worst"}
_S_PARAMETER_TITLES = {"s": "|dS|", "db": "gain", "phase": "phase"}
_Results = Mapping[str, Any]


def format_comparison_heading(comparison: _Results) -> str:
    designs = format_count(comparison["designs"], f"{comparison['tested_on']} design")
    rows = format_count(comparison["rows"], "row")
    return f"Errors on the same {designs} ({rows}); {BEST_MARK} marks the smallest:"


def format_comparison_table(comparison: _Results) -> TextTable:
    """Return a column for each model, and a row for each error that one of them has."""
    models = comparison["models"]
    rows = [
        [title, *_format_cells(values, format_value)]
        for title, values, format_value in _iterate_errors(models)
        if any(value is not None for value in values)
    ]
    coverages = [f"{each['coverage']:.1%}  " if "coverage" in each else "" for each in models]
    if any(coverages):
        rows.append(["Values in the 95% interval", *coverages])
    if any(each["outside_rows"] for each in models):
        rows.append(["Rows outside the domain", *(f"{m['outside_rows']:,}  " for m in models)])
    return ["Error", *(each["name"] for each in models)], rows


def format_comparison_notes(comparison: _Results) -> Iterator[str]:
    if count := comparison["seen_rows"]:
        yield f"Left out {format_count(count, 'row')} of designs that a model was trained on."


def _iterate_errors(
    models: Sequence[_Results],
) -> Iterator[tuple[str, list[float | None], Callable[[float], str]]]:
    """Yield the title, each model's value and the format of each row: figures, totals, outputs."""
    figures = [{each["figure"]: each for each in model.get("figures", ())} for model in models]
    units = {title: each["error_unit"] for own in figures for title, each in own.items()}
    for title, unit in units.items():
        for statistic, name in _STATISTIC_NAMES.items():
            values = [own.get(title, {}).get(f"{statistic}_error") for own in figures]
            yield f"{title}, {name}", values, partial(format_error, unit=unit)

    # A total over other outputs is not comparable.
    if len({frozenset(model["outputs"]) for model in models}) == 1:
        totals = {"All outputs": "{}_error", "All outputs, scaled": "scaled_{}_error"}
        totals |= {f"S, {title}": f"{{}}_{key}_error" for key, title in _S_PARAMETER_TITLES.items()}
        for title, template in totals.items():
            for statistic, name in _STATISTIC_NAMES.items():
                key = template.format(statistic)
                values = [model.get(key) for model in models]
                yield f"{title}, {name}", values, partial(format_metric, key)
        yield "NMSE", [model.get("nmse") for model in models], partial(format_metric, "nmse")

    errors = {
        name: [model["outputs"].get(name, {}).get("rms_error") for model in models]
        for each in models
        for name in each["outputs"]
    }
    worst_names = sorted(errors, key=lambda name: -max(value or 0 for value in errors[name]))
    for name in errors if len(errors) > 1 else ():
        if name in worst_names[:MAX_OUTPUT_COUNT]:
            yield f"{name}, RMS", errors[name], partial(format_metric, "rms_error")


def _format_cells(
    values: Sequence[float | None], format_value: Callable[[float], str]
) -> list[str]:
    """Mark the smallest value, unless no other model has one that reads differently."""
    texts = ["" if value is None else format_value(value) for value in values]
    best = format_value(min(value for value in values if value is not None))
    has_best = len(set(filter(None, texts))) > 1
    return [f"{text} {BEST_MARK if has_best and text == best else ' '}" for text in texts]
