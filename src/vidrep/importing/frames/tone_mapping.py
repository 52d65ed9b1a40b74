"""Bring high-dynamic-range video, which phones record by default, into the standard range.

The curves are those of ITU-R BT.2100. swscale can do this too, but it takes seconds to set up and
shifts saturated colours.
"""

import numpy as np
from av.video.reformatter import ColorTrc
from numpy.typing import NDArray

TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ and HLG
WHITE = 203.0  # cd/m² of a sheet of paper
KNEE = 0.8  # of white; brighter light is squeezed into the range that is left
DISPLAY_GAMMA = 2.4
BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593])
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def to_standard_range(signal: NDArray[np.float64], transfer: int) -> NDArray[np.uint8]:
    """Convert BT.2020 RGB from 0 to 1, [H, W, 3], to BT.709."""
    light = _pq_light(signal) if transfer == ColorTrc.SMPTE2084 else _hlg_light(signal)
    light = np.maximum(light @ BT2020_TO_BT709.T / WHITE, 0)
    # One factor for all three channels keeps the hue of a highlight.
    peak = np.maximum(light.max(axis=2, keepdims=True), KNEE)
    light *= (KNEE + (1 - KNEE) * np.tanh((peak - KNEE) / (1 - KNEE))) / peak
    return np.asarray(np.rint(255 * light ** (1 / DISPLAY_GAMMA)), np.uint8)


def _pq_light(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    power = signal ** (32 / 2523)
    ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
    return np.asarray(10000 * ratio ** (8192 / 1305))


def _hlg_light(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the light of a display whose peak is 1,000 cd/m²."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(1000 * scene * (scene @ BT2020_LUMA)[..., None] ** 0.2)
