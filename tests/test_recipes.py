"""The recipes that start from files run as written, and give the documented results."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rfann_cli.sources import COMPONENTS

ROOT = Path(__file__).parents[1]
SMALL_MODEL = "kind: auto, effort: 0.02, hidden: [8], members: 1"


@pytest.fixture
def run_recipe(cli):
    """Save a recipe's files and run its commands; return the output of the last one."""
    Path("sample_data").symlink_to(ROOT / "sample_data")

    def run_recipe(heading, page="recipes.md"):
        recipe = (ROOT / "docs/guide" / page).read_text().split(f"## {heading}\n")[1]
        recipe = recipe.split("\n## ")[0].replace("effort: 0.1", SMALL_MODEL)
        recipe = recipe.replace("starts: 8", "starts: 1")
        for language, block in re.findall(r"```(\w+)\n(.*?)```", recipe, re.S):
            if language != "sh":
                Path(block.split()[1]).write_text(block)
                continue
            for line in block.splitlines():
                if line.startswith("rfann "):
                    output = cli(shlex.split(line)[1:]).output
                else:
                    output = subprocess.check_output(["sh", "-c", line], text=True)
        return output

    return run_recipe


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_the_passive_matches_its_closed_form_in_ngspice(run_recipe):
    output = run_recipe("A scalable passive in SPICE")
    freq, gain = np.array(re.findall(r"(?m)^\d\t(\S+)\t(\S+)", output), float).T
    s21 = COMPONENTS["filter"](center=2.42e9, bandwidth=200e6, freq=np.append(freq, 2.42e9))["S21"]
    np.testing.assert_allclose(gain, 20 * np.log10(abs(s21[:-1])), atol=0.02)
    assert float(re.search(r"peak += +(\S+)", output)[1]) == pytest.approx(abs(s21[-1]), abs=0.01)


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_the_transformer_has_the_q_of_its_generator_in_ngspice(run_recipe):
    output = run_recipe("A scalable transformer", "passives.md")
    simulate = runpy.run_path(ROOT / "sample_data/transformer/write.py")["simulate_transformer"]
    (s,) = simulate(95e-6, 11.9e-6, 2, np.array([5e9]))
    modes, identity = np.kron(np.eye(2), [1, -1]) / np.sqrt(2), np.eye(2)
    z = 100 * np.linalg.solve(identity - modes @ s @ modes.T, identity + modes @ s @ modes.T)[0, 0]
    values = {name: float(value) for name, value in re.findall(r"(?m)^(\w+) = (\S+)$", output)}
    assert values["l1"] == pytest.approx(z.imag / (2 * np.pi * 5e9), rel=0.005)
    assert values["q1"] == pytest.approx(z.imag / z.real, rel=0.005)


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_the_pulse_arrives_after_the_delay_of_the_rlgc(run_recipe, write_files):
    for name in ("trace.yaml", "trace/simulate.py"):
        write_files({f"configs/{name}": (ROOT / "configs" / name).read_text()})
    output = run_recipe("A pulse through a long trace")
    results = {name: float(value) for name, value in re.findall(r"(?m)^(\w+) += +(\S+)", output)}
    constants = np.genfromtxt("rlgc.csv", delimiter=",", names=True)
    slowness = np.sqrt(constants["L11"][1] * constants["C11"][1])
    assert results["delay"] == pytest.approx(0.1 * slowness, rel=0.02)
    assert results["delay"] == pytest.approx(0.57e-9, abs=0.005e-9)
    assert results["peak"] == pytest.approx(0.98, abs=0.005)
    assert abs(results["early"]) < 1e-9


def test_the_transistor_has_its_pins(run_recipe, shared):
    Path("SG13_nmosXm1Y3").symlink_to(shared / "data/ihp-nmos")
    run_recipe("A measured transistor in Verilog-A")
    assert "module sg13(d, g, s, b);" in Path("sg13.va").read_text()


def test_the_mdif_file_holds_every_bias(run_recipe):
    assert "40 designs" in run_recipe("S-parameters over bias in MDIF")
