import re
import shutil
import subprocess
from pathlib import Path

import pytest

import rfann_cli as rfann

CONFIGS = Path(__file__).parents[2] / "configs"
CONFIG_PATTERNS = ["near-field-*", "thick-strip-*", "amplifier-sampled", "power-amplifier"]


@pytest.mark.parametrize(
    "config",
    [p for name in CONFIG_PATTERNS for p in CONFIGS.rglob(f"{name}.yaml")],
    ids=lambda p: p.stem,
)
def test_example_config_passes_its_limits(config, tmp_path):
    results = rfann.run(config, folder=tmp_path)
    assert results["limits"]
    assert results["passed"], results["limits"]


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_dynamic_amplifier_matches_an_unseen_waveform_in_ngspice(cli):
    shutil.copytree(CONFIGS / "amplifier", ".", dirs_exist_ok=True)
    cli(["run", CONFIGS / "amplifier.yaml"])
    cli("export runs/amplifier/model.h5 --to spice -o model.sub")
    log = subprocess.check_output(["ngspice", "-b", "unseen.cir"], text=True, timeout=100)
    assert float(re.search(r"^db\(.* = (\S+)", log, re.MULTILINE)[1]) < -40
