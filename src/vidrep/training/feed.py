"""Get a dataset's frames to the device without keeping training waiting."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidrep.data.dataset import Dataset

RESIDENT_SHARE = 0.4  # of the GPU's free memory; training needs the rest
COPIED_VALUES = 50_000_000


class Feed:
    """Decompresses frames on a thread, ahead of need, or keeps them all on a GPU if they fit."""

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self.dataset, self.device = dataset, device
        self._resident: Tensor | None = None
        self._thread = ThreadPoolExecutor(1)
        self._ahead: tuple[NDArray[np.int64], Future[Tensor]] | None = None

    def settle(self) -> None:
        """Move all frames to the device, as uint8, if it has room."""
        frames = self.dataset.frames
        if np.prod(frames.shape) > room_on(self.device):
            return
        resident = torch.empty(frames.shape, dtype=torch.uint8, device=self.device)
        size = max(1, COPIED_VALUES // int(np.prod(frames.shape[1:])))
        for start in range(0, len(frames), size):
            resident[start : start + size] = torch.from_numpy(frames[start : start + size])
        self._resident = resident

    def expect(self, frames: NDArray[np.int64]) -> None:
        """Begin to read frames that `take` will be asked for."""
        if self._resident is None:
            self._ahead = frames, self._thread.submit(self._read, frames)

    def take(self, frames: NDArray[np.int64]) -> Tensor:
        """Return a new uint8 tensor [*frames.shape, H, W, C] on the device."""
        if self._resident is not None:
            return self._resident[torch.from_numpy(frames).to(self.device)]
        if self._ahead is not None and np.array_equal(self._ahead[0], frames):
            pixels, self._ahead = self._ahead[1].result(), None
        else:
            pixels = self._read(frames)
        return pixels.to(self.device, non_blocking=self.device.type == "cuda")

    def _read(self, frames: NDArray[np.int64]) -> Tensor:
        pixels = torch.from_numpy(self.dataset.frames[frames])
        return pixels.pin_memory() if self.device.type == "cuda" else pixels


def room_on(device: torch.device) -> float:
    """Return how many bytes of frames may stay on `device`."""
    return RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
