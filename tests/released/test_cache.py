"""A run directory that release 0.3.0 wrote. It must never be regenerated."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.io import artifacts


@pytest.fixture
def project(cli):
    """Five designs, one of which failed. Each simulation appends a line to calls.txt."""
    shutil.copytree(Path(__file__).parent / "cache-0.3.0", ".", dirs_exist_ok=True)
    Path("runs").mkdir()
    Path("run").rename("runs/gain")
    os.utime("gain.env", (0, 0))


def count_calls():
    return len(Path("calls.txt").read_text().split())


def read_gains(run_name):
    table = artifacts.read_table(Path("runs", run_name, "data.h5"))
    return np.round(table["y"] / table["x"], 3).tolist()


@pytest.mark.parametrize("has_cache", [True, False])
def test_upgrade_simulates_nothing(cli, project, has_cache):
    Path("calls.txt").unlink()  # as when the data was generated
    if not has_cache:
        shutil.rmtree("runs/gain/simulations")
    messages = cli("split gain.yaml").stderr
    assert (Path("calls.txt").exists(), read_gains("gain")) == (False, [3] * 4)
    assert ("1 of 5 designs" in messages) == has_cache
    assert artifacts.read_header(Path("runs/gain/data.h5"))["rfann_version"] == rfann.__version__


def test_renamed_config_finds_results_and_then_tracks_new_dependencies(cli, project):
    Path("gain.yaml").rename("renamed.yaml")
    cli("generate renamed.yaml")
    assert (count_calls(), read_gains("renamed")) == (5 + 1, [3] * 4)
    Path("gain.env").write_text("GAIN=7")
    cli("generate renamed.yaml")
    assert read_gains("renamed") == [7] * 4


def test_dependency_newer_than_the_results_stops_generate(cli, project):
    Path("gain.env").write_text("GAIN=7")
    os.utime(next(Path().glob("runs/gain/simulations/*/results")), (1, 1))
    assert "--resimulate" in cli("generate gain.yaml", status=1).stderr
    cli("generate gain.yaml --resimulate")
    assert read_gains("gain") == [7] * 4


def test_cached_results_are_validated(cli, project):
    Path("calls.txt").unlink()
    for result in Path().glob("runs/gain/simulations/*/results/*"):
        result.write_text("y\n1\n")
    assert "identical" in cli("split gain.yaml", status=1).stderr
    assert not Path("calls.txt").exists()
