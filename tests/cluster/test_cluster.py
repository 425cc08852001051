import os
import shlex
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from pydantic import TypeAdapter, ValidationError

from rfann_cli.cluster import Cluster
from rfann_cli.data.table import Table
from rfann_cli.sources import AnySource
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError

distributed = pytest.importorskip("distributed")

# The third design kills the worker that runs it, once. Each reports its worker's process id.
WORKER_KILLING_SCRIPT = """
if [ $1 = 3 ] && mkdir "$2/killed"; then {kill_command}; sleep 600; fi
printf "y,worker\\n$1,$PPID\\n" > out.csv
"""
SHELL_SYNTAX_NAME = 'it\'s a "run" #1; $(echo x) 100%j'
SECTION = {"command": "sh {config_dir}/solve.sh {x} {config_dir}", "result": "out.csv"}


def simulate_designs(directory, design_count, **section):
    """Simulate x = 1, ..., `design_count`, with `directory` as the config's and the run's."""
    source = TypeAdapter(AnySource).validate_python(
        section, context={"config_directory": directory}
    )
    return source.simulate(Table({"x": np.arange(1.0, design_count + 1)}), directory)


def install_scripts(directory, monkeypatch, scripts):
    """Put shell scripts, by name, first on PATH."""
    for name, script in scripts.items():
        (directory / name).write_text(f"#!/bin/sh\n{script}")
        (directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")


def list_listening_addresses():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    connections = [connection for process in processes for connection in process.net_connections()]
    return {
        connection.laddr for connection in connections if connection.status == psutil.CONN_LISTEN
    }


def test_local_cluster_uses_tls_on_loopback_and_survives_a_killed_worker(tmp_path):
    (tmp_path / "solve.sh").write_text(WORKER_KILLING_SCRIPT.format(kill_command="kill -9 $PPID"))
    (tmp_path / "model.py").write_text("def solve(x): return {'y': -x}")
    initial_addresses = list_listening_addresses()
    with Cluster(scheduler="local", jobs=1).connect(tmp_path):
        assert list_listening_addresses() == initial_addresses
        table = simulate_designs(tmp_path, 5, **SECTION)
        assert len(list(tmp_path.glob("simulations/*/work/*"))) == 5 + 1
        assert simulate_designs(tmp_path, 1, function="model.py:solve")["y"] == [-1]
        assert {address.ip for address in list_listening_addresses() - initial_addresses} == {
            "127.0.0.1"
        }
        with concurrency.open_executor() as executor:
            address = executor.submit(lambda: distributed.get_worker().scheduler.address).result()
        assert address.startswith("tls://")
        with pytest.raises(OSError, match=r"Timed out|closed"):
            distributed.Client(address.replace("tls", "tcp"), timeout=0.3)
    assert table["y"].tolist() == [1, 2, 3, 4, 5]
    assert os.getpid() not in table["worker"]


def test_running_scheduler_requires_certificates(tmp_path):
    security = distributed.Security.temporary()
    (tmp_path / "ca.pem").write_text(security.tls_ca_file)
    (tmp_path / "me.pem").write_text(security.tls_client_cert + security.tls_client_key)
    files = {"authority": tmp_path / "ca.pem", "certificate": tmp_path / "me.pem"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=3, processes=False, protocol="tls://", host="127.0.0.1",
        security=security, dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False},
    ) as running_cluster:  # fmt: skip
        address = running_cluster.scheduler_address.removeprefix("tls://")
        with Cluster(address=address, certificates=files).connect(tmp_path):
            with concurrency.open_executor() as executor:
                assert executor.submit(pow, 2, 5).result() == 32
            assert concurrency.get_worker_count() == 3
        connection = Cluster(address=address).connect(tmp_path)
        with connection, pytest.raises(RfannError, match=r"cluster\.certificates"):
            concurrency.get_worker_count()


@pytest.fixture
def rejecting_submit_commands(tmp_path, monkeypatch):
    """Mock submit commands that save the job script as NAME.job, and reject it."""
    script = 'cat "$@" > "$0.job"; echo no such queue >&2; exit 1'
    install_scripts(tmp_path, monkeypatch, dict.fromkeys(("sbatch", "qsub", "bsub"), script))


@pytest.mark.usefixtures("rejecting_submit_commands")
@pytest.mark.parametrize(
    ("scheduler", "expected_fragments"),
    [
        ("slurm", ["-p long", "-A rf", "--cpus-per-task=4", "-t 36:00:00"]),
        ("pbs", ["-q long", "-A rf", "ncpus=4", "walltime=36:00:00"]),
        ("sge", ["-q long", "-P rf", "h_rt=36:00:00"]),
        ("lsf", ["-q long", '-P "rf"', "-n 4", "-W 36:00\n"]),
    ],
)
def test_job_script_has_the_settings_and_its_rejection_raises(
    tmp_path, scheduler, expected_fragments
):
    cluster = Cluster(
        scheduler=scheduler, queue="long", account="rf", cores=4, walltime="36 h",
        setup="module load solver", interface=socket.if_indextoname(1),
    )  # fmt: skip
    with (
        pytest.raises(RfannError, match="Exit code: 1"),
        cluster.connect(tmp_path),
        concurrency.open_executor(),
    ):
        pass
    script = next(tmp_path.glob("*.job")).read_text()
    for line in [*expected_fragments, "module load solver", "tls://127.0.0.1", "--tls-key"]:
        assert line in script


@pytest.mark.usefixtures("rejecting_submit_commands")
@pytest.mark.parametrize("scheduler", ["slurm", "pbs", "sge", "lsf"])
def test_job_scripts_quote_paths(tmp_path, monkeypatch, scheduler):
    directory = tmp_path / SHELL_SYNTAX_NAME
    directory.mkdir()
    (python := directory / "python").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    cluster = Cluster(scheduler=scheduler, interface=socket.if_indextoname(1))
    with pytest.raises(RfannError, match="Exit code"), cluster.connect(directory):
        concurrency.open_executor().__enter__()
    script, (log_directory,) = next(tmp_path.glob("*.job")), directory.glob("cluster/*")
    arguments = subprocess.check_output(["sh", script], text=True).splitlines()
    assert arguments[arguments.index("--tls-key") + 1].startswith(f"{log_directory}/")
    (directive,) = [line for line in script.read_text().splitlines() if " -o " in line]
    _, _, log_path = shlex.split(directive)
    assert log_path.replace("%%", "%").startswith(f"{log_directory}/")


@pytest.mark.parametrize(("per_task", "on_node", "expected"), [(None, 3, 3), (4, 16, 4)])
def test_core_count_follows_the_slurm_allocation(monkeypatch, per_task, on_node, expected):
    environment = {"SLURM_CPUS_PER_TASK": per_task, "SLURM_CPUS_ON_NODE": on_node}
    monkeypatch.setattr(
        os, "environ", {name: str(count) for name, count in environment.items() if count}
    )
    monkeypatch.setattr(concurrency, "_count_usable_cores", lambda: 64)
    assert concurrency.get_core_count() == expected


def test_job_that_never_connects_raises_after_connect_timeout(tmp_path, monkeypatch):
    create_log = 'touch "$(sed -n "s/^#SBATCH -o //p" "$1")"'
    scripts = {"sbatch": f"{create_log}; echo Submitted batch job 7", "scancel": ""}
    install_scripts(tmp_path, monkeypatch, scripts)
    cluster = Cluster(scheduler="slurm", interface=socket.if_indextoname(1), connect_timeout=0.3)
    (tmp_path / "solve.sh").write_text("")
    with (
        pytest.raises(RfannError, match=r"cluster\.connect_timeout"),
        cluster.connect(tmp_path),
    ):
        simulate_designs(tmp_path, 3, **SECTION)


@pytest.mark.parametrize(
    ("section", "pattern"),
    [
        ({}, "scheduler.*address"),
        ({"address": "tcp://head.example:8786"}, "tls://"),
        ({"scheduler": "slurm", "memory": "lots"}, "memory"),
    ],
)
def test_invalid_section_raises_an_error_that_names_the_cause(section, pattern):
    with pytest.raises(ValidationError, match=pattern):
        Cluster(**section)


@pytest.mark.skipif("RFANN_SLURM" not in os.environ, reason="run under one_node_slurm.sh")
@pytest.mark.parametrize("jobs", [1, 2])
def test_slurm_replaces_a_cancelled_job(tmp_path, jobs):
    # The delay gives a second job work to do; no assertion depends on it.
    (tmp_path / "solve.sh").write_text(
        "sleep 2" + WORKER_KILLING_SCRIPT.format(kill_command="scancel $SLURM_JOB_ID")
    )
    cluster = Cluster(scheduler="slurm", jobs=jobs, memory="1 GB", interface="lo")
    with cluster.connect(directory := tmp_path / SHELL_SYNTAX_NAME):
        table = simulate_designs(tmp_path, 12, **SECTION)
    assert list(directory.glob("cluster/*/rfann-*.err"))
    assert table["y"].tolist() == list(range(1, 13))
    assert len(set(table["worker"])) >= 2
    while subprocess.check_output(["squeue", "--noheader"]):  # until every job is released
        time.sleep(0.1)
    assert (tmp_path / "killed").exists()
