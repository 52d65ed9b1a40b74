"""The kinds of stage. Study files, planning and scheduling all go by this one table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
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
class Kind:
    settings: type
    function: Callable[..., Result]
    """It is given the settings, and whatever else of a stage its signature names."""
    evaluation: bool = False
    """Whether `evaluations` may list it."""
    on_dataset: bool = False
    """Whether it judges an encoder on a dataset, and needs nothing else."""
    draws: bool = False
    """Whether its `out` is a picture beside the result, and not a folder."""
    uses_gpu: bool = True
    slow: bool = False
    """Begun late, it would leave the other workers idle at the end."""


def _collect(env: str, out: Path, agent: Path | None, **settings: Any) -> Result:
    settings["policy"] = str(agent) if agent else settings["policy"]
    dataset = collect(env, out, **settings)
    return {"fingerprint": dataset.fingerprint, "episodes": len(dataset.episodes)}


def _pretrain(
    data: Path, out: Path, objective: str, options: Any, device: str, **settings: Any
) -> Result:
    summary = pretrain(data, out, objective=objective, options=options, device=device, **settings)
    return {**summary, "curve": [r for r in read_metrics(out) if r["split"] == "validation"]}


def _play(agent: Path, env: str, **settings: Any) -> Result:
    return play(agent, env, **settings)


KINDS = {
    "collect": Kind(CollectSettings, _collect, uses_gpu=False),
    "pretrain": Kind(PretrainSettings, _pretrain, slow=True),
    "imitate": Kind(ImitateSettings, imitate, slow=True),
    "play": Kind(PlaySettings, _play, uses_gpu=False),
    "rl": Kind(RLSettings, rl, evaluation=True, slow=True),
    "probe": Kind(ProbeSettings, probe, evaluation=True, on_dataset=True),
    "reconstruct": Kind(ReconstructSettings, reconstruct, True, on_dataset=True, draws=True),
    "diagnose": Kind(DiagnoseSettings, diagnose, True, on_dataset=True, draws=True),
}
