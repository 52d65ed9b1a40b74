"""A stage is one library call, named by its configuration and its inputs."""

import inspect
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from vidrep.core import folders
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import REQUEST, write_document
from vidrep.core.host import own_process
from vidrep.core.processes import limit_threads
from vidrep.core.progress import without_bars
from vidrep.core.settings import digest, without_unset
from vidrep.report.results import result_path
from vidrep.studies.kinds import KINDS
from vidrep.studies.user_files import located

LOCK_SECONDS = 120
EXISTING = "recording"  # the kind of a folder that the user made, which is never run
LOCAL = ("path", "video", "resumed_from")  # parts of a result that hold only on this machine


@dataclass(frozen=True, eq=False)
class Stage:
    kind: str
    title: str
    config: Mapping[str, Any]
    inputs: dict[str, "Stage"] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    """Where the user's own files are. Their content is named in `config`, so they may move."""
    spelling: Mapping[str, Any] = field(default_factory=dict)
    """Settings as an older study wrote them in its keys."""

    @cached_property
    def key(self) -> str:
        inputs = {name: stage.key for name, stage in self.inputs.items()}
        config = dict(self.config)
        if self.spelling:
            config["settings"] = {**config["settings"], **self.spelling}
        return f"{self.kind}-{digest([without_unset(config), inputs])}"

    def names(self) -> list[str]:
        """What it may write into a study's folder."""
        results = (f"{self.key}.json", f"{self.key}.png", f".{self.key}.png.unfinished")
        return [f"stages/{self.key}", *(f"results/{name}" for name in results)]

    def folder(self, study: Path) -> Path:
        return Path(self.paths["data"]) if self.kind == EXISTING else study / "stages" / self.key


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
            with without_bars(), folders.steps_of(study):
                _call(stage, study, device)
        except folders.BusyError as error:
            # After a lost worker, its retry can start before the old process has gone.
            if time.monotonic() > deadline:
                return str(error)
            time.sleep(0.5)
        except Exception as error:
            return str(error) if isinstance(error, VidrepError) else repr(error)
        else:
            return None


def _call(stage: Stage, study: Path, device: str) -> None:
    path, config, kind = result_path(study, stage.key), stage.config, KINDS[stage.kind]
    inputs = {name: each.folder(study) for name, each in stage.inputs.items()}
    out = path.with_suffix(".png") if kind.draws else stage.folder(study)
    if kind.draws:
        out.unlink(missing_ok=True)  # left by a kill before the result was written
    run, agent = inputs.get("run"), inputs.get("policy")
    offered = {**config, **stage.paths, "run": run, "encoder": run, "agent": agent, **inputs}
    offered |= {"out": out, "device": device}
    named = inspect.signature(kind.function).parameters.keys() & offered.keys() - {"settings"}
    settings = located(config["settings"], Path(stage.paths.get("base", "")))
    found = kind.function(**{name: offered[name] for name in named}, **settings)
    result = {name: x for name, x in found.items() if name not in LOCAL}
    if "content" in config and "settings" in result:
        result["settings"] = config["settings"]
    write_document(path, "study", {"kind": stage.kind, "config": config, "result": result})
