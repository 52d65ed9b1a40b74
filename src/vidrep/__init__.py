"""Learn encoders and policies from video, for reinforcement learning."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from vidrep.core.errors import VidrepError as VidrepError

if TYPE_CHECKING:
    from vidrep.agents.ppo import rl as rl
    from vidrep.agents.storage import load_agent as load_agent
    from vidrep.agents.wrappers import EncodeObservation as EncodeObservation
    from vidrep.agents.wrappers import VecEncodeObservation as VecEncodeObservation
    from vidrep.collecting.collect import collect as collect
    from vidrep.data.dataset import Dataset as Dataset
    from vidrep.data.dataset import open_dataset as open_dataset
    from vidrep.envs.atari_labels import AtariARIWrapper as AtariARIWrapper
    from vidrep.envs.to_gym import make_env as make_env
    from vidrep.evaluation.encode import encode as encode
    from vidrep.evaluation.play import play as play
    from vidrep.evaluation.probe import probe as probe
    from vidrep.evaluation.reconstruct import reconstruct as reconstruct
    from vidrep.export.exporting import export_agent as export_agent
    from vidrep.export.exporting import export_encoder as export_encoder
    from vidrep.imitation.imitate import imitate as imitate
    from vidrep.imitation.label import label as label
    from vidrep.importing.pipeline import import_data as import_data
    from vidrep.nn.backbones.base import Network as Network
    from vidrep.nn.encoder import wrap_module as wrap_module
    from vidrep.report.study_page import write_report as write_report
    from vidrep.runs.run import load_encoder as load_encoder
    from vidrep.studies.run import study as study
    from vidrep.training.heads import load_objective as load_objective
    from vidrep.training.pretrain import pretrain as pretrain
    from vidrep.workflows.compare import compare as compare
    from vidrep.workflows.demo import demo as demo
    from vidrep.workflows.info import info as info

__version__ = "0.1.0"

# Names load on first use, so that importing vidrep does not import PyTorch.
_HOMES = {
    "AtariARIWrapper": "envs.atari_labels",
    "Dataset": "data.dataset",
    "EncodeObservation": "agents.wrappers",
    "Network": "nn.backbones.base",
    "VecEncodeObservation": "agents.wrappers",
    "collect": "collecting.collect",
    "compare": "workflows.compare",
    "demo": "workflows.demo",
    "encode": "evaluation.encode",
    "export_agent": "export.exporting",
    "export_encoder": "export.exporting",
    "imitate": "imitation.imitate",
    "import_data": "importing.pipeline",
    "info": "workflows.info",
    "label": "imitation.label",
    "load_agent": "agents.storage",
    "load_encoder": "runs.run",
    "load_objective": "training.heads",
    "make_env": "envs.to_gym",
    "open_dataset": "data.dataset",
    "play": "evaluation.play",
    "pretrain": "training.pretrain",
    "probe": "evaluation.probe",
    "reconstruct": "evaluation.reconstruct",
    "rl": "agents.ppo",
    "study": "studies.run",
    "wrap_module": "nn.encoder",
    "write_report": "report.study_page",
}
__all__ = ["VidrepError", *_HOMES]

gymnasium.register(
    "vidrep/GridWorld-v0", "vidrep.envs.to_gym:SingleEnv", kwargs={"name": "gridworld"}
)


def __getattr__(name: str) -> Any:
    if name in ("objectives", "testing", "theory"):
        return importlib.import_module(f"vidrep.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'vidrep' has no attribute {name!r}")
    return getattr(importlib.import_module(f"vidrep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
