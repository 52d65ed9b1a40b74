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

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import IS_GUESS
from vidrep.importing.arrays.lazy import LazyArray
from vidrep.importing.arrays.pictures import main_first
from vidrep.importing.arrays.recordings import Known, rows_of_arrays
from vidrep.importing.formats.cursor import Cursor
from vidrep.importing.formats.images import decoded
from vidrep.importing.formats.lerobot_layout import INFO, Clip, Layout, Listing
from vidrep.importing.formats.videos import read_video
from vidrep.importing.names import camera_name
from vidrep.importing.source import (
    Film,
    Picture,
    Pictures,
    Reader,
    Reading,
    Recording,
    Source,
    damage_explained,
    inside,
    work_of,
)
from vidrep.importing.steps.clocks import Seconds
from vidrep.importing.steps.rows import Numbers, Timeline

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
    with damage_explained(root / "meta", "LeRobot's metadata"):
        layout = Layout(root)
        entries, kind, features = layout.entries(), f"LeRobot {layout.version}", layout.features
        pictures = [key for key in features if key in (*layout.videos, *layout.images)]
        plain = [key for key in pictures if "depth" not in key] or pictures
        cameras = main_first(root, kind, plain, list(features))
        work = work_of(features[key].get("shape", ()) for key in cameras)
    states = [match[1] for match in map(STATE.fullmatch, features) if match]
    sources = []
    for entry in entries:
        files = filter(Path.exists, [entry.rows, *(clip.path for clip in entry.clips.values())])
        source = Source(
            name := f"{root} (episode {entry.number})",
            tuple(files) or (root / INFO,),
            work * entry.length // VIDEO_SHRINKS * entry.rows.exists(),
            partial(_read, layout, entry, name, cameras),
            kind,
            cameras,
            ("state",) if "state" in states else tuple(states),
            tags=(str(entry.number),),
        )
        sources.append(source)
    return sources


def _read(
    layout: Layout, entry: Listing, name: str, cameras: tuple[str, ...], reading: Reading
) -> Recording:
    settings, keys = reading.settings, reading.cameras(name, cameras, layout.videos + layout.images)
    filmed = [key for key in keys if key in layout.videos]
    require(
        entry.clips.keys() >= set(filmed),
        f"{name} is not in meta/episodes, which says where its videos are. Complete the download.",
    )
    for path in (entry.rows, *(entry.clips[key].path for key in filmed)):
        require(
            path.exists(),
            f"{name} is missing {path.relative_to(layout.root)}. Complete the download.",
        )
    table = reading.held("rows", entry.rows, partial(_columns, layout, entry.rows, name))
    total = len(next(iter(table.values()), ()))
    rows = np.flatnonzero(table.get("episode_index", np.full(total, entry.number)) == entry.number)
    steady = np.arange(len(rows)) / layout.fps
    times = table["timestamp"][rows].astype(np.float64) if "timestamp" in table else steady
    rising = (np.diff(times) > 0).all()
    require(
        len(rows) and (len(rows) == entry.length or (rising and len(rows) > entry.length)),
        f"{name} should have {entry.length:,} rows, and {entry.rows.name} has {len(rows):,} of it"
        f"{'' if rising else ', whose times start over'}. Replace it with a sound copy.",
    )
    times = times if rising else steady
    marked = IS_GUESS in table and table[IS_GUESS].dtype == bool
    guessed = table[IS_GUESS][rows].ravel() if marked else None
    plain = [key for key in table if key not in BOOKKEEPING and not (marked and key == IS_GUESS)]
    short = {re.sub(r"^(observations?|next)\.", "", key): key for key in plain}
    arrays = {each: LazyArray.of(table[key][rows]) for each, key in short.items()}
    known = Known(whole=True, called={each: layout.component_names(k) for each, k in short.items()})
    films = [
        partial(_filmed, entry.clips[key], key, name, times, layout.fps, reading)
        if key in filmed
        else partial(_embedded, layout, entry.rows, key, name, rows, reading)
        for key in keys
    ]
    return Recording(
        [Film(each, lambda: Timeline(len(rows), times)) for each in films],
        lambda: replace(
            rows_of_arrays(name, arrays, (len(rows),), settings, known), guessed=guessed
        ),
    )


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
    yield {k: x.ravel() if k in BOOKKEEPING else layout.restored(k, x) for k, x in columns.items()}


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
    clip: Clip, key: str, name: str, times: Seconds, fps: float, reading: Reading
) -> Pictures:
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
        yield picture


def _embedded(
    layout: Layout, path: Path, key: str, name: str, rows: Numbers, reading: Reading
) -> Pictures:
    cells = reading.held(key, path, lambda: closing(Cursor(partial(_cells, path, key), np.inf)))
    for number, row in enumerate(rows.tolist()):
        frame = f"Frame {number} of {camera_name(key)} in {name}"
        with damage_explained(frame, "an image"):
            cell = cells.at(row, 0)
            if isinstance(cell, dict):
                cell = cell["bytes"] or inside(layout.root, cell["path"]).read_bytes()
            pixels = decoded(frame, cell or b"")
        yield Picture(pixels, str(path))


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
