"""A faster tanh for processors whose widest instructions are AVX2.

There `numpy.tanh` takes longer than the rest of a network. The absolute error of both replacements
is a few machine epsilons, which is enough for an activation function.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from rfann_cli.data.table import Array

MIN_SIZES = {np.dtype("f"): 1500, np.dtype("d"): 600}  # below these, call overhead dominates
SATURATION_INPUT, STEPS_PER_UNIT = 20.0, 512
# Adding this rounds a float64 to whole table steps, and leaves their number in its lowest bits.
ROUNDING_OFFSET = np.array(1.5 * 2**52 / STEPS_PER_UNIT)
FIRST_STEP_BITS = np.array(ROUNDING_OFFSET - SATURATION_INPUT).view(np.int64)
MAX_ROUNDED_INPUT = 1e12
ONE, MINUS_THIRD = np.array(1.0), np.array(-1 / 3)  # a ufunc takes arrays faster than floats


def build_tanh_call(x: Array, get_scratch: Callable[[], list[Array]]) -> Callable[[], Any]:
    """Return a call that applies tanh to `x` in place. `get_scratch` gives two arrays like `x`."""
    if x.size < MIN_SIZES[x.dtype] or not _is_numpy_tanh_slow():
        return partial(np.tanh, x, x)
    if x.dtype == np.float32:
        return partial(_apply_tanh_by_exp, x, *(np.array(value, x.dtype) for value in (1, 2)))
    t, scratch = (array.ravel() for array in get_scratch())
    return partial(_apply_tanh_by_table, x.ravel(), t, scratch, scratch.view(np.int64))


@np.errstate(over="ignore")
def _apply_tanh_by_exp(x: Array, one: Array, two: Array) -> None:
    """tanh x = 1 - 2 / (exp(2 x) + 1)."""
    np.exp(np.add(x, x, x), x)
    np.subtract(one, np.divide(two, np.add(x, one, x), x), x)


def _apply_tanh_by_table(x: Array, t: Array, scratch: Array, index: Array) -> None:
    """tanh(a + d) = (t + tanh d) / (1 + t tanh d), with t = tanh a from a table and d small.

    tanh d is d - d^3 / 3. `index` is `scratch` viewed as integers.
    """
    if not np.vdot(x, x) < MAX_ROUNDED_INPUT**2:
        x.clip(-SATURATION_INPUT, SATURATION_INPUT, x)
    rounded = np.add(x, ROUNDING_OFFSET, scratch)
    d = np.subtract(x, np.subtract(rounded, ROUNDING_OFFSET, t), x)
    _get_table().take(np.subtract(index, FIRST_STEP_BITS, index), 0, t, "clip")
    np.multiply(np.square(d, scratch), MINUS_THIRD, scratch)
    np.multiply(d, np.add(scratch, ONE, scratch), d)
    np.add(np.multiply(d, t, scratch), ONE, scratch)
    np.divide(np.add(d, t, x), scratch, x)


@cache
def _get_table() -> Array:
    step_count = SATURATION_INPUT * STEPS_PER_UNIT
    return np.tanh(np.arange(-step_count, step_count + 1) / STEPS_PER_UNIT)


@cache
def _is_numpy_tanh_slow() -> bool:
    from numpy.lib.introspect import opt_func_info

    target = opt_func_info("^exp$").get("exp", {}).get("ff", {}).get("current", "")
    return "X86_V3" in target or "AVX2" in target
