"""`rfann init` for shipped examples and for data files."""

import json
import shlex
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import yaml
from sample_tables import SWEEP, make_scattered, make_typed

import rfann_cli as rfann
from rfann_cli.pipeline.commands import examples
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.config_loader import Document

PROJECT = Path(__file__).parents[2]
with patch.object(examples, "_get_package_directory", lambda: PROJECT):
    EXAMPLE_NAMES = list(examples.list_examples())


def load_config(path):
    return Document.read(path).validate(Config)


@pytest.fixture(autouse=True)
def _use_checkout_examples(monkeypatch):
    monkeypatch.setattr(examples, "_get_package_directory", lambda: PROJECT)


INIT_CASES = sorted((Path(__file__).parents[1] / "cases-init").iterdir())


def write_csv(path, columns):
    values = np.column_stack(list(columns.values()))
    np.savetxt(path, values, "%.9g", ",", header=",".join(columns), comments="")


def read_inputs_and_outputs(config_path):
    config = yaml.safe_load(config_path.read_text())
    return config["inputs"], config["outputs"]


def test_init_finds_parameters_in_names_and_its_config_runs(cli, write_files):
    write_files(SWEEP)
    cli(["init", *SWEEP, "-o", "configs/a.yaml"], status=0)
    config = load_config("configs/a.yaml")
    assert (config.inputs, config.outputs) == (("r", "c", "freq"), ("S",))
    assert '["../sweep/*.s1p"]' in Path("configs/a.yaml").read_text()
    cli("split configs/a.yaml", status=0)


def test_init_quotes_names_with_yaml_syntax(write_files):
    write_files(
        {"a #1.csv": "null,$w: x,y\n" + "".join(f"{n % 2},{n // 2},{n * n}\n" for n in range(8))}
    )
    config = load_config(rfann.init("a #1.csv"))
    assert (config.inputs, config.outputs) == (("null", "$w: x"), ("y",))
    assert config.data.list_paths()[0].name == "a #1.csv"


def test_init_without_parameters_suggests_pattern_or_manifest(cli, write_files):
    write_files({"left.s1p": "#\n1 0.1 0\n2 0.2 0\n", "right.s1p": "#\n1 0.3 0\n2 0.4 0\n"})
    assert "--pattern or --manifest" in cli("init left.s1p right.s1p", status=2).stderr


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_init_copies_the_files_that_an_example_references(write_files, name):
    path = rfann.init(name, "new/config.yaml")
    if any(match.is_dir() for match in PROJECT.glob(f"configs/**/{name}")):
        assert (path.parent / name).is_dir()
    if data := load_config(path).data:
        assert all(
            file.resolve().is_relative_to(Path("new").resolve()) for file in data.list_paths()
        )


def test_init_lists_the_examples_and_never_overwrites(cli, write_files):
    assert "yagi" in cli("init", status=0).stderr
    assert Path("fet.yaml").exists()
    write_files({"yagi/solve.py": "mine"})
    cli("init yagi", status=2)
    assert (Path("yagi/solve.py").read_text(), Path("yagi.yaml").exists()) == ("mine", False)


@pytest.mark.parametrize("case", INIT_CASES, ids=lambda case: case.name)
def test_init_finds_the_inputs_of_each_case(cli, case):
    expected = json.loads((case / "expected.json").read_text())
    shutil.copytree(case, ".", dirs_exist_ok=True)
    cli(shlex.split(expected["command"])[1:])
    config = yaml.safe_load(Path("c.yaml").read_text())
    assert {key: config[key] for key in ("inputs", "outputs")} == expected["checks"]
    cli("generate c.yaml")


def test_init_reports_inferred_columns_in_stderr_and_config(cli):
    inputs, outputs = make_typed(np.random.default_rng(0))
    write_csv("t.csv", {"Lfd": np.arange(24)} | inputs | outputs)
    for text in (cli("init t.csv").stderr, Path("t.yaml").read_text()):
        assert "): a, b\n" in text
        assert "): Lfd\n" in text


def test_init_does_not_report_declared_inputs_as_guesses(cli):
    for w in (1, 2, 4):
        Path(f"w{w}.s1p").write_text(f"#\n1 0.{w} 0\n2 0.{w}5 0\n")
    messages = cli("init w1.s1p w2.s1p w4.s1p --pattern w{w} -o c.yaml").stderr
    assert "guess" not in (messages + Path("c.yaml").read_text()).lower()


@pytest.mark.parametrize("unit", ["", "um"])
@pytest.mark.parametrize("has_own_points", [False, True])
def test_init_infers_parameter_from_file_names(write_files, unit, has_own_points):
    for w in (2, 5, 9):
        v = np.linspace(0, 1 + has_own_points * w / 70, 9)
        write_csv(
            f"w{w}{unit}.csv", {"v": v, "i": w * v**2, "vth": np.full(9, 0.3 + 1 / (w + 1.1))}
        )
    assert read_inputs_and_outputs(rfann.init("w*.csv", "c.yaml")) == (["w", "v"], ["i", "vth"])


def test_unit_option_applies_to_inferred_parameter(cli):
    for w in (1, 2, 4):
        Path(f"w{w}.s1p").write_text(f"#\n1 0.{w} 0\n2 0.{w}5 0\n")
    assert "1 um to 4 um" in cli("init w1.s1p w2.s1p w4.s1p --unit w=um -o c.yaml").stderr


def test_batch_number_in_file_names_is_not_a_parameter(write_files):
    for batch in (1, 2, 3):
        inputs, outputs = make_scattered(np.random.default_rng(batch), 20)
        write_csv(f"part{batch}.csv", {"k": np.arange(20)} | inputs | outputs)
    assert read_inputs_and_outputs(rfann.init("part*.csv", "c.yaml")) == (
        ["a", "b", "c"],
        ["y", "z"],
    )


def test_run_numbers_in_file_names_are_refused_as_the_only_parameter(cli):
    for run in (1, 2, 3):
        Path(f"run{run}.s1p").write_text(f"#\n1 0.{run} 0\n2 0.{run}5 0\n")
    assert "--pattern or --manifest" in cli("init run1.s1p run2.s1p run3.s1p", 2).stderr


def test_curves_with_a_shared_abscissa_have_one_input(write_files):
    x = np.array([1, 2, 4, 7, 9.5])
    write_csv("t.csv", {"gain X": x, "gain Y": 1 / x, "nf X": x, "nf Y": x**2})
    assert read_inputs_and_outputs(rfann.init("t.csv")) == (["gain X"], ["gain Y", "nf Y"])
