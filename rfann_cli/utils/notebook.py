"""Progress bars in a Jupyter notebook, which need no widget library."""

import html
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rfann_cli.utils.progress import Progress, progress_log

UPDATE_INTERVAL_SECONDS = 0.25


class _NotebookHandler(logging.Handler):
    """Shows the latest progress in one line of the cell's output."""

    def __init__(self) -> None:
        super().__init__()
        self.display_handle: Any = None
        self.last_update_time = -float("inf")

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() - self.last_update_time >= UPDATE_INTERVAL_SECONDS:
            self.last_update_time = time.monotonic()
            self._display(_format_progress(vars(record)["progress"]))

    def close(self) -> None:
        if self.display_handle:
            self._display({"text/plain": ""})
        super().close()

    def _display(self, content: dict[str, str]) -> None:
        from IPython.display import display

        if self.display_handle:
            self.display_handle.update(content, raw=True)
        else:
            self.display_handle = display(content, raw=True, display_id=True)


def _format_progress(progress: Progress) -> dict[str, str]:
    """Return `progress` by MIME type. Without a total, the bar is indeterminate."""
    task, completed, total, message = progress
    fraction = completed / total if total else None
    value = "" if fraction is None else f' value="{fraction:.3f}"'
    percentage = "" if fraction is None else f"{fraction:.0%} "
    return {
        "text/plain": f"{task}: {percentage}{message}",
        "text/html": f"{html.escape(task)} <progress{value}></progress> {html.escape(message)}",
    }


@contextmanager
def show_progress_in_notebook() -> Iterator[None]:
    """In a notebook, show progress during the context, unless the user has set its log level."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel") or progress_log.level:
        yield
        return
    handler = _NotebookHandler()
    progress_log.addHandler(handler)
    progress_log.setLevel(logging.DEBUG)
    progress_log.propagate = False
    try:
        yield
    finally:
        progress_log.propagate = True
        progress_log.setLevel(logging.NOTSET)
        progress_log.removeHandler(handler)
        handler.close()
