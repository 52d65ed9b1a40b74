"""The kinds of stage. Study files, planning and scheduling all go by this one table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from vidrep.agents.ppo import rl
from vidrep.agents.settings import RLSettings
from vidrep.collecting.collect import collect
from vidrep.collecting.settings import CollectSettings
from vidrep.evaluation.diagnose import DiagnoseSettings, diagnose
from vidrep.evaluation.play import PlaySettings, play
from vidrep.evaluation.probe import ProbeSettings, probe
from vidrep.evaluation.reconstruct import ReconstructSettings, reconstruct
from vidrep.imitation.imitate import imitate
from vidrep.imitation.settings import ImitateSettings
from vidrep.runs.metrics import read_metrics
from vidrep.training.pretrain import pretrain
from vidrep.training.settings import PretrainSettings

Result = Mapping[str, object]


@dataclass(frozen=True)
class Call:
    """What a stage's library call is made from."""

    config: Mapping[str, Any]
    settings: Mapping[str, Any]
    """With the user's files named so that any working folder finds them."""
    inputs: Mapping[str, Path]
    paths: Mapping[str, str]
    out: Path
    picture: Path
    """Where to draw, beside the result's file."""
    device: str


@dataclass(frozen=True)
class Kind:
    settings: type
    call: Callable[[Call], Result]
    evaluation: bool = False
    """Whether `evaluations` may list it."""
    on_dataset: bool = False
    """Whether it judges an encoder on a dataset, and needs nothing else."""
    uses_gpu: bool = True
    slow: bool = False
    """Begun late, it would leave the other workers idle at the end."""


def _collect(call: Call) -> Result:
    policy = {"policy": str(call.inputs["policy"])} if call.inputs else {}
    dataset = collect(call.config["env"], call.out, **{**call.settings, **policy})
    return {"fingerprint": dataset.fingerprint, "episodes": len(dataset.episodes)}


def _pretrain(call: Call) -> Result:
    chosen = {"objective": call.paths["objective"], "options": call.config["options"]}
    summary = pretrain(call.inputs["data"], call.out, device=call.device, **chosen, **call.settings)
    return {**summary, "curve": [r for r in read_metrics(call.out) if r["split"] == "validation"]}


def _imitate(call: Call) -> Result:
    method, encoder = call.config["method"], call.inputs.get("run")
    return imitate(
        call.inputs["data"],
        call.out,
        method=method,
        encoder=encoder,
        device=call.device,
        **call.settings,
    )


def _rl(call: Call) -> Result:
    return rl(
        call.inputs.get("run"), call.config["env"], call.out, device=call.device, **call.settings
    )


def _play(call: Call) -> Result:
    return play(call.inputs["agent"], call.config["env"], **call.settings)


def _probe(call: Call) -> Result:
    return probe(call.inputs["run"], call.inputs["data"], device=call.device, **call.settings)


def _drawing(draw: Callable[..., Result], call: Call) -> Result:
    call.picture.unlink(missing_ok=True)  # left by a kill before the result was written
    return draw(
        call.inputs["run"], call.inputs["data"], call.picture, device=call.device, **call.settings
    )


KINDS = {
    "collect": Kind(CollectSettings, _collect, uses_gpu=False),
    "pretrain": Kind(PretrainSettings, _pretrain, slow=True),
    "imitate": Kind(ImitateSettings, _imitate, slow=True),
    "play": Kind(PlaySettings, _play, uses_gpu=False),
    "rl": Kind(RLSettings, _rl, evaluation=True),
    "probe": Kind(ProbeSettings, _probe, evaluation=True, on_dataset=True),
    "reconstruct": Kind(
        ReconstructSettings, partial(_drawing, reconstruct), evaluation=True, on_dataset=True
    ),
    "diagnose": Kind(
        DiagnoseSettings, partial(_drawing, diagnose), evaluation=True, on_dataset=True
    ),
}
