"""The largest numbers that vidrep takes, and what it says when memory runs out below them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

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


def at_least(least: float) -> AfterValidator:
    """Mark a setting, which `build` then refuses below `least` or above its limit."""

    def checked(value: float, about: ValidationInfo) -> float:
        check_number(about.field_name or "", value, least)
        return value

    return AfterValidator(checked)


Whole = Annotated[int, at_least(0)]
Count = Annotated[int, at_least(1)]
Several = Annotated[int, at_least(2)]
Amount = Annotated[float, at_least(0)]
Positive = Annotated[float, at_least(1e-12)]
Share = Annotated[float, at_least(0), Field(le=1)]


@contextmanager
def enough_memory(remedy: str) -> Iterator[None]:
    """Explain a failed allocation. PyTorch reports one on the CPU as a plain RuntimeError."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or any(text in str(error) for text in OUT_OF_MEMORY):
            raise VidrepError(f"There is not enough memory. {remedy}") from error
        raise
