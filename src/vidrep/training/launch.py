"""Start the ranks of a run on this machine, for `--devices`."""

import os
import socket
import tempfile
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import torch

from vidrep.core import ranks
from vidrep.core.devices import pick_device
from vidrep.core.errors import VidrepError, require
from vidrep.core.host import was_launched
from vidrep.core.processes import core_count, process_pool

MOST_RANKS = 64
Function = TypeVar("Function", bound=Callable[..., Any])


def on_devices(function: Function) -> Function:
    """Call a function that takes `device` and `devices` here, or in each of so many processes."""

    @wraps(function)
    def launched(
        *given: Any, device: str = "auto", devices: int | None = None, **named: Any
    ) -> Any:
        if devices is not None and devices != 1:
            return _on_ranks(partial(launched, *given, **named), device, devices)
        with ranks.joined(device) as own:
            return function(*given, device=own, **named)

    return cast("Function", launched)


def _on_ranks(work: Callable[..., object], device: str, count: int) -> object:
    require(
        1 <= count <= MOST_RANKS,
        f"--devices is {count}. Give a number from 1 to {MOST_RANKS}.",
    )
    require(not was_launched(), "torchrun has started the ranks. Leave out --devices.")
    kind = pick_device(device).type
    require(
        ":" not in device and kind != "mps",
        f"{device} is one device. With --devices, give --device cuda or cpu.",
    )
    pick_device(f"cuda:{count - 1}" if kind == "cuda" else kind)
    threads = max(1, core_count() // count)
    try:
        with tempfile.TemporaryDirectory() as folder, process_pool(count, threads) as pool:
            meeting = str(Path(folder, "meeting"))
            as_rank = partial(_as_rank, work, kind, meeting, threads, count)
            first, *_ = pool.map(as_rank, range(count))
            return first
    except BrokenProcessPool:
        raise VidrepError(ranks.LOST) from None


def _as_rank(
    work: Callable[..., object], device: str, meeting: str, threads: int, count: int, rank: int
) -> object:
    os.environ.update(WORLD_SIZE=str(count), RANK=str(rank), LOCAL_RANK=str(rank))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_nameindex()[0][1])  # the loopback
    torch.set_num_threads(threads)
    with ranks.joined(device, meeting) as own:
        return work(device=own)
