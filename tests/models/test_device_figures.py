"""A device model's figures, against closed forms."""

import numpy as np
import pytest
from random_devices import build_bipolar_problem, build_random_model

from rfann_cli.models.device_figures import (
    add_device_figures,
    compute_small_signal_figures,
    compute_threshold,
)
from rfann_cli.models.device_settings import Device


def test_small_signal_figures_of_a_transistor_with_gate_resistance():
    freq, gm, gds, cgs, cgd, rg = 1e8, 0.02, 1e-3, 1e-13, 2e-14, 5.0
    y = np.array([[0, 0], [gm, gds]]) + 2j * np.pi * freq * np.array(
        [[cgs + cgd, -cgd], [-cgd, cgd]]
    )
    z = np.linalg.inv(y) + np.diag([rg, 0])
    s = (z - 50 * np.eye(2)) @ np.linalg.inv(z + 50 * np.eye(2))
    figures = compute_small_signal_figures(Device(terminals=list("dgs")), s[None], freq, 50)
    ft = gm / (2 * np.pi * (cgs + cgd))
    fmax = ft / (2 * np.sqrt(rg * (gds + 2 * np.pi * ft * cgd)))
    expected = {"cgg": cgs + cgd, "cgd": cgd, "ft": ft, "fmax": fmax}
    assert {n: x.item() for n, x in figures.items()} == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize("sign", [1, -1])
def test_threshold_is_the_intercept_of_the_steepest_tangent(sign):
    voltage = np.linspace(0, 1.2, 200)
    current = 0.02 * np.logaddexp(0, (voltage - 0.4) / 0.02)
    gm = np.gradient(current, voltage)
    assert compute_threshold(sign * voltage, sign * current, gm, sign) == pytest.approx(sign * 0.4)


def test_figures_become_outputs_only_if_they_are_mentioned():
    model = build_random_model(build_bipolar_problem(), scale=0)
    assert add_device_figures(model, ["ic > 1 mA"]) is model
    extended = add_device_figures(model, ["beta > 50", "maximize gm_ic"])
    predicted = extended.predict(vb=0.7, vc=1)
    assert (predicted["beta"], predicted["gm_ic"]) == pytest.approx((100, 1 / 0.026), rel=0.05)
    derivative = model.derivatives(vb=0.7, vc=1)["dic_dvb"]
    assert extended.derivatives(vb=0.7, vc=1)["dic_dvb"] == pytest.approx(derivative)
