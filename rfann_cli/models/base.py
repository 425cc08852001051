"""`Model`: the interface of every trained model, which maps inputs to outputs in SI units."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer

from rfann_cli.data.column_names import FREQUENCY, format_derivative_name
from rfann_cli.data.options import Options
from rfann_cli.data.table import Array, Table
from rfann_cli.graph import Graph, concat, differentiate
from rfann_cli.io import artifacts
from rfann_cli.models.arguments import NO_INPUTS, Inputs, merge_inputs
from rfann_cli.models.column_units import format_range
from rfann_cli.models.complex_inputs import convert_forms, list_other_forms
from rfann_cli.models.constraints import Constraint, satisfies_constraints
from rfann_cli.models.device_settings import Device
from rfann_cli.models.domain import ExcludedRegion, Violation
from rfann_cli.models.presentation import format_model, to_network
from rfann_cli.models.provenance import Provenance
from rfann_cli.models.scaling import Column, scale_node, unscale_node
from rfann_cli.models.training_info import STORED_MODEL_CONFIG, TrainingInfo
from rfann_cli.rf import conversions, ports
from rfann_cli.rf.figures.definitions import NO_DEFINITIONS, StoredDefinitions
from rfann_cli.utils.errors import RfannError, format_suggestion

if TYPE_CHECKING:
    import skrf

StoredGraph = Annotated[
    Graph,
    BeforeValidator(lambda value: Graph.from_tree(value) if isinstance(value, dict) else value),
    PlainSerializer(Graph.to_tree),
]
RANGE_TOLERANCE = 1e-9  # relative; a value on the boundary stays inside once written as text


class Model(BaseModel):
    """A static model, and the base class of the others. Its fields are what `model.h5` stores."""

    model_config = STORED_MODEL_CONFIG

    form: str = "static"
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]
    graph: StoredGraph
    spread: StoredGraph | None = None
    """Maps the inputs to the half-width of each output's 95% interval, in scaled units."""
    reference: float = 50.0
    """The impedance that S-parameters refer to, in ohm."""
    swept: tuple[str, ...] = ()
    """The inputs that vary within one design."""
    excluded_regions: tuple[ExcludedRegion, ...] = ()
    """An output's domain is the box of the input ranges, without the regions that name it."""
    constraints: tuple[Constraint, ...] = ()
    """The conditions between inputs that hold throughout the domain."""
    encoded_inputs: tuple[Column, ...] = ()
    """The inputs that the estimator was given, if they differ; see `models/encoding.py`."""
    definitions: StoredDefinitions = NO_DEFINITIONS
    """The config's `pairs` and `derive`."""
    training_info: TrainingInfo = Field(default_factory=TrainingInfo, alias="record")
    provenance: Provenance = Field(default_factory=Provenance, exclude=True)

    def __repr__(self) -> str:
        return format_model(self.form, self.inputs, self.outputs, self.test_results)

    __str__ = __repr__

    @property
    def test_results(self) -> dict[str, Any] | None:
        """What `rfann test --json` prints for this model; None if it is untested."""
        return self.provenance.get_test_results()

    def save(self, path: Path | str) -> None:
        """Write the model, with its config and test results, to the HDF5 file at `path`."""
        artifacts.write_tree(Path(path), "model", self.model_dump() | self.provenance.model_dump())

    @cached_property
    def input_names(self) -> list[str]:
        return [column.name for column in self.inputs]

    @cached_property
    def accepted_names(self) -> list[str]:
        """The input names, and those of the other forms of any complex input."""
        return [*self.input_names, *(column.name for column in list_other_forms(self.inputs))]

    @cached_property
    def output_names(self) -> list[str]:
        return [column.name for column in self.outputs]

    @cached_property
    def options(self) -> dict[str, Options]:
        """The options of each text input. A graph takes an option's index among them."""
        return {column.name: column.options for column in self.inputs if column.options}

    @property
    def bounded_inputs(self) -> tuple[Column, ...]:
        """The inputs whose ranges limit the domain."""
        return self.inputs

    @property
    def is_passive(self) -> bool:
        """Whether the model is passive and reciprocal by construction."""
        return False

    @property
    def has_full_matrix(self) -> bool:
        """Whether `predict_s_parameters` returns every entry of S."""
        return conversions.is_full_matrix(self.output_names)

    @property
    def has_memory(self) -> bool:
        """Whether rows are time samples, whose outputs depend on the rows before them."""
        return False

    @property
    def time_input(self) -> str | None:
        """The name of the input that is time, if the model has memory and such an input."""
        return None

    @property
    def lookahead_sample_count(self) -> int:
        """The number of future samples that an output depends on."""
        return 0

    @property
    def notes(self) -> list[str]:
        """Sentences that state the model's limitations, for the header of an export."""
        return []

    def replace(self, **fields: Any) -> Self:
        """Return a copy with `fields`. Unlike `model_copy`, it keeps no cached property."""
        current = {name: getattr(self, name) for name in type(self).model_fields}
        return cast(Self, self.model_construct(**current | fields))

    def get_device(self) -> Device | None:
        """Return the terminals and branches of a transistor or diode; None for other models."""
        return None

    def predict_s_parameters(self, inputs: Inputs, freq: ArrayLike) -> Array:
        """Return S at `inputs` and `freq` (in Hz), as (rows, ports, ports).

        An entry that the model does not predict is NaN.
        """
        outputs = self.predict({**inputs, FREQUENCY: freq})
        table = Table({name: values.ravel() for name, values in outputs.items()})
        return ports.to_matrices(table, reciprocal=self.has_full_matrix)

    def predict_network(self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike) -> skrf.Network:
        """Return one design's S-parameters at the frequencies `freq`, as a scikit-rf Network."""
        names = [*self.accepted_names, FREQUENCY]
        inputs = merge_inputs(names, inputs, keywords)
        point = {name: inputs[name] for name in names if name in inputs}
        return to_network(point, self.predict_s_parameters, self.find_violations, self.reference)

    def evaluate(self, x: Array) -> Array:
        """Map `x`, as (inputs, rows), to (outputs, rows). Rows are independent of each other."""
        return self.graph.evaluate(x)

    def compute_jacobian(self, x: Array) -> Array:
        """Return d(output)/d(input) at `x`, as (inputs, outputs, rows)."""
        jacobian = self._jacobian_graph.evaluate(x)
        return jacobian.reshape(len(self.inputs), len(self.outputs), x.shape[1])

    def predict(self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike) -> dict[str, Array]:
        """Return each output by name, in SI units. The `inputs` broadcast against each other."""
        x, shape = self._stack_inputs(inputs, keywords)
        y = self.evaluate(x)
        return dict(zip(self.output_names, y.reshape(len(y), *shape), strict=True))

    def derivatives(self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike) -> dict[str, Array]:
        """Return the derivative of each output by each numeric input, named like `did_dvgs`."""
        x, shape = self._stack_inputs(inputs, keywords)
        names = [format_derivative_name(y, x) for x in self.input_names for y in self.output_names]
        derivatives = zip(names, self.compute_jacobian(x).reshape(len(names), *shape), strict=True)
        undefined = {format_derivative_name(y, x) for x in self.options for y in self.output_names}
        return {name: values for name, values in derivatives if name not in undefined}

    def interval(
        self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike
    ) -> dict[str, tuple[Array, Array]]:
        """Return the lower and upper bounds of each output's 95% interval."""
        if self.spread is None:
            raise RfannError("this model has no error estimate; train it with `model: auto`")
        x, shape = self._stack_inputs(inputs, keywords)
        y, half_widths = self.evaluate(x), self.spread.evaluate(x)
        low, high = (
            self._offset_graph.evaluate(np.vstack([y, sign * half_widths])).reshape(len(y), *shape)
            for sign in (-1, 1)
        )
        return dict(zip(self.output_names, zip(low, high, strict=True), strict=True))

    def outside(self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike) -> dict[str, Array]:
        """Return, for each input, a mask of the values outside its training range."""
        x, shape = self._stack_inputs(inputs, keywords)
        rows = dict(zip(self.input_names, x.reshape(len(x), *shape), strict=True))
        return {c.name: _is_out_of_range(c, rows[c.name]) for c in self.bounded_inputs}

    def find_violations(
        self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike
    ) -> list[Violation]:
        """Return each reason for which some rows are outside an output's domain.

        `inputs` may omit inputs; the limits that depend on those are then not checked.
        """
        inputs = self._encode_inputs(merge_inputs(self.accepted_names, inputs, keywords))
        names = [name for name in self.input_names if name in inputs]
        arrays = np.broadcast_arrays(*(np.asarray(inputs[name], float) for name in names))
        rows = {name: values.ravel() for name, values in zip(names, arrays, strict=True)}
        rows |= {c.name: c.wrap(rows[c.name]) for c in self.inputs if c.period and c.name in rows}
        violations, in_box = [], np.ones(1, bool)
        for column in (column for column in self.bounded_inputs if column.name in rows):
            if (mask := _is_out_of_range(column, rows[column.name])).any():
                description = (
                    f"outside the training range of {column.name} ({format_range(column)})"
                )
                violations.append(Violation(description, tuple(self.output_names), mask))
                in_box = in_box & ~mask
        for constraint in self.constraints:
            if (mask := ~satisfies_constraints([constraint], rows)).any():
                description = f"outside the constraint {constraint.text}"
                violations.append(Violation(description, tuple(self.output_names), mask))
                in_box = in_box & ~mask
        for region in (each for each in self.excluded_regions if each.input_names <= rows.keys()):
            if (mask := in_box & region.contains(rows)).any():
                violations.append(Violation(region.description, region.outputs, mask))
        return [each._replace(mask=each.mask.reshape(arrays[0].shape)) for each in violations]

    def is_in_domain(
        self,
        inputs: Inputs = NO_INPUTS,
        /,
        outputs: Collection[str] | None = None,
        **keywords: ArrayLike,
    ) -> Array:
        """Return whether each row is in the domain of all `outputs`, by default of every output."""
        inputs = merge_inputs(self.accepted_names, inputs, keywords)
        inside = np.ones(self._stack_inputs(inputs)[1], bool)
        for violation in self.find_violations(inputs):
            if outputs is None or not set(outputs).isdisjoint(violation.outputs):
                inside &= ~violation.mask
        return inside

    def describe_domain(self) -> list[str]:
        """Return sentences that say where the model is valid."""
        exceptions = dict.fromkeys(region.description for region in self.excluded_regions)
        return [
            "The model is valid within the ranges of its inputs.",
            *(f"It requires {constraint.text}." for constraint in self.constraints),
            *(f"It is not valid {description}." for description in exceptions),
        ]

    def predict_table(self, rows: Table) -> Table:
        """Return the inputs of `rows` with the predicted outputs."""
        if names := rows.options.keys() & (set(self.input_names) - self.options.keys()):
            raise RfannError(f"{min(names)} is text in the data, but a number for the model")
        rows = rows.recode_options(self.options)
        return self._build_table(rows, self.predict(rows.columns))

    def predict_blocks(self, blocks: Iterable[Table], derivatives: bool = False) -> Iterator[Table]:
        """Apply `predict_table` to each block. A model with memory keeps its state between them."""
        for block in blocks:
            with np.errstate(all="ignore"):
                table = self.predict_table(block)
                table = table.assign(self.derivatives(table.columns)) if derivatives else table
            yield table

    def _build_table(self, rows: Table, outputs: dict[str, Array]) -> Table:
        """Return the inputs of `rows` with `outputs`."""
        inputs = {name: rows[name] for name in self.input_names}
        units = {column.name: column.unit for column in self.inputs + self.outputs}
        return Table(
            inputs | outputs, units, self.swept, self.reference, rows.subsets, options=self.options
        )

    @cached_property
    def _jacobian_graph(self) -> Graph:
        derivatives = [differentiate(self.graph, index) for index in range(len(self.inputs))]
        return Graph(self.graph.input, concat(derivatives))

    @cached_property
    def _offset_graph(self) -> Graph:
        """Maps outputs, stacked above offsets in scaled units, to the outputs plus the offsets."""
        count = len(self.outputs)
        return Graph.trace(
            lambda x: unscale_node(self.outputs, scale_node(self.outputs, x[:count]) + x[count:]),
            2 * count,
        )

    def _encode_inputs(self, inputs: Inputs) -> Inputs:
        """Return `inputs` with codes in place of text, and complex inputs in the model's form."""
        if not self.options and len(self.accepted_names) == len(self.inputs):
            return inputs
        encoded = {c.name: c.encode(inputs[c.name]) for c in self.inputs if c.name in inputs}
        return encoded | convert_forms(self.inputs, inputs)

    def _stack_inputs(
        self, inputs: Inputs, keywords: Inputs = NO_INPUTS
    ) -> tuple[Array, tuple[int, ...]]:
        """Return `inputs` as an (inputs, rows) array, and the shape that they broadcast to."""
        inputs = merge_inputs(self.accepted_names, inputs, keywords)
        try:
            inputs = self._encode_inputs(inputs)
            columns = [inputs[name] for name in self.input_names]
        except KeyError:
            name = next(name for name in self.input_names if name not in inputs)
            hint = f"; {format_suggestion(name, inputs)}" if len(inputs) else ""
            raise RfannError(f"the model needs the input '{name}'{hint}") from None
        except IndexError, TypeError:
            raise RfannError(f"give the inputs by name: {', '.join(self.input_names)}") from None
        try:
            x = _stack_real_arrays(columns)
        except (TypeError, ValueError) as error:
            raise RfannError(
                f"give {', '.join(self.input_names)} as real numbers in SI units, "
                f"or as arrays that broadcast together ({error})"
            ) from None
        return x.reshape(len(x), -1), x.shape[1:]


def _is_out_of_range(column: Column, values: Array) -> Array:
    """Return whether each of `values` is beyond the range, or between two discrete values."""
    tolerance = RANGE_TOLERANCE * max(abs(column.low), abs(column.high))
    nearest = column.wrap(column.round_to_allowed(values))
    is_inside = (nearest >= column.low - tolerance) & (nearest <= column.high + tolerance)
    return ~(is_inside & column.is_allowed(values) if column.is_discrete else is_inside)


def _stack_real_arrays(columns: list[ArrayLike]) -> Array:
    try:
        x = np.array(columns)
    except ValueError:  # the shapes differ; always broadcasting would slow down a single row
        x = np.array(np.broadcast_arrays(*columns))
    if x.dtype.kind == "c":
        raise TypeError("some are complex")
    return x.astype(float, copy=False)
