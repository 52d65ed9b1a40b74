"""The named presets of pretraining."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from vidrep.core.folders import Defaults
from vidrep.core.settings import Settings

ATARI_SHAPE = (210, 160, 1)
ATARI_OBJECTIVES = ("stdim", "mstdim", "cpc", "vae", "supervised")

GENERAL: dict[str, object] = {
    "steps": 3000,
    "batch_size": 128,
    "learning_rate": 0.004,
    "adam_epsilon": 1e-8,
    "decay": True,
    "patience": 6,
    "validate_every": 250,
    "validation_share": 0.1,
    "shortest_episode": 1,
    "sample_by_episode": False,
    "inputs": "centred",
    "architecture": "small",
    "features": 128,
    "whiten": True,
    "vq_heads": 16,
    "vq_codes": 32,
    "vq_dimension": 8,
}
# Chosen on the validation splits of Pong, Boxing and Breakout.
ATARI = GENERAL | {
    "steps": 1500,
    "batch_size": 64,
    "learning_rate": 0.002,
    "inputs": "unmasked",
    "architecture": "profiles",
    "features": 256,
}
SPRITES = ATARI | {"inputs": "raw", "architecture": "tallies"}
KEYPOINTS = GENERAL | {
    "steps": 4000,
    "batch_size": 16,
    "learning_rate": 0.002,
    "gradient_limit": 1.0,
    "validate_every": 500,
    "architecture": "landmarks",
    "whiten": False,
}
SLOW = GENERAL | {"architecture": "linear", "features": 64, "whiten": False}
# Table 2 of the video paper.
VIDEO_PAPER = GENERAL | {
    "steps": None,
    "epochs": 400,
    "learning_rate": 0.001,
    "decay": False,
    "patience": 0,
    "features": 1024,
    "whiten": False,
    "vq_heads": 2,
    "vq_codes": 100,
    "vq_dimension": 32,
}
# Anand et al. (2019) and Meng et al. (2023), as their code runs.
ATARI_PAPER = VIDEO_PAPER | {
    "epochs": 100,
    "batch_size": 64,
    "learning_rate": 3e-4,
    "adam_epsilon": 1e-5,
    "patience": 15,
    "validate_every": 1250,
    "validation_share": 0.2,
    "shortest_episode": 65,
    "sample_by_episode": True,
    "inputs": "raw",
    "architecture": "nature",
    "features": 256,
}
PAPER_OPTIONS: dict[str, Settings] = {"cpc": {"length": 100, "every": 4}}
ATARI_OPTIONS: dict[str, Settings] = {name: {"outline": 10.0} for name in ("stdim", "mstdim")}


class Preset(NamedTuple):
    settings: Settings
    options: Mapping[str, Settings] = {}
    """By objective."""


PRESETS = {
    "general": Preset(GENERAL),
    "atari": Preset(ATARI, ATARI_OPTIONS),
    "sprites": Preset(SPRITES),
    "keypoints": Preset(KEYPOINTS),
    "slow": Preset(SLOW),
    "video-paper": Preset(VIDEO_PAPER),
    "atari-paper": Preset(ATARI_PAPER, PAPER_OPTIONS),
}
PresetName = Literal[
    "default",
    "paper",
    "general",
    "atari",
    "sprites",
    "keypoints",
    "slow",
    "video-paper",
    "atari-paper",
]


def choose_preset(name: PresetName, objective: str, shape: tuple[int, ...] | None) -> str:
    """Say which preset `default` or `paper` stands for. Nothing else goes by the frames' size."""
    atari_frames = shape is not None and shape[:2] == ATARI_SHAPE[:2]
    if name == "default" and objective in ("sprites", "keypoints", "slow"):
        return objective
    if name == "default":
        return "atari" if atari_frames else "general"
    if name == "paper":
        from_atari = objective in ATARI_OBJECTIVES or (atari_frames and objective == "random")
        return "atari-paper" if from_atari else "video-paper"
    return name


def find_preset(name: str, defaults: Defaults) -> Preset:
    return Preset(*defaults.setdefault(f"preset {name}", list(PRESETS[name])))
