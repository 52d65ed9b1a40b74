"""Read HDF5: a group for each demonstration (robomimic, LIBERO), or a file for each (ALOHA)."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import import_extra, require
from vidrep.importing.arrays.lazy import Chunked, LazyArray
from vidrep.importing.arrays.pictures import cameras_among, joints_among
from vidrep.importing.arrays.recordings import Known, read_arrays
from vidrep.importing.formats.images import decoded, is_encoded
from vidrep.importing.source import (
    Reader,
    Reading,
    Recording,
    Source,
    damage_explained,
    file_source,
    work_of,
)

SUFFIXES = frozenset({".hdf5", ".h5", ".hdf", ".he5"})
EPISODE = re.compile(r"(?!cam|view|robot|arm|agent|sensor|im|rgb)[a-z_]*[-_ ]?(\d+)", re.IGNORECASE)
REDUNDANT = re.compile(r"next_obs(?:ervations?)?(?:/|$)|compress_len$")
ENCODED = (
    "Its frames are JPEG or PNG. If red and blue come out swapped, as OpenCV's do, pass --bgr."
)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    h5py = import_extra("h5py", "robots", f"The HDF5 file {path}")
    with damage_explained(path, "HDF5"):
        file = h5py.File(path, "r", locking=False)
    with file:
        yield file


def _groups(parent: Any) -> dict[str, Any]:
    """Return the subgroups, following no link, since one may lead to another file."""
    import h5py

    own = (key for key in parent if isinstance(parent.get(key, getlink=True), h5py.HardLink))
    return {key: parent[key] for key in own if isinstance(parent[key], h5py.Group)}


def _episodes(file: Any) -> list[tuple[int, str]]:
    """Return the number and the path of each episode's group, in order."""
    groups = _groups(_groups(file).get("data", file))
    found = {key: EPISODE.fullmatch(key) for key in groups}
    return sorted((int(match[1]), groups[key].name) for key, match in found.items() if match)


def _arrays(name: str, group: Any) -> tuple[dict[str, LazyArray], list[str]]:
    """Return the arrays under a group, and remarks on them."""
    import h5py

    arrays, remarks = {}, []
    with damage_explained(name, "HDF5"):
        links: dict[str, Any] = {}
        group.visititems_links(links.__setitem__)
        for key, link in links.items():
            if not isinstance(link, h5py.HardLink):
                remarks.append(f"{key} is a link, which is not followed.")
            elif isinstance(item := group[key], h5py.Dataset) and not REDUNDANT.match(key):
                require(
                    not item.external and not item.is_virtual,
                    f"{key} of {name} is stored in other files. Copy it into this one.",
                )
                short = key.removeprefix("data/")
                if not item.shape:
                    arrays[short] = LazyArray.of(np.asarray(item[()]))
                    continue
                chunks = Chunked(f"{key} of {name}", item, partial(_lacks_chunks, item))
                arrays[short] = rows = chunks.rows(0, len(item))
                of_bytes = item.dtype == np.uint8 or item.dtype.kind in "SOV"
                first = _bytes(item[0]) if of_bytes and item.ndim < 3 and len(item) else b""
                if is_encoded(first):
                    arrays[short] = _decoding(chunks.name, rows, first)
                    remarks.append(ENCODED)
                elif item.dtype.hasobject and h5py.check_string_dtype(item.dtype):
                    arrays[short] = LazyArray.of(item.asstr(errors="replace")[()])
    return arrays, remarks


def _lacks_chunks(item: Any) -> bool:
    if not item.chunks:
        return not item.id.get_storage_size()
    wanted = math.prod(
        -(-side // chunk) for side, chunk in zip(item.shape, item.chunks, strict=True)
    )
    return bool(item.id.get_num_chunks() < wanted)


def _bytes(row: Any) -> bytes:
    return row if isinstance(row, bytes) else np.asarray(row).tobytes()


def _decoding(name: str, encoded: LazyArray, first: bytes) -> LazyArray:
    """The zeros that pad a row come after its picture's end, so they do no harm."""
    like = decoded(name, first)

    def frames() -> Iterator[NDArray[Any]]:
        for number, row in enumerate(encoded.pieces(len(encoded.shape) - 1)):
            frame = decoded(f"Frame {number} in {name}", _bytes(row))
            require(frame.shape == like.shape, f"The frames in {name} differ in size. Use one.")
            yield frame[None]

    return LazyArray.of_blocks((encoded.shape[0], *like.shape), like.dtype, frames)


@contextmanager
def _first_arrays(path: Path) -> Iterator[dict[str, LazyArray]]:
    with _opened(path) as file:
        with damage_explained(path, "HDF5"):
            group = next((group for _, group in _episodes(file)), "")
        arrays, _ = _arrays(str(path), file[group or "/"])
        yield {f"{group}/{key}".lstrip("/"): array for key, array in arrays.items()}


def _sources(path: Path) -> list[Source]:
    with _opened(path) as file, damage_explained(path, "HDF5"):
        episodes = _episodes(file)
        first = file[episodes[0][1] if episodes else "/"]
        arrays, _ = _arrays(str(path), first)
        libero = bool({"obs/agentview_rgb", "obs/eye_in_hand_rgb"} & arrays.keys())
        convention = first.parent.attrs.get("macros_image_convention", "opengl" * libero)
        masks, _ = _arrays(str(path), file["mask"]) if "mask" in _groups(file) else ({}, [])
        subsets = defaultdict(list)
        for subset, members in masks.items():
            for member in members.load().ravel().astype(str):
                subsets[member].append(subset)
        marks = {
            "LIBERO HDF5": libero,
            "robomimic HDF5": first.name.startswith("/data/demo"),
            "an ALOHA episode": any(key.startswith("observations/images/") for key in arrays),
        }
    kind = next(filter(marks.get, marks), "HDF5")
    cameras = cameras_among(path, kind, arrays)

    def read(name: str, group: str, reading: Reading) -> Recording:
        arrays, remarks = _arrays(name, reading.held("hdf5", path, partial(_opened, path))[group])
        upside_down = "opengl" in str(convention) and reading.settings.flip is None
        if upside_down:
            remarks.append(
                "Its frames are stored upside down, and were flipped. --flip none keeps them."
            )
        # Mobile ALOHA commands its wheels apart from its arms.
        action = ["action", "base_action"] if {"action", "base_action"} <= arrays.keys() else []
        # LIBERO's writer steps first, and then records.
        known = Known(cameras, bool(episodes), action, incoming=libero, upside_down=upside_down)
        return read_arrays(name, arrays, reading, name, known, remarks)

    # The first episode stands for all, since looking into each would take as long as importing it.
    whole = replace(
        file_source(path, partial(read, str(path), "/"), kind),
        size=work_of(array.shape for array in arrays.values()),
        cameras=cameras,
        inputs=joints_among(arrays),
    )
    sources = []
    for number, group in episodes:
        own = group.rpartition("/")[2]
        name, tags = f"{path} ({own})", (str(number), *subsets[own])
        sources.append(replace(whole, name=name, read=partial(read, name, group), tags=tags))
    return sources or [whole]


READER = Reader(_sources, SUFFIXES, arrays=_first_arrays)
