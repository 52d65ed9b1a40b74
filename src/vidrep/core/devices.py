"""Where tensors live, and PyTorch's random state."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from vidrep.core.errors import VidrepError, check_names, require, unknown_name

CPU = torch.device("cpu")
PRECISION = "VIDREP_PRECISION"


def pick_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    # device_count() may count a GPU whose driver cannot be used.
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = {"cuda": gpus, "mps": int(torch.backends.mps.is_available())}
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
    wanted = os.environ.get(PRECISION, "auto")
    check_names(PRECISION, ["auto", "float32"], wanted)
    if wanted == "float32":
        return False
    if device.type == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def mixed_precision(device: torch.device, enabled: bool) -> torch.autocast:
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", torch.bfloat16, enabled)


def full_precision(device: torch.device) -> torch.autocast:
    """Suspend mixed precision. Tensors from outside the block still need `.float()`."""
    return mixed_precision(device, False)


def reseed(seed: int, device: torch.device = CPU) -> None:
    """Seed PyTorch on the CPU and on `device`, inside a `seeded` block for that device."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed PyTorch for a block, and restore the caller's random state afterwards."""
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng(
        [] if on_cpu else [device], device_type="cuda" if on_cpu else device.type
    ):
        reseed(seed, device)
        yield


@contextmanager
def all_seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """The same for code that also draws from Python's and NumPy's global generators."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        with seeded(seed, device):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
