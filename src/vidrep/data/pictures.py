"""One uint8 frame [H, W, C], as Pillow wants it and at other sizes."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidrep.data.geometry import LUMA, Geometry


def to_image(frame: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame)


def resized(frame: NDArray[np.uint8], height: int, width: int) -> NDArray[np.uint8]:
    """Resize with the antialiased bilinear filter that an encoder's preprocessing repeats."""
    if frame.shape[:2] == (height, width):
        return frame
    picture = to_image(frame).resize((width, height), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(picture))


def fitted(
    frame: NDArray[np.uint8], geometry: Geometry, source: tuple[int, int] | None = None
) -> NDArray[np.uint8]:
    """Make a new stored frame. This defines what the faster and the exportable resizer must do.

    `source` is the height and width of the original, if `frame` was shrunk from that already.
    """
    place = geometry.placed(*(source or frame.shape[:2]))
    if crop := geometry.crop:
        frame = frame[crop.y : crop.y + crop.height, crop.x : crop.x + crop.width]
    frame = resized(frame, place.height, place.width)
    if frame.shape[2] > geometry.shape[2]:
        frame = np.rint((frame * LUMA).sum(axis=2, keepdims=True)).astype(np.uint8)
    if frame.shape == geometry.shape:
        return frame.copy()
    stored = np.zeros(geometry.shape, np.uint8)
    stored[place.y : place.y + place.height, place.x : place.x + place.width] = frame
    return stored


def enlarged(frame: NDArray[np.uint8], zoom: int) -> NDArray[np.uint8]:
    return frame.repeat(zoom, 0).repeat(zoom, 1)
