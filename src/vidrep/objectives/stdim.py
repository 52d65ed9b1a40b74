"""ST-DIM (Anand et al., 2019) and MST-DIM (Meng et al., 2023): equations 2 to 5 of the latter.

At each location of the feature map, the next frame's local features must be told from the rest of
the batch: by the anchor's vector (global-local), and by its local features there (local-local).
MST-DIM masks the anchor, and leaves the next frame whole. The equations sum over locations; the
authors' code takes the mean, which their learning rate was set for, and so does this.
"""

import torch
from torch import Tensor, nn

from vidrep.core.devices import full_precision
from vidrep.data.dataset import Dataset
from vidrep.data.windows import Window
from vidrep.nn.encoder import Encoder
from vidrep.noise.spec import Mask
from vidrep.objectives.base import Batch, Objective

ANCHOR_MASK = Mask(ratio=0.4)  # what makes it MST-DIM


class StDim(Objective):
    window = Window(frames=2)

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        channels = encoder.network.local_channels
        self.from_global = nn.Linear(encoder.features, channels)
        self.from_local = nn.Linear(channels, channels)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        return self.contrast(encoder, batch, *encoder.with_local(batch.anchor))

    def contrast(
        self, encoder: Encoder, batch: Batch, vector: Tensor, local: Tensor
    ) -> dict[str, Tensor]:
        following = batch.gather(encoder.local(batch.future))
        global_local = info_nce(batch.gather(self.from_global(vector))[:, None], following)
        local_local = info_nce(batch.gather(self.from_local(local)), following)
        loss = global_local + local_local
        return {"loss": loss, "global_local": global_local, "local_local": local_local}


def info_nce(queries: Tensor, keys: Tensor) -> Tensor:
    """Equation 1 at all locations at once: queries [B, L or 1, C] against keys [B, L, C]."""
    # Nothing holds down the part that a row's scores share. In bfloat16 its rounding drowns their
    # differences and feeds its growth, and the published recipe diverges within 2,500 updates.
    with full_precision(keys.device):
        logits = queries.float().transpose(0, 1) @ keys.float().permute(1, 2, 0)  # [L, B, B]
    return -torch.log_softmax(logits, dim=2).diagonal(dim1=1, dim2=2).mean()
