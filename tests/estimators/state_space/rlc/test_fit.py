from dataclasses import replace

import numpy as np
import pytest

from rfann_cli.data.table import Subset
from rfann_cli.estimators.state_space.estimator import StateSpace
from rfann_cli.models.rlc_network import RlcNetwork
from rfann_cli.models.training_info import StopReason
from rfann_cli.rf import ports
from rfann_cli.training.loss import Loss
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError

BAND = np.linspace(5e8, 1e10, 20)


def compute_impedance(size, freq):
    """A coil with two eddy-current loops, whose elements are power laws."""
    s = 2j * np.pi * freq
    loops = 2 * size * s / (s + 1e10) + 3 * size * s / (s + 6e10)
    return 2 * size + s * 1e-9 * size**1.6 + loops


def simulate_coil(size, freq):
    s = 2j * np.pi * freq
    shunt = 50 * s * 6e-14 * size / (1 + s * 2e-11)
    even, odd = ((1 - y) / (1 + y) for y in (shunt, shunt + 100 / compute_impedance(size, freq)))
    return {"S11": (even + odd) / 2, "S21": (even - odd) / 2, "S22": (even + odd) / 2}


def compute_q_error(model, size=1.37, freq=BAND):
    """Return the largest relative error of the series branch's Q."""
    s = model.predict_s_parameters({"size": size}, freq)
    impedance = -50 / np.linalg.solve(np.eye(2) + s, np.eye(2) - s)[:, 1, 0]
    expected = compute_impedance(size, freq)
    return abs(impedance.imag / impedance.real * expected.real / expected.imag - 1).max()


@pytest.fixture(scope="module")
def build_coils(build_problem):
    def build(freq=BAND, sizes=None, simulate=simulate_coil, **fields):
        sizes = np.geomspace(0.7, 2, 9) if sizes is None else sizes
        inputs = {"size": np.repeat(sizes, len(freq)), "freq": np.tile(freq, len(sizes))}
        return build_problem(inputs, simulate(*inputs.values()), **fields)

    return build


@pytest.fixture(scope="module")
def coil_model(build_coils):
    return StateSpace().fit(build_coils(np.append(1e6, BAND)), Trainer())


def test_coil_gets_an_rlc_network_with_an_accurate_q(coil_model):
    assert isinstance(coil_model.circuit, RlcNetwork)
    assert coil_model.has_full_matrix
    assert compute_q_error(coil_model) < 0.005


def test_static_lowest_frequency_gives_the_dc_response(coil_model):
    assert coil_model.dc_known
    (s,) = coil_model.predict_s_parameters({"size": 1.37}, [0.0])
    assert abs(s.sum(axis=1) - 1).max() < 1e-13  # no current to ground
    assert 100 * s[0, 0] / s[1, 0] == pytest.approx(2 * 1.37, rel=0.005)


@pytest.mark.parametrize(("dc", "resistance"), [("short", 0), ("1 ohm", 1)])
def test_dc_setting_is_exact(build_coils, dc, resistance):
    model = StateSpace(dc=dc).fit(build_coils(), Trainer())
    s = model.predict_s_parameters({"size": np.array([0.3, 1.37, 5])}, 0.0)
    np.testing.assert_allclose(100 * s[:, 0, 0] / s[:, 1, 0], resistance, atol=2e-6)
    assert compute_q_error(model) < 0.02


def test_noise_is_averaged(build_coils, rng):
    def simulate(size, freq):
        noise = rng.normal(0, 1e-3, (3, len(size), 2)) @ [1, 1j]
        return {name: s + noise[k] for k, (name, s) in enumerate(simulate_coil(size, freq).items())}

    model = StateSpace().fit(build_coils(simulate=simulate), Trainer())
    assert not model.dc_known
    expected = simulate_coil(1.37, BAND)["S21"]
    assert abs(model.predict_s_parameters({"size": 1.37}, BAND)[:, 1, 0] - expected).max() < 1.5e-3


@pytest.mark.parametrize("rlc", [True, False])
@pytest.mark.parametrize(
    "loss",
    [
        {"weights": [{"band": [4.9e9, 5.1e9], "weight": 0}]},
        {"weights": [{"outputs": "S21", "band": [4.9e9, 5.1e9], "weight": 0}]},
        {"huber": 0.001},
    ],
)
def test_loss_settings_discount_a_bad_point(build_coils, loss, rlc):
    def simulate(size, freq):
        clean = simulate_coil(size, freq)
        return clean | {"S21": clean["S21"] * np.where(freq == 5e9, 0.8, 1)}

    problem = build_coils(simulate=simulate, loss=Loss.model_validate(loss))
    settings = {"rlc": True} if rlc else {"resonators": 2, "neurons": 1, "passive": True}
    model = StateSpace(effort=0.25, **settings).fit(problem, Trainer())
    s21 = model.predict_s_parameters({"size": 1.37}, [5e9])[0, 1, 0]
    assert abs(s21 - simulate_coil(1.37, 5e9)["S21"]) < 0.005


def test_warm_start_keeps_the_network_and_learns_new_designs(build_coils, coil_model):
    problem = build_coils(np.append(1e6, BAND[:-2]), np.geomspace(0.7, 3, 12))
    subsets = np.where(
        np.isclose(problem.table["size"], 2.3, 0.05), Subset.VALIDATION, Subset.TRAINING
    )
    problem = replace(problem, table=replace(problem.table, subsets=subsets), warm_start=coil_model)
    model = StateSpace().fit(problem, Trainer())
    assert model.circuit.resonators >= coil_model.circuit.resonators
    assert model.frequency_unit == coil_model.frequency_unit
    assert compute_q_error(model, 2.8, BAND[:-2]) < 0.005
    with pytest.raises(SettingError, match=r"train\.start_from.*model\.resonators"):
        StateSpace(resonators=2).fit(problem, Trainer())
    with pytest.raises(SettingError, match=r"model\.dc.*other paths"):
        StateSpace(dc="open").fit(problem, Trainer())


def simulate_coil_array(size, freq):
    """Five coupled coils in a row, from port k to port k + 5."""
    s, distances = 2j * np.pi * freq[:, None, None], abs(np.arange(5)[:, None] - np.arange(5))
    series = compute_impedance(size, freq)[:, None, None] * np.eye(5)
    series += s * 1e-9 * size[:, None, None] * 0.2**distances * (distances > 0)
    incidence = np.hstack([np.eye(5), -np.eye(5)])
    admittance = 50 * (incidence.T @ np.linalg.inv(series) @ incidence + s * 5e-14 * np.eye(10))
    return ports.from_matrices(2 * np.linalg.inv(np.eye(10) + admittance) - np.eye(10))


def test_more_than_eight_ports_are_fitted(build_coils):
    problem = build_coils(BAND[::2], np.geomspace(1, 2, 6), simulate_coil_array)
    model = StateSpace().fit(problem, Trainer())
    assert model.circuit.branches == tuple((port + 5, port) for port in range(1, 6))
    expected = np.transpose(list(simulate_coil_array(np.full(20, 1.37), BAND).values()))
    predicted = model.predict_s_parameters({"size": 1.37}, BAND)
    np.testing.assert_allclose(predicted.reshape(20, -1), expected, atol=5e-3)
    with pytest.raises(SettingError, match=r"model\.kind.*model\.passive"):
        StateSpace(passive=False).fit(problem, Trainer())


def test_expired_budget_still_gives_a_passive_model(build_coils, expired_trainer):
    model = StateSpace(rlc=True).fit(build_coils(), expired_trainer)
    assert model.training_info.stop_reason == StopReason.MAX_SECONDS
    s = model.predict_s_parameters({"size": 1.37}, BAND)
    assert np.linalg.svd(s, compute_uv=False).max() <= 1


def test_single_design_without_inputs_is_fitted(build_problem):
    problem = build_problem({"freq": BAND}, simulate_coil(1.37, BAND))
    assert compute_q_error(StateSpace(rlc=True).fit(problem, Trainer())) < 0.005
