"""Several processes that train one model, each on its share of every batch.

Outside `joined`, and in a process that works alone, every function here leaves its input as it is.
"""

import atexit
import gc
import importlib
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from vidrep.core import folders
from vidrep.core.devices import pick_device
from vidrep.core.errors import VidrepError, require
from vidrep.core.host import was_launched

PATIENCE = timedelta(hours=6)  # for a rank that is busy; one that has died is noticed at once
LOST = "One of the training processes has ended. Repeat the command to resume, on any number."
T = TypeVar("T")
_JOINED = ContextVar("joined", default=False)
_DIVIDED = ContextVar("divided", default=0)  # the size of the whole batch, while ranks share one


def count() -> int:
    return dist.get_world_size() if _JOINED.get() else 1


def is_first() -> bool:
    """The first rank does all the writing."""
    return not _JOINED.get() or dist.get_rank() == 0


@contextmanager
def joined(device: str, meeting: str | None = None) -> Iterator[str]:
    """Work with the other ranks, if there are any. Yield the name of this rank's device.

    They meet through the file `meeting`, or else as `torchrun` has arranged.
    """
    if not was_launched():
        yield device
        return
    if pick_device(device).type == "cuda":
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
        torch.cuda.set_device(pick_device(device))
    if not dist.is_initialized():
        # An optimiser imports this, and its default arguments would then keep the group for ever.
        importlib.import_module("torch.distributed.nn")
        backend = "cpu:gloo,cuda:nccl" if device.startswith("cuda") else "gloo"
        size, rank = (int(os.environ[name]) for name in ("WORLD_SIZE", "RANK"))
        store = dist.FileStore(meeting, size) if meeting else None  # type: ignore[attr-defined]
        dist.init_process_group(backend, None, PATIENCE, size, rank, store)
        atexit.register(_leave)
    with ExitStack() as stack:
        stack.callback(_JOINED.reset, _JOINED.set(True))
        if not is_first():
            stack.enter_context(redirect_stderr(stack.enter_context(Path(os.devnull).open("w"))))
        try:
            yield device
        except RuntimeError as error:
            if "Connection" in str(error) and "gloo" in str(error).lower():
                raise VidrepError(LOST) from error
            raise


def _leave() -> None:
    """End the group's threads. One that outlives the interpreter may abort the process."""
    gc.collect()  # a finished trainer would keep the group
    if dist.is_initialized():
        dist.destroy_process_group()


@contextmanager
def claim(
    folder: Path,
    kind: str,
    request: Mapping[str, object],
    overwrite: bool,
    defaults: folders.Defaults | None = None,
) -> Iterator[tuple[Path, bool]]:
    """`folders.claim` by the first rank. Yield the folder to work in, and whether it is done."""
    require(
        agreed(folder) == folder,
        "These processes train one model together, and were given different folders. Give all the "
        "same --out, or start them without torchrun.",
    )
    with ExitStack() as stack:
        found: tuple[Path, bool] | VidrepError | None = None
        if is_first():
            try:
                work = stack.enter_context(
                    folders.claim(folder, kind, request, overwrite, defaults)
                )
                found = work, folders.is_finished(work)
            except VidrepError as error:
                found = error
        if isinstance(found := agreed(found), VidrepError):
            raise found
        assert found is not None
        yield found
    agreed(None)  # the others wait here until the result is in place


def agreed(value: T) -> T:
    """Return the first rank's `value`, so that all ranks decide alike."""
    box = [value]
    if count() > 1:
        dist.broadcast_object_list(box, device=torch.device("cpu"))
    return box[0]


def copy_first(module: nn.Module) -> None:
    """Give every rank the first one's weights."""
    if count() > 1:
        module.load_state_dict(agreed({n: x.cpu() for n, x in module.state_dict().items()}))


@contextmanager
def dividing(size: int) -> Iterator[None]:
    """Within the block, each rank works on its own rows of a batch of `size`."""
    token = _DIVIDED.set(size if count() > 1 else 0)
    try:
        yield
    finally:
        _DIVIDED.reset(token)


def own_rows(size: int) -> slice:
    if not _DIVIDED.get():
        return slice(0, size)
    return slice(*(size * (dist.get_rank() + n) // count() for n in (0, 1)))


def even_rows() -> slice:
    """Pick, from this rank's rows, every second one of the whole batch."""
    return slice(own_rows(_DIVIDED.get()).start % 2, None, 2)


def weight() -> float:
    """Return what makes a mean over ranks the mean over samples, where their shares differ."""
    if not (size := _DIVIDED.get()):
        return 1.0
    rows = own_rows(size)
    return float((rows.stop - rows.start) * count() / size)


def means(values: dict[str, float]) -> dict[str, float]:
    """From means over this rank's samples to those over the whole batch."""
    if count() == 1:
        return values
    summed = torch.tensor(list(values.values()), dtype=torch.float64) * weight() / count()
    dist.all_reduce(summed)
    return dict(zip(values, summed.tolist(), strict=True))


def among_zeros(own: Tensor, size: int, dim: int) -> Tensor:
    """Put this rank's rows in their place in a batch of `size`."""
    if own.shape[dim] == size:
        return own
    whole = own.new_zeros(*own.shape[:dim], size, *own.shape[dim + 1 :])
    whole.narrow(dim, own_rows(size).start, own.shape[dim]).copy_(own)
    return whole


def gathered(own: Tensor, dim: int = 0) -> Tensor:
    """Join the rows of all ranks. Gradients flow back to the rank that each row came from."""
    if not (size := _DIVIDED.get()):
        return own
    wide = own.float() if own.is_floating_point() else own
    whole: Tensor = _Sum.apply(among_zeros(wide, size, dim))  # type: ignore[no-untyped-call]
    return whole.to(own.dtype)


def normal_rows(like: Tensor, *shape: int) -> Tensor:
    """Draw noise [len(like), *shape], which is the same for a sample whichever rank has it."""
    size = _DIVIDED.get() or len(like)
    return torch.randn(size, *shape, device=like.device)[own_rows(size)]


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, part: Tensor) -> Tensor:
        total = part.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(context, gradients[0])
