"""An invalid limit is refused before training."""

from pathlib import Path

import pytest

CONFIG = """
inputs: {diameter: [150 um, 400 um], width: 10 um, turns: 3, freq: {range: [1e9, 6e9], sweep: 6}}
outputs: [S]
sample: {count: 10}
generate: {component: spiral}
model: kriging
"""


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("{outputs: Qq, max_relative_error: 5%}", "did you mean 'Q'"),
        ("{outputs: L, max_worst_error: 1 pF}", "is in H, not in F"),
        ("{outputs: Q, band: [1, 6], max_relative_error: 5%}", "no row of Q, 1 Hz to 6 Hz"),
        ("{outputs: Q}", "sets no limit"),
    ],
)
def test_invalid_limit_is_refused_before_training(cli, write_files, limit, message):
    write_files({"a.yaml": f"{CONFIG}test: {{limits: [{limit}]}}"})
    assert message in cli("run a.yaml", 2).output
    assert not Path("runs/a/model.h5").exists()
