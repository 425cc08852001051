"""Connecting to dask workers: at an address, on this machine, or through a batch system."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rfann_cli.cluster.batch import open_batch_client
from rfann_cli.utils.errors import RfannError, import_optional

if TYPE_CHECKING:
    from rfann_cli.cluster import Cluster

LOOPBACK = "127.0.0.1"
_DASHBOARD_ADDRESS = f"{LOOPBACK}:0"
_DASK_SETTINGS = {
    # Dask's HTTP pages have no authentication.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A worker lost to the wall time or to preemption does not indicate an error in its task.
    "distributed.scheduler.allowed-failures": 10,
}


@contextmanager
def open_client(settings: Cluster, log_directory: Path) -> Iterator[Any]:
    """Yield a `distributed.Client`. Any workers that were started for it stop on exit."""
    distributed = import_optional("distributed", "cluster")
    with import_optional("dask", "cluster").config.set(_DASK_SETTINGS), ExitStack() as stack:
        try:
            if settings.address:
                client = stack.enter_context(_connect_to_address(settings, settings.address))
            elif settings.scheduler == "local":
                cluster = stack.enter_context(_start_local_cluster(settings))
                client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
            else:
                client = stack.enter_context(
                    open_batch_client(settings, log_directory, _DASHBOARD_ADDRESS)
                )
        except (OSError, RuntimeError, ValueError) as error:
            target = settings.address or settings.scheduler
            raise RfannError(f"cannot use {target}: {error}") from error
        yield client


def _connect_to_address(settings: Cluster, address: str) -> Any:
    distributed = import_optional("distributed", "cluster")
    if "://" not in address:
        address = f"{'tls' if settings.tls else 'tcp'}://{address}"
    security = distributed.Security()
    if certificates := settings.certificates:
        security = distributed.Security(
            tls_ca_file=str(certificates.authority),
            tls_client_cert=str(certificates.certificate),
            tls_client_key=str(certificates.key) if certificates.key else None,
            require_encryption=True,
        )
    if address.startswith("tls") and not security.tls_client_cert:
        raise ValueError("TLS needs cluster.certificates: {authority, certificate, key}")
    return distributed.Client(address, security=security, set_as_default=False)


def _start_local_cluster(settings: Cluster) -> Any:
    return import_optional("distributed", "cluster").LocalCluster(
        n_workers=settings.max_job_count,
        threads_per_worker=1,
        host=LOOPBACK,
        security=settings.tls or None,
        dashboard_address=_DASHBOARD_ADDRESS,
        worker_dashboard_address=_DASHBOARD_ADDRESS,
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
