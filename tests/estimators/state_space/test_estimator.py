import json
from dataclasses import replace

import numpy as np
import pytest

from rfann_cli import models
from rfann_cli.data.table import Table, concatenate
from rfann_cli.estimators.state_space import restart
from rfann_cli.estimators.state_space.coefficient_map import CoefficientMap
from rfann_cli.estimators.state_space.estimator import StateSpace
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.models.training_info import StopReason
from rfann_cli.rf import ports
from rfann_cli.training.problem import Problem
from rfann_cli.training.settings import TrainingSettings
from rfann_cli.training.trainer import Trainer
from rfann_cli.training.warm_start import prepare_warm_start
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import SettingError

BAND = np.linspace(1e9, 3e9, 41)
SIZES = np.linspace(0.8, 1.2, 12)


def simulate_antenna(size, freq, q=8):
    z = 0.8 + 1j * q * (freq * size / 2e9 - 2e9 / (freq * size))
    return {"S11": (z - 1) / (z + 1)}


def simulate_choke(size, freq):
    z = (4 + 2j * np.pi * freq * size * 5e-9) / 50
    return {"S11": z / (z + 2), "S21": 2 / (z + 2), "S22": z / (z + 2)}


def simulate_amplifier(size, freq):
    pole = 1 / (1 + 1j * freq * size / 2e9)
    return {"S11": 2 * pole - 1, "S21": -5 * size * pole, "S12": 0.1 - 0.1 * pole, "S22": pole / 2}


def simulate_line(size, freq):
    s21 = 0.9 * np.exp(-2j * np.pi * freq * size * 0.35e-9)
    return {"S11": 0.1 * s21**2, "S21": s21, "S22": 0.1 * s21**2}


def simulate_star(size, freq):
    """Eight ports, each through a resistor to one capacitor."""
    y = np.eye(8) - np.ones((8, 8)) / (8 + 4j * freq * size / 1e9)[:, None, None]
    return ports.from_matrices(2 * np.linalg.inv(np.eye(8) + y) - np.eye(8))


def simulate_isolator(size, freq):
    pole = 1 / (1 + 1j * freq * size / 2e9)
    return {"S11": 0.1 * pole, "S21": 0.8 * pole, "S12": 0.01 * pole, "S22": 0.1 * pole}


def build_table(simulate, sizes, grids=None):
    grids = grids or [BAND] * len(sizes)
    sweeps = [
        Table({"size": np.full(len(f), x), "freq": f}) for x, f in zip(sizes, grids, strict=True)
    ]
    table = concatenate(sweeps)
    return table.assign(simulate(table["size"], table["freq"]))


def build_problem(table, inputs=("size", "freq")):
    def fit_columns(names):
        return tuple(Column.fit(name, "", table[name], Scale()) for name in names)

    outputs = [name for name in table.columns if name.startswith("S")]
    return Problem(table, fit_columns(inputs), fit_columns(outputs), inputs[:-1])


def fit_model(table, inputs=("size", "freq"), train=None, **settings):
    estimator = StateSpace.model_validate({"effort": 0.25, "rlc": False} | settings)
    trainer = Trainer(TrainingSettings.model_validate(train or {"target_error": 5e-4}))
    return estimator.fit(build_problem(table, inputs), trainer)


def compute_max_error(model, simulate, sizes=(0.87, 1.01, 1.13)):
    rows = build_table(simulate, sizes)
    predicted = model.predict_table(rows).to_matrix(model.output_names)
    return np.abs(predicted - rows.to_matrix(model.output_names)).max()


@pytest.mark.parametrize(
    "simulate", [simulate_antenna, simulate_choke, simulate_line, simulate_star]
)
def test_passive_data_selects_the_passive_form(simulate):
    model = fit_model(build_table(simulate, SIZES))
    assert model.is_passive
    assert model.has_full_matrix
    assert not model.dc_known
    assert compute_max_error(model, simulate) < 0.02


def test_active_data_selects_the_stable_form():
    model = fit_model(build_table(simulate_amplifier, SIZES))
    assert not model.is_passive
    assert compute_max_error(model, simulate_amplifier) < 0.02


def test_high_q_resonance_is_fitted_on_per_design_frequency_grids():
    def simulate_high_q_antenna(size, freq):
        return simulate_antenna(size, freq, q=300)

    detunings = np.linspace(-0.01, 0.01, 15)
    grids = [np.append(BAND[i % 3 :: 2], 2e9 / x * (1 + detunings)) for i, x in enumerate(SIZES)]
    model = fit_model(build_table(simulate_high_q_antenna, SIZES, grids))
    freq = 2e9 / 1.01 * (1 + detunings)
    predicted = Table(model.predict({"size": 1.01, "freq": freq})).get_complex("S11")
    np.testing.assert_allclose(predicted, simulate_high_q_antenna(1.01, freq)["S11"], atol=0.02)


def test_six_decade_band_is_accurate_at_every_frequency():
    def simulate_power_network(size, freq):
        s = 2j * np.pi * freq
        z = 1 / (1 / (0.01 + s * 2e-7) + 1 / (0.02 + s * 4e-10 + 2e5 / (s * size)))
        return {"S11": (z - 1) / (z + 1)}

    band = np.geomspace(1e3, 1e9, 80)
    model, rows = (
        fit_model(build_table(simulate_power_network, SIZES, [band] * len(SIZES))),
        build_table(simulate_power_network, [1], [band]),
    )
    np.testing.assert_allclose(
        model.predict_table(rows).get_complex("S11"), rows.get_complex("S11"), atol=0.01
    )


def test_noise_is_not_overfitted():
    rows, rng = build_table(simulate_antenna, SIZES), np.random.default_rng(0)
    noisy = {name: rows[name] + rng.normal(0, 0.02, len(rows)) for name in ("S11_re", "S11_im")}
    assert compute_max_error(fit_model(rows.assign(noisy)), simulate_antenna) < 0.025


def test_passive_form_tolerates_one_percent_gain():
    def simulate_choke_with_gain(size, freq):
        return {name: 1.01 * values for name, values in simulate_choke(size, freq).items()}

    model = fit_model(build_table(simulate_choke_with_gain, SIZES), passive=True)
    assert model.is_passive
    assert compute_max_error(model, simulate_choke_with_gain) < 0.02


def test_stable_form_is_preferred_if_gain_dominates_the_passive_error():
    def simulate_choke_with_gain(size, freq):
        return {name: 1.02 * values for name, values in simulate_choke(size, freq).items()}

    problem = build_problem(build_table(simulate_choke_with_gain, SIZES))
    trainer = Trainer(TrainingSettings(target_error=5e-4))
    stable, passive = StateSpace(effort=0.25, rlc=False).fit_candidates(problem, trainer)
    assert (stable.is_passive, passive.is_passive) == (False, True)
    assert stable.validation_error < passive.validation_error / 2


@pytest.mark.parametrize("gain", [0.1, 0.01])
def test_small_nonreciprocal_transmission_is_not_symmetrized(gain):
    def simulate_off_amplifier(size, freq):
        pole = 1 / (1 + 1j * freq * size / 2e9)
        return {"S11": pole / 2, "S21": gain * pole, "S12": gain * pole / 5, "S22": pole / 2}

    model = fit_model(build_table(simulate_off_amplifier, SIZES))
    assert not model.is_passive
    assert compute_max_error(model, simulate_off_amplifier) < gain / 20

    forced, rows = (
        fit_model(build_table(simulate_off_amplifier, SIZES), passive=True),
        build_table(simulate_off_amplifier, [1.01]),
    )
    assert forced.training_info.held_out_error > 0.1
    low, high = forced.interval(rows.columns)["S21_re"]
    assert np.mean((low < rows["S21_re"]) & (rows["S21_re"] < high)) > 0.8


@pytest.mark.parametrize(
    ("simulate", "is_s12_in_table"),
    [(simulate_amplifier, False), (simulate_amplifier, True), (simulate_isolator, True)],
)
def test_s12_is_not_inferred_from_s21_for_a_nonreciprocal_part(simulate, is_s12_in_table):
    rows = build_table(simulate, SIZES)
    without_s12 = build_problem(rows.select(name for name in rows.columns if "S12" not in name))
    problem = replace(without_s12, table=rows) if is_s12_in_table else without_s12
    model = StateSpace(effort=0.25).fit(problem, Trainer(TrainingSettings(target_error=5e-4)))
    assert not model.has_full_matrix
    assert compute_max_error(model, simulate) < 0.02


@pytest.mark.parametrize("inputs", [("freq",), ("size", "freq")])
def test_single_design_is_fitted(inputs):
    assert (
        compute_max_error(
            fit_model(build_table(simulate_antenna, [1.0]), inputs), simulate_antenna, [1.0]
        )
        < 0.005
    )


def test_dc_rows_determine_the_dc_response():
    model = fit_model(build_table(simulate_choke, SIZES, [np.append(0, BAND)] * len(SIZES)))
    assert model.dc_known
    assert model.predict({"size": 1.01, "freq": 0})["S11_re"] == pytest.approx(4 / 104, rel=0.01)


@pytest.mark.parametrize(("dc", "s11"), [("open", 1), ("short", -1), ("150 ohm", 0.5)])
def test_dc_setting_determines_the_dc_response(dc, s11):
    model = fit_model(build_table(simulate_antenna, SIZES), dc=dc)
    assert model.dc_known
    assert model.outside({"size": 1.01, "freq": BAND[0] / 2})["freq"]
    assert model.predict({"size": 1.01, "freq": 0})["S11_re"] == pytest.approx(s11, abs=1e-3)
    assert compute_max_error(model, simulate_antenna) < 0.02


@pytest.mark.parametrize("neurons", [0, 2])
def test_warm_start_continues_the_resonator_circuit(neurons):
    first = fit_model(build_table(simulate_antenna, SIZES[:7]), neurons=neurons)
    problem = prepare_warm_start(
        build_problem(build_table(simulate_antenna, SIZES)),
        first.replace(
            training_info=first.training_info.update(design_digests=np.zeros(0, np.uint64))
        ),
    )
    restored = CoefficientMap.from_graph(first.circuit, first.graph)
    designs = first.inputs[0].scale(SIZES)[:, None]
    np.testing.assert_allclose(
        restored.compute_coefficients(designs), first.graph.evaluate(SIZES[None]).T, atol=1e-12
    )
    model = StateSpace().fit(problem, Trainer(TrainingSettings(target_error=5e-4)))
    assert model.circuit == first.circuit
    assert compute_max_error(model, simulate_antenna) < 0.02


def test_unsupported_data_raises_setting_error():
    rows = build_table(simulate_antenna, SIZES)
    magnitudes = rows.select(["size", "freq"]).assign({"S11_db": abs(rows.get_complex("S11"))})
    with pytest.raises(SettingError, match=r"model\.kind.*S11_db"):
        fit_model(magnitudes)
    with pytest.raises(SettingError, match=r"model\.kind.*5 frequencies"):
        fit_model(rows.take(rows["freq"] < 1.1e9))
    with pytest.raises(SettingError, match=r"model\.passive"):
        fit_model(build_table(simulate_amplifier, SIZES), passive=True)


def test_expired_budget_still_gives_the_configured_size(expired_trainer):
    estimator = StateSpace(resonators=9, neurons=0)
    model = estimator.fit(build_problem(build_table(simulate_antenna, SIZES)), expired_trainer)
    assert model.circuit.resonators == 9
    assert model.graph.parameter_count == 2 * model.circuit.coefficient_count
    assert model.training_info.stop_reason == StopReason.MAX_SECONDS


@pytest.mark.parametrize(
    ("train", "max_cost", "reason", "epochs"),
    [
        ({"max_epochs": 6}, np.inf, StopReason.MAX_EPOCHS, 6),
        ({"max_epochs": 6}, 1, StopReason.COMPUTE_BUDGET, 3),
        ({"target_error": 0.1}, np.inf, StopReason.TARGET_ERROR, 3),
    ],
)
def test_first_limit_reached_is_the_stop_reason(monkeypatch, train, max_cost, reason, epochs):
    monkeypatch.setattr(restart, "MAX_COST", max_cost)
    rows = build_table(simulate_antenna, SIZES)
    noise = np.random.default_rng(0).normal(0, 0.01, len(rows))
    model = fit_model(rows.assign({"S11_re": rows["S11_re"] + noise}), train=train, passive=True)
    assert (model.training_info.stop_reason, model.training_info.epochs) == (reason, epochs)


def test_weights_are_independent_of_thread_count():
    weights = []
    for thread_count in (1, 2):
        with concurrency.parallel_config(thread_count):
            weights.append(
                fit_model(build_table(simulate_antenna, SIZES), effort=0.5).graph.weights
            )
    np.testing.assert_array_equal(*weights)


def test_run_reports_passivity_reciprocity_and_resonances(cli, tmp_path):
    (tmp_path / "filter.yaml").write_text("""
        inputs:
          center: {range: [2.3, 2.5], unit: GHz}
          freq: {range: [2, 2.8], unit: GHz, sweep: 41}
        outputs: [S]
        sample: {count: 14, test_count: 6}
        generate: {component: filter}
        model: {kind: state-space, effort: 0.25, dc: open}
        train: {target_error: 0.05%}
    """)
    results = json.loads(cli("test filter.yaml --json").stdout)
    assert results["rms_error"] < 0.002
    assert results["passivity"]["guaranteed"]
    assert results["reciprocity"]["max_asymmetry"] < 1e-9
    assert results["resonances"]["worst_error"] < 1e-3
    assert "coverage" in results
    assert models.load(tmp_path / "runs/filter/model.h5").dc_known


def test_acausal_data_gives_a_large_held_out_error():
    def simulate_acausal_load(size, freq):
        return {"S11": 0.8 * np.exp(1j * size * freq / 2e8)}

    for dc in (None, "open"):
        model = fit_model(
            build_table(simulate_acausal_load, SIZES), passive=True, dc=dc, resonators=2
        )
        assert model.training_info.held_out_error > 0.2
