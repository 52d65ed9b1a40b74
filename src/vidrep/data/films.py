"""Write frames as a GIF or an MP4 file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidrep.core.files import atomic
from vidrep.data.pictures import enlarged, to_image

WIDTH = 224  # narrower frames are enlarged, for people to watch


def save_film(path: Path, frames: list[NDArray[np.uint8]], rate: int) -> None:
    zoom = max(1, WIDTH // frames[0].shape[1])
    large = (enlarged(frame, zoom) for frame in frames)
    if path.suffix.lower() != ".gif":
        save_mp4(path, large, rate)
        return
    first, *rest = map(to_image, large)
    with atomic(path) as temporary:
        first.save(temporary, save_all=True, append_images=rest, duration=1000 // rate, loop=0)


def save_mp4(
    path: Path, frames: Iterable[NDArray[np.uint8]], rate: int, crf: int = 16, data: bool = False
) -> None:
    """Encode as H.264. For players, an odd side gains a copy of its last line.

    As `data` it keeps its size and each pixel's colour, and any frame is quick to seek.
    """
    import av

    first = next(rest := iter(frames))
    odd = [(0, 0 if data else side % 2) for side in first.shape[:2]]
    with atomic(path) as temporary, av.open(f"file:{temporary}", "w") as video:
        stream = video.add_stream("libx264", rate, {"crf": str(crf), "preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = first.shape[0] + odd[0][1], first.shape[1] + odd[1][1]
        stream.thread_count = 1
        if data:
            stream.pix_fmt, stream.gop_size = "yuv444p", 2
        for frame in chain([first], rest):
            even = np.pad(frame, [*odd, (0, 0)], "edge") if any(map(sum, odd)) else frame
            colours = even if even.shape[2] == 3 else even.repeat(3, axis=2)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(colours, "rgb24")))
        video.mux(stream.encode())
