"""The config's `cluster:` section: parallel work on dask's workers in place of local processes."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from rfann_cli.cluster.client import LOOPBACK, open_client
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError, import_optional
from rfann_cli.utils.settings import ConfigPath, KeyedError, Names, Seconds, Settings

_DEFAULT_JOB_COUNT = 10


class Certificates(Settings):
    authority: ConfigPath
    """The certificate authority's file."""
    certificate: ConfigPath
    """The client's certificate."""
    key: ConfigPath | None = None
    """The client's private key, unless the certificate's file holds it."""


class Cluster(Settings):
    """Where simulations and the model search run. All nodes must see the same files."""

    scheduler: Literal["slurm", "pbs", "sge", "lsf", "local"] | None = None
    """The batch system to submit workers to; `local` starts them on this machine."""
    address: str | None = None
    """A dask scheduler that is already running, as `host:port`, in place of `scheduler`."""
    jobs: Annotated[int, Field(ge=1)] | None = None
    """Maximum number of single-task workers; by default 10, or all those at `address`."""
    cores: Annotated[int, Field(ge=1)] = 1
    """The cores of each job."""
    memory: Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?[MGT]i?B$")] = "4 GB"
    """The memory of each job."""
    walltime: Seconds = 8 * 3600
    """The time limit of each job, such as `12 h`. It must exceed the longest simulation."""
    queue: str | None = None
    """The queue or partition."""
    account: str | None = None
    """The account or project to charge."""
    directives: Names = ()
    """Further options for the batch system, such as `--licenses=hfss:1`."""
    setup: Names = ()
    """Shell lines that each job runs first, such as `module load openems`."""
    interface: str | None = None
    """The network interface between the nodes, such as `ib0`."""
    connect_timeout: Seconds = 300
    """Time limit from the start of the first job, `setup` included, until its worker connects."""
    tls: bool = True
    """Authenticate and encrypt connections. Without it, anyone who can connect can run code."""
    certificates: Certificates | None = None
    """The files with which to reach `address`; by default those in dask's own configuration."""

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        if bool(self.scheduler) == bool(self.address):
            raise ValueError("give either scheduler, as in {scheduler: slurm}, or address")
        if self.certificates and not self.address:
            raise KeyedError(
                "certificates", "apply only to address; with scheduler, rfann generates them"
            )
        url = urlsplit(self.address or "")
        if self.tls and url.scheme == "tcp" and url.hostname not in (LOOPBACK, "localhost"):
            raise KeyedError(
                "address", "tcp:// is not authenticated; use tls://, or set tls: false"
            )
        return self

    @property
    def max_job_count(self) -> int | None:
        """`jobs` or its default; None for all the workers of a running scheduler."""
        if self.jobs or self.address:
            return self.jobs
        return concurrency.get_core_count() if self.scheduler == "local" else _DEFAULT_JOB_COUNT

    @contextmanager
    def connect(self, run_directory: Path) -> Iterator[None]:
        """Send the block's parallel work to this cluster, which starts when it is first needed."""
        with ExitStack() as stack:

            @cache
            def get_client() -> Any:
                return stack.enter_context(open_client(self, run_directory.resolve() / "cluster"))

            @contextmanager
            def open_executor() -> Iterator[Executor]:
                executor = get_client().get_executor(pure=False)
                try:
                    yield executor
                except import_optional("distributed", "cluster").KilledWorker as error:
                    raise RfannError(
                        "a task's worker was killed repeatedly; raise cluster.walltime or "
                        "cluster.memory. Finished results are cached"
                    ) from error
                finally:
                    executor.shutdown(wait=False)

            def count_workers() -> int:
                return self.max_job_count or max(1, sum(get_client().nthreads().values()))

            with concurrency.parallel_config(cluster=open_executor, slots=count_workers):
                yield
