import itertools

import numpy as np
import pytest

from rfann_cli.data.table import Table
from rfann_cli.rf import phase


def build_grid(**axes):
    rows = np.array(list(itertools.product(*axes.values())), float)
    return Table(dict(zip(axes, rows.T, strict=True)))


@pytest.mark.parametrize("is_swept", [True, False])
def test_phase_of_a_long_line_is_unwrapped(is_swept):
    rng = np.random.default_rng(0)
    table = build_grid(length=rng.uniform(1, 2, 30), freq=np.linspace(1, 4, 30))
    table = table if is_swept else table.assign({"freq": rng.uniform(1, 4, 900)})
    expected = -300 * table["length"] * table["freq"]
    table = table.assign({"S21_deg": phase.wrap_phase(expected)})
    group_columns = ["length"] if is_swept else ["length", "freq"]
    unwrapped = phase.unwrap_phases(table, ["length", "freq"], ["S21_deg"], group_columns)
    assert np.ptp(unwrapped["S21_deg"] - expected) < 1e-9


@pytest.mark.parametrize("degrees", [30, 1000])
def test_phases_are_unwrapped_among_more_designs_than_anchors_and_across_gaps(degrees):
    x = np.random.default_rng(0).random((3, 2 * phase.MAX_ANCHORS))
    gaps = np.where(x[0] < 0.2, np.nan, 0)
    expected = {"a_deg": 170 + degrees * x.sum(0), "b_deg": degrees * x[1] + gaps}
    table = Table(
        dict(zip("xyz", x, strict=True)) | {n: phase.wrap_phase(v) for n, v in expected.items()}
    )
    unwrapped = phase.unwrap_phases(table, list("xyz"), list(expected), list("xyz"))
    for name, values in expected.items():
        assert np.ptp((unwrapped[name] - values)[np.isfinite(values)]) < 1e-9
