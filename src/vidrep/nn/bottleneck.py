"""The vector-quantised bottleneck (van den Oord et al., 2017; the video paper's Table 2)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Codebook:
    heads: int
    size: int
    """Codes for each head."""
    dimension: int


class Quantiser(nn.Module):
    """Replaces features [N, D] by the nearest code of each head, and counts the codes in use."""

    counts: Tensor

    def __init__(self, features: int, codebook: Codebook) -> None:
        from vector_quantize_pytorch import VectorQuantize

        super().__init__()
        self.vq = VectorQuantize(
            dim=features,
            heads=codebook.heads,
            codebook_size=codebook.size,
            codebook_dim=codebook.dimension,
            separate_codebook_per_head=True,
            use_cosine_sim=True,
            dead_code_threshold_ratio=0.05,
            rotation_trick=False,
            commitment_weight=0.1,  # at 1 it outweighs a faint signal, and learning never starts
        )
        self.register_buffer("counts", torch.zeros(codebook.heads, codebook.size), persistent=False)
        self._commitments: list[Tensor] = []

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            quantised, _, commitment = self.vq(features[:, None])
            self._commitments.append(commitment.sum())
            return torch.as_tensor(quantised[:, 0])
        # The library's forward pass branches on data, which cannot be exported.
        codes = self.vq.codebook.reshape(*self.counts.shape, -1)
        heads = self.vq.project_in(features).unflatten(1, (len(codes), -1)).transpose(0, 1)
        nearest = (heads @ codes.transpose(1, 2)).argmax(dim=2)  # [heads, N]
        if not torch.compiler.is_exporting():
            self.counts.scatter_add_(1, nearest, torch.ones_like(nearest, dtype=self.counts.dtype))
        chosen = codes.gather(1, nearest[..., None].expand(-1, -1, codes.shape[2]))
        projected: Tensor = self.vq.project_out(chosen.transpose(0, 1).flatten(1))
        return projected

    def take_commitment(self) -> Tensor:
        """Return the mean commitment loss of the training passes since the last call."""
        losses, self._commitments = self._commitments, []
        return torch.stack(losses).mean() if losses else self.counts.new_zeros(())

    def take_usage(self) -> dict[str, float]:
        """Return the share of codes used, and a head's mean perplexity, since the last call."""
        shares = self.counts / self.counts.sum(dim=1, keepdim=True).clamp(min=1)
        self.counts.zero_()
        return {
            "codebook_use": float((shares > 0).float().mean()),
            "codebook_perplexity": float(torch.special.entr(shares).sum(dim=1).exp().mean()),
        }
