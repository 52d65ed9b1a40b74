"""Read image files as frames: a numbered series of them, or one animation."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence

from vidrep.core.errors import VidrepError, require
from vidrep.importing.frames.films import decoded_timeline
from vidrep.importing.frames.series import describe_series, numbering_remarks
from vidrep.importing.source import (
    MAX_PIXELS,
    Film,
    Orientation,
    Picture,
    Pictures,
    Reader,
    Reading,
    Recording,
    Source,
    check_frame_size,
    damage_explained,
    file_source,
    size_of,
)
from vidrep.importing.steps.rows import Timeline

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
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG")


def series_source(name: str, files: Sequence[Path], places: tuple[Path, ...]) -> Source:
    def read(reading: Reading) -> Recording:
        timeline = describe_series(files)
        return Recording([film(files, timeline)], remarks=numbering_remarks(timeline))

    return Source(name, tuple(files), sum(map(size_of, files)), read, "images", places=places)


def film(files: Sequence[Path], timeline: Timeline) -> Film:
    def survey() -> Timeline:
        with _opened(files[0]) as image:
            return timeline._replace(deep=image.mode.startswith("I"))

    return Film(lambda: _read_frames(files), survey)


def is_encoded(data: bytes) -> bool:
    return data.startswith(SIGNATURES)


def decoded(name: str, data: bytes) -> NDArray[Any]:
    """Read an image that lies inside another file."""
    with _explained(name), Image.open(io.BytesIO(data), formats=FORMATS) as image:
        check_frame_size(name, *image.size)
        return _pixels(name, image)


def is_animation(path: Path) -> bool:
    try:
        with _opened(path) as image:
            return _is_animated(image)
    except VidrepError:
        return False  # reading it as a frame will tell the user what is wrong


def _read_frames(files: Sequence[Path]) -> Pictures:
    for file in files:
        with _opened(file) as image:
            require(
                not _is_animated(image),
                f"{file} is an animation among single frames. Move it to another folder.",
            )
            pixels, orientation = _pixels(file, image), _orientation(image)
        yield Picture(pixels, str(file), None, orientation)


def _read_animation(path: Path) -> Pictures:
    with _opened(path) as image:
        time = 0.0
        for number, frame in enumerate(ImageSequence.Iterator(image)):
            if number == 0 and frame.info.get("default_image"):
                continue  # an APNG's stand-in for viewers that cannot animate
            check_frame_size(path, *frame.size)
            pixels, delay = _pixels(path, frame), frame.info.get("duration")
            yield Picture(pixels, str(path), time if delay else None, _orientation(frame))
            time += (delay or 0) / 1000


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with _explained(path):
        with Image.open(path, formats=FORMATS) as image:
            check_frame_size(path, *image.size)
            image.verify()  # decoding alone does not check a PNG's checksums
        with Image.open(path, formats=FORMATS) as image:
            yield image


@contextmanager
def _explained(path: object) -> Iterator[None]:
    with damage_explained(path, "an image"):
        try:
            yield
        except Image.DecompressionBombError as error:
            raise VidrepError(
                f"{path} is above the limit of {MAX_PIXELS:,} pixels a frame. Scale it down first."
            ) from error


def _is_animated(image: Image.Image) -> bool:
    # A phone's JPEG may hold further pictures, which are previews or depth maps.
    return bool(getattr(image, "is_animated", False)) and image.format != "MPO"


def _orientation(image: Image.Image) -> Orientation:
    return EXIF_ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1), Orientation())


def _pixels(path: object, image: Image.Image) -> NDArray[Any]:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
        return np.atleast_3d(np.asarray(image).astype(np.uint16))
    require(
        image.mode not in ("I", "F"),
        f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.",
    )
    if image.mode == "P":
        image = image.convert("RGBA")  # a direct conversion warns about transparency
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _sources(path: Path) -> list[Source]:
    frames = Film(lambda: _read_animation(path), lambda: decoded_timeline(_read_animation(path)))
    return [file_source(path, lambda _: Recording([frames]), "animation")]


READER = Reader(_sources, SUFFIXES)
