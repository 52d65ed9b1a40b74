"""Settings of the whole process. The library puts back any that it must change for a while."""

import ctypes
import logging
import os
import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
_owned = False


def own_process() -> None:
    """Declare that this process is vidrep's: the command, one of its workers, or a benchmark."""
    global _owned
    _owned = True
    # Otherwise glibc returns each batch's buffers to the system, and faults them in again.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 256 << 20)


def owns_process() -> bool:
    return _owned


@contextmanager
def logging_quietly(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def signal_handlers_kept() -> Iterator[None]:
    """Put back the handlers that another library installs within the block."""
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)


def was_launched() -> bool:
    """Whether `torchrun`, or the like, started this process as one of several."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ
