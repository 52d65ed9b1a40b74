"""The floor: an encoder with its initial weights, preprocessed and whitened like any other."""

from vidrep.objectives.base import Objective


class Untrained(Objective):
    trains = False
