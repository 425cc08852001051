"""The search problem of a config, which needs no trained model, and the results that it has."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.design.search.problem import SearchProblem, build_template
from rfann_cli.design.spec import Spec
from rfann_cli.design.study import Study
from rfann_cli.models.scaling import Column
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.preprocessing.selection import require_columns
from rfann_cli.sampling import Input, select_design_inputs
from rfann_cli.utils.errors import SettingError, UsageError

_ANY_FREQUENCY = Column(name=FREQUENCY, unit="Hz", low=0, high=1e18)


def build_search_problem(
    config: Config, spec: Spec, data: Table | None, model_optimum: Mapping[str, float | str]
) -> SearchProblem:
    """Return the problem of meeting `spec` within the config's ranges.

    `data` holds any results so far. The search cannot vary a swept input, so that keeps its value
    in `model_optimum`.
    """
    if config.model.is_waveform_estimator:
        raise UsageError("goals need a static model, but this is a waveform model with memory")
    swept = list_swept_inputs(config, data)
    if unbounded := [name for name in config.input_names if name not in {*config.ranges, *swept}]:
        raise SettingError("max_simulations", f"needs a range of {unbounded[0]} under `inputs`")
    columns = []
    for name in dict.fromkeys([*config.input_names, *swept]):
        if name in config.ranges:
            columns.append(_describe_input(name, config.ranges[name]))
        elif data and name in data:
            low, high = np.nanmin(data[name]), np.nanmax(data[name])
            columns.append(Column(name=name, unit=data.get_unit(name), low=low, high=high))
        else:
            columns.append(_ANY_FREQUENCY)
    template = build_template(
        columns, swept, definitions=config.definitions, constraints=config.build_constraints()
    )
    study = Study(spec, template, config.ranges)
    space, variables = study.build_space(), []
    for variable in space.variables:
        if (name := template.input_names[variable.index]) not in swept:
            variables.append(variable)
        elif name in model_optimum:
            space.base[variable.index] = model_optimum[name]
        else:
            raise SettingError("vary", f"{name} is swept; remove its `sweep` to optimize it")
    problem = SearchProblem(study, replace(space, variables=variables))
    if not variables and (problem.compute_violations(space.base[:, None]) > 0).any():
        raise problem.make_infeasible_error()
    return problem


def list_swept_inputs(config: Config, data: Table | None) -> list[str]:
    """Return the inputs that vary within one result. A solver may sweep frequency by itself."""
    names = [*config.declared_sweep_inputs]
    if data and config.generate:
        names += [name for name in data.swept if name not in config.inputs]
    elif FREQUENCY not in config.ranges or (
        not config.generate and FREQUENCY in config.input_names
    ):
        names.append(FREQUENCY)
    return list(dict.fromkeys(names))


class ResultIndex:
    """The results in a table, by the values of the inputs that one solver run takes."""

    def __init__(self, table: Table, problem: SearchProblem) -> None:
        model = problem.study.model
        self._problem = problem
        self._indices = [i for i, name in enumerate(model.input_names) if name not in model.swept]
        names = [model.input_names[index] for index in self._indices]
        table = require_columns(table, names, "inputs").recode_options(model.options)
        groups = split_rows_by_group(table.label_groups(names)) if len(table) else []
        self._table, self._groups = table, sorted(groups, key=np.min)
        self._runs = table.to_matrix(names)[:, [rows[0] for rows in self._groups]]

    def find_results(self, design: Array) -> list[Table]:
        """Return the result of `design` at each corner; none if any is missing."""
        results = []
        for run in self._problem.list_runs(design[:, None])[self._indices, :, 0].T:
            matches = np.flatnonzero(np.isclose(self._runs.T, run, 1e-9, 0).all(axis=1))
            if not len(matches):
                return []
            results.append(self._table.take(self._groups[matches[0]]))
        return results

    def list_designs(self) -> Iterator[Array]:
        """Yield each design that has a result at every corner."""
        problem, known = self._problem, set()
        for run in self._runs.T:
            design = problem.space.base.copy()
            design[self._indices] = run
            key = design[problem.design_indices].tobytes()
            if key not in known and self.find_results(design):
                known.add(key)
                yield design


def select_run_inputs(config: Config, problem: SearchProblem) -> dict[str, Input]:
    """Return the inputs of which one solver run takes one value, unless that is always the same."""
    inputs = select_design_inputs(config.ranges)
    return {name: each for name, each in inputs.items() if name not in problem.study.model.swept}


def _describe_input(name: str, entry: Input) -> Column:
    low, high = entry.training_range
    return Column(
        name=name,
        unit=entry.unit or ("Hz" if name == FREQUENCY else ""),
        low=low,
        high=high,
        transform="log" if entry.log else "linear",
        integer=bool(entry.integer),
        values=tuple(entry.listed_values),
        options=entry.options,
    )
