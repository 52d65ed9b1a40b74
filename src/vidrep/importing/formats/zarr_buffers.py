"""Read the Zarr replay buffers of Diffusion Policy and UMI, as folders or zipped."""

import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from natsort import natsorted

from vidrep.core.errors import import_extra, require
from vidrep.importing.arrays.lazy import Arrays, Chunked, LazyArray
from vidrep.importing.arrays.pictures import cameras_among, joints_among, looks_like_pictures
from vidrep.importing.arrays.recordings import Known, read_arrays, rows_of_arrays
from vidrep.importing.formats import videos
from vidrep.importing.frames.films import picked
from vidrep.importing.names import is_about_action
from vidrep.importing.source import (
    Film,
    Reader,
    Reading,
    Recording,
    Source,
    damage_explained,
    size_of,
    work_of,
)
from vidrep.importing.steps.clocks import ROUNDING, usual_step
from vidrep.importing.steps.rows import Numbers, Timeline

MARKS = (".zgroup", "zarr.json")
BESIDE_VIDEOS = "replay_buffer.zarr"
GRIPPER_POSE = re.compile(r"robot\d+_(?:eef_pos|eef_rot_axis_angle|gripper_width)")
MOST_UNFILMED = 10  # steps, by which a camera may stop before the robot does


class _Buffer:
    def __init__(self, path: Path, root: Any) -> None:
        require(
            "data" in root and "meta/episode_ends" in root,
            f"{path} is Zarr, but no replay buffer. Give it arrays over all steps in data/, and "
            "each episode's end in meta/episode_ends.",
        )
        members = root["data"].members(max_depth=None)
        found = {key: each for key, each in sorted(members) if getattr(each, "ndim", 0)}
        self._arrays = {key: _chunked(path, f"data/{key}", each) for key, each in found.items()}
        ends = root["meta/episode_ends"]
        whole = _chunked(path, "meta/episode_ends", ends).rows(0, ends.shape[0])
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

    def rows(self, span: range) -> dict[str, LazyArray]:
        return {key: each.rows(span.start, span.stop) for key, each in self._arrays.items()}


def _chunked(path: Path, key: str, array: Any) -> Chunked:
    name = f"{path} ({key})"
    require(
        "'id': 'pickle'" not in str(array.metadata.to_dict()),
        f"{name} holds pickled objects, which can run code. Save plain arrays.",
    )
    # Zarr leaves out chunks of zeros by itself, and rewards, flags and classes may well have such.
    vectors = "action" in key or math.prod(array.shape[1:]) > 1
    telling = array.ndim > 2 or (vectors and array.dtype.kind == "f" and array.chunks[0] > 1)
    return Chunked(name, array, lambda: telling and array.nchunks_initialized < array.nchunks)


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
        beside = (path / BESIDE_VIDEOS).is_dir() and (path / "videos").is_dir()
        return beside or any((path / mark).exists() for mark in MARKS)
    if path.suffix.lower() != ".zip":
        return False
    return ".zarr" in path.name.lower() or (
        zipfile.is_zipfile(path) and _root_in_zip(path) is not None
    )


def _sources(path: Path) -> list[Source]:
    path = path / BESIDE_VIDEOS if (path / BESIDE_VIDEOS).is_dir() else path
    with _opened(path) as buffer:
        bounds, step = buffer.bounds, buffer.rows(range(1))
    kind, folder = "a Zarr replay buffer", path.parent / "videos"
    bare = not any(len(x.shape) > 3 and looks_like_pictures(key, x) for key, x in step.items())
    stems = natsorted({x.stem for x in folder.glob("[0-9]*/[!.]*.mp4")}) if bare else []
    filmed = {f"camera_{stem}" if stem.isdecimal() else stem: f"{stem}.mp4" for stem in stems}
    cameras = tuple(filmed) or cameras_among(path, kind, step)
    # UMI has no actions. Its policies predict where the gripper goes next.
    poses = [] if any(map(is_about_action, step)) else list(filter(GRIPPER_POSE.fullmatch, step))

    def read(name: str, number: int, span: range, reading: Reading) -> Recording:
        buffer, settings = reading.held("zarr", path, partial(_opened, path)), reading.settings
        known = Known(cameras, True, poses, incoming=bool(poses and not settings.action))
        if not filmed:
            return read_arrays(name, buffer.rows(span), reading, name, known)
        chosen = (filmed[each] for each in reading.cameras(name, cameras, filmed))
        clips = [folder / str(number) / each for each in chosen]
        films = _at_steps(name, clips, buffer.rows(span), len(span), reading.threads)
        arrays = buffer.rows(span := span[: films[0].survey().length])
        return Recording(films, lambda: rows_of_arrays(name, arrays, (len(span),), settings, known))

    # A folder's time changes when a chunk in it is written.
    inside = [path / "meta" / "episode_ends", *(path / "data" / key for key in step)]
    files, work = inside if path.is_dir() else [path], work_of(x.shape for x in step.values())
    sources = []
    for number, span in enumerate(range(*each) for each in pairwise(bounds)):
        name, clips = (
            f"{path} (episode {number})",
            [folder / str(number) / x for x in filmed.values()],
        )
        size, own = work * len(span) + sum(map(size_of, clips)), partial(read, name, number, span)
        source = Source(
            name,
            (*files, *clips),
            size,
            own,
            kind,
            cameras,
            joints_among(step),
            tags=(str(number),),
        )
        sources += [replace(source, one_array=True)] if span else []
    return sources


def _at_steps(name: str, clips: list[Path], arrays: Arrays, steps: int, threads: int) -> list[Film]:
    """The cameras film faster than the robot is commanded. Each step takes its first frame."""
    stamps = np.asarray(arrays["timestamp"].load()).ravel() if "timestamp" in arrays else None
    picks = []
    for clip in clips:
        timeline = videos.film(clip, threads).survey()
        own = np.arange(timeline.length)
        if timeline.length != steps and timeline.times is not None and stamps is not None:
            own = np.searchsorted(timeline.times, np.arange(steps) * usual_step(stamps) - ROUNDING)
        picks.append(own[own < timeline.length])
        require(
            0 <= steps - len(picks[-1]) <= min(MOST_UNFILMED, steps / 2),
            f"{name} has {steps:,} steps, and {clip} has frames for {len(picks[-1]):,}. Replace it "
            "with a complete copy, and keep the buffer's `timestamp`.",
        )
    length = min(map(len, picks))

    def film(clip: Path, own: Numbers) -> Film:
        return Film(
            lambda: picked(clip, videos.read_video(clip, threads), own[:length]),
            lambda: Timeline(length),
        )

    return list(map(film, clips, picks))


READER = Reader(_sources, claims=_is_buffer)
