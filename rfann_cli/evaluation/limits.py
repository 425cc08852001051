"""The `test:` section: limits on a model's errors, and their checks."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from rfann_cli.data.column_names import FREQUENCY, ColumnName, format_part_names
from rfann_cli.data.table import Array
from rfann_cli.evaluation.comparison import Comparison, find_worst_row
from rfann_cli.evaluation.metrics import compute_metrics, compute_nmse, summarize_errors
from rfann_cli.evaluation.result import LimitCheck
from rfann_cli.models.base import Model
from rfann_cli.models.figures import create_model_resolver, resolve_model_outputs
from rfann_cli.rf.figures import Quantity
from rfann_cli.rf.figures.network import parse_matrix_name
from rfann_cli.rf.figures.quantity import apply_formula
from rfann_cli.rf.figures.relative_error import LOGARITHMIC_UNITS, compute_error_scale
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.settings import Fraction, Names, Settings, with_unit
from rfann_cli.utils.units import format_quantity, parse_quantity, to_si

DEFAULT_FLOOR_DB = -40.0
_METRIC_BY_KEY = {
    "max_average_error": "average_error",
    "max_rms_error": "rms_error",
    "max_worst_error": "worst_error",
    "max_relative_error": "worst_relative_error",
    "max_average_relative_error": "average_relative_error",
    "max_s_error": "worst_s_error",
    "max_db_error": "worst_db_error",
    "max_phase_error": "worst_phase_error",
    "max_nmse": "nmse",
}
_RANGE_KEYS = ("max_average_error", "max_rms_error", "max_worst_error")


def _normalize_limit(value: Any) -> Any:
    """Return a fraction as a number, and leave a quantity with a unit as text."""
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    number, unit = parse_quantity(value) if isinstance(value, str) else (value, "")
    if not isinstance(number, int | float) or not 0 <= number < np.inf:
        raise ValueError("expected a size of error, such as 0.5% or 0.2 dB")
    return value if unit else float(number)


Frequency = Annotated[float, with_unit("Hz")]
Decibels = Annotated[float, with_unit("dB")]
ErrorLimit = Annotated[float | str, BeforeValidator(_normalize_limit)]


class Limit(Settings):
    outputs: Names = ()
    """The outputs or figures that these limits apply to, taken together; by default all outputs."""
    band: tuple[Frequency, Frequency] | None = None
    """The lowest and highest frequency that these limits apply to."""
    max_average_error: ErrorLimit | None = None
    """Largest accepted mean error: a fraction of the range (`0.5%`), or with a unit (`0.2 dB`)."""
    max_rms_error: ErrorLimit | None = None
    """Largest accepted RMS error: a fraction of the output's range, or with a unit."""
    max_worst_error: ErrorLimit | None = None
    """Largest accepted error in any row: a fraction of the output's range, or with a unit."""
    max_relative_error: Fraction | None = None
    """Largest accepted error in any row, as a fraction of the data's value there."""
    max_average_relative_error: Fraction | None = None
    """Largest accepted mean of the errors as fractions of the data's values."""
    max_s_error: Fraction | None = None
    """Largest accepted magnitude of the difference between complex S-parameters."""
    max_db_error: Annotated[Decibels, Field(ge=0)] | None = None
    """Largest accepted magnitude error of complex S-parameters, in dB."""
    max_phase_error: Annotated[float, with_unit("deg"), Field(ge=0)] | None = None
    """Largest accepted phase error of complex S-parameters, in degrees."""
    max_nmse: Decibels | None = None
    """Largest accepted NMSE of a waveform (error power over AC signal power), as in `-40 dB`."""

    def format_scope(self) -> str:
        """Return `outputs` and `band` as text, as in "S21, 1 GHz to 2 GHz"."""
        parts = list(self.outputs)
        if self.band:
            parts.append(" to ".join(format_quantity(edge, "Hz") for edge in self.band))
        return ", ".join(parts)

    def find_rows(self, comparison: Comparison) -> Array:
        """Return the indices of the rows in `band`."""
        if not self.band:
            return np.arange(len(comparison))
        if FREQUENCY not in comparison.measured:
            raise SettingError("test.band", "the data has no freq column")
        freq, (low, high) = comparison.measured[FREQUENCY], sorted(self.band)
        # A frequency that a file gives in GHz may differ from the band's edge by rounding.
        return np.flatnonzero((freq >= low * (1 - 1e-9)) & (freq <= high * (1 + 1e-9)))


class Limits(Limit):
    limits: tuple[Limit, ...] = ()
    """Further limits, each for some outputs or a band."""
    floor: Decibels | None = None
    """The magnitude of S below which errors in dB and degrees do not count. By default it is
    -40 dB, but a limit that names a magnitude such as `S21_db` has none."""

    @property
    def floor_db(self) -> float:
        return DEFAULT_FLOOR_DB if self.floor is None else self.floor

    def check_limits(
        self, model: Model, comparison: Comparison, reference: Comparison
    ) -> list[LimitCheck]:
        """Check the limits of this section, and then those of each entry of `limits`.

        A figure's range is that in the data of `reference`.
        """
        checks: list[LimitCheck] = []
        for section in self, *self.limits:
            if any(getattr(section, key) is not None for key in _METRIC_BY_KEY):
                checks += _LimitChecker(section, self, model, comparison, reference).check_keys()
            elif section is not self:
                problem = f"the entry for {section.format_scope() or 'all outputs'} sets no limit"
                raise SettingError("test.limits", f"{problem}; add max_worst_error, for example")
        return checks


class _LimitChecker:
    """Checks the keys of one `Limit`."""

    def __init__(
        self,
        limit: Limit,
        limits: Limits,
        model: Model,
        comparison: Comparison,
        reference: Comparison,
    ) -> None:
        self.limit, self.limits, self.model, self.reference = limit, limits, model, reference
        self.rows = limit.find_rows(comparison)
        self.comparison = comparison.take(self.rows) if limit.band else comparison
        self.resolver = create_model_resolver(model, comparison.shared_units)
        self.quantities = resolve_model_outputs(
            self.resolver, limit.outputs or model.output_names, "test.limits"
        )
        self.columns = [column for column in model.outputs if column.name in self.quantities]
        if inputs := self.quantities.keys() & set(model.input_names):
            raise SettingError("test.limits", f"'{min(inputs)}' is an input, not an output")

    def check_keys(self) -> Iterator[LimitCheck]:
        scope = self.limit.format_scope()
        for key, metric in _METRIC_BY_KEY.items():
            if (value := getattr(self.limit, key)) is None:
                continue
            setting = f"test.{key}" if self.limit is self.limits else "test.limits"
            limit, unit = parse_quantity(value) if isinstance(value, str) else (value, None)
            try:
                error, row = self._measure_error(key) if len(self.rows) else (None, None)
            except ValueError as problem:
                raise SettingError(setting, str(problem)) from problem
            if error is None:
                message = f"no row of {scope or 'the outputs'} has the error that {key} limits"
                raise SettingError(setting, message)
            yield LimitCheck(
                metric=metric,
                scope=scope,
                limit=limit,
                error=error,
                is_met=error <= limit,
                unit=unit,
                worst_row=None if row is None else int(self.rows[row]),
                worst_at=None if row is None else self._describe_row(row),
            )

    def _describe_row(self, row: int) -> str | None:
        names = self.comparison.input_names
        if all(quantity.is_per_design for quantity in self.quantities.values()):
            names = [name for name in names if name != FREQUENCY and not self.model.has_memory]
        return self.comparison.describe_row(row, names) or None

    def _measure_error(self, key: str) -> tuple[float | None, int | None]:
        """Return the error that `key` limits, if any row has it, and the worst row if known."""
        metric = _METRIC_BY_KEY[key]
        if isinstance(limit := getattr(self.limit, key), str):
            errors = self._compute_absolute_errors(limit)
        elif "relative" in key:
            errors, metric = self._compute_relative_errors(), metric.replace("_relative", "")
        elif len(self.columns) == len(self.quantities):
            return self._compute_output_metric(metric), None
        elif key in _RANGE_KEYS:
            errors = self._compute_range_errors()
        else:
            raise ValueError(
                "this applies to the model's own outputs; "
                "for a figure, write max_worst_error with a unit, as in 0.2 dB"
            )
        metrics = summarize_errors([each[np.isfinite(each)] for each in errors])
        return metrics.get(metric), find_worst_row(errors)

    def _compute_output_metric(self, metric: str) -> float | None:
        """A log or asinh output must meet a limit in both domains."""
        tables = self.comparison.predicted, self.comparison.measured
        if metric == "nmse":
            return compute_nmse([column.name for column in self.columns], *tables)
        metrics = compute_metrics(self.columns, *tables, self.limits.floor_db)
        return max((metrics[m] for m in (metric, f"scaled_{metric}") if m in metrics), default=None)

    def _join_complex_parts(self) -> Mapping[str, Quantity]:
        """Return the quantities, with a real and an imaginary part as one complex value."""
        quantities = dict(self.quantities)
        for name in dict.fromkeys(ColumnName.parse(each).quantity for each in self.quantities):
            if all(part in self.quantities for part in format_part_names(name)):
                for part in format_part_names(name):
                    del quantities[part]
                quantities[name] = self.resolver.resolve_formula(name)
        return quantities

    def _compute_absolute_errors(self, limit: str) -> list[Array]:
        """Return the errors in the unit of `limit`. That of a complex value selects its form."""
        errors, unit = [], parse_quantity(limit)[1]
        for name, quantity in self._join_complex_parts().items():
            stem = ColumnName.parse(name).quantity
            is_s_parameter = stem.startswith("S") and bool(parse_matrix_name(stem))
            if quantity.is_complex and unit in ("dB", "deg"):
                floor = self.limits.floor_db if is_s_parameter else -np.inf
                errors.append(self._compute_polar_errors(quantity, unit, floor))
                continue
            if not quantity.unit and (quantity.title or is_s_parameter):
                raise ValueError(f"{name} has no unit; write max_relative_error, as in 5%")
            _check_limit_unit(name, quantity.unit, limit)
            has_floor = is_s_parameter and unit == "dB"
            errors.append(
                self.comparison.compute_errors(
                    quantity.with_unit(unit), self.limits.floor if has_floor else None
                )
            )
        return errors

    def _compute_polar_errors(self, quantity: Quantity, unit: str, floor: float) -> Array:
        level = apply_formula("db(z)", {"z": quantity})
        if unit == "dB":
            return self.comparison.compute_errors(level, floor)
        errors = self.comparison.compute_errors(apply_formula("deg(z)", {"z": quantity}))
        return np.where(self.comparison.data_evaluator.evaluate(level) > floor, errors, np.nan)

    def _compute_relative_errors(self) -> list[Array]:
        errors = []
        for name, quantity in self._join_complex_parts().items():
            if quantity.unit in LOGARITHMIC_UNITS:
                unit = quantity.unit.replace("dBm", "dB").replace("dBi", "dB")
                raise ValueError(f"{name} is in {quantity.unit}; write max_worst_error: 0.5 {unit}")
            scale = compute_error_scale(self.comparison.data_evaluator.evaluate(quantity))
            errors.append(self.comparison.compute_errors(quantity) / scale)
        return errors

    def _compute_range_errors(self) -> list[Array]:
        """Return errors over the range in the band; for a figure in per cent, over 100."""
        reference = self.reference.take(self.limit.find_rows(self.reference))
        errors = []
        for quantity in self.quantities.values():
            values = reference.data_evaluator.evaluate(quantity)
            values = values[np.isfinite(values)]
            scale = (np.ptp(values) or abs(values[0])) if len(values) else 0
            errors.append(
                self.comparison.compute_errors(quantity)
                / (100 if quantity.unit == "%" else scale or 1)
            )
        return errors


def _check_limit_unit(name: str, unit: str, limit: str) -> None:
    """Raise ValueError unless `limit` applies to the column `name`, whose SI unit is `unit`."""
    limit_unit = parse_quantity(limit)[1]
    if not unit:
        if to_si(limit.lstrip("0123456789.eE+-_ "))[0] != 1:
            raise ValueError(
                f"{name} has no unit in the data, so {limit} cannot be converted; "
                "state its unit under `data.units`"
            )
    elif unit != limit_unit and not unit[:2] == limit_unit[:2] == "dB":  # dBm differ by dB
        raise ValueError(f"{name} is in {unit}, not in {limit_unit}")
