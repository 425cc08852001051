"""Small tables and Touchstone files that several test modules use."""

import itertools

import numpy as np

from rfann_cli.data.table import Table

FREQUENCIES = np.linspace(1e9, 5e9, 12)
SWEEP = {
    f"sweep/r{r}_c{c}p5.s1p": "# GHz Z RI R 1\n"
    + "".join(f"{f} {r} {-9 / f / c}\n" for f in (1, 2, 3))
    for r in (10, 20, 40)
    for c in (1, 2, 3)
}


def build_table(names, designs, get_sweep):
    """Return the table with `get_sweep()` for each design, and each row's true design index."""
    rows = [(i, *design, *point) for i, design in enumerate(designs) for point in get_sweep()]
    index, *columns = np.array(rows, float).T
    return Table(dict(zip(names.split(), columns, strict=True))), index


def build_grid(*axes):
    return list(itertools.product(*axes))


def make_scattered(rng, row_count=60):
    a, b, c = rng.uniform(1, 2, (3, row_count))
    return {"a": a, "b": b, "c": c}, {"y": a * b + c**2, "z": np.exp(a - b) / c}


def make_typed(rng):
    a, b = rng.uniform([20, 1], [30, 3], (24, 2)).round(2).T
    return {"a": a, "b": b}, {"y": 60 / a + 0.02 * b}
