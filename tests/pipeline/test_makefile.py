"""The example Makefile, which runs each stage with explicit files."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_parallel_make_stops_at_a_missed_limit(line_config):
    Path("strict.yaml").write_text(line_config.read_text().replace("1%", "1e-9"))
    makefile = Path(__file__).parents[2] / "configs/make/Makefile"
    make = ["make", "-k", "-j2", "-f", makefile, f"RFANN={sys.executable} -m rfann_cli"]
    assert subprocess.run(make, capture_output=True).returncode == 2
    assert [path.parent.name for path in Path().glob("runs/*/passed")] == ["line"]
    second_run = subprocess.run([*make, "CONFIGS=strict.yaml"], capture_output=True, text=True)
    assert second_run.returncode == 2
    assert "MISSES" in second_run.stdout
    assert "model.h5." not in second_run.stderr


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_adapts_and_exports_once(line_config):
    line_config.write_text(
        line_config.read_text() + "\nadapt: {target_error: 1e-9, max_simulations: 24}\n"
    )
    Path("Makefile").write_text(
        f"include {Path(__file__).parents[2]}/configs/make/Makefile\n"
        "%.c: runs/%/passed\n\t$(RFANN) export $(<D)/model.h5 --to c -o $@\n"
    )
    make = ["make", "line.c", f"RFANN={sys.executable} -m rfann_cli"]
    assert "export" in subprocess.check_output(make, text=True)
    assert Path("runs/line/added.json").exists()
    assert "export" not in subprocess.check_output(make, text=True)
