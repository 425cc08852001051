"""Models with known equations, and the compilers, runtimes and simulators that run exports."""

import ctypes
import json
import os
import runpy
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli import models
from rfann_cli.data.table import Table
from rfann_cli.estimators.mlp import Mlp
from rfann_cli.graph import Graph, affine, concat, constant, dense, differentiate, parameters
from rfann_cli.graph.rules import FUNCTIONS
from rfann_cli.models.base import Model
from rfann_cli.models.circuit import Circuit
from rfann_cli.models.rlc_network import RlcNetwork
from rfann_cli.models.scaling import Column
from rfann_cli.models.state_space import StateSpaceModel
from rfann_cli.models.waveform import RecurrentModel
from rfann_cli.rf import ports

TIGHT_TOLERANCES = ".options reltol=1e-10 vntol=1e-13 abstol=1e-18"


def find_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def export(tmp_path):
    """A function that saves a model and exports it to a file in `tmp_path`."""

    def export_model(model, file_format, file_name, **options):
        models.save(model, tmp_path / "model.h5")
        return rfann.export(tmp_path / "model.h5", file_format, tmp_path / file_name, **options)

    return export_model


@pytest.fixture(params=["c", "c++", "python", "onnx", "javascript"])
def run_code(request, export):
    """A function that exports a model to one language, and evaluates it at (inputs, rows)."""

    def run_c(model, x, compiler="cc", standard="c99"):
        source = export(model, "c", "net.c")
        library = source.with_name(f"net{len(list(source.parent.glob('*.so')))}.so")
        flags = f"-std={standard} -pedantic -Wall -Wextra -Werror -O1 -shared -fPIC".split()
        subprocess.run([find_program(compiler), *flags, source, "-o", library, "-lm"], check=True)
        predict, y = ctypes.CDLL(library).net_predict, np.empty((x.shape[1], len(model.outputs)))
        for input_row, output_row in zip(x.T.copy(), y, strict=True):
            predict(input_row.ctypes, output_row.ctypes)
        return y.T

    def run_python(model, x):
        module = runpy.run_path(export(model, "python", "net.py"))
        outputs = module["predict"](dict(zip(model.input_names, x, strict=True)))
        return np.array([outputs[name] for name in model.output_names])

    def run_onnx(model, x):
        runtime, path = pytest.importorskip("onnxruntime"), export(model, "onnx", "net.onnx")
        pytest.importorskip("onnx").checker.check_model(path, full_check=True)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        return runtime.InferenceSession(path, options).run(None, {"inputs": x.T.copy()})[0].T

    def run_javascript(model, x):
        url = export(model, "javascript", "net.mjs").as_uri()
        inputs = dict(zip(model.input_names, x.tolist(), strict=True))
        script = (
            f"import {{ OUTPUTS, predict }} from '{url}';"
            f"const y = predict({json.dumps(inputs)});"
            "console.log(JSON.stringify(OUTPUTS.map((name) => Array.from(y[name], String))));"
        )
        command = [find_program("node"), "--input-type=module"]
        process = subprocess.run(command, input=script, text=True, capture_output=True)
        assert not process.returncode, process.stderr
        return np.array(json.loads(process.stdout), float)

    run_cpp = partial(run_c, compiler="g++", standard="c++11")
    runners = {"c": run_c, "c++": run_cpp, "python": run_python, "onnx": run_onnx}
    return (runners | {"javascript": run_javascript})[request.param]


@pytest.fixture
def ngspice(tmp_path):
    """A function that analyzes a circuit, with every `.sub` file included, and returns `vectors`.

    The first row of the result is the sweep variable. The function's `log` is the last output.
    """

    def run_analysis(circuit, analysis, vectors, options=TIGHT_TOLERANCES):
        result_path = tmp_path / "result.txt"
        result_path.unlink(missing_ok=True)
        includes = [f".include {path.name}" for path in tmp_path.glob("*.sub")]
        control = ["set numdgt=15 wr_singlescale", analysis, f"wrdata result.txt {vectors}", "quit"]
        deck = ["test", *includes, circuit, options, ".control", *control, ".endc", ".end"]
        (tmp_path / "test.cir").write_text("\n".join(deck))
        command = [find_program("ngspice"), "-n", "-b", "test.cir"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)
        run_analysis.log = log = process.stdout + process.stderr
        assert result_path.exists(), log  # ngspice's exit status does not indicate failure
        assert "abort" not in log, log
        return np.loadtxt(result_path, ndmin=2).T

    return run_analysis


@pytest.fixture
def verilogae(export, tmp_path, monkeypatch):
    """A function that exports to Verilog-A, and evaluates the branches at voltages like `br_ds`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def evaluate_branches(model, voltages, parameter_values):
        python = os.environ.get("RFANN_VERILOGAE") or pytest.skip("set RFANN_VERILOGAE")
        path = export(model, "verilog-a", "net.va")
        request = json.dumps([str(path), voltages, parameter_values], default=np.ndarray.tolist)
        host = Path(__file__).with_name("verilogae_host.py")
        subprocess.run([python, "-I", host], input=request, text=True, check=True)
        return np.array(json.loads(path.with_suffix(".json").read_text()))

    return evaluate_branches


@pytest.fixture
def vacask(tmp_path):
    """A function that analyzes a circuit that loads `net.va`, and returns its vectors by name."""
    if "RFANN_VACASK" not in os.environ:
        pytest.skip("set RFANN_VACASK to the vacask program")

    def run_analysis(circuit, analysis, options="reltol=1e-9 vntol=1e-12 abstol=1e-16"):
        deck = ["test", "ground 0", 'load "resistor.osdi"', 'load "net.va"', "model net net"]
        deck += [f"model {name} {name}" for name in ("resistor", "vsource", "isource")]
        deck += [circuit, "control", f'options rawfile="binary" {options}']
        deck += [f"analysis result {analysis}", "endc", ""]
        (tmp_path / "test.sim").write_text("\n".join(deck))
        (result_path := tmp_path / "result.raw").unlink(missing_ok=True)
        command = [os.environ["RFANN_VACASK"], "test.sim"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
        assert result_path.exists(), process.stdout + process.stderr
        header, _, body = result_path.read_bytes().partition(b"Binary:\n")
        names = [line.split()[1] for line in header.decode().split("Variables:\n")[-1].splitlines()]
        values = np.frombuffer(body, complex if b"complex" in header else float)
        return dict(zip(names, values.reshape(-1, len(names)).T, strict=True))

    return run_analysis


@pytest.fixture
def make_model():
    """A factory of static models with inputs on -3..3. The first is in volts, so it is a pin."""

    def make_static_model(function, inputs=("v", "w"), outputs=None):
        graph = Graph.trace(function, len(inputs))
        outputs = outputs or [f"y{index}" for index in range(graph.output.width)]
        return Model(
            inputs=[
                Column(name=name, unit="" if index else "V", low=-3, high=3)
                for index, name in enumerate(inputs)
            ],
            outputs=[Column(name=name, low=0, high=1) for name in outputs],
            graph=graph,
        )

    return make_static_model


@pytest.fixture
def all_operations_model(make_model):
    """A model that applies every graph operation, both to a pin and to a parameter."""

    def apply_operations(x):
        rng, positive = np.random.default_rng(0), x * x + 0.1
        parts = [
            (positive if name in ("log", "sqrt", "reciprocal") else x * -1.3).apply(name)
            for name in FUNCTIONS
        ]
        hidden = dense(x, rng.normal(size=(5, 3))).apply("tanh")
        network = Graph(x, dense(hidden * x[1] + x[0], rng.normal(size=(2, 6))))
        parts += [network.output, differentiate(network, 0)]
        parts += [affine(x, [[1, -2]], 3), parameters(x, [2.5]) * x[0]]
        return concat([*parts, (x * 9).apply("softplus"), constant(-4), x[:0], x[1], x[0] - x[0]])

    return make_model(apply_operations)


@pytest.fixture
def sweep_points():
    """Inputs as (2, 13): the pin from -3 to 3 V in steps of 0.5 V, and the parameter at 0.7."""
    return np.array([np.linspace(-3, 3, 13), np.full(13, 0.7)])


@pytest.fixture
def special_names_model(make_model):
    """A model whose column names are keywords, comment delimiters or invalid identifiers."""
    outputs = ["v", "*/ end\n.end `x \\", '"""??/', "nn_2", "module", "0", "\N{OHM SIGN}"]
    return make_model(lambda x: (x[0] * x[1]).apply("tanh") * np.arange(1, 8), ["V", "m"], outputs)


@pytest.fixture
def steep_sigmoid(make_model, cases):
    """A model of one steep sigmoid and its derivative, some inputs, and the expected outputs."""
    weights, case = (
        json.loads((cases / "export-sigmoid-overflow" / name).read_text())
        for name in ("net.json", "expected.json")
    )
    build_layers = Mlp(hidden=(1,), activation="sigmoid").build_layers
    graph = Graph.trace(lambda x: build_layers(x, 1, np.random.default_rng(0)), 1)
    graph = graph.with_weights([weights["w"], weights["b"], 1, 0])
    with_derivative = Graph(graph.input, concat([graph.output, differentiate(graph, 0)]))
    checks = case["checks"]
    expected = pytest.approx(np.array([checks["y"], checks["dy_dv"]]), abs=checks["abs_tol"])
    return make_model(with_derivative, ["v"]), np.array(checks["v"], float), expected


@pytest.fixture
def make_state_space():
    """A factory of random state-space models, with `freq` up to 1 GHz and other inputs up to 1."""

    def make_random_model(
        port_count=2, passive=True, inputs=("freq", "w"), outputs=None, resonator_count=3, **fields
    ):
        rng = np.random.default_rng(port_count)
        sizes = {"ports": port_count, "resonators": resonator_count}
        if passive == "rlc":
            circuit = RlcNetwork(**sizes, branches=[(2, 1)], series_terms=1, shunt_terms=1)
        else:
            circuit = Circuit(**sizes, passive=passive, reciprocal=passive)
        hidden_weights = rng.normal(size=(4, len(inputs)))
        output_weights = rng.normal(0, 0.3, (circuit.coefficient_count, 5))
        s = np.zeros((1, port_count, port_count), complex)
        outputs = outputs or Table({}).assign(ports.from_matrices(s)).columns
        return StateSpaceModel(
            inputs=[Column(name=n, low=0, high=1e9 if n == "freq" else 1) for n in inputs],
            outputs=[Column(name=name, low=-1, high=1) for name in outputs],
            graph=Graph.trace(
                lambda x: dense(dense(x, hidden_weights).apply("tanh"), output_weights),
                len(inputs) - 1,
            ),
            circuit=circuit,
            frequency_unit=5e8,
            **{"dc_known": True} | fields,
        )

    return make_random_model


@pytest.fixture
def recurrent_model():
    """A discrete-time model with one state and one delayed sample."""
    return RecurrentModel(
        inputs=[Column(name="time", low=0, high=1), Column(name="vin", low=-1, high=1)],
        outputs=[Column(name="vout", low=-1, high=1)],
        graph=Graph.trace(
            lambda x: concat([x[0] - x[1] + x[2], (x[0] + x[2] * 0.5).apply("tanh")]), 3
        ),
        time="time",
        states=1,
        delays=(0, 1),
    )
