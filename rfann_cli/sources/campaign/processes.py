"""The child processes of a campaign: their timeouts, their reuse and their exit codes."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import TIMEOUT_MAX, Event, Lock, Timer
from typing import Any

from rfann_cli.sources.campaign.process_groups import ProcessGroup
from rfann_cli.utils.errors import RfannError

_MIN_WINDOWS_EXCEPTION_CODE = 0xC0000000


class SimulationError(Exception):
    """One attempt produced no result. Other designs may still succeed."""


class ProcessTree(ProcessGroup):
    """A child process and all its descendants."""

    def close(self) -> None:
        """Kill the processes, close their pipes and reap them."""
        self.kill()
        with suppress(OSError), self.root:  # a broken pipe, which is EINVAL on Windows
            self.release()

    @contextmanager
    def enforce_timeout(self, seconds: float | None) -> Iterator[None]:
        """Kill the processes and raise SimulationError if the block lasts longer than `seconds`."""
        if seconds is None:
            yield
            return
        timed_out = Event()

        def handle_timeout() -> None:
            timed_out.set()
            self.kill()

        timer = Timer(min(seconds, TIMEOUT_MAX), handle_timeout)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
        if timed_out.is_set():
            raise SimulationError(f"timed out after {seconds:g} s")


class Supervisor:
    """The thread-safe pool of a campaign's child processes. Closing it kills them all."""

    def __init__(self, allow_reuse: bool = True) -> None:
        self._allow_reuse = allow_reuse
        self._lock = Lock()
        self._busy: set[ProcessTree] = set()
        self._idle: list[ProcessTree] = []
        self._is_closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        # The copy on a cluster's worker serves one design and is never closed, so it pools nothing.
        return Supervisor, (False,)

    @contextmanager
    def acquire_process(
        self, arguments: Sequence[str] | str, reuse: bool = False, **popen_options: Any
    ) -> Iterator[ProcessTree]:
        """Yield an idle process or a new one. With `reuse`, it returns to the pool afterwards."""
        with self._lock:
            if self._is_closed:
                raise RfannError("the campaign was stopped")
            tree = self._idle.pop() if self._idle else ProcessTree(arguments, **popen_options)
            self._busy.add(tree)
        is_healthy = False
        try:
            yield tree
            is_healthy = tree.root.poll() is None
        finally:
            with self._lock:
                self._busy.remove(tree)
                if is_healthy and reuse and self._allow_reuse and not self._is_closed:
                    self._idle.append(tree)
                else:
                    tree.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for tree in self._busy:
                tree.kill()
            while self._idle:
                self._idle.pop().close()


def format_exit_code(exit_code: int) -> str:
    if exit_code < 0:
        return f"killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    if exit_code >= _MIN_WINDOWS_EXCEPTION_CODE:
        return f"crashed with status 0x{exit_code:08X}"
    return f"exit status {exit_code}"
