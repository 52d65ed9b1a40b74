"""Pretraining losses, one a file. To write your own, subclass `Objective`."""

from vidrep.data.windows import Window
from vidrep.objectives.base import Batch, Objective

__all__ = ["Batch", "Objective", "Window"]
