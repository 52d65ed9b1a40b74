"""Read the Zarr replay buffers of Diffusion Policy and UMI, as folders or zipped."""

import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, import_extra, require
from vidrep.importing.arrays import read_episode
from vidrep.importing.chunks import Chunked
from vidrep.importing.frame_arrays import LazyArray
from vidrep.importing.offers import chosen_cameras, offer_of_arrays
from vidrep.importing.recording import (
    Offer,
    Reader,
    Reading,
    Recordings,
    Source,
    bad_source,
    damage_explained,
    work_of,
)

MARKS = (".zgroup", "zarr.json")


class _Array(Chunked):
    def __init__(self, name: str, array: Any) -> None:
        require(
            "'id': 'pickle'" not in str(array.metadata.to_dict()),
            f"{name} holds pickled objects, which can run code. Save plain arrays.",
        )
        super().__init__(name, array)

    @cached_property
    def lacks_chunks(self) -> bool:
        """Zarr reads a chunk that was never written, or never copied, as blank."""
        return bool(self.array.nchunks_initialized < self.array.nchunks)

    def blocks(self, start: int, stop: int) -> Iterator[NDArray[Any]]:
        for block in super().blocks(start, stop):
            blank = block.ndim == 4 and not block[:, 0, 0].any(axis=1).all()
            if blank and not block.any(axis=(1, 2, 3)).all() and self.lacks_chunks:
                raise VidrepError(
                    f"{self.name} lacks a chunk between steps {start:,} and {stop:,}. Replace it "
                    "with a complete copy, or save blank frames with write_empty_chunks=True."
                )
            yield block


class _Buffer:
    def __init__(self, path: Path, root: Any) -> None:
        require(
            "data" in root and "meta/episode_ends" in root,
            f"{path} is Zarr, but no replay buffer. Give it arrays over all steps in data/, and "
            "each episode's end in meta/episode_ends.",
        )
        members = root["data"].members(max_depth=None)
        found = {key: each for key, each in sorted(members) if getattr(each, "ndim", 0)}
        self.arrays = {key: _Array(f"{path} (data/{key})", each) for key, each in found.items()}
        ends = root["meta/episode_ends"]
        whole = _Array(f"{path} (meta/episode_ends)", ends).rows(0, ends.shape[0])
        self.bounds: list[int] = [0, *(whole.load().ravel().tolist() if ends.size else ())]
        require(
            ends.dtype.kind in "iu" and self.bounds[-1] and min(np.diff(self.bounds)) >= 0,
            f"{path} has the episode_ends {self.bounds[1:9]}. Give rising whole numbers.",
        )
        for key, each in found.items():
            require(
                each.shape[0] == self.bounds[-1],
                f"{path} has {each.shape[0]:,} steps of data/{key}, and its last episode ends at "
                f"{self.bounds[-1]:,}. Replace it with a complete copy, or trim the arrays.",
            )

    def episode(self, start: int, stop: int) -> dict[str, LazyArray]:
        return {key: blocks.rows(start, stop) for key, blocks in self.arrays.items()}


@contextmanager
def _opened(path: Path) -> Iterator[_Buffer]:
    purpose = f"The Zarr buffer {path}"
    zarr = import_extra("zarr", "robots", purpose)
    # UMI's frames are JPEG XL.
    import_extra("imagecodecs.numcodecs", "robots", purpose).register_codecs(verbose=False)
    inner = "" if path.is_dir() else _root_in_zip(path)
    store = zarr.storage.LocalStore if path.is_dir() else zarr.storage.ZipStore
    with damage_explained(path, "Zarr"):
        root = zarr.open_group(store(path, read_only=True), mode="r", path=inner)
    with closing(root.store):
        with damage_explained(path, "Zarr"):
            buffer = _Buffer(path, root)
        yield buffer


def _root_in_zip(path: Path) -> str | None:
    """Return the folder of the outermost group, since people zip the folder or its contents."""
    with damage_explained(path, "a zip file"), zipfile.ZipFile(path) as archive:
        names = map(PurePosixPath, archive.namelist())
        groups = ["/".join(name.parent.parts) for name in names if name.name in MARKS]
    return min(groups, key=len, default=None)


def _is_buffer(path: Path) -> bool:
    if path.is_dir():
        return any((path / mark).exists() for mark in MARKS)
    if path.suffix.lower() != ".zip":
        return False
    return ".zarr" in path.name.lower() or (
        zipfile.is_zipfile(path) and _root_in_zip(path) is not None
    )


def _sources(path: Path) -> list[Source]:
    try:
        with _opened(path) as buffer:
            bounds, step = buffer.bounds, buffer.episode(0, 1)
            gaps = [
                key
                for key, each in buffer.arrays.items()
                if each.array.ndim < 4 and each.lacks_chunks
            ]
        offer = offer_of_arrays("a Zarr replay buffer", "meta/episode_ends", step)
        offer.require_pictures(path, step)
    except VidrepError as error:
        return [bad_source(path, error)]
    # A folder's time changes when a chunk in it is written.
    inside = [path / "meta" / "episode_ends", *(path / "data" / key for key in step)]
    files = tuple(inside) if path.is_dir() else (path,)
    work = work_of(step[key].shape for key in step)
    remarks = tuple(f"Some chunks of data/{key} are absent, and read as blank." for key in gaps)
    return [
        Source(
            name := f"{path} (episode {number})",
            files,
            work * (stop - start),
            partial(_read, path, name, offer, range(start, stop), remarks),
            names_cameras=True,
            offer=offer,
            tags=(str(number),),
        )
        for number, (start, stop) in enumerate(pairwise(bounds))
        if start < stop
    ]


def _read(
    path: Path, name: str, offer: Offer, span: range, remarks: tuple[str, ...], reading: Reading
) -> Recordings:
    buffer = reading.held("zarr", path, partial(_opened, path))
    cameras = chosen_cameras(offer, reading.settings)
    arrays = buffer.episode(span.start, span.stop)
    yield read_episode(name, arrays, cameras, reading.settings).remarking(*remarks)


READER = Reader(_sources, claims=_is_buffer)
