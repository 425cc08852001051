"""`generate.coarse` in training."""

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.pipeline.fitting import coarse_correction


def compute_ripple(a, b):
    return {"y": np.sin(7 * a + 2 * b) + b}


@pytest.mark.parametrize("is_useful", [True, False])
def test_coarse_source_is_used_only_if_it_helps(tmp_path, rng, is_useful):
    def solve_coarse(a, b):
        return {"y": compute_ripple(a, b)["y"] + 0.2 * a if is_useful else np.cos(23 * a * b)}

    config = {
        "inputs": {"a": [0, 1], "b": [0, 1]},
        "outputs": ["y"],
        "sample": {"count": 12 if is_useful else 40},
        "generate": {
            "function": compute_ripple,
            "vectorized": True,
            "coarse": {"function": solve_coarse, "cost": "5%" if is_useful else "50%"},
        },
        "model": {"effort": 0.005},
    }
    model = rfann.load(rfann.train(config, folder=tmp_path, threads=1))
    a, b = rng.uniform(0.1, 0.9, (2, 200))
    assert np.abs(model.predict(a=a, b=b)["y"] - compute_ripple(a, b)["y"]).max() < 0.03
    assert ("source: no coarse source" in model.training_info.selection_summary) != is_useful


def test_coarse_source_of_passive_s_parameters_with_a_text_input(monkeypatch):
    monkeypatch.setattr(coarse_correction, "MAPPING_EPOCH_COUNT", 3)

    def compute_reflection(length, metal, freq, scale=1.0):
        z = {"M4": 8, "M5": 5, "M6": 2}[metal] + 2j * np.pi * freq * 1e-9 * length * scale
        return {"S11": (z - 50) / (z + 50)}

    def solve_coarse(length, metal, freq):
        return compute_reflection(length, metal, freq, 1.05)

    model = rfann.fit(
        compute_reflection,
        generate={"coarse": {"function": solve_coarse, "cost": "50%"}},
        inputs={
            "length": [1, 2],
            "metal": ["M4", "M5", "M6"],
            "freq": {"range": [1e9, 3e9], "sweep": 5},
        },
        outputs=["S"],
        sample={"count": 15},
        model={"effort": 0.005},
        threads=1,
    )
    assert "difference" in model.training_info.selection_summary
    actual = model.predict_network(length=1.5, metal="M5", freq=2e9).s.item()
    assert actual == pytest.approx(compute_reflection(1.5, "M5", 2e9)["S11"], abs=0.01)
