import numpy as np
import pytest

import rfann_cli as rfann


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("VSWR below 4:1", 3),
        ("Return loss above 3 dB", -20 * np.log10(0.5)),
        ("s11 below 0.6", 0.5),
        ("dB(S11) below 0 dB", 20 * np.log10(0.5)),
        ("S11 between 170 and 190 deg", 180),
        ("maximise |S11_re|", 0.5),
        ("minimise R", 50 / 3),
    ],
)
def test_derived_quantity_matches_closed_form(exact_model, goal, expected):
    spec = {"goals": [f"{goal} at 1 GHz"], "design": {"a": 0, "b": 0}}  # where S11 = -0.5
    assert rfann.optimize(exact_model, spec)["goals"][0]["value"] == pytest.approx(expected)
