"""Read a video file as a player shows it, and refuse one that is damaged."""

import math
import struct
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer
from av.stream import Disposition

from vidrep.core.errors import VidrepError, require
from vidrep.importing.frames.containers import check_structure, damaged
from vidrep.importing.frames.films import decoded_timeline, timeline_of
from vidrep.importing.source import (
    MAX_PIXELS,
    Film,
    Orientation,
    Picture,
    Pictures,
    Reader,
    Recording,
    Source,
    check_frame_size,
    file_source,
)
from vidrep.importing.steps.rows import Timeline

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".gif", ".flv", ".ogv"}
    | {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".264", ".h265", ".265", ".hevc"}
)
# FFmpeg goes by a file's content, and a playlist under a video's name would have it open others.
OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,gif,flv,ogg,mpeg,mpegts,h264,hevc",
}
# By default a decoder paints over what it cannot read.
DECODER_OPTIONS = {"err_detect": "crccheck+explode", "max_pixels": str(MAX_PIXELS)}
SMALL_PICTURE = 320 * 240  # up to here, a decoder's threads cost more than they save
Packet: TypeAlias = "av.Packet[av.VideoStream]"
BARE = ("h264", "hevc")  # streams without a container, and so without times
SEEK_MARGIN = 0.25  # seconds; a key frame may be shown after pictures that are stored behind it
MOST_LEADING = 32
MAX_TILT = math.radians(1)


def film(path: Path, threads: int) -> Film:
    return Film(lambda: read_video(path, threads), lambda: _survey(path, threads), rough=True)


def read_video(path: Path, threads: int, start: float | None = None) -> Pictures:
    """With `start`, begin at a key frame before so many seconds, and count from the first frame."""
    with _opened(path, threads) as (container, stream):
        yield from _pictures(path, container, stream, start)


def _survey(path: Path, threads: int) -> Timeline:
    """Take the times of the packets, unless they are in such disorder that only decoding tells."""
    with _opened(path, threads) as (container, stream):
        kind, ticks, packets = container.format.name, array("d"), container.demux(stream)
        for packet in (each for each in packets if each.size and not each.is_discard):
            tick = None if kind in BARE else packet.dts if kind == "avi" else packet.pts
            ticks.append(np.nan if tick is None else tick)
        unit = float(stream.time_base or 0)
    order = np.argsort(ticks)
    stamps, moved = np.array(ticks)[order] * unit, np.abs(order - np.arange(len(order)))
    orderly = len(order) and (np.diff(stamps) > 0).all() and moved.max() <= MOST_LEADING
    if len(order) and (kind in BARE or (orderly and not order[0])):
        return timeline_of(stamps)
    return decoded_timeline(read_video(path, threads))


@contextmanager
def _opened(path: Path, threads: int) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        check_structure(path)
        with av.open(
            f"file:{path}",
            container_options=OPEN_OPTIONS,
            options={"max_pixels": str(MAX_PIXELS)},
            metadata_errors="replace",
        ) as container:
            yield container, _stream(path, container, threads)
    except (av.FFmpegError, OSError) as error:
        raise VidrepError(
            f"{path} cannot be read as a video ({error.strerror}). It is damaged, unfinished or "
            "of an unknown format. Replace it with a copy that plays."
        ) from error


def _stream(path: Path, container: InputContainer, threads: int) -> av.VideoStream:
    """Choose the stream that a player would, and set up its decoder."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    films = [stream for stream in container.streams.video if not stream.disposition & stills]
    require(films, f"{path} has no video stream. Leave it out.")
    films = [stream for stream in films if stream.codec_context is not None]
    require(films, f"{path} is in a codec that FFmpeg cannot decode. Re-encode it as H.264.")
    stream = max(
        films,
        key=lambda s: (
            s.frames != 1,
            bool(s.disposition & Disposition.default),
            s.width * s.height,
        ),
    )
    check_frame_size(path, stream.width, stream.height)
    stream.codec_context.options = dict(DECODER_OPTIONS)
    stream.codec_context.thread_type = "FRAME"
    stream.codec_context.thread_count = (
        threads if stream.width * stream.height > SMALL_PICTURE else 1
    )
    return stream


def _pictures(
    path: Path, container: InputContainer, stream: av.VideoStream, start: float | None
) -> Iterator[Picture]:
    name, size = str(path), container.size or 1
    clock, timed = _Clock(stream, seeks=start is not None), container.format.name not in BARE
    index = stream.index_entries
    if len(index) and index[len(index) - 1].pos >= size:
        raise damaged(path, "it is cut short before the last frame that its index lists")
    listed = len(index) if container.format.name == "avi" else 0
    if start is not None and start > SEEK_MARGIN and stream.time_base:
        container.seek(int((start - SEEK_MARGIN) / stream.time_base), stream=stream)
        listed = 0
    orientation, shape, packets = None, (0, 0), 0
    leading, all_packets = _leading_pictures(container.demux(stream))
    if leading:
        stream.codec_context.thread_count = 1  # threads would report an error at a later packet
    for number, packet in enumerate(all_packets):
        if packet.is_corrupt:
            raise damaged(path, f"the data after {clock.time:.2f} s is incomplete")
        if packet.size:
            packets += 1
        elif packet.dts is not None:
            continue  # an empty slot, which a decoder would take for the end
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if not 0 < number <= leading:
                raise
            continue
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            time = clock.read(frame)
            if frame.is_corrupt:
                raise damaged(path, f"the frame at {time:.2f} s cannot be decoded in full")
            if shape != (frame.width, frame.height):
                shape = (frame.width, frame.height)
                check_frame_size(path, *shape)
            orientation = orientation or _orientation(path, frame)
            yield Picture(frame, name, time if timed else None, orientation)
    if packets < listed:
        raise damaged(path, f"its index lists {listed} frames, and only {packets} can be read")
    if orientation is None:
        raise damaged(path, "no frame of it can be decoded")


def _leading_pictures(packets: Iterator[Packet]) -> tuple[int, Iterator[Packet]]:
    """Count the pictures that follow the first key frame and are shown before it.

    Where an open group of pictures was cut without re-encoding, they need frames that were cut
    off, and players pass over them.
    """
    opening = list(islice(packets, MOST_LEADING + 1))
    key, count = opening[0].pts if opening and opening[0].is_keyframe else None, 0
    for packet in opening[1:]:
        if key is None or not packet.size or (packet.pts is not None and packet.pts >= key):
            break
        count += 1
    return count, chain(opening, packets)


class _Clock:
    """Rising times in seconds, also where timestamps are missing or jump."""

    def __init__(self, stream: av.VideoStream, seeks: bool) -> None:
        self.time = 0.0
        self._unit = float(stream.time_base or 0)
        self._step = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        # AVI stores only the times of decoding, and FFmpeg's guess at the others is out of order.
        self._by_decoding = stream.container.format.name == "avi"
        self._origin: float | None = None
        self._zero = (stream.start_time or 0) * self._unit * seeks

    def read(self, frame: av.VideoFrame) -> float:
        ticks = frame.dts if self._by_decoding else frame.pts
        stamp = None if ticks is None else ticks * self._unit
        if self._origin is None:
            self._origin, self.time = self._zero, (stamp or 0.0) - self._zero
        elif stamp is not None and stamp - self._origin > self.time:
            self.time = stamp - self._origin
        else:
            self.time += self._step
            self._origin = self._origin if stamp is None else stamp - self.time
        return self.time


def _orientation(path: Path, frame: av.VideoFrame) -> Orientation:
    """Read the display matrix. `frame.rotation` would take a mirror image for a turn."""
    # `frame.side_data` would tie the frame into a cycle, and so keep its pixels in memory.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return Orientation()
    # The stored pixel (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    transpose = abs(b) > abs(a)
    across, down, tilts = (c, b, ((a, b), (d, c))) if transpose else (a, d, ((b, a), (c, d)))
    require(
        all(math.atan2(abs(small), abs(large)) <= MAX_TILT for small, large in tilts),
        f"{path} is to be shown turned by {math.degrees(math.atan2(b, a)):.0f} degrees, which is "
        "not a multiple of 90. Re-encode it upright.",
    )
    return Orientation(transpose, flip_rows=down < 0, flip_columns=across < 0)


def _sources(path: Path) -> list[Source]:
    return [file_source(path, lambda reading: Recording([film(path, reading.threads)]), "video")]


READER = Reader(_sources, SUFFIXES)
