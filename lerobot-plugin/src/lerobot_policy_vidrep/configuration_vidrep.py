"""The `config.json` that `vidrep export AGENT --format lerobot` writes."""

from dataclasses import dataclass, field
from typing import NoReturn

from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import NormalizationMode

NEWEST = 1
NOT_TRAINED_HERE = (
    "LeRobot runs a vidrep agent, and does not train it. Make one with `vidrep imitate`, and "
    "`vidrep export AGENT --format lerobot --out FOLDER`. Then give --policy.path=FOLDER."
)


@PreTrainedConfig.register_subclass("vidrep")
@dataclass
class VidrepConfig(PreTrainedConfig):
    format_version: int = NEWEST
    model_bytes: int = 0
    sources: list[str] = field(
        default_factory=list
    )  # the feature for each of the model's arguments
    action_feature_names: list[str] | None = None
    chunk_size: int = 1
    n_action_steps: int = 1
    # The model standardises for itself.
    normalization_mapping: dict[str, NormalizationMode] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format_version > NEWEST:
            raise ValueError("This agent is from a newer vidrep. Upgrade lerobot_policy_vidrep.")
        if not 1 <= self.n_action_steps <= self.chunk_size:
            raise ValueError(f"Give n_action_steps from 1 to {self.chunk_size}.")

    def validate_features(self) -> None:
        if not self.model_bytes:
            raise ValueError(NOT_TRAINED_HERE)

    def get_optimizer_preset(self) -> NoReturn:
        raise ValueError(NOT_TRAINED_HERE)

    def get_scheduler_preset(self) -> None:
        return None

    @property
    def observation_delta_indices(self) -> list[int]:
        return list(range(1 - self.n_obs_steps, 1))

    @property
    def action_delta_indices(self) -> list[int]:
        return list(range(self.chunk_size))

    @property
    def reward_delta_indices(self) -> None:
        return None
