"""Invertible transforms of a response, under which it may be a simpler function of the design.

Each is exact at the simulated designs, so an unsuitable one only predicts badly, and validation
then rejects it. Complex `responses` are (designs, entries, points).
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import list_part_names
from rfann_cli.data.table import Array
from rfann_cli.design.search import ladder
from rfann_cli.rf import ports

_MAX_PORT_COUNT = 2  # of the ports from which the response is seen
_MAX_STRUCTURE_CURVES = 2


class Encoding(NamedTuple):
    name: str
    targets: Array
    """What is interpolated between the designs, as (designs, columns)."""
    decode: Callable[[Array], Array]
    """Maps any number of rows of targets back to responses."""
    likelihood_columns: slice = slice(None)
    """The columns that determine the kernel's parameters."""


def list_real_encodings(values: Array, unit: str) -> Iterator[Encoding]:
    """Yield the encodings of a real quantity, (designs, points), in `unit`."""
    yield Encoding("linear", values, np.asarray)
    if unit.startswith("dB"):
        for name, factor in {"amplitude": 20, "reciprocal power": -10}.items():
            yield _encode_decibels(name, values, factor)
    elif (values > 0).all():
        yield Encoding("logarithm", np.log(values), np.exp)


def list_complex_encodings(
    responses: Array, names: list[str], goal_names: Collection[str], freq: Array
) -> Iterator[Encoding]:
    """Yield the encodings of the entries `names`, of which the goals depend on `goal_names`.

    The best design is first. The points are whole sweeps of `freq`, which may be empty.
    """
    yield _encode_ratio("complex", responses, np.ones_like(responses[:, 0]))
    entries = ports.find_entries(list_part_names(names))
    reflections = [name for name, (row, column) in entries.items() if row == column]
    reflections = [name for name in reflections if name in goal_names] or reflections[:1]
    for name in reflections[:_MAX_PORT_COUNT]:
        port = entries[name][0]
        transmissions = [
            other for other, (row, column) in entries.items() if column == port and row != port
        ]
        indices = [names.index(each) for each in [name, *transmissions[:1]]]
        yield _encode_ratio(f"impedance from {name}", responses, 1 / (1 - responses[:, indices[0]]))
        yield _encode_ratio(
            f"admittance from {name}", responses, 1 / (1 + responses[:, indices[0]])
        )
        if transmissions:
            yield _encode_ratio(
                f"ratio to {transmissions[0]}", responses, 1 / responses[:, indices[1]]
            )
        if len(freq) > 3:
            with suppress(np.linalg.LinAlgError):  # the response is zero, or constant
                yield from _list_ladder_encodings(responses, indices, freq)


def _encode_decibels(name: str, values: Array, factor: float) -> Encoding:
    targets = 10 ** (values / factor)
    floor = 0.01 * targets.min()
    return Encoding(name, targets, lambda rows: factor * np.log10(np.maximum(rows, floor)))


def _encode_ratio(name: str, responses: Array, denominators: Array) -> Encoding:
    """Interpolate the numerators and `denominators`, (designs, points), instead of their ratios."""
    parts = np.concatenate([responses * denominators[:, None], denominators[:, None]], axis=1)

    def decode_ratio(rows: Array) -> Array:
        rows = rows.reshape(-1, *parts.shape[1:])
        return np.asarray(rows[:, :-1] * (1 / rows[:, -1:]))

    return Encoding(name, parts.reshape(len(parts), -1), decode_ratio)


def _list_ladder_encodings(responses: Array, indices: list[int], freq: Array) -> Iterator[Encoding]:
    """Yield the rational encodings of the reflection `indices[0]`, for each order that fits it."""
    s = ladder.normalize_frequency(freq)
    curves: Array = responses[:, indices].reshape(len(responses), len(indices), -1, len(s))
    curves = curves.swapaxes(1, 2).reshape(-1, len(indices), len(s))
    for order, delay in ladder.identify_structures(s, curves[:_MAX_STRUCTURE_CURVES]):
        fit = ladder.fit_ladder(s, curves * np.exp(1j * delay * s), order)
        denominators = fit.evaluate(s)[1].reshape(len(responses), -1)
        yield _encode_ratio(f"polynomials of order {order}", responses, denominators)
        yield _encode_ladder(responses, indices[0], s, delay, fit)


def _encode_ladder(
    responses: Array, index: int, s: Array, delay: float, fit: ladder.Ladder
) -> Encoding:
    """Interpolate the ladder `fit` of the entry `index`, its residual, and the other numerators."""
    design_count, order = len(responses), fit.detunings.shape[1]
    # Relative to the first design's, the couplings stay clear of the logarithm's branch cut.
    reference = fit.couplings.reshape(design_count, -1, order)[0]
    logarithms = np.log(fit.couplings.reshape(design_count, -1, order) / reference)
    parameters = np.column_stack([fit.constants, fit.detunings, logarithms.reshape(-1, order)])
    parameters = parameters.reshape(design_count, -1)
    parameter_count, phase = parameters.shape[1], np.exp(-1j * delay * s)

    def evaluate_parameters(rows: Array) -> tuple[Array, Array]:
        """Return the reflection, and the transmission through the chain up to a constant."""
        blocks: Array = rows.reshape(len(rows), -1, 2 * order + 1)
        couplings = (reference * np.exp(blocks[..., order + 1 :])).reshape(-1, order)
        blocks = blocks.reshape(-1, 2 * order + 1)
        model = ladder.Ladder(blocks[:, 0], blocks[:, 1 : order + 1], couplings)
        reflections, denominators = model.evaluate(s)
        transmissions = np.exp(blocks[:, order + 1 :].sum(axis=1, keepdims=True) / 2) / denominators
        return (reflections * phase).reshape(len(rows), -1), transmissions.reshape(len(rows), -1)

    def decode_ladder(rows: Array) -> Array:
        reflections, transmissions = evaluate_parameters(rows[:, :parameter_count])
        remainders = rows[:, parameter_count:].reshape(-1, *responses.shape[1:])
        decoded = remainders * transmissions[:, None]
        decoded[:, index] = reflections + remainders[:, index]
        return np.asarray(decoded)

    reflections, transmissions = evaluate_parameters(parameters)
    remainders = responses / transmissions[:, None]
    remainders[:, index] = responses[:, index] - reflections
    targets = np.hstack([parameters, remainders.reshape(design_count, -1)])
    return Encoding(f"ladder of order {order}", targets, decode_ladder, slice(parameter_count))
