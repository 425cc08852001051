"""The 95% intervals of state-space models cover about 95% of new designs' values.

One fit is calibrated on a few validation designs, so its coverage varies by several per cent. Each
test therefore averages several fits, and measures each on 100 new designs.
"""

import numpy as np
import pytest

import rfann_cli as rfann

SEEDS = range(6)
TEST_DESIGN_COUNT = 100


def sample_resonator(design_count, noise, rng):
    """Return sweeps of S11 of a series RLC resonator, with Gaussian noise on each part."""
    w = np.repeat(rng.uniform(1, 1.2, design_count), 21)
    freq = np.tile(np.linspace(8e8, 14e8, 21), design_count)
    z = 30 + 200j * (freq / (w * 1e9) - w * 1e9 / freq)
    s11 = (z - 50) / (z + 50)
    real, imaginary = np.array([s11.real, s11.imag]) + rng.normal(0, noise, (2, len(w)))
    return {"w": w, "freq": freq, "S11_re": real, "S11_im": imaginary}


def test_coverage_on_noisy_data(tmp_path):
    coverages = []
    for seed in SEEDS:
        rng, data_path = np.random.default_rng(seed), tmp_path / f"{seed}.csv"
        columns = sample_resonator(30, 0.01, rng)
        values = np.column_stack(list(columns.values()))
        np.savetxt(data_path, values, delimiter=",", header=",".join(columns), comments="")
        config = {
            "data": str(data_path),
            "inputs": ["w", "freq"],
            "outputs": ["S11"],
            "model": {"kind": "state-space", "effort": 0.25},
        }
        rfann.train(config, folder=tmp_path / str(seed), threads=1)
        expected = sample_resonator(TEST_DESIGN_COUNT, 0.01, rng)
        model = rfann.load(tmp_path / str(seed) / "model.h5")
        intervals = model.interval({name: expected[name] for name in ("w", "freq")})
        is_covered = [
            (low < expected[name]) & (expected[name] < high)
            for name, (low, high) in intervals.items()
        ]
        coverages.append(np.mean(is_covered))
    assert np.mean(coverages) == pytest.approx(0.95, abs=0.025)  # about two standard errors
    assert min(coverages) > 0.9


def test_reported_coverage_on_exact_data(tmp_path):
    config = {
        "inputs": {
            "center": {"range": [2.3, 2.5], "unit": "GHz"},
            "freq": {"range": [2, 2.8], "unit": "GHz", "sweep": 41},
        },
        "outputs": ["S"],
        "sample": {"count": 14, "test_count": TEST_DESIGN_COUNT},
        "generate": {"component": "filter"},
        "model": {"kind": "state-space", "effort": 0.25, "dc": "open"},
        "train": {"target_error": "0.05%"},
    }
    coverages = [
        rfann.run(config | {"seed": seed}, folder=tmp_path / str(seed), threads=1)["coverage"]
        for seed in SEEDS
    ]
    assert 0.93 < np.mean(coverages) < 0.995
    assert min(coverages) > 0.9
