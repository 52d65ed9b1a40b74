"""Drawing windows from stored datasets."""

import json
import shutil
import tracemalloc
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import av
import numpy as np
import pyarrow
import pyarrow.parquet
import torch

import vidrep
from benchmarks.timing import Row, alternate, one_core
from vidrep.core.folders import claim
from vidrep.data import shards
from vidrep.data.manifest import finish_dataset
from vidrep.data.reading import Observations
from vidrep.data.splits import episode_spans
from vidrep.data.windows import Window
from vidrep.training.batches import Batches, Sampling
from vidrep.training.feed import Feed

CAMERA, EPISODES, FRAMES, RATE = "observation.images.top", 4, 100, 30


def _drawing(data: vidrep.Dataset):
    feed, seeds = Feed(Observations(data), torch.device("cpu")), count()
    batches = Batches(feed, episode_spans(data), Window(2, (1, 6)), Sampling(keep_uint8=True))
    return lambda: batches.draw(128, next(seeds))


def _write_lerobot(root: Path) -> list[Path]:
    """A camera pans over a textured scene, as AV1 in which every other frame is a key frame."""
    rng, videos = np.random.default_rng(0), []
    scene = rng.integers(0, 256, (30, 40, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    for name in ("meta", "data", "videos"):
        (root / name).mkdir(parents=True)
    for episode in range(EPISODES):
        videos.append(root / "videos" / f"{episode}.mp4")
        with av.open(str(videos[-1]), "w") as file:
            options = {"g": "2", "crf": "30", "preset": "12"}
            stream = file.add_stream("libsvtav1", RATE, options, width=640, height=480)
            for step in range(FRAMES):
                picture = np.roll(scene, (episode * step, 3 * step), (0, 1))
                file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            file.mux(stream.encode())
        steps = np.arange(FRAMES)
        rows = {
            "timestamp": steps / RATE,
            "frame_index": steps,
            "episode_index": [episode] * FRAMES,
        }
        pyarrow.parquet.write_table(pyarrow.table(rows), root / "data" / f"{episode}.parquet")
    info = {
        "codebase_version": "v2.1",
        "fps": RATE,
        "total_episodes": EPISODES,
        "chunks_size": 1000,
        "data_path": "data/{episode_index}.parquet",
        "video_path": "videos/{episode_index}.mp4",
        "features": {CAMERA: {"dtype": "video", "shape": [480, 640, 3]}},
    }
    (root / "meta" / "info.json").write_text(json.dumps(info))
    lines = (json.dumps({"episode_index": n, "length": FRAMES}) for n in range(EPISODES))
    (root / "meta" / "episodes.jsonl").write_text("\n".join(lines))
    return videos


def lerobot(folder: Path) -> Iterator[Row]:
    videos, rng, sought = _write_lerobot(folder / "lerobot"), np.random.default_rng(0), 16
    data = vidrep.import_data(folder / "lerobot", folder / "from-lerobot", size="64x64")
    files = [av.open(str(path)) for path in videos]  # kept open, which favours seeking

    def seek() -> None:
        for _ in range(sought):
            file, first = files[rng.integers(EPISODES)], int(rng.integers(FRAMES - 6))
            wanted, stream = (first, first + rng.integers(1, 7)), file.streams.video[0]
            file.seek(int(first / RATE / stream.time_base), stream=stream)
            for frame in file.decode(stream):
                if (step := round(frame.time * RATE)) in wanted:
                    frame.to_ndarray(width=64, height=64, format="rgb24")
                if step >= wanted[1]:
                    break

    with one_core():
        ours, theirs = np.divide((128, sought), alternate(_drawing(data), seek, rounds=7))
    sizes = [
        sum(path.stat().st_size for path in paths) / 1e6 for paths in (data.path.iterdir(), videos)
    ]
    yield (
        "Random windows of a LeRobot dataset, one core",
        f"{ours:,.0f} a second, from {sizes[0]:.1f} MB at 64x64",
        f"Seeking with PyAV: {theirs:.0f}, from {sizes[1]:.1f} MB at 640x480",
        f"{ours / theirs:.0f}x",
        "50x",
    )


def scale(folder: Path) -> Iterator[Row]:
    small = vidrep.collect("gridworld", folder / "small", noise="diamonds", workers=2)
    large, parts = folder / "large", len(small._shards)
    with claim(large, "dataset", {}):
        for number in range(100 * parts):
            for pair in zip(
                *map(shards.paths, (small.path, large), (number % parts, number)), strict=True
            ):
                shutil.copyfile(*pair)
        finish_dataset(large, 100 * parts, small.cameras, labels=small.labels, noise=[], origin={})
    for path in large.glob("*.frames"):  # into the system's cache, or else the disk is timed
        path.read_bytes()
    draws, held = [], []
    for path in (large, small.path):
        tracemalloc.start()
        draws.append(_drawing(vidrep.open_dataset(path)))
        for _ in range(100):
            draws[-1]()
        held.append(tracemalloc.get_traced_memory()[0] / 1e6)
        tracemalloc.stop()
    many, few = alternate(*draws, rounds=1000)
    yield (
        "A batch of 128 windows from 10 million frames",
        f"{1000 * many:.2f} ms, holding {held[0]:.0f} MB",
        f"From 100,000: {1000 * few:.2f} ms, holding {held[1]:.0f} MB",
        f"{many / few:.2f}x",
        "1.2x",
    )
