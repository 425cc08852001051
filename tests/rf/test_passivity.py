import numpy as np
import pytest

from rfann_cli.data.table import Table
from rfann_cli.rf import passivity, ports

ATTENUATOR = np.array([[[0, 0.5j], [0.5j, 0]]])
AMPLIFIER = np.array([[[0, 0.1j], [3j, 0]]])


def build_table(s):
    return Table({}).assign(ports.from_matrices(s))


@pytest.mark.parametrize(("s", "gain", "asymmetry"), [(ATTENUATOR, 0.5, 0), (AMPLIFIER, 3, 2.9)])
def test_singular_value_and_asymmetry_match_closed_form(s, gain, asymmetry):
    assert passivity.compute_max_singular_values(build_table(s)) == pytest.approx([gain])
    assert passivity.compute_max_asymmetry(build_table(s)) == pytest.approx(asymmetry)


@pytest.mark.parametrize(("s", "expected"), [(ATTENUATOR, True), (AMPLIFIER, False)])
def test_passivity_and_reciprocity_distinguish_attenuator_from_amplifier(s, expected):
    table = build_table(s)
    names = list(table.columns)
    assert passivity.is_reciprocal(s) == expected
    assert passivity.find_reciprocal_entries(table, names) == ({"S12": "S21"} if expected else {})
    assert (passivity.compute_passivity_violation(table, names) == 0) == expected


def test_entry_without_its_transpose_is_not_reciprocal():
    table = build_table(ATTENUATOR).select(["S21_re", "S21_im"])
    assert passivity.compute_max_asymmetry(table) is None
    assert not passivity.is_reciprocal(ports.to_matrices(table))
