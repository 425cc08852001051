"""Dask workers as jobs of a batch system: submitted on demand, and replaced when they are lost."""

import math
import re
import shlex
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rfann_cli.utils.errors import RfannError, import_optional
from rfann_cli.utils.progress import log

if TYPE_CHECKING:
    from rfann_cli.cluster import Cluster

_RESUBMIT_INTERVAL_SECONDS = 5


@contextmanager
def open_batch_client(settings: Cluster, log_root: Path, dashboard_address: str) -> Iterator[Any]:
    """Yield a client of a dask cluster whose first job the batch system has accepted.

    The jobs write their logs to a new directory in `log_root`.
    """
    dask_jobqueue = import_optional("dask_jobqueue", "cluster")
    cluster_class = getattr(dask_jobqueue, f"{str(settings.scheduler).upper()}Cluster")
    submit_command = cluster_class.job_cls.submit_command
    if not shutil.which(submit_command):
        raise RfannError(f"{submit_command} was not found; run on a login node")
    if re.search(r"[\\\n]", log_root.as_posix()):
        raise RfannError(
            f"a job script's directives cannot hold the backslash or newline in {log_root}; "
            "choose another run directory with --dir"
        )
    log_root.mkdir(parents=True, exist_ok=True)
    # Only its owner can enter this directory, which holds the workers' key.
    log_directory = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=log_root))
    cluster = cluster_class(
        job_cls=_quote_job_paths(_mark_rejected_jobs_failed(cluster_class.job_cls)),
        **_get_job_options(settings),
        security=settings.tls or None,
        shared_temp_directory=str(log_directory),
        log_directory=str(log_directory),
        worker_extra_args=[
            "--nthreads=1",
            "--no-dashboard",
            f"--dashboard-address={dashboard_address}",
        ],
        scheduler_options={"dashboard": False, "dashboard_address": dashboard_address},
        silence_logs="critical",
    )
    with ExitStack() as stack:
        # dask-jobqueue leaves its temporary key files open, and so on disk.
        for name in ("_job_ca_file", "_job_cert", "_job_key"):
            stack.enter_context(getattr(cluster, name, nullcontext()))
        stack.enter_context(cluster)
        cluster.sync(_start_jobs, cluster)
        # A short target duration requests one worker per task. Jobs idle for 60 s are released.
        cluster.adapt(
            maximum=settings.max_job_count, target_duration="1ms", interval="1s", wait_count=60
        )
        log.info(
            "Waiting for %s to start workers; their logs go to %s.",
            settings.scheduler,
            log_directory,
        )
        client = stack.enter_context(
            import_optional("distributed", "cluster").Client(cluster, set_as_default=False)
        )
        stack.enter_context(
            _enforce_connect_timeout(client, log_directory, settings.connect_timeout)
        )
        yield client


def _get_job_options(settings: Cluster) -> dict[str, Any]:
    hours, minutes = divmod(math.ceil(settings.walltime / 60), 60)
    return {
        "job_name": "rfann",
        "cores": settings.cores,
        "processes": 1,
        "nanny": False,
        "memory": settings.memory,
        "walltime": f"{hours:02}:{minutes:02}{'' if settings.scheduler == 'lsf' else ':00'}",
        "queue": settings.queue,
        "account" if settings.scheduler in ("slurm", "pbs") else "project": settings.account,
        "job_extra_directives": list(settings.directives),
        "job_script_prologue": list(settings.setup),
        "interface": settings.interface,
    }


def _mark_rejected_jobs_failed(job_class: type) -> type:
    """Return a subclass whose status becomes `failed` if its submission is rejected.

    Dask cannot close a cluster while one of its jobs has neither started nor failed.
    """

    async def start(self: Any) -> None:
        try:
            await job_class.start(self)  # type: ignore[attr-defined]
        except Exception:
            self.status = type(self.status).failed
            raise

    return type(job_class.__name__, (job_class,), {"start": start})


def _quote_job_paths(job_class: type) -> type:
    """Return a subclass that quotes the paths that dask-jobqueue 0.9 leaves unquoted in scripts."""

    def initialize(self: Any, *args: Any, **options: Any) -> None:
        job_class.__init__(self, *args, **options)  # type: ignore[misc]
        directory = self.log_directory
        # Slurm expands % in the name of a log file.
        escaped = directory.replace("%", "%%") if self.config_name == "slurm" else directory
        self.job_header = re.sub(
            f"{re.escape(directory)}(.*)",
            lambda match: shlex.quote(escaped + match[1]),
            self.job_header,
        )
        pattern = f"^{re.escape(sys.executable)}|{re.escape(directory)}"
        self._command_template = re.sub(
            pattern, lambda match: shlex.quote(match[0]), self._command_template
        )

    return type(job_class.__name__, (job_class,), {"__init__": initialize})


async def _start_jobs(cluster: Any) -> None:
    """Submit the first job, and from then on resubmit lost jobs periodically."""
    from tornado.ioloop import PeriodicCallback

    # Awaiting a cluster submits the jobs that it lacks, and raises if one is refused.
    cluster.scale(1)
    await cluster

    async def resubmit_jobs() -> None:
        with suppress(RuntimeError):
            await cluster

    cluster.periodic_callbacks["rfann"] = PeriodicCallback(
        resubmit_jobs, 1000 * _RESUBMIT_INTERVAL_SECONDS
    )
    cluster.periodic_callbacks["rfann"].start()


@contextmanager
def _enforce_connect_timeout(client: Any, log_directory: Path, seconds: float) -> Iterator[None]:
    """Close `client` and raise if no worker connects within `seconds` of the first job's start.

    A job has started once it has a log file; a queued job has none.
    """
    finished, timed_out = threading.Event(), threading.Event()

    def watch_connection() -> None:
        deadline = math.inf
        while not finished.wait(min(seconds, 1)) and not client.cluster.observed:
            if any(log_directory.glob("[!.]*")):
                deadline = min(deadline, time.monotonic() + seconds)
            if time.monotonic() > deadline:
                timed_out.set()
                client.close()  # which cancels the tasks that the command waits for
                return

    watcher = threading.Thread(target=watch_connection, daemon=True)
    watcher.start()
    try:
        yield
    except Exception as error:
        if not timed_out.is_set():
            raise
        raise RfannError(
            f"a job started, but no worker connected within {seconds:g} s; read the logs in "
            f"{log_directory}, and check cluster.setup, cluster.interface and "
            "cluster.connect_timeout"
        ) from error
    finally:
        finished.set()
        watcher.join()
