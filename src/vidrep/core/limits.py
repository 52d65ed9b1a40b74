"""The largest numbers that vidrep takes, and what it says when memory runs out below them."""

from collections.abc import Iterator
from contextlib import contextmanager

from vidrep.core.errors import VidrepError, require

LARGEST = 2**63 - 1
# By the name of the setting. `docs/limits.md` lists them, and a test holds it to that.
LIMITS = {
    "frames": 10**9,
    "steps": 10**10,
    "rl_steps": 10**10,
    "features": 16_384,
    "hidden": 16_384,
    "batch_size": 10**6,
    "rollout": 10**6,
    "episodes": 10**7,
    "envs": 16_384,
    "workers": 4096,
    "seeds": 1000,
    "draws": 1000,
    "frame_stack": 1000,
    "history": 1000,
    "chunk": 1000,
    "action_repeat": 1000,
    "gap": 100_000,
    "length": 100_000,
    "count": 10_000,
    "patch": 4096,
    "vq_heads": 1024,
    "vq_codes": 65_536,
    "vq_dimension": 16_384,
}
BATCH_VALUES = 2**29  # pixel values in one training batch: 2 GiB as floats
OUT_OF_MEMORY = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc")


def check_number(name: str, value: float | None, least: float) -> None:
    if value is not None:
        require(least <= value, f"{name} is {value}. Give a number of at least {least}.")
        most = LIMITS.get(name, LARGEST if isinstance(value, int) else 1e300)
        require(value <= most, f"{name} is {value}, and the limit is {most:,}. Give less.")


def check_range(settings: object, least: float, *names: str) -> None:
    """Refuse the named fields where they are set, and below `least` or above their limit."""
    for name in names:
        check_number(name, getattr(settings, name), least)


@contextmanager
def enough_memory(remedy: str) -> Iterator[None]:
    """Explain a failed allocation. PyTorch reports one on the CPU as a plain RuntimeError."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or any(text in str(error) for text in OUT_OF_MEMORY):
            raise VidrepError(f"There is not enough memory. {remedy}") from error
        raise
