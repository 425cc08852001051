"""Parallel execution: the available cores, executors, a threaded map, and BLAS thread limits."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any

ExecutorFactory = Callable[[], AbstractContextManager[Executor]]

PENDING_ITEMS_PER_CORE = 3  # bounds the memory of `parallel_map`
_SCHEDULER_VARIABLES = ("NCPUS", "NSLOTS", "LSB_DJOB_NUMPROC")
_max_threads: ContextVar[int | None] = ContextVar("max_threads", default=None)
_cluster: ContextVar[ExecutorFactory | None] = ContextVar("cluster", default=None)
_slots: ContextVar[Callable[[], int] | None] = ContextVar("slots", default=None)


def get_core_count() -> int:
    """Return the cores granted by affinity, cgroup and scheduler, capped by `parallel_config`."""
    granted = [os.environ.get(name, "") for name in _SCHEDULER_VARIABLES]
    # Slurm sets SLURM_CPUS_PER_TASK only for jobs that were submitted with --cpus-per-task.
    granted.append(os.environ.get("SLURM_CPUS_PER_TASK", os.environ.get("SLURM_CPUS_ON_NODE", "")))
    limits = [int(count) for count in granted if count.isdigit()] + [_max_threads.get() or 0]
    return min([_count_usable_cores(), *filter(None, limits)])


@cache
def _count_usable_cores() -> int:
    """Cached, since it reads several files and training calls it at every step."""
    import loky

    return int(loky.cpu_count())


def get_thread_environment(count: int) -> dict[str, str]:
    """Return the variables that limit a process's numerical libraries to `count` threads."""
    return dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(count))


@contextmanager
def parallel_config(
    threads: int | None = None,
    cluster: ExecutorFactory | None = None,
    slots: Callable[[], int] | None = None,
) -> Iterator[None]:
    """Limit the cores to `threads`, or send parallel work to a `cluster` of `slots()` workers.

    An argument that is None keeps the value of the enclosing context.
    """
    with (
        _max_threads.set(threads or _max_threads.get()),
        _cluster.set(cluster or _cluster.get()),
        _slots.set(slots or _slots.get()),
    ):
        yield


def is_on_cluster() -> bool:
    return _cluster.get() is not None


def get_worker_count() -> int:
    """Return the number of tasks that can run at once: the cluster's workers, or else the cores."""
    return (_slots.get() or get_core_count)()


@contextmanager
def open_executor(threads: int | None = None) -> Iterator[Executor]:
    """Yield the cluster's executor if there is one, or else a single-threaded process per core.

    For tasks that only wait for a child process, `threads` selects a local thread pool instead.
    """
    if open_cluster := _cluster.get():
        with open_cluster() as executor:
            yield executor
        return
    if threads:
        with ThreadPoolExecutor(threads) as executor:
            yield executor
        return
    import loky

    pool = loky.ProcessPoolExecutor(get_core_count(), env=get_thread_environment(1))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


class InlineExecutor(Executor):
    """Runs each task at once in the submitting thread, where its exceptions are raised too."""

    def submit[Result](
        self, function: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future[Result]:
        future = Future[Result]()
        future.set_result(function(*args, **kwargs))
        return future


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Like `map`, with a thread per core, for functions that release the GIL as NumPy's do.

    It is sequential in a worker process, which has OMP_NUM_THREADS=1. The calling thread is one
    of the workers; with `Executor.map` it would only wait, which is slower.
    """
    if os.environ.get("OMP_NUM_THREADS") == "1" or (core_count := get_core_count()) < 2:
        yield from map(function, items)
        return
    pool = _get_thread_pool(core_count - 1, os.getpid())
    tasks: deque[_Task[Result]] = deque()
    try:
        for item in items:
            tasks.append(_Task(partial(function, item), pool))
            if len(tasks) >= PENDING_ITEMS_PER_CORE * core_count:
                yield _pop_result(tasks)
        while tasks:
            yield _pop_result(tasks)
    finally:
        for task in tasks:
            task.future.cancel()


class _Task[Result]:
    def __init__(self, call: Callable[[], Result], pool: ThreadPoolExecutor) -> None:
        # The context carries `numpy.errstate` into the pool's thread.
        self.call, self.future = call, pool.submit(copy_context().run, call)

    def steal(self) -> None:
        """Run the task in this thread, unless a thread of the pool has started it."""
        if self.future.cancel():
            self.future = Future()
            self.future.set_result(self.call())


def _pop_result[Result](tasks: deque[_Task[Result]]) -> Result:
    """Remove the oldest task and return its result; until that is ready, steal the newest tasks."""
    for task in reversed(tasks):
        if not tasks[0].future.done():
            task.steal()
    return tasks.popleft().future.result()


@cache
def _get_thread_pool(thread_count: int, process_id: int) -> ThreadPoolExecutor:
    """`process_id` is part of the cache key, since a forked child inherits no threads."""
    return ThreadPoolExecutor(thread_count)


class _SingleThreadedBlas(ContextDecorator):
    """Limits BLAS to one thread. It may be nested, and entered by several threads at once.

    On small matrices BLAS threads gain little, change the rounding, and on a busy machine
    spin-wait for minutes.
    """

    def __init__(self) -> None:
        self._lock, self._depth, self._exit_stack = threading.Lock(), 0, ExitStack()
        self._controller: Any = None

    def find_libraries(self) -> None:
        """Scan for BLAS libraries. Call this again after loading another one."""
        from threadpoolctl import ThreadpoolController

        self._controller = ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if self._controller is None:
                self.find_libraries()
            if not self._depth:
                self._exit_stack.enter_context(self._controller.limit(limits=1, user_api="blas"))
            self._depth += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._exit_stack.close()


single_threaded_blas = _SingleThreadedBlas()


@cache
def load_lapack() -> None:
    """Import `scipy.linalg`, which is slow, and register its own BLAS with the thread limit."""
    import scipy.linalg  # noqa: F401

    single_threaded_blas.find_libraries()
