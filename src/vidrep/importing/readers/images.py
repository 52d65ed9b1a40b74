"""Read image files as frames: a numbered series of them, or one animation."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence

from vidrep.core.errors import VidrepError, require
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
    size_of,
)
from vidrep.importing.series import describe_series, numbering_remarks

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


def series_source(name: str, files: Sequence[Path]) -> Source:
    def read(reading: Reading) -> Recordings:
        series = describe_series(files)
        yield Recording(read_frames(files), Steps(), numbering_remarks(series), series=series)

    return Source(name, tuple(files), sum(map(size_of, files)), read)


def is_encoded(data: bytes) -> bool:
    return data.startswith(SIGNATURES)


def decoded(name: str, data: bytes) -> NDArray[np.uint8]:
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
    with _explained(path):
        with Image.open(path, formats=FORMATS) as image:
            check_frame_size(path, *image.size)
            image.verify()  # decoding alone does not check a PNG's checksums
        with Image.open(path, formats=FORMATS) as image:
            yield image


@contextmanager
def _explained(path: object) -> Iterator[None]:
    try:
        yield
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


def _pixels(path: object, image: Image.Image) -> NDArray[np.uint8]:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
        return np.atleast_3d(np.asarray(np.rint(np.asarray(image) / 257), np.uint8))
    require(
        image.mode not in ("I", "F"),
        f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.",
    )
    if image.mode == "P":
        image = image.convert("RGBA")  # a direct conversion warns about transparency
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _sources(path: Path) -> list[Source]:
    def read(reading: Reading) -> Recordings:
        yield Recording(read_animation(path), Steps())

    return file_source(path, read)


READER = Reader(_sources, SUFFIXES)
