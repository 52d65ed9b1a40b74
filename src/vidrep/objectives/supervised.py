"""The reference that sees the answers: one encoder trained end to end on all the state's labels.

Each label has a linear head: a cross-entropy if it is discrete, and a squared error, after
standardising, if not. The loss is their mean.
"""

from functools import partial

import torch
from torch import Tensor, nn

from vidrep.core.errors import require
from vidrep.data.columns import LABEL
from vidrep.data.dataset import Dataset
from vidrep.data.windows import Window
from vidrep.nn.encoder import Encoder
from vidrep.objectives.base import Batch, Objective
from vidrep.objectives.column_head import ColumnHead


class Supervised(Objective):
    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        names = [LABEL + name for name, label in dataset.labels.items() if label.kind == "state"]
        require(
            names,
            f"supervised needs state labels, and {dataset.path} has none. Add a CSV beside each "
            "video, or use --objective forward.",
        )
        self.window = Window(columns=tuple(names))
        linear = partial(nn.Linear, encoder.features)
        self.heads = nn.ModuleList(ColumnHead(dataset.column(name), linear) for name in names)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        vectors = encoder(batch.anchor)
        pairs = zip(self.heads, self.window.columns, strict=True)
        return {
            "loss": torch.stack(
                [head(vectors, batch.columns[n])["loss"] for head, n in pairs]
            ).mean()
        }
