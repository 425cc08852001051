from pathlib import Path

import pytest

LINE_CONFIG = """\
inputs:
  length: {range: [2, 6], unit: mm}
  freq: {range: [1 GHz, 4 GHz], sweep: 8}
outputs: [S21]
sample: {count: 20, test_count: 4}
generate: {component: microstrip}
model: {kind: mlp, hidden: [6]}
train: {max_epochs: 150}
test: {max_average_error: 1%}
"""


@pytest.fixture
def line_config(cli):
    """A small microstrip config in the working directory."""
    path = Path("line.yaml")
    path.write_text(LINE_CONFIG)
    return path


@pytest.fixture
def write_config(cli):
    """A function that writes a small config for a data file, and returns its path."""

    def write_file(data, inputs, outputs, extra=""):
        Path("c.yaml").write_text(
            f"data: '{data}'\ninputs: [{inputs}]\noutputs: [{outputs}]\n"
            f"model: {{hidden: 3}}\ntrain: {{max_epochs: 50}}\n{extra}\n"
        )
        return "c.yaml"

    return write_file
