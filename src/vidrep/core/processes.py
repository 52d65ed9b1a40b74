"""Worker processes that do not outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait


def core_count() -> int:
    """Return the number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextmanager
def process_pool(workers: int, threads: int = 1) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool whose workers use `threads` threads each, and stop at once if the caller does.

    Workers are spawned, not forked, because PyTorch's threads and CUDA do not survive a fork.
    """
    context = multiprocessing.get_context("spawn")
    watched, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (watched, threads))
    try:
        yield pool
        pool.shutdown()
    finally:
        held.close()
        pool.shutdown(cancel_futures=True)
        watched.close()


def limit_threads(threads: int) -> None:
    """Limit the numerical libraries of this process, loaded already or not."""
    from threadpoolctl import threadpool_limits

    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = str(threads)
    threadpool_limits(threads)


def _start_worker(watched: Connection, threads: int) -> None:
    def end_with_parent() -> None:
        wait([watched])  # returns when the parent closes its end, or dies
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # standard output belongs to the parent's result
    limit_threads(threads)
    threading.Thread(target=end_with_parent, daemon=True).start()
