"""Extraction of series elements and dispersion from a transistor's S-parameters."""

from unittest.mock import Mock

import numpy as np
import pytest
from transistors import (
    GRID,
    INPUTS,
    OUTPUTS,
    simulate_fet,
)

from rfann_cli.data.table import Subset, Table
from rfann_cli.estimators.device import deembed_device, prepare_device_data
from rfann_cli.estimators.device.data import SmallSignalData
from rfann_cli.models.device_settings import Device


def extract_device(table, **settings):
    table, _ = prepare_device_data(Device(**settings), table, INPUTS, OUTPUTS)
    return deembed_device(Device(**settings), table, INPUTS, OUTPUTS, INPUTS)[0]


def test_series_elements_are_recovered():
    device = extract_device(simulate_fet(*GRID, resistances=(6, 2, 1), source_inductance=3e-11))
    assert device.resistances == pytest.approx({"g": 6, "d": 2, "s": 1}, rel=0.01)
    assert device.inductances["s"] == pytest.approx(3e-11, rel=0.01, abs=0)


def test_no_parasitics_are_added_to_ideal_data_or_over_configured_values():
    ideal = extract_device(simulate_fet(*GRID))
    assert (ideal.resistances, ideal.inductances, ideal.dispersion) == ({}, {}, None)
    configured = extract_device(
        simulate_fet(*GRID, 5, (6, 2, 1)), resistances={"g": 0}, dispersion=0
    )
    assert (configured.resistances, configured.inductances, configured.rf_to_dc_currents) == (
        {"g": 0},
        {},
        {},
    )


def test_extraction_ignores_test_rows():
    table, other = simulate_fet(*GRID), simulate_fet(*GRID, 5, (6, 2, 1))
    is_test = table["vgs"] > 0.7
    columns = {name: np.where(is_test, other[name], table[name]) for name in table.columns}
    device = extract_device(Table(columns, subsets=np.where(is_test, Subset.TEST, Subset.TRAINING)))
    assert (device.resistances, device.dispersion) == ({}, None)


def test_resistances_keep_the_intrinsic_device_passive():
    """These S-parameters imply more resistance than the DC curves allow."""
    table = simulate_fet(*GRID, resistances=(6, 40, 1))
    resistances = extract_device(table).resistances
    assert 20 < resistances["d"] + resistances.get("s", 0) < min(table["vds"] / table["id"])


def test_dispersion_moves_conductances_to_rf_currents_with_one_extraction(monkeypatch):
    table, _ = prepare_device_data(Device(), simulate_fet(*GRID, heating=5), INPUTS, OUTPUTS)
    extract = Mock(wraps=SmallSignalData.extract)
    monkeypatch.setattr(SmallSignalData, "extract", extract)
    device, table = deembed_device(Device(), table, INPUTS, OUTPUTS, INPUTS)
    assert (device.dispersion, extract.call_count) == (1e-6, 1)
    assert np.isnan(table["did_dvgs"]).all()
    rows = table.take(np.isfinite(table["did_rf_dvgs"]))
    np.testing.assert_allclose(rows["did_rf_dvgs"], 0.04 * rows["vgs"] * np.tanh(rows["vds"]))


def test_deembedding_is_idempotent():
    table, _ = prepare_device_data(Device(), simulate_fet(*GRID, 5, (6, 2, 1)), INPUTS, OUTPUTS)
    first_device, first = deembed_device(Device(), table, INPUTS, OUTPUTS, INPUTS)
    second_device, second = deembed_device(Device(), first, INPUTS, OUTPUTS, INPUTS)
    assert first_device == second_device
    np.testing.assert_equal(dict(first.columns), dict(second.columns))


def test_validation_bias_with_the_largest_derivative_moves_to_training():
    vds = np.linspace(0.1, 2, 8)
    columns = {"vgs": vds % 0.3, "vds": vds, "id": vds**0.1, "gds": 0.1 * vds**-0.9}
    table = Table(columns, subsets=np.array([1, 0, 0, 1, 0, 0, 2, 0]))
    table, _ = prepare_device_data(Device(), table, INPUTS, ["id"])
    _, table = deembed_device(Device(), table, INPUTS, ["id"], INPUTS)
    assert table.get_subsets().tolist() == [0, 0, 0, 1, 0, 0, 2, 0]
