import numpy as np
import pytest
import skrf
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from scipy import constants, integrate, signal

from rfann_cli.data.table import Table
from rfann_cli.sources import COMPONENTS, AnySource
from rfann_cli.sources.components import mesfet as gaas
from rfann_cli.utils.errors import SettingError

mesfet, microstrip, spiral, bandpass = COMPONENTS.values()
FREQUENCIES = np.linspace(1e9, 20e9, 20)


def stack_s_matrices(result):
    return np.stack([result[f"S{i}{j}"] for i in "12" for j in "12"], -1).reshape(-1, 2, 2)


def simulate_component(component, columns, units):
    source = TypeAdapter(AnySource).validate_python({"component": component})
    return source.simulate(
        Table({name: np.array(values, float) for name, values in columns.items()}, units), None
    )


@pytest.mark.parametrize(("length", "vgs"), [(1e-6, 0), (0.3e-6, -1), (5e-6, -2)])
def test_saturated_current_matches_the_integrated_gradual_channel(length, vgs):
    width, thickness, doping, vds = 1e-4, 0.25e-6, 1.5e23, 30
    drop = np.linspace(0, 6, 6001)
    depleted = np.sqrt(2 * gaas.PERMITTIVITY * (0.8 - vgs + drop) / (constants.e * doping))
    conductance = constants.e * doping * gaas.MOBILITY * width * (thickness - depleted)
    # I (1 + mu E / vs) = conductance E, integrated from source to drain; it saturates at its peak.
    current = integrate.cumulative_trapezoid(conductance, drop, initial=0)
    current /= length + gaas.MOBILITY * drop / gaas.SATURATION_VELOCITY
    result = mesfet(
        length=length, width=width, thickness=thickness, doping=doping, vgs=vgs, vds=vds
    )
    assert result["id"] / (1 + gaas.CHANNEL_LENGTH_MODULATION * vds) == pytest.approx(
        current.max(), rel=2e-3
    )


@given(vgs=st.floats(-6, 0), vds=st.floats(-2, 11))
def test_mesfet_s_matrix_is_the_linearization_of_current_and_charges(vgs, vds):
    def compute_currents_and_charges(vgs, vds):
        outputs = mesfet(vgs=vgs, vds=vds)
        drain = gaas.DRAIN_CAPACITANCE * 300e-6 * vds - outputs["qgd"]
        return np.array([[0, outputs["id"]], [outputs["qgs"] + outputs["qgd"], drain]])

    h = 1e-3
    differences = [
        compute_currents_and_charges(vgs + a, vds + b)
        - compute_currents_and_charges(vgs - a, vds - b)
        for a, b in h * np.eye(2)
    ]
    g, c = np.stack(differences, -1) / (2 * h)
    s = 2j * np.pi * FREQUENCIES[:, None, None]
    y = g * np.exp(-s * [[0, 0], [1e-6 / 3e5, 0]]) + s * c
    z = np.linalg.inv(y) + np.diag([3, 0]) + s * gaas.BOND_WIRE_INDUCTANCE * np.eye(2)
    result = stack_s_matrices(mesfet(vgs=vgs, vds=vds, freq=FREQUENCIES))
    np.testing.assert_allclose(result, skrf.network.z2s(z), atol=1e-5)


def test_the_default_mesfet_amplifies_pinches_off_and_is_passive_when_cold():
    assert abs(mesfet(freq=2e9)["S21"]) > 1.5
    assert 0 < mesfet(vgs=-5.5)["id"] < 1e-3 * mesfet(vgs=0)["id"]
    cold = mesfet(vgs=np.linspace(-8, 0, 9)[:, None], vds=0, freq=FREQUENCIES)
    assert not cold["id"].any()
    np.testing.assert_allclose(cold["S21"], cold["S12"])
    assert np.linalg.norm(stack_s_matrices(cold), 2, axis=(1, 2)).max() <= 1


@given(vgs=st.floats(-100, 100), vds=st.floats(-100, 100), thickness=st.floats(2e-8, 1e-6))
def test_the_mesfet_is_finite_and_symmetric_at_any_bias(vgs, vds, thickness):
    forward = mesfet(vgs=vgs, vds=vds, thickness=thickness, freq=[0, 1e11])
    assert all(np.isfinite(values).all() for values in forward.values())
    reverse = mesfet(vgs=vgs - vds, vds=-vds, thickness=thickness)
    assert forward["id"][0] == pytest.approx(-reverse["id"], rel=1e-6)


@pytest.mark.parametrize(("width", "er"), [(0.2e-3, 9.8), (1.1e-3, 3.66), (3e-3, 2.2)])
@pytest.mark.filterwarnings("ignore:Conductor loss calculation invalid")
def test_microstrip_matches_scikit_rf(width, er):
    line = skrf.media.MLine(
        skrf.Frequency.from_f(FREQUENCIES, unit="Hz"), z0_port=50, w=width, h=0.508e-3, t=1e-12,
        ep_r=er, tand=0.004, rho=1 / 5.8e7, rough=0, disp="hammerstadjensen",
        diel="frequencyinvariant",
    )  # fmt: skip
    result = microstrip(width=width, er=er, freq=FREQUENCIES)
    # scikit-rf omits the small imaginary part that loss gives the impedance.
    np.testing.assert_allclose(stack_s_matrices(result), line.line(10, "mm").s, atol=5e-3)
    s = 2j * np.pi * FREQUENCIES
    gamma = np.sqrt((result["R"] + s * result["L"]) * (result["G"] + s * result["C"]))
    np.testing.assert_allclose(gamma.real, line.gamma.real, rtol=1e-3)
    np.testing.assert_allclose(gamma.imag, line.gamma.imag, rtol=1e-4)


def test_air_microstrip_propagates_at_light_speed_and_is_transparent_at_dc():
    air = microstrip(er=1, freq=[0, 1e9])
    np.testing.assert_allclose(air["L"] * air["C"], constants.c**-2, rtol=1e-6)
    assert air["S21"][0] == 1


@pytest.mark.parametrize(("turns", "diameter"), [(2, 200e-6), (4, 250e-6), (7, 400e-6)])
def test_spiral_inductance_matches_greenhouses_sum_over_segments(turns, diameter):
    width, pitch = 10e-6, 13e-6
    half = (diameter - width) / 2 - pitch * np.arange(turns)
    a, b = half[:, None], half[None, :]

    def compute_mutual_inductance(distance):
        def compute_antiderivative(x):
            return x * np.arcsinh(x / distance) - np.hypot(x, distance)

        return (
            constants.mu_0
            / (2 * np.pi)
            * (compute_antiderivative(a + b) - compute_antiderivative(a - b))
        )

    # A flat strip is 0.2235 widths from itself, in geometric mean.
    expected = (
        4
        * (
            compute_mutual_inductance(np.maximum(abs(a - b), 0.2235 * width))
            - compute_mutual_inductance(a + b)
        ).sum()
    )
    result = spiral(turns=turns, diameter=diameter, freq=1e8)
    assert result["L"] == pytest.approx(expected, rel=0.03)


def test_spiral_l_and_q_are_those_of_its_s_parameters():
    result = spiral(freq=FREQUENCIES)
    input_impedance = 1 / skrf.network.s2y(stack_s_matrices(result))[:, 0, 0]
    np.testing.assert_allclose(result["Q"], input_impedance.imag / input_impedance.real)
    np.testing.assert_allclose(result["L"], input_impedance.imag / (2 * np.pi * FREQUENCIES))
    assert result["Q"].max() > 5 > 0 > result["Q"][-1]


@given(order=st.integers(1, 9), ripple=st.floats(0.01, 3))
def test_the_filter_matches_scipys_chebyshev_response(order, ripple):
    freq = np.linspace(0.5, 2, 61)
    zpk = signal.cheby1(order, ripple, [0.8, 1.25], "bandpass", analog=True, output="zpk")
    result = bandpass(
        center=1, bandwidth=0.45, ripple=ripple, order=[[order], [10]], q=1e15, freq=freq
    )
    np.testing.assert_allclose(result["S21"][0], signal.freqs_zpk(*zpk, freq)[1], atol=1e-9)


@pytest.mark.parametrize("component", [microstrip, spiral, bandpass])
def test_passive_components_have_singular_values_below_one(component):
    result = component(freq=np.linspace(1e9, 5e9, 20_000))
    assert np.linalg.norm(stack_s_matrices(result), 2, axis=(1, 2)).max() < 1
    assert result["S21"][-1] == pytest.approx(component(freq=5e9)["S21"])


def test_simulate_appends_the_outputs_with_their_units():
    table = simulate_component(
        "mesfet", {"vgs": [-1, -2], "doping": [1e23, 2e23]}, {"doping": "m^-3"}
    )
    assert table.get_unit("id") == "A"
    assert table.get_complex("S21")[1] == pytest.approx(mesfet(vgs=-2, doping=2e23)["S21"])


@pytest.mark.parametrize(
    ("component", "name", "value", "unit", "pattern"),
    [
        ("mesfet", "lenght", 1e-6, "m", "'length'"),
        ("mesfet", "width", 1, "V", "in V.* m"),
        ("mesfet", "width", 300, "", "300 m"),
        ("mesfet", "freq", 20, "", "20 Hz"),
        ("mesfet", "length", 0, "m", "above 0"),
        ("microstrip", "er", 0.5, "", "at least 1"),
        ("spiral", "turns", 30, "", "inputs.diameter.*turns"),
        ("filter", "order", 2.5, "", "integer: true"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_cause(component, name, value, unit, pattern):
    with pytest.raises(SettingError, match=pattern):
        simulate_component(component, {name: [value]}, {name: unit})
