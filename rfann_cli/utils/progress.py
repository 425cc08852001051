"""The library's logger, and progress events. The command line displays both."""

import logging
from typing import NamedTuple

log = logging.getLogger("rfann")
progress_log = log.getChild("progress")


class Progress(NamedTuple):
    task: str
    completed: float
    total: float | None
    message: str


def report_progress(
    task: str, completed: float, total: float | None = None, message: str = ""
) -> None:
    """Log the progress of `task`, which has finished once `completed` reaches `total`."""
    progress_log.debug(
        "%s: %s", task, message, extra={"progress": Progress(task, completed, total, message)}
    )
