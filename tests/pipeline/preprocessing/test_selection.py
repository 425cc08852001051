"""The limits on a model's columns."""

import numpy as np
import pytest

from rfann_cli.data.table import Table
from rfann_cli.estimators.state_space.data import MAX_PORTS
from rfann_cli.pipeline.preprocessing.selection import select_complete_rows
from rfann_cli.rf.ports import from_matrices
from rfann_cli.utils.errors import SettingError


def test_port_limit_counts_the_ports_of_the_outputs():
    port_count = MAX_PORTS + 1
    table = Table({}).assign(from_matrices(np.zeros((1, port_count, port_count), complex)))
    outputs = list(table.columns)
    with pytest.raises(SettingError, match=f"{port_count} ports"):
        select_complete_rows(table, [], outputs)
    assert len(select_complete_rows(table, [], outputs[-2:])) == 1


def test_label_is_refused_as_a_text_input():
    table = Table({}).assign({"run": [f"run {index}" for index in range(200)], "y": np.ones(200)})
    with pytest.raises(SettingError, match="200 text options"):
        select_complete_rows(table, ["run"], ["y"])
