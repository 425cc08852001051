"""SPICE exports of static models, in ngspice."""

import numpy as np
import pytest


@pytest.fixture
def sweep_dc(export, ngspice):
    """A function that returns a model's outputs at the `sweep_points`."""

    def run_sweep(model, parameter):
        export(model, "spice", "net.sub")
        pins = " ".join(f"o{index}" for index in range(len(model.outputs)))
        return ngspice(f"v1 in 0 0\nx1 in {pins} net {parameter}=0.7", "dc v1 -3 3 0.5", pins)[1:]

    return run_sweep


def test_every_operation_matches_model(sweep_dc, all_operations_model, sweep_points):
    expected = all_operations_model.evaluate(sweep_points)
    np.testing.assert_allclose(sweep_dc(all_operations_model, "w"), expected, rtol=1e-6, atol=1e-13)


def test_special_column_names_are_escaped(sweep_dc, special_names_model, sweep_points):
    expected = special_names_model.evaluate(sweep_points)
    np.testing.assert_allclose(sweep_dc(special_names_model, "m_"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("pin", "parameter", "expected_parameter"),
    [
        ("poly", "ac", "ac_"),
        ("Null", "AC", "AC_"),
        ("value", "table", "table_"),
        ("gnd", "poly", "poly"),
        ("W", "w", "w"),
    ],
)
def test_reserved_names_are_renamed(
    make_model, export, ngspice, pin, parameter, expected_parameter
):
    model = make_model(lambda x: (x[0] * x[1]).apply("tanh") * x[1], [pin, parameter])
    export(model, "spice", "net.sub")
    voltage = ngspice(f"v1 in 0 0.5\nx1 in y net {expected_parameter}=0.7", "op", "y")[1, 0]
    assert voltage == pytest.approx(0.7 * np.tanh(0.35))


def test_renamed_parameter_is_logged(make_model, export, caplog):
    export(make_model(lambda x: x[0] * x[1], ["v", "temp"]), "spice", "net.sub")
    assert any(record.args == ("temp", "temp_") for record in caplog.records)


def test_steep_sigmoid_does_not_overflow(steep_sigmoid, export, ngspice):
    model, voltages, expected = steep_sigmoid
    export(model, "spice", "net.sub")
    circuits = [f"v1 in 0 {voltage} ac 1\nx1 in y dy net" for voltage in voltages]
    values = [ngspice(circuit, "op", "y")[1, 0] for circuit in circuits]
    derivatives = [ngspice(circuit, "ac lin 1 1 1", "real(y)")[1, 0] for circuit in circuits]
    assert np.array([values, derivatives]) == expected


def test_parameter_outside_limits_stops_simulation(make_model, export, ngspice):
    model = make_model(lambda x: x[0] * x[1])

    def simulate_product(w):
        return ngspice(f"v1 in 0 2\nx1 in y net w={w}", "op", "y")[1, 0]

    export(model, "spice", "net.sub")
    assert [simulate_product(-4.5), simulate_product(4.5)] == pytest.approx([-9, 9])
    for w in -4.6, 7:
        with pytest.raises(AssertionError, match="w_is_far_outside_its_training_range"):
            simulate_product(w)
    export(model, "spice", "net.sub", at=["w=7"])  # the limits always contain the default
    assert simulate_product(7) == pytest.approx(14)
