"""A stage is one library call, named by its configuration and its inputs."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from vidrep.agents.ppo import rl
from vidrep.core import folders
from vidrep.core.contents import REQUEST
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import write_document
from vidrep.core.host import own_process
from vidrep.core.processes import limit_threads
from vidrep.core.progress import without_bars
from vidrep.core.settings import digest
from vidrep.evaluation.diagnose import diagnose
from vidrep.evaluation.probe import probe
from vidrep.evaluation.reconstruct import reconstruct
from vidrep.report.results import result_path
from vidrep.runs.metrics import read_metrics
from vidrep.sources.collect import collect
from vidrep.training.pretrain import pretrain

LOCK_SECONDS = 120


@dataclass(frozen=True, eq=False)
class Stage:
    kind: str
    """`recording` (a dataset that exists), `collect`, `pretrain`, or an evaluation."""
    title: str
    config: dict[str, Any]
    inputs: dict[str, "Stage"] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    """Where the user's own files are. Their content is named in `config`, so they may move."""

    @cached_property
    def key(self) -> str:
        inputs = {name: stage.key for name, stage in self.inputs.items()}
        return f"{self.kind}-{digest([_without_unset(self.config), inputs])}"

    def folder(self, study: Path) -> Path:
        return Path(self.paths["data"]) if self.kind == "recording" else study / "stages" / self.key


def _without_unset(config: dict[str, Any]) -> dict[str, Any]:
    """A setting that a later version adds, with None for its default, then changes no key."""
    return {
        name: _without_unset(value) if isinstance(value, dict) else value
        for name, value in config.items()
        if value is not None
    }


def execute(stage: Stage, study: Path, device: str, threads: int) -> str | None:
    """Do a stage, or resume it, and write its result. Return why it failed, if it did."""
    own_process()
    limit_threads(threads)
    torch.set_num_threads(threads)
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            require(
                (study / REQUEST).exists(),
                f"This worker cannot see {study}. Put --out on a folder that all machines share.",
            )
            with without_bars():
                result = _call(stage, study, device)
            result.pop("path", None)
            body = {"kind": stage.kind, "config": stage.config, "result": result}
            write_document(result_path(study, stage.key), "study", body)
        except folders.BusyError as error:
            # After a lost worker, its retry can start before the old process has gone.
            if time.monotonic() > deadline:
                return str(error)
            time.sleep(0.5)
        except Exception as error:
            return str(error) if isinstance(error, VidrepError) else repr(error)
        else:
            return None


def _call(stage: Stage, study: Path, device: str) -> dict[str, Any]:
    config, out = stage.config, stage.folder(study)
    inputs = {name: each.folder(study) for name, each in stage.inputs.items()}
    settings = config["settings"]
    if stage.kind == "collect":
        policy: dict[str, Any] = {"policy": str(inputs["policy"])} if inputs else {}
        dataset = collect(config["env"], out, **(settings | policy))
        return {"fingerprint": dataset.fingerprint, "episodes": len(dataset.episodes)}
    if stage.kind == "rl":
        return rl(inputs.get("run"), config["env"], out, device=device, **settings)
    if stage.kind == "pretrain":
        objective, options = stage.paths["objective"], config["options"]
        summary = pretrain(
            inputs["data"], out, objective=objective, options=options, device=device, **settings
        )
        del summary["resumed_from"]
        return summary | {"curve": [r for r in read_metrics(out) if r["split"] == "validation"]}
    if stage.kind == "probe":
        return probe(inputs["run"], inputs["data"], device=device, **settings)
    picture = result_path(study, stage.key).with_suffix(".png")
    picture.unlink(missing_ok=True)  # left by a kill before the result was written
    draw = diagnose if stage.kind == "diagnose" else reconstruct
    return draw(inputs["run"], inputs["data"], picture, device=device, **settings)
