"""Write the steps that have an action, true or guessed, in version 3 of LeRobot's format."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.core.progress import say
from vidrep.data.columns import ACTION, INPUT, IS_GUESS, REWARD
from vidrep.data.dataset import Dataset
from vidrep.data.films import save_mp4
from vidrep.data.frames import Frames

USUAL_RATE, CRF, FILES_A_CHUNK = 10, 12, 1000
# LeRobot keeps times in 32 bits and wants them right to 0.0001 s, which fails in longer videos.
LONGEST = 400  # seconds
DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
Rows = NDArray[np.int64]


def feature_keys(cameras: Collection[str], inputs: Collection[str]) -> dict[str, str]:
    """Return LeRobot's key for each name. Inputs are joined as the state, unless one is that."""
    keys = {name: "observation.images." + re.sub(r"[^\w.-]", "_", name) for name in cameras}
    require(
        len(set(keys.values())) == len(keys),
        f"Two of {', '.join(keys)} would have one name in LeRobot. Import them under other names.",
    )
    apart = any(name.partition(".")[0] == "state" for name in inputs)
    return keys | {n: "observation." + (n.replace("/", ".") if apart else "state") for n in inputs}


def write_dataset(folder: Path, dataset: Dataset, task: str | None) -> tuple[int, int, int]:
    """Return how many episodes, frames and guesses it has."""
    require(
        ACTION in dataset.types and dataset.actions_and_guesses.known.any(),
        f"{dataset.path} has no actions, and LeRobot's policies need them. Import some logs, and "
        "let `vidrep label` guess the others.",
    )
    fps, task = max(1, round(dataset.rate or USUAL_RATE)), task or dataset.path.resolve().name
    if abs(fps / (dataset.rate or np.inf) - 1) > 0.01:
        known = f"has {dataset.rate:g} steps a second" if dataset.rate else "has no rate"
        say(f"{dataset.path} {known}. LeRobot needs a whole number, and is told {fps}.")
    episodes, keys = _runs(dataset, LONGEST * fps), feature_keys(dataset.cameras, dataset.inputs)
    rows, columns = np.concatenate(episodes), _columns(dataset, episodes, keys, fps)
    features = {key: _feature(dataset, key, keys, values) for key, values in columns.items()}
    for name, geometry in dataset.cameras.items():
        features[keys[name]] = _video_feature(*geometry.shape[:2], fps)

    def stats(part: slice, frames: int) -> dict[str, dict[str, list[Any]]]:
        some = rows[part][:: -(-len(rows[part]) // frames)]
        found = {key: _stats(x[part].reshape(len(x[part]), -1)) for key, x in columns.items()}
        return found | {keys[c]: _colour_stats(dataset.camera(c), some) for c in dataset.cameras}

    ends, listed = np.cumsum([0, *map(len, episodes)]), list[dict[str, Any]]()
    for number, (first, stop) in enumerate(_files(ends, LONGEST * fps)):
        place = dict(zip(("chunk_index", "file_index"), divmod(number, FILES_A_CHUNK), strict=True))
        part = slice(ends[first], ends[stop])
        _write_table(folder / DATA.format(**place), {k: x[part] for k, x in columns.items()})
        for name in dataset.cameras:
            frames, path = dataset.camera(name), VIDEO.format(video_key=keys[name], **place)
            save_mp4(folder / path, (frames[row] for row in rows[part]), fps, CRF, data=True)
        for n in range(first, stop):
            times = (ends[n : n + 2] - ends[first]) / fps
            clip = {**place, "from_timestamp": times[0], "to_timestamp": times[1]}
            own = stats(slice(ends[n], ends[n + 1]), 8)
            listed.append(
                {"episode_index": n, "tasks": [task], "length": len(episodes[n])}
                | {"dataset_from_index": ends[n], "dataset_to_index": ends[n + 1]}
                | {f"data/{key}": value for key, value in place.items()}
                | {f"meta/episodes/{key}": 0 for key in place}
                | {f"videos/{keys[c]}/{k}": x for c in dataset.cameras for k, x in clip.items()}
                | {f"stats/{key}/{k}": x for key in own for k, x in own[key].items()}
            )
    info = {
        "codebase_version": "v3.0",
        "robot_type": None,
        "total_episodes": len(episodes),
        "total_frames": len(rows),
        "total_tasks": 1,
        "chunks_size": FILES_A_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": fps,
        "splits": {"train": f"0:{len(episodes)}"},
        "data_path": DATA,
        "video_path": VIDEO,
        "features": features,
    }
    by_column = {key: [each[key] for each in listed] for key in listed[0]}
    _write_table(folder / "meta/episodes/chunk-000/file-000.parquet", by_column)
    _write_table(folder / "meta/tasks.parquet", {"task_index": [0], "task": [task]}, index="task")
    for name, document in (("info", info), ("stats", stats(slice(None), 200))):
        (folder / f"meta/{name}.json").write_text(json.dumps(document, indent=1))
    return len(episodes), len(rows), int(columns[IS_GUESS].sum())


def _runs(dataset: Dataset, longest: int) -> list[Rows]:
    """Every row needs an action, so an episode loses its last frame, and is cut at any gap."""
    known = dataset.actions_and_guesses.known.copy()
    known[dataset.starts[1:] - 1] = False
    rows = np.flatnonzero(known)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    return [part for run in runs for part in np.array_split(run, -(-len(run) // longest))]


def _files(ends: Rows, longest: int) -> Iterator[tuple[int, int]]:
    """Yield the first episode of each file, and the one after its last."""
    first = 0
    while first < len(ends) - 1:
        yield first, (first := int(np.searchsorted(ends, ends[first] + longest, "right")) - 1)


def _columns(
    dataset: Dataset, episodes: list[Rows], keys: dict[str, str], fps: int
) -> dict[str, NDArray[Any]]:
    rows = np.concatenate(episodes)
    numbers = {ACTION: dataset.actions_and_guesses.values[rows].reshape(len(rows), -1)}
    for name in dataset.inputs:
        before = numbers.get(keys[name], np.zeros((len(rows), 0)))
        numbers[keys[name]] = np.hstack([before, dataset.column(INPUT + name).values[rows]])
    if REWARD in dataset.types and dataset.column(REWARD).known[rows].all():
        numbers["next.reward"] = dataset.column(REWARD).values[rows]
    elif REWARD in dataset.types:
        say("Some steps have no reward, so rewards are left out.")
    steps = np.concatenate([np.arange(len(each)) for each in episodes])
    return {key: values.astype(np.float32) for key, values in numbers.items()} | {
        IS_GUESS: ~dataset.column(ACTION).known[rows],
        "timestamp": (steps / fps).astype(np.float32),
        "frame_index": steps,
        "episode_index": np.cumsum(steps == 0) - 1,
        "index": np.arange(len(rows)),
        "task_index": np.zeros_like(steps),
    }


def _feature(
    dataset: Dataset, key: str, keys: dict[str, str], values: NDArray[Any]
) -> dict[str, Any]:
    joined = [INPUT + name for name in dataset.inputs if keys[name] == key] or [key]
    names = [each.name for column in joined for each in dataset.components.get(column, ())] or None
    feature = {"dtype": values.dtype.name, "shape": [values[0].size], "names": names}
    # LeRobot's policies need floats. An empty list is for classes that have only their numbers.
    classes = key == ACTION and dataset.types[ACTION].discrete
    return feature | ({"info": {"classes": dataset.action_names or []}} if classes else {})


def _video_feature(height: int, width: int, fps: int) -> dict[str, Any]:
    coding = {"codec": "h264", "pix_fmt": "yuv444p", "is_depth_map": False}
    video = {"height": height, "width": width, "channels": 3, "fps": fps, **coding}
    return {
        "dtype": "video",
        "shape": [height, width, 3],
        "names": ["height", "width", "channels"],
        "info": {f"video.{key}": value for key, value in video.items()} | {"has_audio": False},
    }


def _stats(values: NDArray[Any], *axes: int) -> dict[str, list[Any]]:
    """Of each column of [N, D], with `axes` of length 1 added."""
    values = values.astype(np.float64)
    found = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    found |= zip(QUANTILES, np.quantile(values, list(QUANTILES.values()), axis=0), strict=True)
    return {name: np.expand_dims(x, axes).tolist() for name, x in found.items()} | {
        "count": [len(values)]
    }


def _colour_stats(frames: Frames, some: Rows) -> dict[str, list[Any]]:
    stride = -(-max(frames.shape[1:3]) // 32)
    pixels = np.stack([frames[row][::stride, ::stride] for row in some])
    colours = np.broadcast_to(pixels, (*pixels.shape[:3], 3)).reshape(-1, 3)
    return _stats(colours / 255, 1, 2) | {"count": [len(some)]}


def _write_table(path: Path, columns: dict[str, Any], index: str | None = None) -> None:
    """As LeRobot stores them, a row of one number is that number. `index` is for pandas."""

    def array(values: Any) -> Any:
        if not isinstance(values, np.ndarray) or values[0].size == 1:
            return values.ravel() if isinstance(values, np.ndarray) else values
        return pyarrow.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])

    table = pyarrow.table({key: array(values) for key, values in columns.items()})
    if index:
        described = {"name": index, "pandas_type": "unicode", "numpy_type": "object"}
        layout = {"index_columns": [index], "columns": [described | {"metadata": None}]}
        table = table.replace_schema_metadata({"pandas": json.dumps(layout)})
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(table, path)
