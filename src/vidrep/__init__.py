"""Learn state representations from video for reinforcement learning."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from vidrep.core.errors import VidrepError as VidrepError

if TYPE_CHECKING:
    from vidrep.agents.ppo import rl as rl
    from vidrep.agents.wrappers import EncodeObservation as EncodeObservation
    from vidrep.agents.wrappers import VecEncodeObservation as VecEncodeObservation
    from vidrep.data.dataset import Dataset as Dataset
    from vidrep.data.dataset import open_dataset as open_dataset
    from vidrep.envs.atari_labels import AtariARIWrapper as AtariARIWrapper
    from vidrep.envs.to_gym import make_env as make_env
    from vidrep.evaluation.encode import encode as encode
    from vidrep.evaluation.probe import probe as probe
    from vidrep.evaluation.reconstruct import reconstruct as reconstruct
    from vidrep.export.models import export_encoder as export_encoder
    from vidrep.nn.encoder import wrap_module as wrap_module
    from vidrep.report.study_page import write_report as write_report
    from vidrep.runs.run import load_encoder as load_encoder
    from vidrep.sources.collect import collect as collect
    from vidrep.sources.importing import import_data as import_data
    from vidrep.training.pretrain import pretrain as pretrain
    from vidrep.workflows.compare import compare as compare
    from vidrep.workflows.demo import demo as demo
    from vidrep.workflows.info import info as info
    from vidrep.workflows.study.run import study as study

__version__ = "0.1.0"

# Names load on first use, so that importing vidrep does not import PyTorch.
_HOMES = {
    "AtariARIWrapper": "envs.atari_labels",
    "Dataset": "data.dataset",
    "EncodeObservation": "agents.wrappers",
    "VecEncodeObservation": "agents.wrappers",
    "collect": "sources.collect",
    "compare": "workflows.compare",
    "demo": "workflows.demo",
    "encode": "evaluation.encode",
    "export_encoder": "export.models",
    "import_data": "sources.importing",
    "info": "workflows.info",
    "load_encoder": "runs.run",
    "make_env": "envs.to_gym",
    "open_dataset": "data.dataset",
    "pretrain": "training.pretrain",
    "probe": "evaluation.probe",
    "reconstruct": "evaluation.reconstruct",
    "rl": "agents.ppo",
    "study": "workflows.study.run",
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
