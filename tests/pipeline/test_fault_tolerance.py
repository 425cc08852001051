"""After a failure, earlier results remain, and the user gets a message and no traceback."""

import logging
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

import rfann_cli as rfann
from rfann_cli.utils import progress

ARTIFACT_KINDS = ["samples", "data", "split", "scaled", "model", "test"]
# Runs rfann, and sends it SIGKILL just before it renames a finished file to the artifact argv[1].
KILL_BEFORE_RENAME = """
import os, signal, sys
from rfann_cli.cli import main

def kill_before_rename(event, arguments):
    if event == "os.rename" and os.path.basename(arguments[1]) == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_before_rename)
main(sys.argv[2:])
"""
RFANN = [sys.executable, "-m", "rfann_cli"]


def start_rfann(*arguments, prefix=(), **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*prefix, *RFANN, *arguments], **pipes, **options)


def read_error_message(process, status):
    message = process.communicate()[1]
    assert process.returncode == status, message
    assert "Traceback" not in message
    return message


def read_artifact_bytes(directory):
    return {path.name: path.read_bytes() for path in Path(directory).glob("*.h5*")}


@pytest.mark.parametrize("max_file_size", [2_000, 30_000])
def test_full_disk_preserves_existing_artifacts(line_config, max_file_size, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would leave truncated .pyc files
    rfann.split(line_config)
    before = read_artifact_bytes("runs/line")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    process = start_rfann(
        "split", line_config, "--set=sample.count=2000", preexec_fn=limit_file_size
    )
    assert "samples.h5" in read_error_message(process, 1)
    assert read_artifact_bytes("runs/line") == before


def test_read_only_directory_is_reported(line_config):
    Path("runs/line").mkdir(parents=True, mode=0o555)
    without_privilege = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    process = start_rfann("sample", line_config, "-o", "runs/line/s.h5", prefix=without_privilege)
    assert "runs/line/s.h5: Permission denied" in read_error_message(process, 1)


def test_closed_pipe_prints_no_error(line_config):
    model = rfann.train(line_config)
    with start_rfann("predict", model, "--at=length=3mm", "--at=freq=1GHz:2GHz:500000") as process:
        assert process.stdout.readline().startswith("length,freq,")
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        (lambda file: file.attrs.update(format_version=2), "newer rfann"),
        (lambda file: file.attrs.pop("kind"), "not one that rfann wrote"),
        (lambda file: file.update(x=h5py.ExternalLink("data.h5", "/")), "link to other data"),
        (lambda f: f.create_dataset("x", (9,), "u1", external="line.yaml"), "link to other data"),
    ],
)
def test_unsupported_artifact_is_neither_read_nor_replaced(cli, line_config, change, expected_text):
    with h5py.File(rfann.train(line_config), "r+") as file:
        change(file)
    before = read_artifact_bytes("runs/line")
    assert expected_text in cli("info runs/line/model.h5", status=1).stderr
    assert expected_text in cli("train line.yaml", status=1).stderr
    assert read_artifact_bytes("runs/line") == before


def test_model_with_a_missing_member_is_reported_as_damaged(cli, line_config):
    with h5py.File(rfann.train(line_config), "r+") as file:
        del file["graph"][next(name for name in file["graph"] if name.startswith("dense"))]
    assert "damaged" in cli("predict runs/line/model.h5 --at length=1 --at freq=1", 1).stderr


def test_user_file_in_the_run_directory_is_preserved(cli, line_config):
    Path("data.h5").write_text("my notes")
    assert "--dir" in cli("generate line.yaml --dir .", status=1).stderr
    assert Path("data.h5").read_text() == "my notes"


def test_paths_may_contain_spaces_and_non_ascii_characters(cli, line_config):
    directory = Path("mät ningar [1] 測定")
    directory.mkdir()
    config = shutil.move(line_config, directory / "lï ne.yaml")
    cli(["run", config])
    cli(["predict", config, "--at=length=3mm", "--at=freq=2GHz", "-o", directory / "ö ut.csv"])
    assert Path("runs/lï ne/model.h5").exists()
    assert (directory / "ö ut.csv").read_text().startswith("length,freq")


def test_diverging_training_preserves_the_existing_model(cli, line_config):
    before = rfann.train(line_config).read_bytes()
    diverging_settings = "train={method: backprop, learning_rate: 1e12}"
    assert "diverged" in cli(["train", line_config, "--set", diverging_settings], status=1).stderr
    assert Path("runs/line/model.h5").read_bytes() == before


@pytest.mark.parametrize("setting", ["sample.count=1000000000", "model.hidden=[100000, 100000]"])
def test_oversized_request_is_refused_under_a_memory_limit(line_config, setting):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    assert "limit" in read_error_message(
        start_rfann("train", line_config, "--set", setting, preexec_fn=limit_memory), 2
    )


def test_model_with_oversized_nodes_is_refused(cli, line_config):
    with h5py.File(rfann.train(line_config), "r+") as file:
        nodes = file["graph/nodes"]
        nodes[()] = nodes[()].replace(b'"width": 2', b'"width": 2000000000', 1)
    assert "limit of 20,000,000" in cli("info runs/line/model.h5", 1).stderr


def test_file_name_may_start_with_a_tilde(cli):
    Path("~copy.csv").write_text("x,y\n1,2\n")
    assert rfann.import_files("~copy.csv")["y"] == 2


def test_run_killed_in_every_stage_gives_the_same_result(line_config):
    directory = Path("runs/line")
    for index, kind in enumerate(ARTIFACT_KINDS):
        command = [sys.executable, "-c", KILL_BEFORE_RENAME, f"{kind}.h5", "run", line_config]
        assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
        written_kinds = {rfann.info(path)["kind"] for path in directory.glob("*.h5")}
        assert written_kinds == set(ARTIFACT_KINDS[:index])
        [temporary_file] = directory.glob("*.part")
        assert temporary_file.name.startswith(f".{kind}.h5.")
    assert rfann.run(line_config) == rfann.run(line_config, folder="uninterrupted")
    assert not list(directory.glob("*.part"))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_training_resumes(cli, line_config, monkeypatch, caplog, signal_number):
    epochs = []

    def interrupt_at_third_report(record):
        if hasattr(record, "progress") and (match := re.match(r"epoch (\d+)", record.progress[3])):
            epochs.append(int(match[1]))
            if len(epochs) == 3:
                signal.raise_signal(signal_number)
        return True

    caplog.set_level(logging.DEBUG, progress.log.name)
    monkeypatch.setattr(progress.progress_log, "filters", [interrupt_at_third_report])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    command = "train line.yaml --set train.method=quasi-newton"
    assert "interrupted" in cli(command, status=128 + signal_number).stderr
    assert not Path("runs/line/model.h5").exists()
    cli(command)
    assert epochs[0] < epochs[1] < epochs[2] < epochs[3]
    assert not Path("runs/line/.model-checkpoints").exists()
