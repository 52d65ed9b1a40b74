"""Forward modelling of only what the recordings share. This objective is vidrep's own.

Theorem 2 of the video paper says that no objective can always tell the state from distractors in
bare video. This one assumes more: the agent and its task look alike in all recordings, while
distractors differ between them. The loss is `forward`'s, with the rest painted out of its target.
"""

from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.objectives.forward import Forward


class ForegroundForward(Forward):
    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.window = self.options.window()
        self.build_decoders(encoder, encoder.features + self.options.gap, foreground=True)
