"""Where tensors live, and PyTorch's random state."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from vidrep.core.errors import VidrepError, require, unknown_name

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def pick_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    _keep_freed_memory()
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if name == "auto":
        name = next((kind for kind, count in present.items() if count), "cpu")
    kind, _, index = name.partition(":")
    if kind not in ("cpu", *present):
        raise unknown_name("device", name, ["auto", "cpu", *present])
    try:
        device = torch.device(name)
    except RuntimeError:
        raise VidrepError(f"{name!r} is not a device. Write it like cuda:0.") from None
    require(
        kind == "cpu" or int(index or 0) < present[kind],
        f"PyTorch finds no device {name!r} on this machine. Use --device cpu.",
    )
    return device


def has_mixed_precision(device: torch.device) -> bool:
    """Whether training computes in bfloat16, which has float32's range and needs no scaling."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch for a block, and restore the caller's CPU random state afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning each batch's buffers to the system and faulting them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 256 << 20)
