import json
import os
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.io import artifacts

KINDS = ["samples", "data", "split", "scaled", "model", "test"]


def list_written_kinds(result):
    return re.findall(r"Wrote \S*?(\w+)\.h5", result.stderr)


def test_run_writes_every_artifact_once(cli, line_config):
    assert list_written_kinds(cli("run line.yaml")) == KINDS
    assert list_written_kinds(cli("run line.yaml")) == []
    for kind in KINDS:
        with h5py.File(f"runs/line/{kind}.h5") as file:
            assert (file.attrs["kind"], file.attrs["format_version"]) == (kind, 1)
            assert json.loads(file.attrs["config"])["outputs"] == ["S21"]
        assert f"kind: {kind}" in cli(f"info runs/line/{kind}.h5").stdout
        assert json.loads(cli(f"info runs/line/{kind}.h5 --json").stdout)["seed"] == 0


@pytest.mark.parametrize(
    ("change", "first"),
    [
        ("test.max_average_error=2%", "test"),
        ("train.seed=3", "model"),
        ("scale.freq=asinh", "scaled"),
        ("outputs=[S11, S21]", "split"),
        ("sample.count=21", "samples"),
    ],
)
def test_changed_setting_repeats_only_dependent_stages(cli, line_config, change, first):
    cli("run line.yaml --set test=")
    second_run = cli(["run", line_config, "--set", "test=", "--set", change])
    assert list_written_kinds(second_run) == KINDS[KINDS.index(first) :]


def test_data_files_are_identified_by_content(cli, write_config):
    Path("d.csv").write_text("w,y\n1,1\n2,4\n3,9\n")
    cli(["scale", write_config("d.csv", "w", "y")])
    os.utime("d.csv", (0, 0))
    shutil.copytree(".", "moved")
    assert list_written_kinds(cli("scale moved/c.yaml --dir moved/runs/c")) == []
    Path("d.csv").write_text("w,y\n1,1\n2,4\n3,8\n")
    assert list_written_kinds(cli("scale c.yaml")) == ["data", "split", "scaled"]


def test_content_digest_is_cached_until_the_artifact_changes(cli, line_config, monkeypatch):
    cli("scale line.yaml")
    with monkeypatch.context() as patch:
        patch.delattr(artifacts, "compute_content_digest")
        assert list_written_kinds(cli("scale line.yaml")) == []
    with h5py.File("runs/line/data.h5", "r+") as file:
        file["columns/S21_re"][0] += 0.1
    assert list_written_kinds(cli("scale line.yaml")) == ["split", "scaled"]


def test_same_seed_gives_the_same_model(line_config):
    first, second_run, other = (
        rfann.load(
            rfann.train(line_config, folder=directory, overrides={"train.seed": seed})
        ).graph.weights
        for directory, seed in [("a", 1), ("b", 1), ("c", 2)]
    )
    assert np.array_equal(first, second_run)
    assert not np.array_equal(first, other)


def test_missed_limit_exits_3_even_when_up_to_date(cli, line_config):
    for _ in range(2):
        result = cli("test line.yaml --json --set test.max_worst_error=1e-9", status=3)
        assert [check["met"] for check in json.loads(result.stdout)["limits"]] == [True, False]


def test_explicit_files_allow_split_and_scale_in_either_order(cli, line_config):
    cli("sample line.yaml -o s.h5")
    cli("generate line.yaml -i s.h5 -o d.h5")
    for first, second in [("split", "scale"), ("scale", "split")]:
        cli(f"{first} line.yaml -i d.h5 -o half.h5")
        cli(f"{second} line.yaml -i half.h5 -o {second}.h5")
        cli(f"train line.yaml -i {second}.h5 -o {second}-model.h5")
    weights = [rfann.load(f"{last}-model.h5").graph.weights for last in ("scale", "split")]
    assert np.array_equal(*weights)
    os.utime("d.h5", (0, 0))
    assert list_written_kinds(cli("generate line.yaml -i s.h5 -o d.h5")) == []
    assert Path("d.h5").stat().st_mtime > 0
    cli("test line.yaml -i d.h5 -i scale-model.h5 -o t.h5")
    assert not Path("runs").exists()
    assert "rfann scale" in cli("train line.yaml -i s.h5 -o m.h5", status=1).stderr
    assert "is an input too" in cli("split line.yaml -i d.h5 -o d.h5", status=2).stderr


def test_truncated_input_names_the_stage_to_rerun(cli, line_config, cases):
    shutil.copy(cases / "h5-truncated/data.h5", ".")
    message = cli("split line.yaml -i data.h5 -o split.h5", status=1).stderr
    assert all(word in message for word in ["data.h5", "truncated or damaged", "rfann generate"])
    assert not Path("split.h5").exists()
