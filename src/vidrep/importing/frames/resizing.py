"""Turn a source picture into a stored frame, as `Geometry` describes."""

import numpy as np
from av import FFmpegError, VideoFrame
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.data.geometry import Geometry, Shape, describe
from vidrep.data.pictures import fitted
from vidrep.importing.frames import tone_mapping
from vidrep.importing.frames.levels import to_bytes
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import Orientation, Picture

Pixels = NDArray[np.uint8]

# Without FULL_CHR_H_INT, swscale gives each pair of output pixels one colour.
BILINEAR = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT


def _upright_shape(picture: Picture) -> Shape:
    pixels = picture.pixels
    if isinstance(pixels, VideoFrame):
        height, width, channels = pixels.height, pixels.width, 3
    else:
        height, width, channels = *pixels.shape[:2], min(pixels.shape[2], 3)
    if picture.orientation.transpose:
        return width, height, channels
    return height, width, channels


class Resizer:
    """For one thread. It keeps swscale's tables, which cost more to build than a small video."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry, self._reformatter = geometry, VideoReformatter()

    def begin(self, name: str, settings: ImportSettings, white: float | None) -> None:
        """Turn to the pictures of another source."""
        self._name, self._bgr, self._white, flip = name, settings.bgr, white, settings.flip
        self._flip = Orientation(
            False, flip in ("vertical", "both"), flip in ("horizontal", "both")
        )
        self.shapes: set[Shape] = set()
        """Of those pictures, upright."""

    def _check(self, name: str, shape: Shape) -> None:
        if crop := self.geometry.crop:
            require(
                crop.x + crop.width <= shape[1] and crop.y + crop.height <= shape[0],
                f"{name} has frames of {describe(shape)}, and --crop reaches to "
                f"{crop.x + crop.width}x{crop.y + crop.height}. Give a crop that lies inside.",
            )
            require(
                shape != self.geometry.shape,
                f"{name} has frames of {describe(shape)}, as the stored ones would be, so an "
                "encoder could not tell which of the two still need --crop. Give another --size.",
            )

    def resize(self, picture: Picture) -> Pixels:
        """Return a new, contiguous frame of the stored shape."""
        if picture.final:
            return np.asarray(picture.pixels)
        height, width, _ = shape = _upright_shape(picture)
        if shape not in self.shapes:
            self._check(self._name, shape)
            self.shapes.add(shape)
        crop, place = self.geometry.crop, self.geometry.placed(height, width)
        # Shrinking before the conversion to RGB is ten times faster, and as good as long as the
        # colour planes, which have half the resolution, need no enlarging.
        direct = not crop and 2 * place.width <= width and 2 * place.height <= height
        pixels = self._upright(picture, (place.width, place.height) if direct else None)
        pixels = _orient(pixels[..., ::-1] if self._bgr else pixels, self._flip)
        return fitted(pixels, self.geometry, (height, width))

    def _upright(self, picture: Picture, size: tuple[int, int] | None) -> Pixels:
        """Return the picture as an array; a video's is scaled to `size` on the way, if given."""
        source = picture.pixels
        if not isinstance(source, VideoFrame):
            return _orient(to_bytes(self._name, source, self._white), picture.orientation)
        width, height = (None, None) if size is None else size
        if picture.orientation.transpose:
            width, height = height, width
        bright = source.color_trc in tone_mapping.TRANSFERS
        try:
            rgb = self._reformatter.reformat(
                source,
                width,
                height,
                "gbrp16le" if bright else "rgb24",  # packed 16-bit RGB overflows in swscale
                interpolation=BILINEAR,
                threads=1,
            ).to_ndarray()
        except FFmpegError as error:
            raise VidrepError(
                f"{picture.file} has colours that FFmpeg cannot convert to RGB ({error.strerror}). "
                "Re-encode it as ordinary H.264."
            ) from error
        if bright:
            rgb = tone_mapping.to_standard_range(rgb.astype(np.float64) / 65535, source.color_trc)
        return _orient(np.asarray(rgb, np.uint8), picture.orientation)


def _orient(pixels: Pixels, orientation: Orientation) -> Pixels:
    if orientation.transpose:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation.flip_rows else 1, :: -1 if orientation.flip_columns else 1]
