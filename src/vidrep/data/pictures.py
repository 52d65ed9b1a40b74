"""One uint8 frame [H, W, C], as Pillow wants it and at other sizes."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def to_image(frame: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame)


def resized(frame: NDArray[np.uint8], height: int, width: int) -> NDArray[np.uint8]:
    """Resize with the antialiased bilinear filter that an encoder's preprocessing repeats."""
    if frame.shape[:2] == (height, width):
        return frame
    picture = to_image(frame).resize((width, height), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(picture))


def enlarged(frame: NDArray[np.uint8], zoom: int) -> NDArray[np.uint8]:
    return frame.repeat(zoom, 0).repeat(zoom, 1)
