"""Where stages run: in local processes, or as Ray tasks."""

import os
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from vidrep.core.errors import VidrepError, import_extra
from vidrep.core.host import logging_quietly, signal_handlers_kept
from vidrep.core.processes import Pool, core_count, process_pool
from vidrep.studies.kinds import KINDS
from vidrep.studies.stages import Stage, execute


@dataclass(frozen=True)
class Backend:
    submit: Callable[[Stage], Future[str | None]]
    slots: float
    """How many stages may be submitted at once."""


@contextmanager
def local_backend(study: Path, device: str, workers: int | None) -> Iterator[Backend]:
    """Give each worker a pool of its own, so that one that crashes takes no other with it."""
    workers = workers or core_count()
    threads = max(1, core_count() // workers)
    if (allowed := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        threads = max(1, min(threads, int(allowed)))
    idle: queue.SimpleQueue[Pool | None] = queue.SimpleQueue()
    for _ in range(workers):
        idle.put(None)
    with ExitStack() as stack:

        def submit(stage: Stage) -> Future[str | None]:
            pool = idle.get() or stack.enter_context(process_pool(1, threads))
            future = pool.submit(execute, stage, study, device, threads)
            future.add_done_callback(
                lambda done: idle.put(
                    None if isinstance(done.exception(), BrokenProcessPool) else pool
                )
            )
            return future

        yield Backend(submit, workers)


@contextmanager
def ray_backend(
    study: Path, device: str, address: str, cpus: int, gpus: float, retries: int
) -> Iterator[Backend]:
    ray = import_extra("ray", "ray", "--ray")
    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(logging_quietly("ray"))
            stack.enter_context(signal_handlers_kept())
            try:
                ray.init(address, configure_logging=False, log_to_driver=False)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise VidrepError(
                    f"No Ray cluster answers at {address}: {error} Start one with "
                    "`ray start --head`, or leave out --ray."
                ) from error
            stack.callback(ray.shutdown)
        on_cpu = ray.remote(num_cpus=cpus, max_retries=retries)(execute)
        # A worker keeps the GPU that it first saw, and its memory, so each serves one task.
        on_gpu = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=retries, max_calls=1)(execute)

        def submit(stage: Stage) -> Future[str | None]:
            with_gpu = gpus and KINDS[stage.kind].uses_gpu
            # Ray does not hide a machine's GPUs from a task that asked for none.
            place = "cpu" if device == "auto" and not with_gpu else device
            task = (on_gpu if with_gpu else on_cpu).options(name=stage.key)
            future: Future[str | None] = task.remote(stage, study, place, cpus).future()
            return future

        yield Backend(submit, float("inf"))
