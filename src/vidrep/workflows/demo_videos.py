"""Save a dataset's episodes as MP4 files. Its workers start fast, since it needs no PyTorch."""

from functools import partial
from pathlib import Path

from vidrep.core.contents import own
from vidrep.core.files import write_text
from vidrep.core.processes import core_count, process_pool
from vidrep.core.progress import progress
from vidrep.data.dataset import Dataset
from vidrep.data.films import save_mp4

FILES_A_TASK = 100


def write_videos(dataset: Dataset, folder: Path, actions_every: int) -> None:
    """Write the files that are missing, with a CSV of actions beside one in `actions_every`."""
    count = len(dataset.episodes)
    tasks = [range(count)[first : first + FILES_A_TASK] for first in range(0, count, FILES_A_TASK)]
    with progress("Writing", count, "videos") as advance, process_pool(core_count()) as pool:
        for written in pool.map(partial(_write, dataset, folder, actions_every), tasks):
            advance(written)


def _write(dataset: Dataset, folder: Path, actions_every: int, numbers: range) -> int:
    for number in numbers:
        name, episode = f"{folder.name}/episode-{number:05}", dataset.episodes[number]
        if number % actions_every == 0 and episode.actions is not None:
            log = "\n".join(["action", *map(str, episode.actions), ""])
            write_text(own(folder.parent, f"{name}.csv"), log)
        if not (folder.parent / f"{name}.mp4").exists():
            save_mp4(own(folder.parent, f"{name}.mp4"), episode.frames[:], rate=4)
    return len(numbers)
