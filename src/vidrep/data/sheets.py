"""Grids of frames as PNG files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidrep.core.files import atomic
from vidrep.data.pictures import enlarged, to_image

TILE_WIDTH, MARGIN = 112, 4


def save_sheet(path: Path, rows: Sequence[NDArray[np.uint8]] | NDArray[np.uint8]) -> None:
    """Draw rows of frames, each [n, H, W, C], enlarging small frames without smoothing."""
    height, width = rows[0].shape[1:3]
    zoom = max(1, round(TILE_WIDTH / width))
    down, across = height * zoom + MARGIN, width * zoom + MARGIN
    sheet = np.full((len(rows) * down, max(map(len, rows)) * across, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, frame in enumerate(row):
            place = np.s_[
                y * down : (y + 1) * down - MARGIN, x * across : (x + 1) * across - MARGIN
            ]
            sheet[place] = enlarged(frame, zoom)
    with atomic(path) as temporary:
        to_image(sheet[:-MARGIN, :-MARGIN]).save(temporary)


def spread(length: int, count: int) -> NDArray[np.int64]:
    return np.unique(np.linspace(0, length - 1, count).round().astype(np.int64))
