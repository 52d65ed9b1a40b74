"""LeRobot's usual processors. They only rename, batch and move, since nothing is normalised."""

from typing import Any

from lerobot.processor import make_default_pre_post_processors

from lerobot_policy_vidrep.configuration_vidrep import VidrepConfig


def make_vidrep_pre_post_processors(config: VidrepConfig, dataset_stats: Any = None) -> Any:
    return make_default_pre_post_processors(config, dataset_stats)
