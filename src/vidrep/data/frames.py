"""One camera's frames, as an array that reads only what is asked of it."""

from collections.abc import Callable, Iterator
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from vidrep.data.geometry import Shape

Read = Callable[[NDArray[np.int64], str], NDArray[np.uint8]]  # by numbers and camera


class Frames:
    """A lazy uint8 array [T, H, W, C]: indexing decompresses the frames asked for."""

    dtype = np.dtype(np.uint8)
    ndim = 4

    def __init__(self, read: Read, span: range, camera: str, shape: Shape) -> None:
        self._read, self._span, self._camera = read, span, camera
        self.shape = (len(span), *shape)

    def __len__(self) -> int:
        return len(self._span)

    def __getitem__(self, key: int | slice | ArrayLike | tuple[Any, ...]) -> NDArray[np.uint8]:
        if isinstance(key, tuple):
            return self._part(key)
        if isinstance(key, slice):
            return self._read(np.array(self._span[key], np.int64), self._camera)
        indices = np.asarray(key)
        if indices.dtype.kind not in "iu":
            indices = np.arange(len(self))[key]  # type: ignore[index]
        if indices.size and not -len(self) <= indices.min() <= indices.max() < len(self):
            raise IndexError(f"frame index out of range for {len(self)} frames")
        numbers = np.asarray(indices.astype(np.int64) % len(self)) + self._span[0]
        return self._read(numbers, self._camera)

    def _part(self, key: tuple[Any, ...]) -> NDArray[np.uint8]:
        """Index the pixels too, reading only the frames that the first index names."""
        if key and isinstance(key[0], slice):
            return self[key[0]][(slice(None), *key[1:])]
        if not key or key[0] is None or key[0] is Ellipsis or np.ndim(key[0]) > 1:
            return np.asarray(self[:][key])
        wanted = np.arange(len(self))[key[0]] if np.ndim(key[0]) else key[0]
        unique, places = np.unique(wanted, return_inverse=True)
        part: NDArray[np.uint8] = self[unique][(places.reshape(np.shape(wanted)), *key[1:])]
        return part

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return (self[index] for index in range(len(self)))

    @overload
    def __array__(self) -> NDArray[np.uint8]: ...
    @overload
    def __array__(self, dtype: DTypeLike, copy: bool | None = None) -> NDArray[Any]: ...
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)
