import numpy as np
import pytest
from line_models import build_line_model
from line_structures import Structure, build_line, cascade

from rfann_cli.estimators.line.estimator import Line
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import RfannError

RESISTANCE, INDUCTANCE, CAPACITANCE = 30.0, 4.5e-7, 9e-11  # per meter; 71 ohm


def test_code_formats_match_the_model(run_code, rng):
    model = build_line_model("star", rng)
    x = np.array([[1.1, 1.5, 1.9], [0, 8.5e9, 1e10]])
    np.testing.assert_allclose(run_code(model, x), model.evaluate(x), atol=1e-6)


@pytest.mark.parametrize("kind", ["cascade", "star"])
def test_ngspice_matches_the_model_from_dc_to_far_above_the_band(kind, export, ngspice, rng):
    model = build_line_model(kind, rng)
    export(model, "spice", "net.sub")
    pins = [f"p{port + 1}" for port in range(model.network.port_count)]
    loads = "\n".join(f"r{pin} {pin} 0 50" for pin in pins[1:])
    circuit = f"v1 in 0 dc 0 ac 2\nrs in p1 50\n{loads}\nx1 {' '.join(pins)} 0 net w=1.8"
    freq, *parts = ngspice(circuit, "ac dec 8 1 1e12", " ".join(f"v({pin})" for pin in pins))
    column = np.transpose(parts[::2]) + 1j * np.transpose(parts[1::2]) - np.eye(len(pins))[0]
    expected = model.predict_s_parameters({"w": 1.8}, freq)[:, :, 0]
    np.testing.assert_allclose(column, expected, atol=1e-3)


def simulate_reference(freq, length):
    s = 2j * np.pi * freq + 1e-3
    root_z, root_y = np.sqrt(RESISTANCE + s * INDUCTANCE), np.sqrt(s * CAPACITANCE)
    return cascade(build_line(root_z * root_y * length, root_z / root_y))


def test_a_pulse_matches_the_lossy_line_of_ngspice_with_nothing_before_the_delay(
    build_problem, export, ngspice
):
    structure = Structure(simulate_reference, {"length": (0.05, 0.2)}, np.linspace(0, 1e10, 81), 6)
    problem = build_problem(*structure.compute_columns(structure.draw_designs(0)))
    export(Line().fit(problem, Trainer()), "spice", "net.sub")
    circuit = f"""
        v1 in 0 pulse(0 2 0 100p 100p 400p 1)
        r1 in a 50
        x1 a b 0 net length=0.13
        r2 b 0 200
        r3 in c 50
        o1 c 0 d 0 reference
        r4 d 0 200
        .model reference ltra r={RESISTANCE} l={INDUCTANCE} c={CAPACITANCE} len=0.13
    """
    time, near, far, expected_near, expected_far = ngspice(
        circuit, "tran 4p 3n", "v(a) v(b) v(c) v(d)", ""
    )
    assert far.max() > 1.5
    np.testing.assert_allclose([near, far], [expected_near, expected_far], atol=0.015)
    assert abs(far[time < 0.99 * 0.13 * np.sqrt(INDUCTANCE * CAPACITANCE)]).max() < 1e-9


def test_verilog_a_has_an_absdelay_for_each_direction_of_each_line(export, rng):
    assert (
        export(build_line_model("pair", rng), "verilog-a", "net.va").read_text().count("absdelay(")
        == 4
    )


def test_a_circuit_needs_the_dc_response(export, rng):
    with pytest.raises(RfannError, match=r"model\.dc"):
        export(build_line_model("cascade", rng).replace(dc_known=False), "spice", "net.sub")
