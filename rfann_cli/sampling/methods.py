"""Design-of-experiments methods, over the training range of each input."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.table import Array
from rfann_cli.sampling.inputs import Input
from rfann_cli.sampling.quantities import MAX_POINTS
from rfann_cli.utils.settings import Settings

_OVERSAMPLING_FACTOR = 16


class SamplingMethod(Settings):
    """The `sample:` section of a config."""

    test_count: Annotated[int, Field(ge=0)] | None = None
    """Further designs for testing; by default a fifth as many if there are margins, else none."""

    @abstractmethod
    def count_designs(self, inputs: Sequence[Input]) -> int:
        """Return the maximum number of designs in the sample."""

    @abstractmethod
    def generate_designs(self, inputs: Sequence[Input], rng: np.random.Generator) -> Array:
        """Return designs with shape (designs, inputs), in order of preference.

        The caller drops duplicates, and then the designs beyond `count_designs`.
        """


class SpaceFillingMethod(SamplingMethod):
    count: Annotated[int, Field(ge=1)] = 100
    """The number of training and validation designs."""

    @abstractmethod
    def sample_unit_cube(self, count: int, dimension: int, rng: np.random.Generator) -> Array:
        """Return at least `count` points in [0, 1), with shape (points, dimension)."""

    def count_designs(self, inputs: Sequence[Input]) -> int:
        return self.count

    def generate_designs(self, inputs: Sequence[Input], rng: np.random.Generator) -> Array:
        count = self.count
        # Duplicates occur only if every input is discrete; surplus designs then replace them.
        if (possible_count := math.prod(input.value_count for input in inputs)) < math.inf:
            count = _OVERSAMPLING_FACTOR * int(min(count, possible_count))
        points = self.sample_unit_cube(count, len(inputs), rng)
        return np.column_stack(
            [input.from_unit_interval(points[:, index]) for index, input in enumerate(inputs)]
        )


class Sobol(SpaceFillingMethod):
    """A scrambled Sobol sequence: uniform coverage. A higher count keeps the earlier designs."""

    method: Literal["sobol"] = "sobol"

    def sample_unit_cube(self, count: int, dimension: int, rng: np.random.Generator) -> Array:
        from scipy.stats import qmc

        return qmc.Sobol(dimension, rng=rng).random_base2((count - 1).bit_length())[:count]


class Random(SpaceFillingMethod):
    """Independent uniform draws. A higher count keeps the earlier designs."""

    method: Literal["random"] = "random"

    def sample_unit_cube(self, count: int, dimension: int, rng: np.random.Generator) -> Array:
        return rng.random((count, dimension))


class LatinHypercube(SpaceFillingMethod):
    """One design in each of `count` equal intervals of every input."""

    method: Literal["latin-hypercube"] = "latin-hypercube"

    def sample_unit_cube(self, count: int, dimension: int, rng: np.random.Generator) -> Array:
        from scipy.stats import qmc

        engine = qmc.LatinHypercube(dimension, rng=rng)
        return np.vstack([engine.random(self.count) for _ in range(0, count, self.count)])


class Grid(SamplingMethod):
    """Every combination of the inputs' levels."""

    method: Literal["grid"] = "grid"
    levels: Annotated[int, Field(ge=2, le=MAX_POINTS)] = 5
    """The number of points on each input that has no `levels` of its own."""

    def _generate_axes(self, inputs: Sequence[Input]) -> list[Array]:
        return [input.generate_levels(input.levels or self.levels) for input in inputs]

    def count_designs(self, inputs: Sequence[Input]) -> int:
        return math.prod(map(len, self._generate_axes(inputs)))

    def generate_designs(self, inputs: Sequence[Input], rng: np.random.Generator) -> Array:
        return compute_cartesian_product(self._generate_axes(inputs))


class Factorial(SamplingMethod):
    """The corners of the training range: the two-level factorial design."""

    method: Literal["factorial"] = "factorial"

    def count_designs(self, inputs: Sequence[Input]) -> int:
        return int(2 ** len(inputs))

    def generate_designs(self, inputs: Sequence[Input], rng: np.random.Generator) -> Array:
        return compute_cartesian_product([np.array(input.training_range) for input in inputs])


class Star(Grid):
    """The centre, and each input varied through its levels with the others at the centre."""

    method: Literal["star"] = "star"  # type: ignore[assignment]
    levels: Annotated[int, Field(ge=2, le=MAX_POINTS)] = 3
    """The number of points on each input that has no `levels` of its own."""

    def count_designs(self, inputs: Sequence[Input]) -> int:
        return 1 + sum(map(len, self._generate_axes(inputs)))

    def generate_designs(self, inputs: Sequence[Input], rng: np.random.Generator) -> Array:
        center = np.array([_compute_center(input) for input in inputs])
        blocks = [center[np.newaxis]]
        for index, axis in enumerate(self._generate_axes(inputs)):
            block = np.tile(center, (len(axis), 1))
            block[:, index] = axis
            blocks.append(block)
        return np.vstack(blocks)


class CentralComposite(SamplingMethod):
    """The corners, the centre and the middle of each face of the training range."""

    method: Literal["central-composite"] = "central-composite"

    def count_designs(self, inputs: Sequence[Input]) -> int:
        return Star().count_designs(inputs) + Factorial().count_designs(inputs)

    def generate_designs(self, inputs: Sequence[Input], rng: np.random.Generator) -> Array:
        return np.vstack(
            [Star().generate_designs(inputs, rng), Factorial().generate_designs(inputs, rng)]
        )


def compute_cartesian_product(axes: Sequence[Array]) -> Array:
    """Return the product of `axes` with shape (combinations, axes); the last varies fastest.

    `numpy.meshgrid` fails with more than 32 axes, and every fixed input is an axis.
    """
    rows = np.empty((math.prod(map(len, axes)), len(axes)))
    repeat_count = len(rows)
    for index, axis in enumerate(axes):
        repeat_count //= len(axis)
        rows[:, index] = np.resize(np.repeat(axis, repeat_count), len(rows))
    return rows


def _compute_center(input: Input) -> float:
    levels = input.generate_levels(3)
    return float(levels[len(levels) // 2])
