"""The choice of `kind: auto` between networks and a state-space model."""

import numpy as np
import pytest
import yaml

from rfann_cli.model_selection.auto import Automatic
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError

X = {"w": np.repeat(np.linspace(1, 1.2, 10), 21), "freq": np.tile(np.linspace(8e8, 14e8, 21), 10)}


def compute_reflection(w, freq):
    """Return S11 of a series RLC resonator."""
    z = 30 + 200j * (freq / (w * 1e9) - w * 1e9 / freq)
    return (z - 50) / (z + 50)


def fit_auto(problem, **settings):
    return Automatic(effort=0.02, **settings).fit(problem, Trainer())


def test_passive_data_selects_a_passive_state_space_model(build_problem):
    model = fit_auto(build_problem(X, {"S11": compute_reflection(**X)}))
    assert model.is_passive
    config = yaml.safe_load(model.training_info.selection_summary)
    assert config["model"] == {"kind": "state-space", "passive": True}
    low, high = model.interval({"w": 1.05, "freq": 1e9})["S11_re"]
    assert low - 2e-3 < compute_reflection(1.05, 1e9).real < high + 2e-3 < low + 0.02


def test_active_data_selects_networks_without_fitting_a_state_space_model(build_problem):
    info = fit_auto(build_problem(X, {"S11": 3 * compute_reflection(**X)})).training_info
    assert info.ensemble
    assert "state-space" not in info.selection_summary


def test_noncausal_data_selects_networks_and_reports_the_passive_setting(
    build_problem, monkeypatch
):
    limit_name = "rfann_cli.estimators.state_space.order_selection.MAX_RESONATORS"
    monkeypatch.setattr(limit_name, 2)  # for speed
    model = fit_auto(build_problem(X, {"S11": 0.8 * np.exp(1j * (X["w"] + X["freq"] / 1e8))}))
    assert model.training_info.ensemble
    assert not model.is_passive
    assert "`passive: true`" in model.training_info.selection_summary


@pytest.mark.parametrize(
    ("outputs", "settings", "pattern"),
    [
        ({"S11": 3 * compute_reflection(**X)}, {}, "gain"),
        ({"S11_db": -X["w"]}, {}, "phase"),
        ({"S11": compute_reflection(**X)}, {"members": 2}, r"model\.members"),
    ],
)
def test_infeasible_passive_setting_is_rejected(build_problem, outputs, settings, pattern):
    with pytest.raises(SettingError, match=rf"model\.passive: .*{pattern}"):
        fit_auto(build_problem(X, outputs), passive=True, **settings)
