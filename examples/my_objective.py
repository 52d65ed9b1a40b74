"""An objective of your own: say how many steps apart two frames are.

vidrep pretrain DATA --objective examples/my_objective.py:GuessTheGap --set gap=4 --out RUN
"""

from dataclasses import dataclass

import torch

from vidrep.objectives import Objective, Window


class GuessTheGap(Objective):
    @dataclass(frozen=True)
    class Options:
        gap: int = 3

    def build(self, encoder, dataset):
        self.window = Window(frames=2, gap=(1, self.options.gap))
        self.head = torch.nn.Linear(encoder.features, self.options.gap)

    def loss(self, encoder, batch):
        change = (encoder(batch.future) - encoder(batch.anchor)).abs()
        return {"loss": torch.nn.functional.cross_entropy(self.head(change), batch.gap - 1)}
