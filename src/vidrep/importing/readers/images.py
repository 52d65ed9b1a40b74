"""Read image files as frames: a numbered series of them, or one animation."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence

from vidrep.core.errors import VidrepError, require
from vidrep.importing.logs.side_files import read_steps
from vidrep.importing.logs.steps import Steps
from vidrep.importing.recording import (
    MAX_PIXELS,
    Orientation,
    Picture,
    Reader,
    Reading,
    Recording,
    Recordings,
    Source,
    check_frame_size,
    file_source,
)
from vidrep.importing.settings import ImportSettings

SUFFIXES = frozenset(
    {".png", ".apng", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm"}
)
FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF", "PPM", "GIF")
EXIF_ORIENTATIONS = {
    2: Orientation(flip_columns=True),
    3: Orientation(flip_rows=True, flip_columns=True),
    4: Orientation(flip_rows=True),
    5: Orientation(transpose=True),
    6: Orientation(transpose=True, flip_columns=True),
    7: Orientation(transpose=True, flip_rows=True, flip_columns=True),
    8: Orientation(transpose=True, flip_rows=True),
}
SECONDS = re.compile(r"\D*(\d+(?:\.\d+)?)\D*")
EPISODE_WORD = re.compile(r"(?<![a-z])(?:ep|episode|traj|trajectory|rollout|seq|clip|video)$")


def order_frames(files: Sequence[Path]) -> list[list[Path]]:
    """Sort a folder's images into episodes by the numbers in their names.

    Among numbered images, those without a number are covers and the like, and are left out.
    """
    numbers = {file: _numbers(file) for file in files if _numbers(file)}
    if len(numbers) < 2:
        return [sorted(files, key=lambda file: (file.name.casefold(), file.name))]
    ordered = sorted(numbers, key=lambda file: (numbers[file], file.name))
    for first, second in pairwise(ordered):
        require(
            numbers[first] != numbers[second] and _prefix(first) == _prefix(second),
            f"{first.parent} holds more than one series of frames, such as {first.name} and "
            f"{second.name}. Give each series a folder of its own.",
        )
    if any(len(each) != 2 for each in numbers.values()):
        return [ordered]
    # The first of two numbers is an episode's if it is called so, or if the second starts over.
    groups = [list(group) for _, group in groupby(ordered, lambda file: numbers[file][0])]
    starts = {tuple(int(numbers[file][1]) for file in group[:2]) for group in groups}
    named = EPISODE_WORD.search(_prefix(ordered[0]))
    return groups if named or starts in ({(0, 1)}, {(1, 2)}) else [ordered]


def _numbers(file: Path) -> tuple[Decimal, ...]:
    seconds = SECONDS.fullmatch(file.stem)  # 1.25.png comes before 1.5.png
    return tuple(map(Decimal, [seconds[1]] if seconds else re.findall(r"\d+", file.stem)))


def _prefix(file: Path) -> str:
    return re.split(r"[-_ (]*\d", file.stem.casefold(), maxsplit=1)[0]


def _counters(files: Sequence[Path]) -> list[int] | None:
    """Return the frames' own numbers, if their names have rising whole ones."""
    named = [_numbers(file) for file in files]
    for place in (-1, 0) if all(named) else ():
        found = [numbers[place] for numbers in named]
        if all(number == int(number) for number in found) and found == sorted(set(found)):
            return [int(number) for number in found]
    return None


def numbering_remarks(files: Sequence[Path]) -> tuple[str, ...]:
    """Point out a gap in a series that otherwise counts by one."""
    steps = np.diff(np.array(_counters(files) or [], object))
    if not len(steps) or (steps == 1).all() or (steps == 1).mean() < 0.5:
        return ()
    before = files[int(np.argmax(steps != 1))]
    return (f"The frames' numbers skip after {before.name}, so time jumps there.",)


def match_rows(steps: Steps, files: Sequence[Path]) -> Steps:
    """Let a `frame` column give either the numbers in the files' names or places from 0."""
    counters = _counters(files)
    if steps.frames is None or counters is None:
        return steps
    places = {counter: place for place, counter in enumerate(counters)}
    if not places.keys() >= set(steps.frames.tolist()):
        return steps
    by_name = np.array([places[frame] for frame in steps.frames.tolist()])
    require(
        steps.frames[-1] >= len(files) or (by_name == steps.frames).all(),
        f"In {steps.origin} it is ambiguous whether `frame` counts from 0 or gives the numbers in "
        "the images' names. Add a row for the last frame, or number the images from 0.",
    )
    return dataclasses.replace(steps, frames=by_name)


def is_animation(path: Path) -> bool:
    try:
        with _opened(path) as image:
            return _is_animated(image)
    except VidrepError:
        return False  # reading it as a frame will tell the user what is wrong


def read_frames(files: Sequence[Path]) -> Iterator[Picture]:
    for number, file in enumerate(files):
        with _opened(file) as image:
            require(
                not _is_animated(image),
                f"{file} is an animation among single frames. Move it to another folder.",
            )
            pixels, orientation = _pixels(file, image), _orientation(image)
        yield Picture(pixels, str(file), None, number / len(files), orientation)


def read_animation(path: Path) -> Iterator[Picture]:
    with _opened(path) as image:
        time, count = 0.0, getattr(image, "n_frames", 1)
        for number, frame in enumerate(ImageSequence.Iterator(image)):
            if number == 0 and frame.info.get("default_image"):
                continue  # an APNG's stand-in for viewers that cannot animate
            check_frame_size(path, *frame.size)
            pixels, delay = _pixels(path, frame), frame.info.get("duration")
            shown = time if delay else None
            yield Picture(pixels, str(path), shown, number / count, _orientation(frame))
            time += (delay or 0) / 1000


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            check_frame_size(path, *image.size)
            image.verify()  # decoding alone does not check a PNG's checksums
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except VidrepError:
        raise
    except Image.DecompressionBombError as error:
        raise VidrepError(
            f"{path} is above the limit of {MAX_PIXELS:,} pixels a frame. Scale it down first."
        ) from error
    except Exception as error:  # Pillow's decoders raise a dozen kinds
        raise VidrepError(
            f"{path} is damaged, or not an image ({error}). Replace it with a complete copy."
        ) from error


def _is_animated(image: Image.Image) -> bool:
    # A phone's JPEG may hold further pictures, which are previews or depth maps.
    return bool(getattr(image, "is_animated", False)) and image.format != "MPO"


def _orientation(image: Image.Image) -> Orientation:
    return EXIF_ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1), Orientation())


def _pixels(path: Path, image: Image.Image) -> NDArray[np.uint8]:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
        return np.atleast_3d(np.asarray(np.rint(np.asarray(image) / 257), np.uint8))
    require(
        image.mode not in ("I", "F"),
        f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.",
    )
    if image.mode == "P":
        image = image.convert("RGBA")  # a direct conversion warns about transparency
    return np.atleast_3d(
        np.asarray(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))
    )


def _sources(path: Path, table: Path | None, settings: ImportSettings) -> list[Source]:
    def read(reading: Reading) -> Recordings:
        yield Recording(read_animation(path), read_steps(table, reading.settings))

    return file_source(path, table, read)


READER = Reader(_sources, SUFFIXES)
