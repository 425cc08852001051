"""The properties that a device has for any weights."""

import numpy as np
import pytest
from random_devices import (
    build_bipolar_problem,
    build_mosfet_problem,
    build_random_model,
    simulate_bipolar,
)


@pytest.fixture(scope="module")
def bipolar_problem():
    return build_bipolar_problem()


@pytest.fixture(scope="module", params=[1, -1], ids=["n", "p"])
def mosfet_problem(request):
    return build_mosfet_problem(request.param)


@pytest.mark.parametrize("seed", range(3))
def test_exchanging_source_and_drain_exchanges_currents_and_charges(mosfet_problem, seed):
    model = build_random_model(mosfet_problem, seed)
    vg, vd, vb = np.random.default_rng(seed).uniform(-3, 3, (3, 200))
    forward = model.predict(vg=vg, vd=vd, vb=vb, temp=50)
    reverse = model.predict(vg=vg - vd, vd=-vd, vb=vb - vd, temp=50)
    expected = forward | {
        "id": -forward["id"] - forward["ig"],
        "qd": -forward["qd"] - forward["qg"] - forward["qb"],
    }
    for name, values in reverse.items():
        np.testing.assert_allclose(values, expected[name], 1e-8, 1e-12 * abs(values).max())


def test_gummel_symmetry_test_has_a_continuous_third_derivative(mosfet_problem):
    model, sign = build_random_model(mosfet_problem), mosfet_problem.device.sign

    def compute_largest_jump(point_count):
        vx, step = np.linspace(-0.1, 0.1, point_count, retstep=True)
        current = model.predict(vg=sign + vx, vd=2 * vx, vb=vx - sign / 2, temp=27)["id"]
        return abs(np.diff(current, 4)).max() / step**3

    assert compute_largest_jump(401) == pytest.approx(compute_largest_jump(101) / 4, rel=0.1)


def test_reverse_bias_is_in_the_domain_of_a_symmetric_model(mosfet_problem):
    model, sign = build_random_model(mosfet_problem), mosfet_problem.device.sign
    inputs = {"vg": 0, "vd": sign * np.array([-1, -2]), "vb": -sign * 1.1, "temp": 27}
    assert model.is_in_domain(inputs).tolist() == [True, False]
    assert model.outside(inputs)["vd"].tolist() == [False, True]


@pytest.mark.parametrize("seed", range(3))
def test_bipolar_transistor_is_passive_with_exponential_tails(bipolar_problem, seed):
    model = build_random_model(bipolar_problem, seed, scale=2)
    assert model.predict(vb=0, vc=0) == {"ic": 0, "ib": 0}
    vb, vc = np.random.default_rng(seed).uniform(-50, 50, (2, 500))
    currents = model.predict(vb=vb, vc=vc)
    assert (vb * currents["ib"] + vc * currents["ic"] > 0).all()
    tail = model.predict(vb=[0.55, 0.6], vc=1)["ic"]
    assert tail[1] / tail[0] == pytest.approx(np.exp(0.05 / 0.026), rel=0.1)


def test_baseline_alone_fits_ideal_junctions(bipolar_problem):
    data = simulate_bipolar(np.array([0.5, 0.7, 0.8]), np.full(3, 1.0))
    predicted = build_random_model(bipolar_problem, scale=0).predict(data)
    np.testing.assert_allclose(predicted["ic"], data["ic"], rtol=0.1)
