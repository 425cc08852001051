"""Console output: log messages and progress on stderr, tables and JSON on stdout."""

import json
import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from rfann_cli.utils.progress import Progress, log

PROGRESS_INTERVAL_SECONDS = 10


class _PlainTextHandler(logging.Handler):
    """For a file or a pipe: plain lines, with a progress line after each interval of silence."""

    def __init__(self) -> None:
        super().__init__()
        self.last_write_time = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            self.update_progress(progress)
        elif record.levelno >= logging.WARNING:
            self.write_line(f"Warning: {record.getMessage()}", "yellow")
        elif record.levelno >= logging.INFO:
            self.write_line(record.getMessage())

    def write_line(self, text: str, color: str | None = None) -> None:
        click.secho(text, err=True, fg=color)
        self.last_write_time = time.monotonic()

    def update_progress(self, progress: Progress) -> None:
        if time.monotonic() - self.last_write_time >= PROGRESS_INTERVAL_SECONDS:
            percentage = f"{progress.completed / progress.total:.0%}" if progress.total else ""
            details = ", ".join(filter(None, [percentage, progress.message]))
            self.write_line(f"{progress.task}: {details}")


class _ProgressBarHandler(_PlainTextHandler):
    """For a terminal: a live progress bar for each running task."""

    def __init__(self) -> None:
        from rich import console, progress

        super().__init__()
        self.task_ids: dict[str, progress.TaskID] = {}
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(24),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[message]}", markup=False),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    def write_line(self, text: str, color: str | None = None) -> None:
        self.bars.console.out(text, style=color, highlight=False)

    def update_progress(self, progress: Progress) -> None:
        task, completed, total, message = progress
        if task not in self.task_ids:
            self.task_ids[task] = self.bars.add_task(task, message=message)
            self.bars.start()
        self.bars.update(self.task_ids[task], completed=completed, total=total, message=message)
        if total is not None and completed >= total:
            self.bars.remove_task(self.task_ids.pop(task))
        if not self.task_ids:
            self.bars.stop()

    def close(self) -> None:
        self.bars.stop()
        super().close()


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Show rfann's log messages and progress for the duration of the context."""
    handler = _ProgressBarHandler() if sys.stderr.isatty() else _PlainTextHandler()
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table with a left-aligned first column. No cell is truncated or parsed as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(header):
        table.add_column(heading, justify="right" if index else "left")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table, "")
