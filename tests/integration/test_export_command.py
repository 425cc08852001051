"""`rfann export` from end to end: test results in the header, errors, and overwriting."""

import re
from pathlib import Path

import numpy as np
import pytest
import skrf

import rfann_cli as rfann
from rfann_cli import models
from rfann_cli.graph import Graph, affine
from rfann_cli.models.scaling import Column

CONFIG = """
inputs: {width: [1 mm, 2 mm], freq: {range: [1 GHz, 2 GHz], sweep: 4}}
outputs: [S]
sample: {count: 8, test_count: 2}
generate: {component: microstrip}
model: {hidden: [3]}
train: {max_epochs: 3}
"""
S_COLUMNS = [f"S{entry}_{part}" for entry in (11, 12, 21, 22) for part in ("re", "im")]
pytestmark = pytest.mark.usefixtures("cli")  # which changes to an empty directory


def save_linear_model(inputs, outputs):
    weights = np.random.default_rng(0).uniform(0.01, 0.1, (len(outputs), len(inputs)))
    model = rfann.Model(
        inputs=[Column(name=name, low=1, high=2) for name in inputs],
        outputs=[Column(name=name, low=0, high=1) for name in outputs],
        graph=Graph.trace(lambda x: affine(x, weights), len(inputs)),
    )
    models.save(model, path := Path("model.h5"))
    return path


def test_noise_on_separate_frequency_grid_is_trained_and_exported():
    for vg in range(1, 6):
        rows = [
            f"{f} 0.5 {-9 * f} {vg} {180 - 9 * f} 0.05 {50 - f} 0.4 {-5 * f}" for f in range(1, 9)
        ]
        rows += [f"{f} {0.1 * (f + vg)} 0.6 {10 * f} {0.1 * vg}" for f in (1, 2.5, 4, 6, 8)]
        Path(f"vg{vg}.s2p").write_text("\n".join(["# GHz S MA R 50", *rows]))
    Path("a.yaml").write_text(
        "data: {files: vg*.s2p, pattern: 'vg{vg}.s2p'}\ninputs: [vg, freq]\noutputs: [S, noise]\n"
        "model: {hidden: [8]}\ntrain: {max_epochs: 300}"
    )
    rfann.export("a.yaml", "touchstone", "a.s2p", at=["vg=2", "freq=3GHz,5GHz"], threads=1)
    expected = [[3e9, 0.5, 0.6, 30, 0.2], [5e9, 0.7, 0.6, 50, 0.2]]
    np.testing.assert_allclose(skrf.io.Touchstone("a.s2p").noise, expected, rtol=0.05)


@pytest.mark.parametrize(
    ("file_format", "at", "pattern"),
    [
        ("spice", [], "state-space"),
        ("verilog-a", [], "touchstone or mdif"),
        ("touchstone", ["w=1,2"], "--to mdif"),
        ("touchstone", [], r"--at .*\bw\b"),
        ("c", ["w=1"], r"--at .*--to c\b"),
        ("veriloga", [], "'verilog-a'"),
    ],
)
def test_error_names_remedy_and_preserves_output(file_format, at, pattern):
    path = rfann.export(save_linear_model(["freq"], S_COLUMNS), "touchstone", "a.s2p")
    original = path.read_text()
    with pytest.raises(rfann.RfannError, match=pattern):
        rfann.export(save_linear_model(["w", "freq"], S_COLUMNS), file_format, path, at=at)
    assert path.read_text() == original


@pytest.mark.parametrize("file_format", ["verilog-a", "spice", "c", "python", "onnx", "mdif"])
def test_previous_export_is_replaced_unless_modified(file_format):
    model, at = save_linear_model(["w"], ["y"]), ["w=1"] if file_format == "mdif" else []
    path = rfann.export(model, file_format, "a.txt", at=at, name="long_" * 16)
    previous = path.read_bytes()
    assert rfann.export(model, file_format, path, at=at).read_bytes() != previous
    path.write_bytes(modified := path.read_bytes() + b"* My library\n")
    with pytest.raises(rfann.RfannError, match=r"a\.txt"):
        rfann.export(model, file_format, path, at=at)
    assert path.read_bytes() == modified


def test_model_file_is_not_overwritten():
    original = (path := save_linear_model(["w"], ["y"])).read_bytes()
    with pytest.raises(rfann.UsageError, match=r"model\.h5.*input"):
        rfann.export(path, "c", path)
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    ("output", "keyword"), [("w1.s2p", "input"), ("runs/a/data.h5", "artifact")]
)
def test_data_files_of_config_are_not_overwritten(output, keyword):
    path = rfann.export(save_linear_model(["freq"], S_COLUMNS), "touchstone", "w1.s2p")
    original = path.read_text()
    Path("a.yaml").write_text("data: w1.s2p\ninputs: [freq]\noutputs: [S]")
    with pytest.raises(rfann.UsageError, match=f"{output}.*{keyword}"):
        rfann.export("a.yaml", "mdif", output)
    assert path.read_text() == original


def test_header_states_ranges_and_test_error_of_current_model(cli):
    Path("line.yaml").write_text(CONFIG)

    def export_header(model):
        cli(f"export {model} --to c -o line.c")
        return Path("line.c").read_text().partition("#include")[0]

    assert "width, from 0.001 to 0.002 m" in export_header("line.yaml")
    assert "8 test rows" in export_header("runs/line/model.h5")
    cli("export line.yaml --to c -o b.c --set test.max_rms_error=0", status=3)
    assert not Path("b.c").exists()
    rfann.train("line.yaml", overrides=["train.max_epochs=2"])
    assert "Verdict: untested" in export_header("runs/line/model.h5")


def test_every_format_states_verdict_and_missed_limit(cli):
    Path("line.yaml").write_text(CONFIG + "test: {max_rms_error: 0}")
    verdict = rfann.run("line.yaml")["verdict"]
    for name, options in {
        "a.c": "--to c",
        "a.py": "--to python",
        "a.onnx": "--to onnx",
        "a.s2p": "--to touchstone --at width=1mm",
        "a.mdf": "--to mdif --at width=1mm",
    }.items():
        messages = cli(f"export runs/line/model.h5 -o {name} {options}").stderr
        assert re.search(f"(?i)warning.*Verdict: {verdict}.*MISSES", messages)
        content = Path(name).read_text("latin-1")
        assert f"Verdict: {verdict}." in content
        assert "MISSES" in content
