"""The recipes for HFSS and Palace, with stand-ins for the solvers. This tests rfann's side only."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann

PAGE = Path(__file__).parents[2] / "docs/guide/hfss-and-palace.md"
# The signatures are those of PyAEDT 1.9, without the parameters after the last one used.
PYAEDT = """
class Hfss(dict):
    def __init__(self, project, non_graphical, new_desktop, close_on_exit): open(project).close()
    def __enter__(self): return self
    def __exit__(self, *_): pass
    def analyze_setup(self, name, cores): return True
    def export_touchstone(self, setup, sweep, output_file, *, renormalization, impedance):
        s = float(self["w"].removesuffix("mm")) / float(self["l"].removesuffix("mm"))
        with open(output_file, "w") as file:
            file.write(f"# GHz S RI R 50\\n1 0 0 {s} 0 {s} 0 0 0\\n2 0 0 {s} 0 {s} 0 0 0\\n")
"""
PALACE = f"""#!{sys.executable} -S
import json, math, os, sys
config = json.load(open(sys.argv[3]))
[sweep], [material] = config["Solver"]["Driven"]["Samples"], config["Domains"]["Materials"]
gain = 20 * math.log10(material["Permittivity"] / float(open(config["Model"]["Mesh"]).read()))
os.mkdir(config["Problem"]["Output"])
with open(config["Problem"]["Output"] + "/port-S.csv", "w") as file:
    file.write("f (GHz), |S[1][1]| (dB), arg(S[1][1]) (deg.), ")
    file.write("|S[2][1]| (dB), arg(S[2][1]) (deg.)\\n")
    for index in range(round((sweep["MaxFreq"] - sweep["MinFreq"]) / sweep["FreqStep"]) + 1):
        print(sweep["MinFreq"] + index * sweep["FreqStep"], -20, 90, gain, 0, sep=", ", file=file)
"""


@pytest.fixture
def generate(write_files, tmp_path, monkeypatch):
    blocks = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    files = {"line.json" if kind == "json" else text.split()[1]: text for kind, text in blocks}
    files |= {"ansys/aedt/core.py": PYAEDT, "filter.aedt": "project", "bin/palace": PALACE}
    write_files(files | {"mesh.py": "import sys; print(sys.argv[1], file=open('line.msh', 'w'))"})
    Path("bin/palace").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return lambda name: rfann.import_files(rfann.generate(name, overrides=["sample.count=2"]))


def test_hfss_receives_each_dimension_with_its_unit(generate):
    table = generate("filter.yaml")
    np.testing.assert_allclose(table["S21_re"], table["w"] / table["l"])
    assert set(table["freq"]) == {1e9, 2e9}


def test_palace_receives_valid_json_and_its_result_is_read(generate):
    table = generate("line.yaml")
    np.testing.assert_allclose(table["S21_re"], table["er"] / (1e6 * table["w"]))
    np.testing.assert_allclose(np.unique(table["freq"]), np.linspace(2e9, 20e9, 91))
