from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import rfann_cli as rfann
from rfann_cli.data.table import Subset, Table
from rfann_cli.io import artifacts
from rfann_cli.utils.errors import RfannError

RECURRENT = {"kind": "recurrent", "input_delays": 1, "output_delays": 1, "hidden": [3]}
COLUMN_NAMES = {"inputs": ["u"], "outputs": ["y"]}


def simulate_hammerstein(waveform_count, sample_count):
    """Return the response of a saturation followed by a low-pass filter to random inputs."""
    u = np.random.default_rng(0).uniform(-1, 1, (waveform_count, sample_count))
    u[:, 0] = 0
    y = lfilter([0.2], [1, -0.8], np.arctan(2 * u))
    time = np.tile(np.arange(sample_count), waveform_count) * 1e-9
    return {"Time": time, "u": u.ravel(), "y": y.ravel()}


def read_subsets():
    return artifacts.read_table(Path("run/split.h5")).get_subsets()


def test_split_assigns_whole_waveforms(run_on_columns):
    data, limits = simulate_hammerstein(7, 60), {"max_nmse": "-40 dB"}
    results, _ = run_on_columns(data, **COLUMN_NAMES, model=RECURRENT, test=limits)
    assert results["passed"]
    subsets = read_subsets().reshape(7, 60)
    assert sorted(subsets[:, 0]) == [Subset.TRAINING] * 5 + [Subset.VALIDATION, Subset.TEST]
    assert (subsets == subsets[:, :1]).all()


def test_waveforms_with_one_group_label_are_in_one_subset(run_on_columns):
    data = simulate_hammerstein(21, 20) | {"waveform": np.repeat(np.arange(7), 60)}
    run_on_columns(
        data, **COLUMN_NAMES, model=RECURRENT, split={"by": "waveform"}, train={"max_epochs": 1}
    )
    subsets = read_subsets().reshape(7, 60)
    assert (subsets == subsets[:, :1]).all()
    with pytest.raises(RfannError, match="'waveform'"):
        run_on_columns(data, inputs=["u", "waveform"], outputs=["y"], model=RECURRENT)


def test_split_without_training_samples_is_rejected(run_on_columns):
    fractions = {"validation": 0.5, "test": 0.49}
    with pytest.raises(RfannError, match="training"):
        run_on_columns(simulate_hammerstein(1, 9), **COLUMN_NAMES, model=RECURRENT, split=fractions)


def test_recurrent_network_trains_above_the_levenberg_marquardt_size_limit(run_on_columns):
    config = {"model": RECURRENT | {"hidden": [80, 80]}, "train": {"max_epochs": 15}}
    results, model = run_on_columns(simulate_hammerstein(1, 100), **COLUMN_NAMES, **config)
    assert model.graph.parameter_count > 6000
    assert results["nmse"] < -3


def test_single_waveform_is_split_in_blocks_and_tested_free_running(run_on_columns):
    data, limits = simulate_hammerstein(1, 400), {"max_nmse": "-200 dB"}
    results, model = run_on_columns(data, **COLUMN_NAMES, model=RECURRENT, test=limits)
    np.testing.assert_array_equal(read_subsets(), np.repeat(list(Subset), [280, 60, 60]))
    residuals = (model.predict(data)["y"] - data["y"])[-60:]
    expected_nmse = 10 * np.log10(np.mean(residuals**2) / data["y"][-60:].var())
    assert results["nmse"] == pytest.approx(expected_nmse)
    assert results["nmse"] < -40
    assert not results["passed"]

    long_data = simulate_hammerstein(1, artifacts.BLOCK_ROW_COUNT + 50)
    artifacts.write_table(Path("long.h5"), Table(long_data), {})
    rfann.predict("run/model.h5", "long.h5", output="out.h5")
    assert artifacts.read_table(Path("out.h5"))["y"] == pytest.approx(long_data["y"], abs=0.01)
    with pytest.raises(RfannError, match=r"(?=.*1 ns)(?=.*2 ns)"):
        model.predict({"Time": 2 * data["Time"], "u": data["u"]})


def test_dynamic_network_fits_a_time_constant_from_nonuniform_steps(run_on_columns):
    time = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.08, 700)) * 1e-9
    time, tau, omega = time - time[0], 0.5e-9, np.array([[0.7e9], [1.9e9]])
    transient = np.exp(-time / tau) - np.cos(omega * time)
    y = (np.sin(omega * time) + omega * tau * transient) / (1 + (omega * tau) ** 2)
    data = {"time": time, "u": np.sin(omega * time).sum(axis=0), "y": y.sum(axis=0)}
    settings = {"kind": "dynamic", "states": 1, "hidden": []}
    _, model = run_on_columns(data, **COLUMN_NAMES, model=settings)
    time = np.linspace(0, 3e-9, 3001)
    step_response = model.predict({"time": time, "u": time > 0})["y"]
    assert step_response == pytest.approx(1 - np.exp(-time / tau), abs=0.003)


def test_envelope_model_is_phase_equivariant_with_lookahead(run_on_columns):
    x = np.random.default_rng(0).uniform(-0.7, 0.7, (1000, 2)) @ [1, 1j]
    x[500] = 0
    y = 5 * x * (1 - (0.2 + 0.1j) * abs(x) ** 2) + 0.5j * np.r_[x[1:], x[-1]]
    results, model = run_on_columns(
        {"xi": x.real, "xq": x.imag, "yi": y.real, "yq": y.imag},
        inputs=["xi", "xq"],
        outputs=["yi", "yq"],
        model={"kind": "envelope", "memory": 1, "ahead": 1, "taps": 0, "hidden": [5]},
        train={"max_epochs": 400},
    )
    assert results["nmse"] < -50
    assert model.lookahead_sample_count == 1
    assert "ahead" in results["findings"][0]
    rotated = x * np.exp(2j)
    predicted = model.predict({"xi": rotated.real, "xq": rotated.imag})
    assert predicted["yi"] + 1j * predicted["yq"] == pytest.approx(y * np.exp(2j), abs=0.05)


@pytest.mark.parametrize(
    ("modify", "kind", "pattern"),
    [
        (lambda data: data | {"Time": data["Time"][::-1]}, "recurrent", "order"),
        (lambda data: data | {"Time": data["Time"] ** 2}, "recurrent", "resample"),
        (lambda data: {"u": data["u"], "y": data["y"]}, "dynamic", r"model\.kind.*time"),
        (lambda data: data, "envelope", r"model\.kind.*I and Q"),
    ],
    ids=["decreasing time", "nonuniform time", "no time", "real signal"],
)
def test_unsupported_data_is_rejected(run_on_columns, modify, kind, pattern):
    with pytest.raises(RfannError, match=pattern):
        run_on_columns(modify(simulate_hammerstein(1, 100)), **COLUMN_NAMES, model=kind)
