"""Get a dataset's observations to the device without keeping training waiting."""

import math
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidrep.data.reading import Observations

RESIDENT_SHARE = 0.4  # of the GPU's free memory; training needs the rest
COPIED_VALUES = 50_000_000
Tensors = dict[str, Tensor]


class Feed:
    """Decompresses frames on a thread, ahead of need, or keeps them all on a GPU if they fit."""

    def __init__(self, source: Observations, device: torch.device) -> None:
        self.source, self.dataset, self.device = source, source.dataset, device
        self._resident: Tensors = {}
        self._thread = ThreadPoolExecutor(1)
        self._ahead: tuple[NDArray[np.int64], Future[Tensors]] | None = None

    @property
    def decompresses(self) -> bool:
        """Otherwise reading is quicker than handing it to a thread."""
        return bool(self.source.spec.cameras) and not self._resident

    def of(self, source: Observations) -> "Feed":
        """Return a feed of the same cameras and inputs, which shares any that are on the device."""
        feed = Feed(source, self.device)
        feed._resident = self._resident
        return feed

    def preload(self) -> None:
        """Move all frames to the device, as uint8, if it has room."""
        wholes = {name: self.source.whole(name) for name in self.source.spec.names}
        if self._resident or sum(math.prod(x.shape) for x in wholes.values()) > room_on(
            self.device
        ):
            return
        for name, whole in wholes.items():
            dtype = torch.uint8 if name in self.source.spec.cameras else torch.float32
            resident = self._resident[name] = torch.empty(
                whole.shape, dtype=dtype, device=self.device
            )
            size = max(1, COPIED_VALUES // math.prod(whole.shape[1:]))
            for start in range(0, len(whole), size):
                rows = np.arange(start, min(start + size, len(whole)))
                resident[start : start + size] = torch.from_numpy(whole[rows])

    def expect(self, frames: NDArray[np.int64]) -> None:
        """Begin to read frames that `take` will be asked for."""
        self._ahead = frames, self._thread.submit(self._read, frames)

    def take(self, frames: NDArray[np.int64]) -> Tensors:
        """Return, for each camera and input, a new tensor [*frames.shape, ...] on the device."""
        if self._resident:
            steps = torch.from_numpy(self.source.steps(frames)).to(self.device)
            return {name: whole[steps] for name, whole in self._resident.items()}
        if self._ahead is not None and np.array_equal(self._ahead[0], frames):
            read, self._ahead = self._ahead[1].result(), None
        else:
            read = self._read(frames)
        return {
            n: x.to(self.device, non_blocking=self.device.type == "cuda") for n, x in read.items()
        }

    def _read(self, frames: NDArray[np.int64]) -> Tensors:
        read = {name: torch.from_numpy(each) for name, each in self.source[frames].items()}
        return {n: x.pin_memory() for n, x in read.items()} if self.device.type == "cuda" else read


def room_on(device: torch.device) -> float:
    """Return how many bytes of frames may stay on `device`."""
    return RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
