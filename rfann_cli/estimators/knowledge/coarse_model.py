"""The coarse model of a knowledge-based network: formulas, a trained model, or data columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from rfann_cli import models
from rfann_cli.data.column_names import format_part_names
from rfann_cli.formula import ComplexNode, Formula
from rfann_cli.graph import Graph, Node, affine, concat, create_input
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column, scale_node, unscale_node
from rfann_cli.rf.figures.definitions import FormulaText
from rfann_cli.training.problem import Problem
from rfann_cli.utils.errors import SettingError, format_suggestion
from rfann_cli.utils.settings import ConfigPath, KeyedError, Number, Settings

Variables = dict[str, ComplexNode]
_SOURCE_KEYS = ("formula", "coarse_model", "component", "columns")


class CoarseModelSettings(Settings):
    formula: dict[str, FormulaText] = Field(default_factory=dict, max_length=100)
    """Each output's formula, in SI units. Other names define variables for later formulas."""
    parameters: dict[str, Number] = Field(default_factory=dict, max_length=100)
    """The trainable parameters of the formulas, with their initial values."""
    coarse_model: ConfigPath | None = None
    """The `model.h5` of a model that was trained on coarse results."""
    component: str | None = None
    """A built-in component. A network is fitted to it first, so that the model is standalone."""
    columns: dict[str, str] = Field(default_factory=dict)
    """For each output, the data column of coarse results. These become inputs of the model."""

    _trained_model: Model | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _check_coarse_model(self) -> Self:
        keys = [key for key in _SOURCE_KEYS if getattr(self, key)]
        if len(keys) != 1:
            message = f"give the coarse model as exactly one of {', '.join(_SOURCE_KEYS)}"
            raise KeyedError(keys[-1] if keys else "kind", message)
        used_names: set[str] = set()
        for name, text in self.formula.items():
            try:
                used_names.update(Formula.parse(text).names)
            except ValueError as error:
                raise KeyedError("formula", f"in {name}, {error}") from error
        if unused_names := set(self.parameters) - used_names:
            raise KeyedError("parameters", f"no formula uses {min(unused_names)}")
        return self

    def list_files(self) -> list[Path]:
        return [self.coarse_model] if self.coarse_model else []

    def get_extra_inputs(self) -> list[str]:
        return list(self.columns.values())

    def with_coarse_model(self, model: Model) -> Self:
        """Return a copy whose coarse model is `model`, such as a network fitted to `component`."""
        copy = self.model_copy()
        copy._trained_model = model
        return copy

    def load_coarse_model(self) -> Model | None:
        """Return the trained coarse model; None if the source is `formula` or `columns`."""
        if not self.coarse_model:
            return self._trained_model
        if (model := models.load(self.coarse_model)).form != "static":
            raise SettingError(
                "model.coarse_model", f"needs a static model, not a {model.form} one"
            )
        return model

    def build_coarse_outputs(
        self, problem: Problem, x: Node, parameter_values: Node, trained_model: Model | None
    ) -> Node:
        """Return the coarse model's scaled outputs at the scaled inputs `x`."""
        physical = unscale_node(problem.inputs, x)
        variables = {c.name: ComplexNode(physical[i]) for i, c in enumerate(problem.inputs)}
        if names := set(variables) & set(self.parameters):
            raise SettingError("model.parameters", f"'{min(names)}' is an input already")
        if names := {column.name for column in problem.outputs} & set(self.columns.values()):
            raise SettingError("model.columns", f"'{min(names)}' is an output, not a coarse result")
        variables |= {n: ComplexNode(parameter_values[i]) for i, n in enumerate(self.parameters)}
        if trained_model:
            _check_compatibility(trained_model, variables, problem.inputs + problem.outputs)
            results = _embed_model(trained_model, variables)
        elif self.columns:
            results = {name: variables[column] for name, column in self.columns.items()}
        else:
            results = self._build_formulas(variables, problem.table.options)
        return scale_node(problem.outputs, _select_outputs(results, problem.outputs))

    def _build_formulas(
        self, variables: Variables, options: Mapping[str, Sequence[str]]
    ) -> Variables:
        """Return the value of each formula, given the inputs and parameters in `variables`."""
        results: Variables = {}
        for name, text in self.formula.items():
            if name in variables:
                raise SettingError(f"model.formula.{name}", "is an input or parameter already")
            try:
                results[name] = (
                    Formula.parse(text).encode_text(options).build_nodes(variables | results)
                )
            except ValueError as error:
                raise SettingError(f"model.formula.{name}", str(error)) from error
        return results


def _check_compatibility(model: Model, variables: Variables, columns: Sequence[Column]) -> None:
    """Require that `variables` has the inputs of `model`, and that `columns` have its units."""
    for name in model.input_names:
        if name not in variables:
            message = f"it needs the input '{name}'; {format_suggestion(name, variables)}"
            raise SettingError("model.coarse_model", message)
    for column in columns:  # a text input is passed as its index among its options
        options = model.options.get(column.name, ())
        if column.name in model.input_names and options != column.options:
            message = (
                f"its {column.name} has the options {options}, but the data's has {column.options}"
            )
            raise SettingError("model.coarse_model", message)
    data_units = {column.name: column.unit for column in columns}
    for column in model.inputs + model.outputs:
        if column.unit and (unit := data_units.get(column.name)) and unit != column.unit:
            message = f"its {column.name} is in {column.unit}, but the data's is in {unit}"
            raise SettingError("model.coarse_model", message)


def _embed_model(model: Model, variables: Variables) -> Variables:
    """Return the outputs of `model` at its inputs in `variables`, with its weights frozen."""
    x = concat([variables[name].to_nodes()[0] for name in model.input_names])
    y = _freeze_weights(model.graph)(x)
    return {name: ComplexNode(y[index]) for index, name in enumerate(model.output_names)}


def _freeze_weights(graph: Graph) -> Graph:
    """Return a copy of `graph` in which each trainable layer is a constant affine map."""
    copies = [create_input(graph.input.width)]
    for node, arguments in zip(graph.nodes[1:], graph.argument_indices[1:], strict=True):
        copy = replace(node, args=tuple(copies[index] for index in arguments))
        if len(copies) in graph.weight_slices:
            matrix, has_bias = np.asarray(node.data), node.op == "dense"
            copy = affine(copy.args[0], matrix[:, :-1], matrix[:, -1] * has_bias)
        copies.append(copy)
    return Graph(copies[0], copies[-1])


def _select_outputs(results: Variables, outputs: Sequence[Column]) -> Node:
    """Return the `outputs` among `results`, where a result `z` also gives `z_re` and `z_im`."""
    output_names = [column.name for column in outputs]
    nodes: dict[str, Node] = {}
    for name, value in results.items():
        if not value.is_real and name in output_names:
            raise SettingError(f"model.formula.{name}", "is complex; apply re(), im() or abs()")
        parts = value.to_nodes()
        nodes[name] = parts[0]
        for part_name, part in zip(format_part_names(name), parts, strict=True):
            nodes.setdefault(part_name, part)
    if missing := [name for name in output_names if name not in nodes]:
        raise SettingError("model", f"the coarse model does not give the output {missing[0]}")
    return concat([nodes[name] for name in output_names])
