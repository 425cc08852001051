import base64
import json
import re
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from transistors import simulate_fet, write_csv

import rfann_cli as rfann

FAST_FIT = {"model": {"kind": "mlp", "hidden": [4]}, "train": {"max_epochs": 40}}
BIAS_RANGES = {"vgs": ["-3 V", "0 V"], "vds": ["0 V", "6 V"]}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def extract_figure_texts(html):
    """Return the set of text elements in each embedded SVG, by the id of its section."""
    sections = re.findall(r'<section id="([\w-]+)">((?:(?!</section>).)*)', html, re.DOTALL)
    texts = {}
    for name, section in sections:
        if match := re.search(r'base64,([^"]+)', section):
            svg = ElementTree.fromstring(base64.b64decode(match[1]))
            texts[name] = {text.strip() for text in svg.itertext()}
    return texts


def write_data(names, rows):
    np.savetxt("data.csv", rows, delimiter=",", header=",".join(names), comments="")
    return "data.csv"


def test_s_parameter_report_has_all_figures_and_the_test_errors(cli):
    inputs = {"length": ["2 mm", "6 mm"], "freq": {"range": ["1 GHz", "4 GHz"], "sweep": 8}}
    config = FAST_FIT | {
        "inputs": inputs,
        "outputs": ["S"],
        "generate": {"component": "microstrip"},
    }
    Path("line.yaml").write_text(yaml.dump(config | {"test": {"max_worst_error": "0.001%"}}))
    cli("report line.yaml --figures figures --format svg")
    html = Path("runs/line/report.html").read_text()
    texts = extract_figure_texts(html)
    assert {"learning", "error-sweep", "coverage", "sensitivity", "passivity"} < set(texts)
    assert {"freq (GHz)", "magnitude (dB)", "phase (deg)", "S12 = S21"} < texts["network"]
    assert "length (mm)" in texts["error-space"]
    assert {path.stem for path in Path("figures").glob("*.svg")} == set(texts)
    worst_error = f"{100 * rfann.test('line.yaml')['worst_error']:.3g}%"
    assert worst_error in re.search(r'<p class="missed">(.*?)</p>', html)[1]
    assert not re.search(r"<script|<link|https?:", html)


def test_currents_are_plotted_on_linear_and_logarithmic_axes():
    inputs = {name: {"range": bounds, "sweep": 6} for name, bounds in BIAS_RANGES.items()}
    config = FAST_FIT | {"inputs": inputs | {"width": ["100 um", "400 um"]}, "outputs": ["id"]}
    config |= {"generate": {"component": "mesfet"}, "sample": {"count": 8}}
    texts = extract_figure_texts(rfann.report(config).read_text())
    assert {"vds (V)", "id (mA)", "vgs (V)", "|id|"} < texts["curves"]


def test_transistor_report_has_iv_curves_and_s_parameters():
    inputs = {name: {"range": bounds, "sweep": 4} for name, bounds in BIAS_RANGES.items()}
    inputs |= {"width": ["200 um", "400 um"], "freq": {"range": ["1 GHz", "9 GHz"], "sweep": 3}}
    config = FAST_FIT | {"inputs": inputs, "outputs": ["id", "S"], "device": "fet"}
    config |= {"generate": {"component": "mesfet"}, "sample": {"count": 5}}
    texts = extract_figure_texts(rfann.report(config).read_text())
    assert "id (mA)" in texts["curves"]
    assert {"S21", "freq (GHz)"} < texts["network"]


def test_iq_waveform_report_has_envelope_two_sided_spectrum_and_am_am():
    time = np.arange(600) * 1e-9
    x = np.exp(2j * np.pi * 3e7 * time) + 0.5 * np.exp(-2j * np.pi * 7e7 * time)
    y = x * (1 - 0.1 * abs(x) ** 2)
    names = ["time [s]", "i_in", "q_in", "i_out", "q_out"]
    config = {
        "data": write_data(names, np.c_[time, x.real, x.imag, y.real, y.imag]),
        "inputs": ["time", "i_in", "q_in"],
        "outputs": ["i_out", "q_out"],
        "model": {"kind": "recurrent", "hidden": [3]},
        "train": {"max_epochs": 3},
    }
    texts = extract_figure_texts(rfann.report(config).read_text())
    assert {"envelope", "time (ns)", "frequency (MHz)", "-400", "400"} < texts["waveforms"]
    assert {"input envelope", "gain (dB)"} < texts["conversion"]


def test_column_names_are_escaped_in_html_and_figures():
    names = ["<img src=x>", r"$\frac$ {{7*7}}", "_</svg>\N{CJK UNIFIED IDEOGRAPH-5E45}"]
    x = np.random.default_rng(0).random((40, 2))
    data = write_data(names, np.c_[x, x.sum(1)])
    config = FAST_FIT | {"data": data, "inputs": names[:2], "outputs": names[2:]}
    html = rfann.report(config, "out/page.html", figures="out", format="pdf").read_text()
    assert "<img src=x>" not in html
    assert "&lt;img src=x&gt;" in html
    assert set(names) < extract_figure_texts(html)["sensitivity"]
    assert Path("out/parity.pdf").read_bytes().startswith(b"%PDF")


def test_sensitivity_is_the_derivative_normalized_by_the_ranges():
    x = np.random.default_rng(0).permuted(np.tile(np.linspace(0, 1, 60), (2, 1)), axis=1).T
    x[:2] = [[0, 0], [1, 1]]
    data = write_data(["a", "b", "y"], np.c_[x, x @ [3, 1]])
    config = FAST_FIT | {"data": data, "inputs": ["a", "b"], "outputs": ["y"]}
    texts = extract_figure_texts(rfann.report(config | {"train": {"max_epochs": 200}}).read_text())
    assert {"75%", "25%"} < texts["sensitivity"]


def test_output_path_without_html_suffix_is_refused():
    with pytest.raises(rfann.UsageError, match=r"config\.yaml.*\.html"):
        rfann.report("config.yaml", output="config.yaml")


def test_designs_seen_by_a_warm_start_model_are_not_counted_as_test_designs():
    x = np.random.default_rng(0).random((20, 2))
    data = write_data(["a", "b", "y"], np.c_[x, x.sum(1)])
    config = FAST_FIT | {"data": data, "inputs": ["a", "b"], "outputs": ["y"]}
    initial_model = rfann.train(config | {"split": {"test": 0.3}}, folder="initial")
    config |= {"split": {"test": 0.6}, "train": {"max_epochs": 5, "start_from": str(initial_model)}}
    html = rfann.report(config).read_text()
    design_count = rfann.test(config)["designs"]
    assert design_count < 12
    assert f", {design_count} test<" in html


def write_coil_data(turn_counts, name):
    """Write a series R-L from 0 Hz, where its S21 is 1 to within rounding error."""
    lines = ["turns,metal,freq,S11_re,S11_im,S21_re,S21_im"]
    for turns, metal, freq in product(turn_counts, ["M5", "M6"], np.linspace(0, 5e9, 6)):
        z = 1e-13 + freq * (1e-9 * (1 + (metal == "M5")) + 2j * np.pi * 1e-9 * turns)
        s11, s21 = z / (z + 100), 100 / (z + 100)
        lines.append(f"{turns},{metal},{freq},{s11.real},{s11.imag},{s21.real},{s21.imag}")
    Path(name).write_text("\n".join(lines))


def test_report_and_comparison_of_model_files_on_new_data(cli):
    write_coil_data([1, 2, 4, 5], "train.csv")
    write_coil_data([2, 3], "new.csv")
    config = FAST_FIT | {"data": "train.csv", "inputs": ["turns", "metal", "freq"]}
    config |= {"outputs": ["S11", "S21"], "split": {"test": 0}}
    for name in ("a", "b"):
        rfann.load(rfann.train(config | {"seed": ord(name)}, folder=name)).save(f"{name}.h5")
    assert "give --data FILE" in cli("report a.h5", status=2).output

    cli("report a.h5 --data new.csv")
    html = Path("report.html").read_text()
    lead = html.partition("<details")[0]
    assert "Errors on 2 test designs" in lead
    assert lead.count("<img") == 1
    assert lead.count("<tr>") < 10
    texts = extract_figure_texts(html)
    assert "S21" in texts["network"]
    assert not {"-200", "-250", "-300"} & texts["network"]
    assert {"M5", "M6", "2", "3"} < texts["coverage"]
    assert not any("." in text for text in texts["coverage"] if text[:1].isdigit())

    results = json.loads(cli("compare a.h5 b.h5 --data new.csv -o both.html --json").stdout)
    html = Path("both.html").read_text()
    assert f"{100 * results['models'][1]['rms_error']:.3g}%" in html
    assert all({"a.h5", "b.h5"} < extract_figure_texts(html)[name] for name in ("curves", "errors"))


def test_current_of_a_bias_point_is_not_plotted_against_frequency():
    grid = np.mgrid[0.4:1.2:5j, 0.5:3:5j].reshape(2, -1)
    write_csv("iv.csv", simulate_fet(*grid.repeat(2, axis=1), np.tile([1e9, 5e9], 25)).columns)
    config = FAST_FIT | {"data": "iv.csv", "inputs": ["vgs", "vds"], "outputs": ["id", "S"]}
    config |= {"device": "fet", "split": {"test": 0, "validation": 0}, "train": {"max_epochs": 3}}
    texts = extract_figure_texts(rfann.report(config).read_text())
    assert "curves" not in texts
    assert "id, data" in texts["parity"]
    assert "freq (GHz)" in texts["network"]
