import logging
import os
import shlex
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from hypothesis import settings
from transistors import write_csv

import rfann_cli as rfann
from rfann_cli.cli import main
from rfann_cli.data.table import Table
from rfann_cli.models.scaling import fit_columns
from rfann_cli.training.problem import Problem

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def shared():
    """The directory of public data and benchmark tasks, which are not part of the project."""
    if "RFANN_SHARED" not in os.environ:
        pytest.skip("set RFANN_SHARED to the directory of public data")
    return Path(os.environ["RFANN_SHARED"])


@pytest.fixture
def cases():
    """Small inputs that reproduce known bugs, each directory with its `expected.json`."""
    return Path(__file__).parent / "cases"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command line in an empty directory, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        arguments = shlex.split(line) if isinstance(line, str) else map(str, line)
        result = CliRunner().invoke(main, list(arguments), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def build_problem():
    """Return a factory of problems. Complex outputs become two columns, and `freq` is swept."""

    def build_from_columns(inputs, outputs, **fields):
        table, input_count = Table({}).assign(inputs | outputs), len(inputs)
        columns = tuple(fit_columns(table, list(inputs), list(table.columns)[input_count:], {}))
        group_columns = tuple(name for name in inputs if name != "freq")
        return Problem(table, columns[:input_count], columns[input_count:], group_columns, **fields)

    return build_from_columns


@pytest.fixture(scope="session")
def build_sweeps():
    """Return a factory of input columns: `freq` swept for each value of `w` in 1..2."""

    def build_grid(design_count, frequency_count, band=(1e9, 2e9)):
        return {
            "w": np.repeat(np.linspace(1, 2, design_count), frequency_count),
            "freq": np.tile(np.linspace(*band, frequency_count), design_count),
        }

    return build_grid


@pytest.fixture
def clock(monkeypatch):
    """Simulate `time.time` and `time.monotonic`. They advance only when a test sets `now`."""
    state = SimpleNamespace(now=1000.0)
    for name in ("time", "monotonic"):
        monkeypatch.setattr(time, name, lambda: state.now)
    return state


@pytest.fixture
def write_files(tmp_path, monkeypatch, caplog):
    """Return a function that writes {name: text} into a new working directory."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "rfann")

    def write(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")

    return write


@pytest.fixture
def run_device(tmp_path):
    """Run a FET config on columns of data; return the model and the test results."""

    def run(columns, **config):
        if columns:
            write_csv(tmp_path / "iv.csv", columns)
        defaults = {"data": "iv.csv", "inputs": ["vgs", "vds"], "outputs": ["id"], "device": "fet"}
        training = {"model": {"hidden": [8]}, "train": {"max_epochs": 200}}
        (tmp_path / "a.yaml").write_text(yaml.safe_dump(defaults | training | config))
        results = rfann.run(tmp_path / "a.yaml", folder=tmp_path / "run", threads=1)
        return rfann.load(tmp_path / "run" / "model.h5"), results

    return run
