"""Sampling: drawing designs from the inputs' ranges, and expanding each into its sweep."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np

from rfann_cli.data.table import Array, Subset, Table, concatenate
from rfann_cli.models.constraints import Constraint, satisfies_constraints
from rfann_cli.sampling.history import SampleHistory, drop_duplicates
from rfann_cli.sampling.inputs import Input
from rfann_cli.sampling.methods import (
    CentralComposite,
    Factorial,
    Grid,
    LatinHypercube,
    Random,
    SamplingMethod,
    Sobol,
    SpaceFillingMethod,
    Star,
    compute_cartesian_product,
)
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log
from rfann_cli.utils.settings import discriminate_by

__all__ = [
    "MAX_ROWS",
    "AnySamplingMethod",
    "Input",
    "SampleHistory",
    "Sobol",
    "draw_samples",
    "expand_sweeps",
    "select_design_inputs",
]

MAX_ROWS = 20_000_000
_TEST_FRACTION = 0.2
_MAX_CANDIDATE_COUNT = 2**20  # of the designs drawn to find those that meet the constraints
_BLOCK_ROW_COUNT = 2**20


AnySamplingMethod = Annotated[
    Sobol | LatinHypercube | Random | Grid | Factorial | CentralComposite | Star,
    discriminate_by("method", "sobol"),
]


def draw_samples(
    inputs: Mapping[str, Input],
    method: SamplingMethod,
    seed: int,
    history: SampleHistory | None = None,
    constraints: Sequence[Constraint] = (),
) -> Table:
    """Return every row to simulate: the training designs, then the test designs, each swept.

    Every row satisfies `constraints`.
    A space-filling method reuses the designs in `history`, and adds its own to it.
    """
    design_inputs = select_design_inputs(inputs)
    training_count = method.count_designs(list(design_inputs.values())) if design_inputs else 1
    test_count = _count_test_designs(inputs, method, training_count)
    _check_row_count(inputs, training_count + test_count)
    if not design_inputs:
        return _require_rows(expand_sweeps(inputs, np.empty((1, 0)), constraints=constraints))
    rngs = dict(zip(("training", "test"), np.random.default_rng(seed).spawn(2), strict=True))

    def draw_designs(
        subset_name: str, method: SamplingMethod, space: dict[str, Input], excluded: Array
    ) -> Array:
        axes = list(space.values())
        designs = _generate_feasible_designs(
            method, {**inputs, **space}, constraints, rngs[subset_name]
        )
        if history is None or not isinstance(method, SpaceFillingMethod):
            return drop_duplicates(designs, excluded)[: method.count_designs(axes)]
        # This string is stored in run directories, so the methods' class names must not change.
        sequence = f"{subset_name}, {type(method).__name__}, seed {seed}"
        # A reused design may equal a new one, so the replaced designs follow as substitutes.
        designs = np.vstack([history.reuse_designs(sequence, space, constraints, designs), designs])
        designs = drop_duplicates(designs, excluded)[: method.count]
        history.add_sample(sequence, space, constraints, designs)
        return designs

    test_designs = np.empty((0, len(design_inputs)))
    if test_count:
        test_space = {name: input.remove_margins() for name, input in design_inputs.items()}
        test_designs = draw_designs("test", Sobol(count=test_count), test_space, test_designs)
    training_designs = draw_designs("training", method, design_inputs, excluded=test_designs)
    if isinstance(method, SpaceFillingMethod) and len(training_designs) < training_count:
        log.warning(
            "sample.count is %d, but the %s allow only %d distinct training designs",
            training_count,
            "constraints" if constraints else "inputs",
            len(training_designs),
        )
    training_rows = expand_sweeps(inputs, training_designs, Subset.TRAINING, constraints)
    test_rows = expand_sweeps(inputs, test_designs, Subset.TEST, constraints)
    return concatenate([_require_rows(training_rows), test_rows])


def _generate_feasible_designs(
    method: SamplingMethod,
    inputs: Mapping[str, Input],
    constraints: Sequence[Constraint],
    rng: np.random.Generator,
) -> Array:
    """Return the designs of `method` that satisfy `constraints`.

    A space-filling sequence is extended until enough do, so a higher count keeps earlier designs.
    """
    axes = list(select_design_inputs(inputs).values())
    if not constraints:
        return method.generate_designs(axes, rng)
    required_count = method.count_designs(axes)
    while True:
        designs = method.generate_designs(axes, copy.deepcopy(rng))
        designs = drop_duplicates(
            designs[_has_feasible_point(designs, inputs, constraints)], designs[:0]
        )
        if not isinstance(method, SpaceFillingMethod):
            return designs
        if len(designs) >= required_count or method.count >= _MAX_CANDIDATE_COUNT:
            return designs[: 2 * required_count]  # the surplus replaces any equal to a test design
        method = method.model_copy(update={"count": 2 * method.count})


def _has_feasible_point(
    designs: Array, inputs: Mapping[str, Input], constraints: Sequence[Constraint]
) -> Array:
    """Return whether each of `designs` satisfies `constraints` at some point of its sweep."""
    names = {name for constraint in constraints for name in constraint.input_names}
    axes = {
        n: each.generate_levels(each.sweep)
        for n, each in inputs.items()
        if each.sweep and n in names
    }
    points = compute_cartesian_product(list(axes.values()))
    sweep = dict(zip(axes, points.T, strict=True))
    masks = []
    for block in np.array_split(designs, math.ceil(len(designs) * len(points) / _BLOCK_ROW_COUNT)):
        columns = dict(zip(select_design_inputs(inputs), block.T[..., None], strict=True))
        masks.append(satisfies_constraints(constraints, columns | sweep).any(axis=1))
    return np.concatenate(masks)


def _require_rows(samples: Table) -> Table:
    if not len(samples):
        raise SettingError(
            "constraints", "no design in the inputs' ranges satisfies them; check their units"
        )
    return samples


def select_design_inputs(inputs: Mapping[str, Input]) -> dict[str, Input]:
    """Return the inputs that vary between designs: those that are neither swept nor fixed."""
    return {name: input for name, input in inputs.items() if not (input.sweep or input.is_fixed)}


def expand_sweeps(
    inputs: Mapping[str, Input],
    designs: Array,
    subset: Subset = Subset.TRAINING,
    constraints: Sequence[Constraint] = (),
) -> Table:
    """Return one row per design and sweep point that satisfies `constraints`, all in `subset`.

    `designs` has shape (designs, inputs), with the columns of `select_design_inputs(inputs)`. The
    sweeps of test designs exclude the margins.
    """
    if subset == Subset.TEST:
        inputs = {name: input.remove_margins() for name, input in inputs.items()}
    axes = {
        name: input.generate_levels(input.sweep or ())
        for name, input in inputs.items()
        if input.sweep or input.is_fixed
    }
    sweep = compute_cartesian_product(list(axes.values()))
    columns = {name: np.tile(sweep[:, index], len(designs)) for index, name in enumerate(axes)}
    for index, name in enumerate(select_design_inputs(inputs)):
        columns[name] = np.repeat(designs[:, index], len(sweep))
    rows = Table(
        {name: columns[name] for name in inputs},
        {name: input.unit for name, input in inputs.items() if input.unit},
        tuple(name for name, input in inputs.items() if input.sweep),
        subsets=np.full(len(designs) * len(sweep), subset, np.int8),
        options={name: input.options for name, input in inputs.items() if input.options},
    )
    return rows.take(satisfies_constraints(constraints, rows.columns)) if constraints else rows


def _count_test_designs(
    inputs: Mapping[str, Input], method: SamplingMethod, training_count: int
) -> int:
    requested_count = method.test_count
    if requested_count is None:
        has_margins = any(any(input.margin) for input in inputs.values())
        default_count = math.ceil(_TEST_FRACTION * min(training_count, MAX_ROWS))
        requested_count = default_count if has_margins else 0
    # If every input is discrete, most of the possible designs must remain for training.
    possible_count = math.prod(
        input.remove_margins().value_count for input in select_design_inputs(inputs).values()
    )
    test_count = int(min(requested_count, _TEST_FRACTION * possible_count))
    if test_count < (method.test_count or 0):
        log.warning(
            "sample.test_count is reduced to %d, since the inputs allow only %d designs",
            test_count,
            possible_count,
        )
    return test_count


def _check_row_count(inputs: Mapping[str, Input], design_count: int) -> None:
    sweeps = [input.sweep for input in inputs.values() if input.sweep]
    point_count = math.prod(sweep if isinstance(sweep, int) else len(sweep) for sweep in sweeps)
    if design_count * point_count > MAX_ROWS:
        raise SettingError(
            "sample",
            f"{design_count:,} designs of {point_count:,} sweep points exceed the limit of "
            f"{MAX_ROWS:,} rows; reduce the number of designs, levels or sweep points",
        )
