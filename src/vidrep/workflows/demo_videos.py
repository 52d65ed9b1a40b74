"""Save a dataset's episodes as MP4 files. Its workers start fast, since it needs no PyTorch."""

from functools import partial
from pathlib import Path

import av

from vidrep.core.files import atomic
from vidrep.core.processes import core_count, process_pool
from vidrep.core.progress import progress
from vidrep.data.dataset import Dataset

FILES_A_TASK = 500


def write_videos(dataset: Dataset, folder: Path) -> None:
    """Write the files that are missing."""
    count = len(dataset.episodes)
    tasks = [range(count)[first : first + FILES_A_TASK] for first in range(0, count, FILES_A_TASK)]
    with progress("Writing videos", count) as advance, process_pool(core_count()) as pool:
        for written in pool.map(partial(_write, dataset, folder), tasks):
            advance(written)


def _write(dataset: Dataset, folder: Path, numbers: range) -> int:
    height, width, _ = dataset.frame_shape
    for number in numbers:
        path = folder / f"episode-{number:05}.mp4"
        if not path.exists():
            with atomic(path) as temporary, av.open(str(temporary), "w") as video:
                stream = video.add_stream("libx264", 4, {"crf": "16", "preset": "veryfast"})
                assert isinstance(stream, av.VideoStream)
                stream.width, stream.height, stream.thread_count = width, height, 1
                for frame in dataset.episodes[number].frames[:]:
                    video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
                video.mux(stream.encode())
    return len(numbers)
