"""Run a vidrep agent with LeRobot's tools, which find these modules by their names."""

from lerobot_policy_vidrep.configuration_vidrep import VidrepConfig

__all__ = ["VidrepConfig"]
