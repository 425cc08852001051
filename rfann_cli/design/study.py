"""Converting a spec to the goals, design space and tolerance distributions of one model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.goals import Interval, parse_amount, parse_goal
from rfann_cli.design.monte_carlo import ToleranceDistribution
from rfann_cli.design.response import Response
from rfann_cli.design.space import DesignSpace, DesignVariable
from rfann_cli.design.spec import Shift, Spec
from rfann_cli.design.targets import Target, get_sweep_inputs, resolve_conditions
from rfann_cli.design.validation import get_input_column, require_in_range, require_spec_unit
from rfann_cli.models.base import Model
from rfann_cli.models.column_units import format_range
from rfann_cli.models.device_figures import add_device_figures
from rfann_cli.models.scaling import Column
from rfann_cli.sampling import Input
from rfann_cli.utils.errors import SettingError, UsageError
from rfann_cli.utils.units import parse_quantity


@dataclass(frozen=True)
class Study:
    """A spec applied to one model. An invalid entry raises SettingError with its key."""

    spec: Spec
    model: Model
    config_inputs: Mapping[str, Input]
    """The `inputs` of the model's config, if known. Their ranges and discrete values apply."""

    def __post_init__(self) -> None:
        if self.model.has_memory:
            raise UsageError("goals need a static model, but this is a waveform model with memory")
        object.__setattr__(self, "model", add_device_figures(self.model, self.spec.goals))

    def build_response(self) -> Response:
        """Return the evaluator of the spec's goals."""
        sweep_inputs, targets = self._list_sweep_inputs(), []
        for text in self.spec.goals:
            with _attribute_errors("goals", f"in '{text}': "):
                goal = parse_goal(text)
                targets.append(Target.from_goal(goal, self.model, sweep_inputs, self.spec.points))
        return Response(self.model, targets)

    @cached_property
    def design_names(self) -> list[str]:
        """The inputs that define a design: those that are not an axis of every goal."""
        conditions, sweep_inputs = self.list_conditions(), self._list_sweep_inputs()
        return [
            name
            for name in self.model.input_names
            if name not in sweep_inputs and not all(name in each for each in conditions)
        ]

    def list_conditions(self) -> list[dict[str, Interval]]:
        """Return the intervals in which each goal applies, by input name."""
        conditions = []
        for text in self.spec.goals:
            with _attribute_errors("goals", f"in '{text}': "):
                conditions.append(resolve_conditions(parse_goal(text), self.model))
        return conditions

    def build_space(self, extra_inputs: tuple[str, ...] = ()) -> DesignSpace:
        """Return the space of the inputs without a value, those under `vary` and `extra_inputs`."""
        base = np.array([(column.low + column.high) / 2 for column in self.model.inputs])
        for name, amount in self.spec.design.items():
            with _attribute_errors(f"design.{name}"):
                column = self._get_design_column(name)
                base[self.model.inputs.index(column)] = self._parse_value(column, str(amount))
        free_inputs = [name for name in self.design_names if name not in self.spec.design]
        variables = []
        for name in dict.fromkeys([*free_inputs, *self.spec.vary, *extra_inputs]):
            with _attribute_errors(f"vary.{name}"):
                variables.append(self._build_variable(self._get_design_column(name)))
        return DesignSpace(base, variables)

    def build_tolerances(self) -> list[ToleranceDistribution]:
        """Return the distribution of each entry of `tolerances`, in the spec's order."""
        if not (self.spec.tolerances or self.spec.corners):
            raise SettingError(
                "tolerances", "give at least one, as in `tolerances: {w: 5%, l: 10 um}`"
            )
        distributions = []
        for name, tolerance in self.spec.tolerances.items():
            amount = str(tolerance.sigma or tolerance.uniform)
            with _attribute_errors(f"tolerances.{name}"):
                column = self._get_design_column(name)
                scale = abs(_parse_deviation(column, amount))
            index, is_normal = self.model.inputs.index(column), tolerance.sigma is not None
            distributions.append(
                ToleranceDistribution(index, scale, is_normal, amount.endswith("%"))
            )
        if not self.spec.correlations:
            return distributions
        with _attribute_errors("correlations"):
            root = _compute_correlation_root(self.spec)
        pairs = zip(distributions, root.tolist(), strict=True)
        return [replace(each, loadings=tuple(row)) for each, row in pairs]

    def build_corners(self, nominal: Array) -> dict[str, Array]:
        """Return the design at each of the spec's corners, by name."""
        designs = {}
        for corner, entries in self.spec.corners.items():
            design = designs[corner] = nominal.copy()
            for name, entry in entries.items():
                with _attribute_errors(f"corners.{corner}.{name}"):
                    column = self._get_design_column(name)
                    index = self.model.inputs.index(column)
                    amount = str(entry.shift if isinstance(entry, Shift) else entry)
                    if amount.endswith("%"):
                        design[index] *= 1 + _parse_deviation(column, amount)
                    elif isinstance(entry, Shift):
                        design[index] += _parse_deviation(column, amount)
                    else:
                        design[index] = self._parse_value(column, amount)
                    require_in_range(column, design[index], column.unit)
        return designs

    def describe_design(self, design: Array) -> dict[str, float | str]:
        """Return the value or the text option of each input that defines `design`."""
        return {
            column.name: column.options[round(value)] if column.options else value
            for column, value in zip(self.model.inputs, design.tolist(), strict=True)
            if column.name in self.design_names
        }

    def encode_design(self, values: Mapping[str, float | str], base: Array) -> Array:
        """Invert `describe_design`. `base` supplies the inputs that `values` lacks."""
        pairs = zip(self.model.inputs, base, strict=True)
        return np.array([column.encode(values.get(column.name, x)) for column, x in pairs], float)

    def describe_optimum(self, response: Response, design: Array) -> dict[str, Any]:
        """Return the `design`, `units` and `goals` keys that `--json` prints."""
        values, inputs = self.describe_design(design), self.model.inputs
        indices = [
            i for i, each in enumerate(inputs) if each.name in values and not each.is_discrete
        ]
        goals, names = response.evaluate_goals(design), [inputs[index].name for index in indices]
        for goal, slopes in zip(
            goals, response.compute_sensitivities(design, indices), strict=True
        ):
            goal["sensitivity"] = dict(zip(names, np.nan_to_num(slopes).tolist(), strict=True))
        return {
            "design": values,
            "units": {each.name: each.unit for each in inputs},
            "goals": goals,
        }

    def _parse_value(self, column: Column, text: str) -> float:
        """Return the SI value of an input, or the code of its option."""
        if column.options:
            value, unit = _encode_options(column, [text])[0], ""
        else:
            value, unit = parse_amount(text.removeprefix("+"), column.unit)
        require_in_range(column, value, unit)
        return value

    def _list_sweep_inputs(self) -> list[str]:
        listed_inputs = {*self.spec.design, *self.spec.vary}
        return [name for name in get_sweep_inputs(self.model) if name not in listed_inputs]

    def _get_design_column(self, name: str) -> Column:
        column = get_input_column(self.model, name)
        if name not in self.design_names:
            raise ValueError(f"every goal sets {name}, so it is not a design variable")
        return column

    def _build_variable(self, column: Column) -> DesignVariable:
        """Return the variable for `column`. Its entry under `vary` overrides that of the config."""
        spec_entry = self.spec.vary.get(column.name) if isinstance(self.spec.vary, dict) else None
        entries = [entry for entry in (spec_entry, self.config_inputs.get(column.name)) if entry]
        domains = [entry for entry in entries if entry.has_domain]
        if column.options:
            options = domains[0].options if spec_entry and domains else column.options
            if not options:
                raise ValueError(f"{column.name} is text; list some of {format_range(column)}")
            codes = tuple(
                code for code in _encode_options(column, options) if code in column.values
            )
            index = self.model.inputs.index(column)
            return DesignVariable(index, min(codes), max(codes), False, False, codes, True)
        low, high = column.low, column.high
        if domains:
            low, high = domains[0].remove_margins().training_range
        listed_values = next(
            (entry.listed_values for entry in domains if entry.values), column.values
        )
        if spec_entry and spec_entry.has_domain:
            # The ends of a range need not be values that exist.
            checked = column.model_copy(update={"integer": False, "values": ()})
            for value in spec_entry.listed_values or (low, high):
                require_in_range(column if spec_entry.values else checked, value, spec_entry.unit)
        low, high = max(low, column.low), min(high, column.high)
        allowed_values = tuple(value for value in listed_values if low <= value <= high)
        is_integer = column.integer or any(entry.integer for entry in entries)
        if (listed_values and not allowed_values) or (is_integer and np.ceil(low) > high):
            raise ValueError(f"none of the values of {column.name} is within {low:g} to {high:g}")
        has_log_entry = any(entry.log for entry in entries)
        return DesignVariable(
            self.model.inputs.index(column),
            low,
            high,
            is_logarithmic=column.transform == "log" or (low > 0 and has_log_entry),
            is_integer=is_integer,
            allowed_values=allowed_values,
        )


def _encode_options(column: Column, options: Sequence[str]) -> list[float]:
    for option in options:
        if option not in column.options:
            raise ValueError(f"{column.name} is {format_range(column)}, not '{option}'")
    return [float(column.options.index(option)) for option in options]


def _parse_deviation(column: Column, amount: str) -> float:
    """Return `amount` in SI units or, if it is a percentage, as a fraction."""
    if column.is_discrete:
        raise ValueError(
            f"{column.name} is {format_range(column)}, so it cannot deviate by {amount}"
        )
    deviation, unit = parse_quantity(amount, column.unit)
    require_spec_unit(column, unit)
    if not amount.endswith("%") and abs(deviation) > column.high - column.low:
        raise ValueError(f"{amount} is wider than the training range; check its unit")
    return deviation


def _compute_correlation_root(spec: Spec) -> Array:
    """Return R such that R R' is the correlation matrix of the tolerances. It may be singular."""
    names = list(spec.tolerances)
    matrix = np.eye(len(names))
    for correlation in spec.correlations:
        if unknown := set(correlation.inputs) - set(names):
            raise ValueError(f"{min(unknown)} has no entry under `tolerances`")
        for row, column in permutations({names.index(name) for name in correlation.inputs}, 2):
            matrix[row, column] = correlation.coefficient
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    if eigenvalues[0] < -1e-9:
        raise ValueError(
            "the coefficients contradict each other; their matrix must be positive semidefinite"
        )
    return np.asarray(eigenvectors * np.sqrt(eigenvalues.clip(0)))


@contextmanager
def _attribute_errors(key: str, prefix: str = "") -> Iterator[None]:
    """Convert a ValueError to a SettingError of the spec's `key`, so that its line is reported."""
    try:
        yield
    except ValueError as error:
        raise SettingError(key, f"{prefix}{error}") from error
