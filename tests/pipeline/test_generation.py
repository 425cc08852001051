from pathlib import Path

import pytest

import rfann_cli as rfann
from rfann_cli.utils.errors import RfannError

CONFIG = """\
inputs: {x: [0, 0.5], freq: {range: [1 GHz, 5 GHz], sweep: 5}}
outputs: [S11]
sample: {count: 12, test_count: 4}
generate: {command: cp deck.s1p out.s1p, templates: deck.s1p, result: out.s1p}
model: {hidden: 2}
train: {max_epochs: 5}
"""


WIDER_RANGE = {"overrides": ["inputs.x=[0, 1]", "sample={count: 32, test_count: 8}"]}


@pytest.fixture
def config(cli):
    Path("deck.s1p").write_text("# Hz S RI R 50\n1e9 {x} 0\n2e9 0 {x}\n")
    Path("c.yaml").write_text(CONFIG)
    return "c.yaml"


def count_simulations():
    return len(list(Path().glob("runs/c/simulations/*/work/*")))


def test_wider_range_simulates_only_missing_designs(config):
    rfann.generate(config)
    for index in (1, 2):
        rfann.generate_shard(config, index, 2, **WIDER_RANGE)
    assert count_simulations() == 40
    rfann.generate(config, **WIDER_RANGE)
    rfann.generate(config)
    assert count_simulations() == 40


def test_unsimulated_samples_do_not_affect_later_samples(config):
    rfann.sample(config)
    after, fresh = (
        rfann.sample(config, folder=name, **WIDER_RANGE) for name in ("runs/c", "other")
    )
    assert rfann.info(after)["columns"] == rfann.info(fresh)["columns"]


def test_regenerating_identical_data_does_not_retrain(config):
    before = rfann.train(config).read_bytes()
    assert rfann.train(config, overrides=["generate.parallel=1"]).read_bytes() == before


def test_frequencies_beyond_the_simulated_sweep_are_out_of_range(config):
    rows = next(rfann.predict(config, at=["x=0.01", "freq=1.5GHz,4GHz"]))
    assert rows["in_range"].tolist() == [1, 0]


def test_stage_does_not_overwrite_a_user_file(config):
    with pytest.raises(RfannError, match="move it"):
        rfann.sample(config, output=config)
    assert Path(config).read_text() == CONFIG


def test_test_rows_exclude_designs_seen_in_training(config, caplog):
    files = [rfann.train(config), "runs/c/data.h5"]
    rfann.test(config, inputs=files, output="t.h5", overrides=["split.test=0.5"])
    assert rfann.info("t.h5")["rows"] == 4 * 2
    assert "12 test rows" in caplog.text


def test_unconverged_points_are_excluded(config):
    Path("f.py").write_text(
        "import numpy as np\n"
        "def f(x, freq): return {'y': np.where((x > 0.4) & (freq > 4e9), np.nan, x), 'z': freq}"
    )
    overrides = ["generate={function: f.py:f}", "outputs=[y, z]"]
    assert 70 < rfann.info(rfann.split(config, overrides=overrides))["rows"] < 80


def test_renamed_config_and_other_working_directory_reuse_simulations(config, monkeypatch):
    root = Path.cwd()
    rfann.generate(config)
    rfann.generate(config, **WIDER_RANGE)
    Path(config).rename("d.yaml")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert rfann.info(rfann.generate("../d.yaml", **WIDER_RANGE))["rows"] == 40 * 2
    rfann.generate("../d.yaml", overrides=[*WIDER_RANGE["overrides"], "sample.count=33"])
    monkeypatch.chdir(root)
    rfann.generate("d.yaml", overrides=[*WIDER_RANGE["overrides"], "sample.count=33"])
    assert len(list(root.glob("**/simulations/*/work/*"))) == 41


def test_resimulate_repeats_every_design_and_keeps_old_results(cli, config):
    for options, expected_count in (
        ("", 16),
        ("--force", 16),
        ("--resimulate", 32),
        ("--force", 32),
    ):
        cli(f"generate {config} {options}")
        assert (
            count_simulations() == len(list(Path().glob("runs/c/*/*/results/*"))) == expected_count
        )


def test_new_version_repeats_every_stage_but_no_simulation(cli, config, monkeypatch):
    samples = rfann.info(rfann.sample(config))["columns"]
    cli(f"train {config}")
    monkeypatch.setattr("rfann_cli.pipeline.runs.__version__", "99.0")
    assert cli(f"train {config}").stderr.count("Wrote") == 5
    assert (count_simulations(), rfann.info("runs/c/samples.h5")["columns"]) == (16, samples)


def test_later_commands_report_failed_designs(cli, config):
    command = "sh -c 'case {x} in 0.0*) exit 1;; esac; cp deck.s1p out.s1p'"
    Path(config).write_text(CONFIG.replace("cp deck.s1p out.s1p", f'"{command}"'))
    cli(f"generate {config}")
    for options in ("", "-i runs/c/data.h5 -o s.h5"):
        assert "designs failed" in cli(f"split {config} {options}").stderr
    assert count_simulations() == 16
