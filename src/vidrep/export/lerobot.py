"""Hand a dataset or an agent to LeRobot. The agent's folder is read by `lerobot_policy_vidrep`."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
from safetensors.numpy import save_file

from vidrep.agents.storage import load_agent
from vidrep.core.contents import RECORD
from vidrep.core.errors import require
from vidrep.core.files import PARTIAL, PathLike, kind_of
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.export.exporting import export_agent
from vidrep.export.lerobot_dataset import feature_keys, write_dataset


class ForLeRobot(TypedDict):
    path: str
    next: str
    episodes: NotRequired[int]
    frames: NotRequired[int]
    guessed: NotRequired[int]
    left_out: NotRequired[int]
    """Steps that have no action."""


def export_lerobot(
    source: PathLike | Dataset, out: PathLike, *, task: str | None = None, overwrite: bool = False
) -> ForLeRobot:
    """Write a dataset as a LeRobot v3 dataset of `task`, or an agent as a LeRobot policy."""
    folder = Path(out)
    if not isinstance(source, Dataset) and kind_of(Path(source)) == "agent":
        require(task is None, "An agent reads no task. Leave --task out.")
        with _replacing(folder, overwrite) as place:
            advice = _write_policy(place, Path(source))
        text = f"Install lerobot_policy_vidrep, and give --policy.path={folder}{advice}"
        return {"path": str(folder), "next": text}
    dataset = open_dataset(source)
    with _replacing(folder, overwrite) as place:
        episodes, frames, guessed = write_dataset(place, dataset, task)
    left_out = len(dataset.frames) - len(dataset.episodes) - frames
    text = f"It has {episodes:,} episodes, and {guessed:,} of its {frames:,} actions are guesses."
    if left_out:
        text += f" {left_out:,} steps have no action and are left out. `vidrep label` guesses them."
    return {
        "path": str(folder),
        "next": text,
        "episodes": episodes,
        "frames": frames,
        "guessed": guessed,
        "left_out": left_out,
    }


def _write_policy(folder: Path, agent: Path) -> str:
    """Return what else LeRobot must be told.

    The ONNX file is the one tensor, so that LeRobot loads and shares it like any weights.
    """
    policy = load_agent(agent).policy
    export_agent(agent, onnx := folder / "policy.onnx")
    save_file({"model": np.fromfile(onnx, np.uint8)}, folder / "model.safetensors")
    spec, names = policy.observation, list(policy.actions.components)
    keys = feature_keys(spec.cameras, spec.inputs)
    features: dict[str, dict[str, object]] = {
        keys[name]: {"type": "VISUAL", "shape": [3, *each.accepted[-1][:2]]}
        for name, each in spec.cameras.items()
    }
    for key in (keys[name] for name in spec.inputs):
        size = sum(each for name, each in spec.inputs.items() if keys[name] == key)
        features[key] = {"type": "STATE", "shape": [size]}
    config = {
        "type": "vidrep",
        "format_version": 1,
        "model_bytes": onnx.stat().st_size,
        "sources": list(keys.values()),
        "input_features": features,
        "output_features": {"action": {"type": "ACTION", "shape": [len(names)]}},
        "action_feature_names": names,
        "n_obs_steps": spec.history,
        "chunk_size": policy.chunk,
        "n_action_steps": policy.execute,
        "device": "cpu",
        "push_to_hub": False,
    }
    onnx.unlink()
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    to_cpu = {"registry_name": "device_processor", "config": {"device": "cpu"}}
    before = [
        {"registry_name": "rename_observations_processor", "config": {"rename_map": {}}},
        {"registry_name": "to_batch_processor", "config": {}},
    ]
    for name, steps in (("preprocessor", [*before, to_cpu]), ("postprocessor", [to_cpu])):
        pipeline = {"name": f"policy_{name}", "steps": steps}
        (folder / f"policy_{name}.json").write_text(json.dumps(pipeline, indent=1))
    fps = f" and --fps={policy.actions.rate:g}" if policy.actions.rate else ""
    return f"{fps}. It reads {', '.join(features)}; use --rename_map for other names."


@contextmanager
def _replacing(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of an earlier export's when it is whole."""
    require(not folder.is_file(), f"{folder} is a file. Give --out the name of a folder.")
    work, record = folder / f"{PARTIAL}export", folder / RECORD

    def names(root: Path) -> set[str]:
        files = (x for x in root.rglob("*") if not x.is_dir() or x.is_symlink())
        return {x.relative_to(root).as_posix() for x in files}

    shutil.rmtree(work, ignore_errors=True)
    held = names(folder) - {RECORD}
    require(
        not kind_of(folder)
        and held <= set(record.read_text().split("\n") if record.exists() else ()),
        f"{folder} holds files that no export wrote. Give --out a new or empty folder.",
    )
    require(
        overwrite or not held,
        f"{folder} already exists. Choose another --out, or pass --overwrite.",
    )
    work.mkdir(parents=True)
    try:
        yield work
        made = names(work)
        record.write_text("\n".join(sorted(held | made)))
        for name in held - made:
            (folder / name).unlink()
        for name in made:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).replace(folder / name)
    finally:
        shutil.rmtree(work)
