"""Worker processes that do not outlive their parent.

The pools of loky and pebble fail two of this one's tests: a busy worker of theirs outlives a killed
parent, and Ctrl-C breaks them while a worker starts.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from vidrep.core.host import own_process

Result = TypeVar("Result")


def core_count() -> int:
    """Return the number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


class Pool:
    """Hands tasks to worker processes, and may be interrupted at any moment."""

    def __init__(self, executor: ProcessPoolExecutor) -> None:
        self._executor = executor

    def submit(self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        # This may start a worker and a thread, and neither can be stopped when half started.
        with _ctrl_c_postponed():
            return self._executor.submit(task, *arguments)

    def map(self, task: Callable[..., Result], *columns: Iterable[Any]) -> Iterator[Result]:
        """Yield results in the order in which they finish.

        The executor's own `map` cancels its futures when the caller stops, and Python 3.11 crashes
        on a cancelled future if a worker then ends.
        """
        futures = [self.submit(task, *row) for row in zip(*columns, strict=True)]
        if len(futures) > 1:
            # Python's pool watches a worker that it has just started only after its next task.
            self.submit(int)
        return (future.result() for future in as_completed(futures))


@contextmanager
def process_pool(workers: int, threads: int = 1) -> Iterator[Pool]:
    """Yield a pool whose workers use `threads` threads each, and stop at once if the caller does.

    Workers are spawned, not forked, because PyTorch's threads and CUDA do not survive a fork.
    """
    context = multiprocessing.get_context("spawn")
    watched, held = context.Pipe(duplex=False)
    executor = ProcessPoolExecutor(workers, context, _start_worker, (watched, threads))
    try:
        yield Pool(executor)
        executor.shutdown()
    finally:
        held.close()
        executor.shutdown(cancel_futures=True)
        watched.close()


def limit_threads(threads: int) -> None:
    """Limit the numerical libraries of this process, loaded already or not."""
    from threadpoolctl import threadpool_limits

    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = str(threads)
    threadpool_limits(threads)


@contextmanager
def _ctrl_c_postponed() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, and for good in processes that are started in it."""

    def postpone(*_: object) -> None:
        later.callback(signal.raise_signal, signal.SIGINT)

    with ExitStack() as later, ExitStack() as restore:
        # A new process inherits the mask. This one needs a handler too, because any of its threads
        # may receive the signal, and Python then raises in the main one.
        handler = signal.getsignal(signal.SIGINT)
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, postpone)
            restore.callback(signal.signal, signal.SIGINT, handler)
        if hasattr(signal, "pthread_sigmask"):
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _start_worker(watched: Connection, threads: int) -> None:
    def end_with_parent() -> None:
        wait([watched])  # returns when the parent closes its end, or dies
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # standard output belongs to the parent's result
    own_process()
    limit_threads(threads)
    threading.Thread(target=end_with_parent, daemon=True).start()
