import errno
import fcntl
import os
import re
import shutil
from pathlib import Path

import h5py
import pytest
from filelock import FileLock

import rfann_cli as rfann
from rfann_cli.pipeline import run_directory
from rfann_cli.utils.errors import RfannError


def test_run_directory_has_one_config_and_one_process(cli, line_config):
    cli("sample line.yaml")
    Path("other").mkdir()
    shutil.copy(line_config, "other")
    assert "--dir" in cli("sample other/line.yaml", status=2).stderr
    with FileLock("runs/line/.lock"):
        assert "in use" in cli("sample line.yaml", status=1).stderr


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524])
def test_lease_without_flock_excludes_others_until_it_expires(tmp_path, monkeypatch, error_number):
    def refuse_flock(*_):
        raise OSError(error_number, os.strerror(error_number))

    def configure_lease(expiry_seconds, timeout_seconds):
        monkeypatch.setattr(run_directory, "LEASE_EXPIRY_SECONDS", expiry_seconds)
        monkeypatch.setattr(run_directory, "LEASE_TIMEOUT_SECONDS", timeout_seconds)

    assert run_directory.LEASE_TIMEOUT_SECONDS > run_directory.LEASE_EXPIRY_SECONDS
    monkeypatch.setattr(fcntl, "flock", refuse_flock)
    monkeypatch.setattr(run_directory, "LEASE_HEARTBEAT_SECONDS", 0.02)
    held, abandoned = tmp_path / "held", tmp_path / "abandoned"
    # In each step one limit is far beyond the other, so the machine's speed does not matter.
    configure_lease(expiry_seconds=3600, timeout_seconds=60)
    with run_directory.lock_directory(held):
        configure_lease(expiry_seconds=3600, timeout_seconds=0.05)
        with pytest.raises(RfannError, match="in use"), run_directory.lock_directory(held):
            pass
    configure_lease(expiry_seconds=0.1, timeout_seconds=60)
    with run_directory.lock_directory(held):
        shutil.copytree(held, abandoned)  # the copy is what a killed holder leaves
    with run_directory.lock_directory(abandoned):
        pass


@pytest.mark.parametrize("kind", ["samples", "data", "model"])
def test_truncated_artifact_is_backed_up_and_rebuilt(cli, line_config, kind):
    rfann.train(line_config)
    path = Path(f"runs/line/{kind}.h5")
    truncated_contents = [path.read_bytes()[:size] for size in (100, 3000, -1)]
    for content in truncated_contents:
        path.write_bytes(content)
        assert re.findall(r"Wrote \S+/(\w+)\.h5", cli("train line.yaml").stderr) == [kind]
        assert rfann.info(path)["kind"] == kind
    assert [backup.read_bytes() for backup in list_backups()] == truncated_contents


def list_backups():
    return sorted(Path("runs/line").glob("*.bak"))


def simulate_upgrade(monkeypatch):
    """Make the run look like one of release 0.3.0, which recorded no output digests."""
    for record in Path("runs/line").glob(".*.rfann"):
        record.unlink()
    monkeypatch.setattr("rfann_cli.pipeline.runs.__version__", "99.0")


def edit_column(kind):
    with h5py.File(f"runs/line/{kind}.h5", "r+") as file:
        file["columns/S21_re"][0] += 1e-4
    return Path(f"runs/line/{kind}.h5").read_bytes()


def test_upgrade_replaces_verified_artifacts_without_backup(cli, line_config, monkeypatch):
    rfann.test(line_config)
    simulate_upgrade(monkeypatch)
    # The split, the scaling and the model all change, so only `input_hashes` verifies them.
    messages = cli("train line.yaml --set split.validation=0.3").stderr
    assert messages.count("Wrote") == 5
    assert ".bak" not in messages
    assert not list_backups()


def test_upgrade_reports_unverified_artifacts_in_one_line(line_config, monkeypatch, caplog):
    rfann.train(line_config)
    edited_data = edit_column("data")
    rfann.test(line_config)  # split.h5 now lists the digest of the edited data
    edited_split = edit_column("split")
    simulate_upgrade(monkeypatch)
    rfann.train(line_config)
    assert [backup.read_bytes() for backup in list_backups()] == [edited_data, edited_split]
    [message] = [message for message in caplog.messages if ".bak" in message]
    assert "data.h5.1.bak, split.h5.1.bak" in message


def test_modified_artifact_is_backed_up_even_if_a_later_stage_read_it(line_config):
    rfann.split(line_config)
    edited_split = edit_column("split")
    rfann.scale(line_config)
    rfann.split(line_config, force=True)
    assert [backup.read_bytes() for backup in list_backups()] == [edited_split]
