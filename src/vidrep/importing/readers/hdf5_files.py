"""Read HDF5: a group for each demonstration (robomimic, LIBERO), or a file for each (ALOHA)."""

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

from vidrep.core.errors import VidrepError, import_extra, require
from vidrep.importing.arrays import read_arrays, read_episode
from vidrep.importing.chunks import Chunked
from vidrep.importing.frame_arrays import LazyArray
from vidrep.importing.offers import chosen_cameras, offer_of_arrays
from vidrep.importing.readers.images import decoded, is_encoded
from vidrep.importing.recording import (
    Offer,
    Orientation,
    Picture,
    Reader,
    Reading,
    Recordings,
    Source,
    bad_source,
    damage_explained,
    work_of,
)

SUFFIXES = frozenset({".hdf5", ".h5", ".hdf", ".he5"})
EPISODE = re.compile(r"(?:demo|ep|episode|traj|trajectory|rollout)?[-_]?(\d+)", re.IGNORECASE)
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
                arrays[short] = rows = Chunked(f"{key} of {name}", item).rows(0, len(item))
                of_bytes = item.dtype == np.uint8 or item.dtype.kind in "SOV"
                if (
                    of_bytes
                    and item.ndim < 3
                    and len(item)
                    and is_encoded(first := _bytes(item[0]))
                ):
                    arrays[short] = _decoding(f"{key} of {name}", rows, first)
                    remarks.append(ENCODED)
                elif item.dtype.hasobject and h5py.check_string_dtype(item.dtype):
                    arrays[short] = LazyArray.of(item.asstr(errors="replace")[()])
    return arrays, remarks


def _bytes(row: Any) -> bytes:
    return row if isinstance(row, bytes) else np.asarray(row).tobytes()


def _decoding(name: str, encoded: LazyArray, first: bytes) -> LazyArray:
    """The zeros that pad a row come after its picture's end, so they do no harm."""
    shape = decoded(name, first).shape

    def frames() -> Iterator[NDArray[Any]]:
        for number, row in enumerate(encoded.pieces(len(encoded.shape) - 1)):
            frame = decoded(f"Frame {number} in {name}", _bytes(row))
            require(frame.shape == shape, f"The frames in {name} differ in size. Give them one.")
            yield frame

    return LazyArray.of_rows((encoded.shape[0], *shape), np.dtype(np.uint8), frames)


@contextmanager
def _first_arrays(path: Path) -> Iterator[dict[str, LazyArray]]:
    with _opened(path) as file:
        with damage_explained(path, "HDF5"):
            group = next((group for _, group in _episodes(file)), "")
        arrays, _ = _arrays(str(path), file[group or "/"])
        yield {f"{group}/{key}".lstrip("/"): array for key, array in arrays.items()}


def _sources(path: Path) -> list[Source]:
    try:
        with _opened(path) as file, damage_explained(path, "HDF5"):
            return _demonstrations(path, file) if _episodes(file) else [_whole(path, file)]
    except VidrepError as error:
        return [bad_source(path, error)]


def _whole(path: Path, file: Any) -> Source:
    arrays, _ = _arrays(str(path), file)
    aloha = any(key.startswith("observations/images/") for key in arrays)
    kind = ("an ALOHA episode", "one a file") if aloha else ("HDF5", "as its flags divide it")
    offer = offer_of_arrays(*kind, arrays)
    offer.require_pictures(path, arrays)

    def read(reading: Reading) -> Recordings:
        with _opened(path) as file:
            arrays, remarks = _arrays(str(path), file)
            settings = replace(reading.settings, camera=chosen_cameras(offer, reading.settings))
            for recording in read_arrays(str(path), arrays, settings, str(path)):
                yield recording.remarking(*remarks)

    work = work_of(array.shape for array in arrays.values())
    return Source(str(path), (path,), work, read, names_cameras=True, offer=offer)


def _demonstrations(path: Path, file: Any) -> list[Source]:
    episodes = _episodes(file)
    first = file[episodes[0][1]]
    arrays, _ = _arrays(str(path), first)
    libero = {"obs/agentview_rgb", "obs/eye_in_hand_rgb"} & arrays.keys()
    convention = first.parent.attrs.get("macros_image_convention", "opengl" if libero else "")
    upside_down = "opengl" in str(convention)
    robomimic = first.name.startswith("/data/demo")
    kind = "LIBERO HDF5" if libero else "robomimic HDF5" if robomimic else "HDF5"
    offer = offer_of_arrays(kind, re.sub(r"\d+$", "N", first.name.lstrip("/")), arrays)
    offer.require_pictures(path, arrays)
    subsets = defaultdict(list)
    masks, _ = _arrays(str(path), file["mask"]) if "mask" in _groups(file) else ({}, [])
    for subset, members in masks.items():
        for member in members.load().ravel().astype(str):
            subsets[member].append(subset)
    # The first stands for all, since looking into each would take as long as importing it.
    work = work_of(array.shape for array in arrays.values())
    return [
        Source(
            name := f"{path} ({group.rpartition('/')[2]})",
            (path,),
            work,
            partial(_read, path, name, group, offer, upside_down),
            names_cameras=True,
            offer=offer,
            tags=(str(number), *subsets[group.rpartition("/")[2]]),
        )
        for number, group in episodes
    ]


def _read(
    path: Path, name: str, group: str, offer: Offer, upside_down: bool, reading: Reading
) -> Recordings:
    settings = reading.settings
    arrays, remarks = _arrays(name, reading.held("hdf5", path, partial(_opened, path))[group])
    recording = read_episode(name, arrays, chosen_cameras(offer, settings), settings)
    if upside_down and settings.flip is None:
        first, *others = (map(_upright, each) for each in (recording.pictures, *recording.others))
        recording = replace(recording, pictures=first, others=tuple(others))
        remarks.append(
            "Its frames are stored upside down, and were flipped. --flip none keeps them."
        )
    yield recording.remarking(*remarks)


def _upright(picture: Picture) -> Picture:
    return picture._replace(orientation=Orientation(flip_rows=True))


READER = Reader(_sources, SUFFIXES, arrays=_first_arrays)
