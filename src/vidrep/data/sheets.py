"""Grids of frames as PNG files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ImageDraw

from vidrep.core.files import atomic
from vidrep.data.pictures import enlarged, to_image

TILE_WIDTH, MARKED_WIDTH, MARGIN = 112, 240, 4


def save_sheet(
    path: Path,
    rows: Sequence[NDArray[np.uint8]] | NDArray[np.uint8],
    points: NDArray[np.float32] | None = None,
) -> None:
    """Draw rows of frames, each [n, H, W, C], enlarging small frames without smoothing.

    `points` [n, points, 2], as x and y from 0 to 1, are marked on the first row.
    """
    height, width = rows[0].shape[1:3]
    marked = points is not None and points.size
    zoom = max(1, round((MARKED_WIDTH if marked else TILE_WIDTH) / width))
    down, across = height * zoom + MARGIN, width * zoom + MARGIN
    sheet = np.full((len(rows) * down, max(map(len, rows)) * across, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, frame in enumerate(row):
            place = np.s_[
                y * down : (y + 1) * down - MARGIN, x * across : (x + 1) * across - MARGIN
            ]
            sheet[place] = enlarged(frame, zoom)
    picture = to_image(sheet[:-MARGIN, :-MARGIN])
    for x, own in enumerate(() if points is None else points * (width * zoom, height * zoom)):
        for number, (right, below) in enumerate(own):
            colour = f"hsl({360 * number // len(own)},100%,50%)"
            ImageDraw.Draw(picture).circle((x * across + right, below), 2, colour, "black")
    with atomic(path) as temporary:
        picture.save(temporary)


def spread(length: int, count: int) -> NDArray[np.int64]:
    return np.unique(np.linspace(0, length - 1, count).round().astype(np.int64))
