"""Read a LeRobot dataset, whose frames are in videos or inside its Parquet files."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.importing.array_columns import steps_of_arrays
from vidrep.importing.cursor import Cursor
from vidrep.importing.frame_arrays import LazyArray
from vidrep.importing.lerobot_layout import INFO, Clip, Entry, Layout
from vidrep.importing.names import camera_name, is_about_action, is_action
from vidrep.importing.offers import chosen_cameras, main_first
from vidrep.importing.readers.images import decoded
from vidrep.importing.readers.videos import read_video
from vidrep.importing.recording import (
    Offer,
    Picture,
    Reader,
    Reading,
    Recording,
    Recordings,
    Source,
    bad_source,
    damage_explained,
    failing,
    work_of,
)

BOOKKEEPING = {"index", "episode_index", "frame_index", "timestamp"}
STATE = re.compile(r"(?:observations?\.)?(states?(?:\..+)?)")
SEEK_AFTER = 5.0  # seconds; up to here, decoding on is as quick
IMAGE_ROWS = 32  # read at a time
VIDEO_SHRINKS = 4  # its files are smaller than `work_of` assumes, and so are the shards to redo


def _is_dataset(folder: Path) -> bool:
    with suppress(OSError):
        return b'"codebase_version"' in (folder / INFO).read_bytes()
    return False


def _sources(root: Path) -> list[Source]:
    try:
        with damage_explained(root / "meta", "LeRobot's metadata"):
            layout = Layout(root)
            entries, offer = layout.entries(), _offer(layout)
            work = work_of(layout.features[key].get("shape", ()) for key in offer.cameras)
        offer.require_pictures(root, layout.features)
    except VidrepError as error:
        return [bad_source(root, error)]
    sources = []
    for entry in entries:
        name = f"{root} (episode {entry.number})"
        files = [root / INFO, entry.rows, *(clip.path for clip in entry.clips.values())]
        source = Source(
            name,
            tuple(filter(Path.exists, files[1:])) or (files[0],),
            work * entry.length // VIDEO_SHRINKS,
            partial(_read, layout, entry, name, offer),
            names_cameras=True,
            offer=offer,
            tags=(str(entry.number),),
        )
        if not entry.rows.exists():
            source = replace(source, size=0, read=failing(_absent(name, entry.rows, root)))
        sources.append(source)
    return sources


def _absent(name: str, path: Path, root: Path) -> VidrepError:
    return VidrepError(f"{name} is missing {path.relative_to(root)}. Complete the download.")


def _offer(layout: Layout) -> Offer:
    pictures = [key for key in layout.features if key in (*layout.videos, *layout.images)]
    cameras = [key for key in pictures if "depth" not in key] or pictures
    states = [match[1] for match in map(STATE.fullmatch, layout.features) if match]
    actions = list(filter(is_action, layout.features)) or filter(is_about_action, layout.features)
    inputs = ["state"] if "state" in states else states
    kind = f"LeRobot {layout.version}"
    return Offer(kind, "episode_index", main_first(cameras), tuple(inputs), tuple(actions))


def _read(layout: Layout, entry: Entry, name: str, offer: Offer, reading: Reading) -> Recordings:
    table = reading.held("rows", entry.rows, partial(_columns, layout, entry.rows, name))
    total = len(next(iter(table.values()), ()))
    rows = np.flatnonzero(table.get("episode_index", np.full(total, entry.number)) == entry.number)
    require(
        len(rows) and len(rows) >= entry.length,
        f"{name} should have {entry.length:,} rows, and {entry.rows.name} has {len(rows):,} of it. "
        "Replace it with a complete copy.",
    )
    if "timestamp" in table:
        times = table["timestamp"][rows].ravel().astype(np.float64)
    else:
        times = np.arange(len(rows)) / layout.fps
    short = {re.sub(r"^(observations?|next)\.", "", k): k for k in table if k not in BOOKKEEPING}
    arrays = {each: LazyArray.of(table[key][rows]) for each, key in short.items()}
    called = {each: names for each, key in short.items() if (names := layout.component_names(key))}
    [steps] = steps_of_arrays(name, arrays, (len(rows),), reading.settings, True, called)
    cameras = []
    for chosen in chosen_cameras(offer, reading.settings):
        keys = [*layout.videos, *layout.images]
        key = next((key for key in keys if chosen in (key, camera_name(key))), None)
        if key is None:
            raise VidrepError(f"{name}: {unknown_name('camera', chosen, map(camera_name, keys))}")
        if key in layout.images:
            cameras.append(_embedded(layout, entry.rows, key, name, rows, times, reading))
        elif entry.clips[key].path.exists():
            cameras.append(_filmed(entry.clips[key], key, name, times, layout.fps, reading))
        else:
            raise _absent(name, entry.clips[key].path, layout.root)
    yield Recording(cameras[0], steps, others=tuple(cameras[1:]))


@contextmanager
def _columns(layout: Layout, path: Path, name: str) -> Iterator[dict[str, NDArray[Any]]]:
    """Read all of a file but its pictures."""
    import pyarrow.parquet

    with damage_explained(f"{path.name} of {name}", "Parquet"):
        with pyarrow.parquet.ParquetFile(path) as file:
            keys = [k for k in file.schema_arrow.names if k not in (*layout.images, *layout.videos)]
            table = file.read(keys, use_threads=False)
        columns = {key: _as_array(table[key].combine_chunks()) for key in keys}
    del table
    yield {key: each.ravel() if key in BOOKKEEPING else each for key, each in columns.items()}


def _as_array(column: Any) -> NDArray[Any]:
    """Give lists axes of their own. Those of uneven length stay objects, which are no label."""
    shape, values = [len(column)], column
    while hasattr(values, "value_lengths"):
        lengths = values.value_lengths().unique().to_pylist()
        if len(lengths) != 1 or lengths[0] is None:
            return np.asarray(column.to_numpy(zero_copy_only=False))
        shape, values = [*shape, lengths[0]], values.flatten()
    return np.reshape(values.to_numpy(zero_copy_only=False), shape)


def _filmed(
    clip: Clip, key: str, name: str, times: NDArray[np.float64], fps: float, reading: Reading
) -> Iterator[Picture]:
    def open_at(start: float) -> Generator[tuple[float, Picture], None, None]:
        with closing(read_video(clip.path, reading.threads, start)) as pictures:
            yield from ((picture.time or 0.0, picture) for picture in pictures)

    video = reading.held(key, clip.path, lambda: closing(Cursor(open_at, SEEK_AFTER)))
    for number, time in enumerate(times.tolist()):
        within = clip.start + time <= clip.stop - 0.5 / fps
        picture = video.at(clip.start + time, 0.5 / fps) if within else None
        if picture is None:
            raise VidrepError(
                f"{name} has {len(times):,} rows, and its video of {camera_name(key)} is short of "
                f"the frame for row {number:,}, at {clip.start + time:.2f} s of {clip.path.name}. "
                "Replace it with a complete copy."
            )
        yield picture._replace(time=time, progress=number / len(times))


def _embedded(
    layout: Layout,
    path: Path,
    key: str,
    name: str,
    rows: NDArray[np.int64],
    times: NDArray[np.float64],
    reading: Reading,
) -> Iterator[Picture]:
    cells = reading.held(key, path, lambda: closing(Cursor(partial(_cells, path, key), np.inf)))
    for number, (row, time) in enumerate(zip(rows.tolist(), times.tolist(), strict=True)):
        frame = f"Frame {number} of {camera_name(key)} in {name}"
        with damage_explained(frame, "an image"):
            cell = cells.at(row, 0)
            if isinstance(cell, dict):
                cell = cell["bytes"] or layout.inside(cell["path"]).read_bytes()
            pixels = decoded(frame, cell or b"")
        yield Picture(pixels, str(path), time, number / len(rows))


def _cells(path: Path, key: str, start: float) -> Generator[tuple[float, Any], None, None]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        row = 0
        for group in range(file.num_row_groups):
            if row + (length := file.metadata.row_group(group).num_rows) <= start:
                row += length
                continue
            for batch in file.iter_batches(IMAGE_ROWS, [group], [key], use_threads=False):
                yield from enumerate(batch[key].to_pylist(), row)
                row += len(batch)


READER = Reader(_sources, claims=_is_dataset)
