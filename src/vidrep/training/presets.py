"""The values behind `--preset`, for frames in general and for Atari's."""

from typing import Any

from vidrep.data.geometry import Shape

ATARI_SHAPE = (210, 160, 1)
ATARI_OBJECTIVES = ("stdim", "mstdim", "cpc", "vae", "supervised")

DEFAULT: dict[str, Any] = {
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
ATARI = DEFAULT | {
    "steps": 1500,
    "batch_size": 64,
    "learning_rate": 0.002,
    "inputs": "unmasked",
    "architecture": "profiles",
    "features": 256,
}
# Table 2 of the video paper.
VIDEO_PAPER = DEFAULT | {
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
PAPER_OPTIONS: dict[str, dict[str, Any]] = {"cpc": {"length": 100, "every": 4}}
ATARI_OPTIONS: dict[str, dict[str, Any]] = {name: {"outline": 10.0} for name in ("stdim", "mstdim")}


def preset_values(preset: str, objective: str, shape: Shape | None) -> dict[str, Any]:
    """`paper` means the paper that the objective comes from."""
    atari_frames = _is_atari(shape)
    if preset == "paper":
        from_atari = objective in ATARI_OBJECTIVES or (atari_frames and objective == "random")
        return ATARI_PAPER if from_atari else VIDEO_PAPER
    return ATARI if atari_frames else DEFAULT


def preset_options(preset: str, objective: str, shape: Shape | None) -> dict[str, Any]:
    if preset == "paper":
        return PAPER_OPTIONS.get(objective, {})
    return ATARI_OPTIONS.get(objective, {}) if _is_atari(shape) else {}


def _is_atari(shape: Shape | None) -> bool:
    return shape is not None and shape[:2] == ATARI_SHAPE[:2]
